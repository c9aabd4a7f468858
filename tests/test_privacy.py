import os
import socket
import sys
from pathlib import Path

import pytest

from cnnlab.data.sources.builtin import SAMPLE
from tests.helpers import python
from tests.offline import sitecustomize as offline

SWITCHES = ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY")
AT_IMPORT = f"""
import os, sys
def report(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(*map(os.environ.get, {SWITCHES}), flush=True)
        os._exit(0)
sys.addaudithook(report)
"""
CLI = "from cnnlab.cli.main import cli; cli(['predict', 'a.png'])"


def environment(**values):
    """A user's, who has set nothing that decides where libraries write or what they send."""
    ours = ("ORT_", "HF_", "XDG_", "KERAS_HOME", "MPLCONFIGDIR", "CNNLAB_CACHE")
    return {key: value for key, value in os.environ.items() if not key.startswith(ours)} | values


@pytest.mark.parametrize("use", [CLI, "import cnnlab; cnnlab.load"], ids=["command", "API"])
def test_telemetry_is_off_before_its_library_is_imported(use):
    assert python("-c", AT_IMPORT + use, env=environment()).stdout.split() == ["1", "1"]


def test_a_users_own_choice_stands():
    chosen = environment(**dict.fromkeys(SWITCHES, "0"))
    assert python("-c", AT_IMPORT + CLI, env=chosen).stdout.split() == ["0", "0"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems name these folders differently")
def test_training_and_predicting_write_only_the_run_and_the_cache():
    for folder in ("home", "temporary"):
        Path(folder).mkdir()
    places = {"HOME": str(Path("home").absolute()), "TMPDIR": str(Path("temporary").absolute())}
    short = ["--set", "train.epochs=1", "--set", "data.limit=100"]
    for words in (["train", "quickstart", *short], ["predict", SAMPLE / "bag.png"]):
        result = python("-m", "cnnlab", *words, env=environment(**places))
        assert result.returncode == 0, result.stderr
    settings = ("home/.keras/", "home/.cache/matplotlib/", "home/.config/matplotlib/")
    allowed = ("runs/quickstart/", "home/.cache/cnnlab/", *settings)
    written = [str(path) for path in Path().rglob("*") if path.is_file()]
    assert [name for name in written if not name.startswith(allowed)] == []


def test_the_tests_guard_refuses_and_logs_here_and_in_subprocesses(outside_attempts, monkeypatch):
    # Only Python's announcement of a look-up, so that nothing is sent even if the guard is broken.
    announced = python("-c", "import sys; sys.audit('socket.getaddrinfo', 'far.invalid', 80)")
    assert "may not reach" in announced.stderr
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket() as client:
        monkeypatch.setattr(offline, "is_local", lambda _: False)
        with pytest.raises(ConnectionRefusedError, match="may not reach"):
            client.connect(server.getsockname())
    assert outside_attempts.read_text().split() == ["far.invalid", "127.0.0.1"]
    outside_attempts.write_text("")
