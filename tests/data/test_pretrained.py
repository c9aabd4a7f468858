import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import constants, hf_hub_download

from cnnlab.config.models import PretrainedModel
from cnnlab.data.pretrained import hub_weights, timm_tensors
from cnnlab.errors import DataError
from cnnlab.progress import SILENT
from tests.helpers import python

PINNED, LATER = "a" * 40, "b" * 40
RIGHT, OTHER = b"the weights that were tested", b"weights uploaded afterwards"


class Hub(BaseHTTPRequestHandler):
    """Serves OWNER/NAME/resolve/REVISION/FILE from the server's `files`, by revision."""

    def do_GET(self):
        self.server.asked += 1
        revision = self.path.split("/")[-2]
        content = self.server.files.get(revision, b"")
        self.send_response(200 if content else 404)
        self.send_header("X-Repo-Commit", LATER if revision == "main" else revision)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    do_HEAD = do_GET  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.asked = {}, 0
        address = f"http://127.0.0.1:{server.server_port}"
        # The client reads its variables when imported, so this process needs the constants.
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setenv("HF_ENDPOINT", address)
        monkeypatch.setenv("HF_HUB_CACHE", "hub")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def fetch():
    return hub_weights("owner/net", PINNED, hashlib.sha256(RIGHT).hexdigest(), SILENT)


@pytest.mark.parametrize(
    "files",
    [{PINNED: RIGHT, "main": OTHER, LATER: OTHER}, {"main": RIGHT, LATER: RIGHT}],
    ids=["main has moved on", "a mirror has only main"],
)
def test_the_pinned_weights_are_fetched_once(hub, files):
    hub.files = files
    assert fetch().read_bytes() == RIGHT
    hub.asked = 0
    assert fetch().read_bytes() == RIGHT and hub.asked == 0


def test_other_weights_are_refused_even_from_the_cache(hub):
    hub.files = dict.fromkeys((PINNED, "main", LATER), OTHER)
    for _ in range(2):
        with pytest.raises(DataError, match=f"SHA-256.*resolve/{PINNED}"):
            fetch()


def test_a_copy_that_another_program_fetched_needs_no_network(hub):
    hub.files = {"main": RIGHT, LATER: RIGHT}
    hf_hub_download("owner/net", "model.safetensors")
    hub.asked = 0
    assert fetch().read_bytes() == RIGHT and hub.asked == 0


def test_a_damaged_copy_is_replaced(hub):
    hub.files = {PINNED: RIGHT}
    fetch().write_bytes(RIGHT[::-1])
    assert fetch().read_bytes() == RIGHT


def test_without_the_hub_the_message_offers_a_local_file_or_scratch(hub):
    result = python("-m", "cnnlab", "train", "finetune", "--set", "data.source=fashion_sample")
    assert result.returncode == 1 and not Path("runs").exists()
    assert "model.weights=FILE" in result.stderr and "from scratch" in result.stderr


def test_the_published_weights_load_with_no_network(published_weights):
    published_weights("resnet18")
    tensors = timm_tensors(PretrainedModel(name="resnet18"), SILENT)
    assert tensors["conv1.weight"].shape == (64, 3, 7, 7)


def test_weights_that_are_no_safetensors_are_named():
    Path("w.pth").write_bytes(b"not weights")
    with pytest.raises(DataError, match=r"w\.pth as safetensors"):
        timm_tensors(PretrainedModel(name="resnet18", weights="w.pth"), SILENT)
