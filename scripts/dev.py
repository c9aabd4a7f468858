"""Set up .venv if needed, and run a task in it. Needs only Python 3.14.

python scripts/dev.py quickstart
python scripts/dev.py test [PYTEST ARGUMENTS]
python scripts/dev.py lint
"""

import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
PYTHON = str(PROGRAMS / ("python.exe" if os.name == "nt" else "python"))
# As modules where possible, since a program's first line goes stale when the clone is moved.
TASKS = {
    "quickstart": ["python -m cnnlab train quickstart"],
    "test": ["python -m pytest --numprocesses 2 --dist worksteal"],
    "lint": ["ruff check", "ruff format --check", "python -m mypy", "lint-imports"],
}
WITH_TOOLS = ".[dev]"

# What TensorFlow and ONNX Runtime both have wheels for.
VERSION, OLDEST_GLIBC = (3, 14), (2, 27)
PLATFORMS = ("linux x86_64", "linux aarch64", "macos arm64", "windows amd64")


def obstacle():
    """Return why cnnlab cannot be installed for this Python, or an empty text."""
    build = sysconfig.get_platform()
    if build.startswith("win"):  # By the build: Windows on Arm can also run an x86-64 Python.
        system, processor = "windows", build.partition("-")[2] or "x86"
    else:
        system, processor = platform.system().lower().replace("darwin", "macos"), platform.machine()
    if f"{system} {processor}" not in PLATFORMS or sys.maxsize < 2**32:
        return f"it runs on {system} {processor}, not on 64-bit {' or '.join(PLATFORMS)}"
    if system == "linux":
        library, release = platform.libc_ver()
        if library != "glibc" or tuple(map(int, release.split(".")[:2])) < OLDEST_GLIBC:
            return f"this Linux lacks glibc {dotted(OLDEST_GLIBC)} or later"
    if tuple(sys.version_info[:2]) != VERSION:
        return f"it is Python {dotted(sys.version_info[:2])}, not {dotted(VERSION)}"
    if platform.python_implementation() != "CPython" or sysconfig.get_config_var("Py_GIL_DISABLED"):
        return "it is not the standard build of CPython"
    return ""


def dotted(numbers):
    return ".".join(map(str, numbers))


def refuse(python, reason, advice):
    sys.exit(
        f"cnnlab and TensorFlow cannot be installed for {python}: {reason}.\n"
        f"{advice} docs/install.md says what is needed."
    )


def obstacle_of(python):
    """Ask another Python for its obstacle. Return None if it does not start."""
    ask = "import runpy, sys; print(runpy.run_path(sys.argv[1])['obstacle']())"
    try:
        answer = subprocess.check_output([python, "-c", ask, __file__], stderr=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        return None
    return answer.decode().strip()


def create_environment():
    python = sys.executable
    if obstacle():
        python = shutil.which(f"python{dotted(VERSION)}")
        if not python or obstacle_of(python) != "":
            refuse(sys.executable, obstacle(), "Run this again with another Python.")
    # A relocatable Python, such as uv's, finds its library only from its real place.
    python = python if os.name == "nt" else os.path.realpath(python)
    run(python, "-m", "venv", "--without-pip", ENVIRONMENT)


def check_environment():
    """One that exists may be the user's own, or in use, so it is never made again."""
    reason = obstacle_of(PYTHON)
    if reason is None:
        sys.exit(f"{PYTHON} does not start. Move or delete {ENVIRONMENT}, and run this again.")
    if reason:
        refuse(PYTHON, reason, f"Move or delete {ENVIRONMENT}, and run this again.")


def install(requirement):
    """Install again only if the project has changed or moved, or its packages were removed."""
    state = os.fsencode(ROOT) + b"\n" + (ROOT / "pyproject.toml").read_bytes()
    stamps = {".": ENVIRONMENT / "cnnlab-installed", WITH_TOOLS: ENVIRONMENT / "cnnlab-dev"}
    program = "lint-imports" if requirement == WITH_TOOLS else "cnnlab"
    if shutil.which(program, path=str(PROGRAMS)) and any(
        stamp.exists() and stamp.read_bytes() == state
        for stamp in (stamps[requirement], stamps[WITH_TOOLS])
    ):
        return
    print("Setting up .venv; the first time takes a few minutes.", file=sys.stderr, flush=True)
    # Even where uv does the work, so that `pip` in the active environment is not the system's.
    has_pip = succeeds(PYTHON, "-c", "import pip") or succeeds(
        PYTHON, "-m", "ensurepip", "--default-pip"
    )
    arguments = ["install", "--quiet", "--editable", requirement]
    # uv is much faster, but only pip reads pip's settings, such as a company's index.
    if not (shutil.which("uv") and succeeds("uv", "pip", *arguments, "--python", PYTHON)):
        if not has_pip:
            sys.exit("This Python comes without pip. On Debian and Ubuntu, install python3-venv.")
        run(PYTHON, "-m", "pip", *arguments, "--no-compile")
    stamps[requirement].write_bytes(state)


def succeeds(*command):
    return subprocess.run(command, cwd=ROOT, capture_output=True).returncode == 0


def run(*command):
    status = subprocess.run(command, cwd=ROOT).returncode
    if status:
        sys.exit(status)


def main(task="", *arguments):
    if task not in TASKS:
        sys.exit(__doc__)
    if os.path.lexists(ENVIRONMENT) and (not ENVIRONMENT.is_dir() or any(ENVIRONMENT.iterdir())):
        check_environment()
    else:
        create_environment()
    install("." if task == "quickstart" else WITH_TOOLS)
    for program, *words in map(str.split, TASKS[task]):
        run(PROGRAMS / program, *words, *arguments)
    if task == "quickstart":
        activate = r".venv\Scripts\activate" if os.name == "nt" else "source .venv/bin/activate"
        print(f"To use the cnnlab command, first run: {activate}")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
