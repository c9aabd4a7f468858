import hashlib
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import repeat
from pathlib import Path
from random import Random

import pytest

from cnnlab.data import cache, downloads
from cnnlab.errors import DataError
from cnnlab.progress import SILENT
from tests.helpers import Notes, python

CONTENT = Random(0).randbytes(100_000)
CUT = 60_000
STATUS = {"missing": 404, "busy": 503}


class Handler(BaseHTTPRequestHandler):
    """Answers each request with the server's next fault, and then properly."""

    def do_GET(self):
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.starts.append(start)
        fault = next(self.server.faults, None)
        start = 0 if fault == "no ranges" else start
        status = STATUS.get(fault, 416 if start >= len(CONTENT) else 206 if start else 200)
        body = (CONTENT[::-1] if "corrupt" in str(fault) else CONTENT)[start:] * (status < 400)
        self.send_response(status)
        if fault != "endless":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        with suppress(ConnectionError):
            for piece in self.pieces(fault, body, start):
                self.wfile.write(piece)

    def pieces(self, fault, body, start):
        if fault == "endless":
            yield from repeat(body)
        elif fault == "crawl":
            for at in range(0, len(body), 2000):
                yield body[at : at + 2000]
                self.server.released.wait(0.01)
        elif fault == "little":
            yield body[:10_000]
        else:
            yield body[: CUT - start] if fault in ("cut", "stall", "corrupt cut") else body
        if fault == "stall":
            self.server.released.wait(60)

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.faults, server.starts, server.released = iter(()), [], threading.Event()
        server.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.released.set()
        server.shutdown()


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("CNNLAB_CACHE", "cache")
    monkeypatch.setattr(downloads, "PAUSE_SECONDS", (0,) * 5)
    with serving() as server:
        yield server


@pytest.fixture
def second():
    with serving() as server:
        yield server


def download_from(*servers):
    checksums = {"set.bin": hashlib.sha256(CONTENT).hexdigest()}
    return downloads.Download(tuple(one.address + "/" for one in servers), checksums, len(CONTENT))


def fetch(*servers, progress=SILENT):
    return (downloads.downloaded(download_from(*servers), progress) / "set.bin").read_bytes()


def test_a_set_is_downloaded_once(server, second):
    assert fetch(server, second) == fetch(server, second) == CONTENT
    assert (server.starts, second.starts) == ([0], [])


@pytest.mark.parametrize(
    ("faults", "starts"),
    [
        (["cut"], [0, CUT]),
        (["busy", "busy"], [0, 0, 0]),
        (["cut", "no ranges"], [0, CUT]),
        (["corrupt cut"], [0, CUT, 0]),
        (["little"] * 10, list(range(0, 100_000, 10_000))),
    ],
)
def test_a_transfer_goes_on_from_where_it_was(server, faults, starts):
    server.faults = iter(faults)
    assert fetch(server) == CONTENT and server.starts == starts


def test_a_stalled_transfer_is_taken_up_again(server, monkeypatch):
    monkeypatch.setattr(downloads, "TIMEOUT_SECONDS", 0.5)
    server.faults = iter(["stall"])
    assert fetch(server) == CONTENT and server.starts[:2] == [0, CUT]


@pytest.mark.parametrize(
    ("fault", "starts"),
    [("missing", [0]), ("busy", [0]), ("corrupt", [0]), ("cut", [CUT]), ("corrupt cut", [CUT, 0])],
)
def test_the_second_source_takes_over(server, second, fault, starts):
    server.faults = repeat(fault)
    assert fetch(server, second) == CONTENT and (server.starts, second.starts) == ([0], starts)


def test_a_dead_source_is_passed_over_with_a_note(server):
    with serving() as dead:
        notes = Notes()
    assert fetch(dead, server, progress=notes) == CONTENT and "connection failed" in notes.text


@pytest.mark.parametrize("other", [None, "crawl", "missing"])
def test_a_crawling_source_is_left_but_used_if_none_is_better(server, second, other, monkeypatch):
    monkeypatch.setattr(downloads, "CRAWL_SECONDS", 0.1)
    monkeypatch.setattr(downloads, "CRAWL_BYTES_PER_SECOND", 500_000)
    server.faults, second.faults = repeat("crawl"), repeat(other)
    assert fetch(server, second) == CONTENT and 0 < second.starts[0] < len(CONTENT)
    assert len(server.starts + second.starts) <= 3


def test_a_later_process_resumes(server):
    server.faults = repeat("cut")
    with pytest.raises(DataError, match=r"goes on from the 0\.1 MB"):
        fetch(server)
    server.faults, server.starts = iter(()), []
    imports = "from cnnlab.data.downloads import *; from cnnlab.progress import SILENT"
    result = python("-c", f"{imports}; print(downloaded({download_from(server)}, SILENT))")
    assert Path(result.stdout.strip(), "set.bin").read_bytes() == CONTENT
    assert server.starts == [CUT]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("cut", "was cut"), ("corrupt", "checksum"), ("endless", "checksum"), ("missing", "404")],
)
def test_a_bad_download_is_never_taken_for_the_data(server, fault, reason):
    server.faults = repeat(fault)
    with pytest.raises(DataError) as error:
        fetch(server)
    for words in (reason, "set.bin", server.address, "data.path", "data.source=fashion_sample"):
        assert words in str(error.value)
    assert not cache.published(cache.DOWNLOADS)
    server.faults = iter(())
    assert fetch(server) == CONTENT
