"""Set up .venv if needed, and run a task in it. Needs only Python 3.11 or later.

python scripts/dev.py quickstart
python scripts/dev.py test [PYTEST ARGUMENTS]
python scripts/dev.py lint
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
TASKS = {
    "quickstart": ["cnnlab train quickstart"],
    "test": ["pytest --numprocesses 2 --dist worksteal"],
    "lint": ["ruff check", "ruff format --check", "mypy", "lint-imports"],
}


def run(program, *arguments):
    if status := subprocess.run([PROGRAMS / program, *arguments], cwd=ROOT).returncode:
        sys.exit(status)


def install(requirement):
    """Install again only when pyproject.toml has changed."""
    stamp = ENVIRONMENT / f"installed{requirement.replace('.', '')}.toml"
    project = (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == project:
        return
    print("Setting up .venv; the first time takes a few minutes.", file=sys.stderr, flush=True)
    venv.create(ENVIRONMENT, with_pip=True)
    run("python", "-m", "pip", "install", "--quiet", "--editable", requirement)
    stamp.write_bytes(project)


def main(task="", *arguments):
    if task not in TASKS or sys.version_info < (3, 11):
        sys.exit(__doc__)
    install("." if task == "quickstart" else ".[dev]")
    for command in TASKS[task]:
        run(*command.split(), *arguments)
    if task == "quickstart":
        activate = r".venv\Scripts\activate" if os.name == "nt" else "source .venv/bin/activate"
        print(f"To use the cnnlab command, first run: {activate}")


if __name__ == "__main__":
    main(*sys.argv[1:])
