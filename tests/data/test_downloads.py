import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from cnnlab.config.models import PretrainedModel
from cnnlab.data import downloads
from cnnlab.data.pretrained import timm_tensors
from cnnlab.errors import DataError
from cnnlab.progress import SILENT
from tests.helpers import python

CONTENT = bytes(range(256)) * 1000


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        fault = self.server.fault
        self.send_response(404 if fault == "missing" else 200)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        body = {"cut": CONTENT[:999], "stall": CONTENT[:999], "corrupt": CONTENT[::-1]}
        self.wfile.write(b"" if fault == "missing" else body.get(fault, CONTENT))
        if fault == "stall":
            self.server.released.wait(5)

    do_HEAD = do_GET  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("CNNLAB_CACHE", "cache")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(downloads, "TIMEOUT_SECONDS", 0.5)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.fault, server.requests, server.released = None, 0, threading.Event()
        server.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.released.set()
        server.shutdown()


def fetch(server):
    checksums = {"set.bin": hashlib.sha256(CONTENT).hexdigest()}
    download = downloads.Download(server.address + "/", checksums, len(CONTENT))
    return (downloads.downloaded(download, SILENT) / "set.bin").read_bytes()


def test_a_set_is_downloaded_once(server):
    assert fetch(server) == fetch(server) == CONTENT
    assert server.requests == 1


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("cut", "was cut"), ("stall", "stalled"), ("corrupt", "checksum"), ("missing", "404")],
)
def test_a_bad_download_is_never_taken_for_the_data(server, fault, reason):
    server.fault = fault
    with pytest.raises(DataError) as error:
        fetch(server)
    for words in (reason, "set.bin", server.address, "data.path", "data.source=fashion_sample"):
        assert words in str(error.value)
    assert not list(Path("cache/downloads").glob("*/"))
    server.fault = None
    assert fetch(server) == CONTENT


def test_without_the_hub_the_message_offers_a_local_file_or_scratch(server, monkeypatch):
    server.fault = "missing"
    monkeypatch.setenv("HF_ENDPOINT", server.address)
    monkeypatch.setenv("HF_HOME", "empty")
    result = python("-m", "cnnlab", "train", "finetune", "--set", "data.source=fashion_sample")
    assert result.returncode == 1 and not Path("runs").exists()
    assert "model.weights=FILE" in result.stderr and "from scratch" in result.stderr


def test_weights_that_are_no_safetensors_are_named():
    Path("w.pth").write_bytes(b"not weights")
    with pytest.raises(DataError, match=r"w\.pth as safetensors"):
        timm_tensors(PretrainedModel(name="resnet18", weights="w.pth"), SILENT)
