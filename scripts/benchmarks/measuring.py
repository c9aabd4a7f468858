"""Times a command as a whole process. Linux and macOS."""

import json
import os
import platform
import pty
import re
import resource
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

CNNLAB = [sys.executable, "-m", "cnnlab"]


@dataclass(frozen=True)
class Result:
    name: str
    seconds: float
    megabytes: float
    silence: float
    """The longest time for which the terminal showed nothing new."""
    last_line: str
    accuracy: float | None = None
    epoch: float | None = None


def measure(name, command, cwd=None, **environment):
    # A child starts with its parent's peak memory, so a small process in between measures.
    words = [sys.executable, __file__, *map(str, command)]
    environment = os.environ | {"TERM": "xterm"} | environment
    done = subprocess.run(words, cwd=cwd, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{name} failed:\n{done.stderr}")
    *_, last_line, usage = ["", *done.stdout.splitlines()]
    return Result(name, *json.loads(usage), last_line)


def hardware():
    info = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    model = re.search(r"model name\s*: (.*)", info)
    native = "native" if "avx512_bf16" in info else "no native"
    processor = model[1] if model else platform.processor()
    return f"{processor}, {os.cpu_count()} cores, {native} bfloat16"


def _run_on_a_terminal(command):
    screen, terminal = pty.openpty()
    moments = [time.perf_counter()]

    def watch():
        with suppress(OSError):  # The terminal has closed.
            while shown := os.read(screen, 65536):
                moments.append(time.perf_counter())
                sys.stderr.write(shown.decode(errors="replace"))

    watcher = threading.Thread(target=watch)
    watcher.start()
    status = subprocess.run(command, stderr=terminal).returncode
    ended = time.perf_counter()
    os.close(terminal)
    watcher.join()
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    silence = max(later - earlier for earlier, later in pairwise([*moments, ended]))
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
    print(json.dumps([ended - moments[0], megabytes, silence]))
    return status


if __name__ == "__main__":
    sys.exit(_run_on_a_terminal(sys.argv[1:]))
