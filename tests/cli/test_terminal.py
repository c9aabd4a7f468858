import os
import re
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.helpers import python, write_classes

COLOR = re.compile(r"\x1b\[(\d+;)*(3[0-8]|9[0-7])[;m]")


def on_a_terminal(*words, **environment):
    """Return standard output, and what the terminal was sent."""
    screen, terminal = pytest.importorskip("pty", reason="Windows has none").openpty()
    inherited = {key: value for key, value in os.environ.items() if key != "NO_COLOR"}
    with subprocess.Popen(
        [sys.executable, "-m", "cnnlab", *words],
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=inherited | {"TERM": "xterm"} | environment,
        text=True,
    ) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while more := os.read(screen, 4096):
                shown += more
        os.close(screen)
        return process.stdout.read(), shown.decode()


def test_bars_show_on_a_terminal_alone_and_obey_no_color():
    write_classes("d")
    piped = python("-m", "cnnlab", "check", "d")
    output, shown = on_a_terminal("check", "d")
    assert output == piped.stdout and "\x1b" not in piped.stdout + piped.stderr
    assert "Listing images" in shown and COLOR.search(shown)
    _, plain = on_a_terminal("check", "d", NO_COLOR="1")
    assert "Listing images" in plain and not COLOR.search(plain)


def test_a_long_message_breaks_between_words_and_only_on_a_terminal():
    words = "train", "quickstart", "--set", "train.scales=[0.5]"
    piped, (_, shown) = python("-m", "cnnlab", *words).stderr, on_a_terminal(*words)
    assert max(map(len, piped.splitlines())) > 80 >= max(map(len, shown.splitlines()))
    assert shown.split() == piped.split()


def test_the_bar_moves_while_tensorflow_loads():
    _, shown = on_a_terminal("summary", "quickstart")
    assert shown.count("Loading Keras") > 2


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("cnnlab tr", "plain,train"),
        ("cnnlab train quick", "plain,quickstart"),
        ("cnnlab train ./ph", "file,./ph"),
        ("cnnlab predict im", "file,im"),
        ("cnnlab evaluate ru", "file,ru"),
        ("cnnlab export --format l", "plain,litert"),
    ],
)
def test_the_shell_completes_commands_presets_and_paths(line, expected):
    words = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    result = python("-m", "cnnlab", env=os.environ | words | {"_CNNLAB_COMPLETE": "bash_complete"})
    assert result.stdout.split() == [expected]
