"""Runs scripts/dev.py with real environments and pip, on a stand-in that needs no index."""

import os
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import pytest

from scripts import dev
from tests.helpers import ROOT

PROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""
BACKEND = r"""
from zipfile import ZipFile

def build_editable(folder, *_, **__):
    name, info = "cnnlab-0-py3-none-any.whl", "cnnlab-0.dist-info"
    with ZipFile(f"{folder}/{name}", "w") as wheel:
        wheel.writestr("cnnlab.py", "import sys; print('ran in', sys.prefix)")
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: cnnlab\nVersion: 0\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/entry_points.txt", "[console_scripts]\ncnnlab = sys:exit\n")
        wheel.writestr(f"{info}/RECORD", "")
    return name
"""
PROGRAMS = dev.PROGRAMS.relative_to(ROOT)


@pytest.fixture(autouse=True)
def clone():
    Path("scripts").mkdir()
    shutil.copy(ROOT / "scripts/dev.py", "scripts")
    Path("pyproject.toml").write_text(PROJECT)
    Path("backend.py").write_text(BACKEND)


def quickstart(python=sys.executable):
    offline = {"PIP_NO_INDEX": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1", "UV_OFFLINE": "1"}
    environment = os.environ | offline | {"PYTHONPATH": str(ROOT / "tests/offline")}
    command = [python, "scripts/dev.py", "quickstart"]
    return subprocess.run(command, capture_output=True, text=True, env=environment, timeout=300)


def installs(python=sys.executable):
    """Return whether the quickstart, which must pass, installed anything first."""
    result = quickstart(python)
    assert f"ran in {Path('.venv').resolve()}" in result.stdout, result.stderr
    return "Setting up" in result.stderr


def test_it_installs_only_when_needed_even_from_the_active_environment():
    active = PROGRAMS / "python"
    assert installs() and not installs() and not installs(active)
    Path("pyproject.toml").write_text(PROJECT + "# changed")
    assert installs(active)
    Path(shutil.which("cnnlab", path=PROGRAMS)).unlink()
    assert installs(active)


def test_a_users_own_environment_is_used_as_it_is():
    venv.create(".venv", symlinks=os.name != "nt", prompt="mine")  # Without pip, as uv makes it.
    assert installs(PROGRAMS / "python")
    assert "mine" in Path(".venv/pyvenv.cfg").read_text()


@pytest.mark.parametrize("file", [".venv", ".venv/notes.txt"])
def test_what_is_no_environment_is_left_alone(file):
    Path(file).parent.mkdir(exist_ok=True)
    Path(file).write_text("mine")
    result = quickstart()
    assert result.returncode == 1 and "Move or delete" in result.stderr
    assert Path(file).read_text() == "mine" and not Path(".venv/pyvenv.cfg").exists()


@pytest.mark.parametrize(
    ("build", "system", "libc", "version", "words"),
    [
        ("linux-x86_64", "Linux", ("glibc", "2.36"), (3, 15), "Python 3.15, not 3.14"),
        ("linux-x86_64", "Linux", ("glibc", "2.36"), (3, 13), "Python 3.13, not"),
        ("linux-x86_64", "Linux", ("glibc", "2.17"), (3, 14), "glibc 2.27"),
        ("linux-x86_64", "Linux", ("", ""), (3, 14), "glibc 2.27"),
        ("macosx-11.0-x86_64", "Darwin", ("", ""), (3, 14), "runs on macos x86_64"),
        ("win-arm64", "Windows", ("", ""), (3, 14), "runs on windows arm64"),
        ("win32", "Windows", ("", ""), (3, 14), "runs on windows x86"),
        ("win-amd64", "Windows", ("", ""), (3, 14), None),
        ("macosx-11.0-arm64", "Darwin", ("", ""), (3, 14), None),
        ("linux-aarch64", "Linux", ("glibc", "2.28"), (3, 14), None),
    ],
)
def test_a_python_without_tensorflow_is_refused_at_once(build, system, libc, version, words):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dev, "ENVIRONMENT", Path(".venv").absolute())
        patch.setattr(dev.sysconfig, "get_platform", lambda: build)
        patch.setattr(dev.platform, "system", lambda: system)
        patch.setattr(dev.platform, "machine", lambda: build.split("-")[-1])
        patch.setattr(dev.platform, "libc_ver", lambda: libc)
        patch.setattr(dev.sys, "version_info", version)
        patch.setenv("PATH", "")
        if words is None:
            assert not dev.obstacle()
            return
        with pytest.raises(SystemExit) as refusal:
            dev.main("quickstart")
    assert words in str(refusal.value) and not Path(".venv").exists()


@pytest.mark.skipif(os.name == "nt", reason="Windows has no python3.14 command")
def test_a_newer_python_hands_over_to_the_right_one(monkeypatch):
    Path("bin").mkdir()
    Path("bin/python3.14").symlink_to(os.path.realpath(sys.executable))
    monkeypatch.setenv("PATH", str(Path("bin").absolute()))
    monkeypatch.setattr(dev, "ENVIRONMENT", Path(".venv").absolute())
    monkeypatch.setattr(dev, "obstacle", lambda: "it is Python 3.15, not 3.14")
    dev.create_environment()
    assert dev.obstacle_of(PROGRAMS / "python") == ""


def test_pip_and_version_managers_ask_for_the_same_python():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    version = dev.dotted(dev.VERSION)
    assert project["requires-python"] == f">={version},<3.{dev.VERSION[1] + 1}"
    assert (ROOT / ".python-version").read_text().strip() == version
