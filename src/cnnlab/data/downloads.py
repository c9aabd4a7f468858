"""Fetches the files of a built-in set once, checked against their checksums.

A transfer that stalls, breaks or crawls goes on from where it was, at any of the set's sources.
"""

import hashlib
import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from cnnlab.data.cache import DOWNLOADS, cached
from cnnlab.errors import DataError
from cnnlab.progress import Advance, Progress

if TYPE_CHECKING:
    from requests import Response

TIMEOUT_SECONDS = 10.0
PAUSE_SECONDS: tuple[float, ...] = (1, 2, 4, 8, 16)
"""The pause after each round of the sources that brings nothing new."""
CRAWL_SECONDS, CRAWL_BYTES_PER_SECOND = 15.0, 300_000
# A machine that is offline should hear so soon.
_PAUSES_BEFORE_CONTACT = 3
_WORTH_RETRYING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


@dataclass(frozen=True)
class Download:
    addresses: tuple[str, ...]
    """Folders that all hold the same files, the preferred one first."""
    checksums: Mapping[str, str]
    """The SHA-256 of each file, by its name."""
    size: int
    """At least the bytes of all the files."""


def downloaded(download: Download, progress: Progress) -> Path:
    key = sorted(download.checksums.items())
    return cached(DOWNLOADS, key, download.size, _Fetcher(download, progress).fill, resumable=True)


def checksum_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass
class _Source:
    address: str
    speed: float = math.inf
    """Bytes a second, once it has been found to crawl."""
    problem: str = ""
    dropped: bool = False


class _TransferError(Exception):
    def __init__(self, reason: str, lasting: bool = False) -> None:
        super().__init__(reason)
        self.lasting = lasting


class _Fetcher:
    def __init__(self, download: Download, progress: Progress) -> None:
        self.download, self.progress = download, progress
        self.sources = [_Source(address) for address in download.addresses]

    def fill(self, folder: Path) -> None:
        for name in self.download.checksums:
            if not self._is_whole(folder / name):
                self._fetch(folder / name)

    def _fetch(self, path: Path) -> None:
        furthest, idle_rounds = _size(path), 0
        while True:
            if any(self._try(source, path) for source in self._usable()):
                return
            if _size(path) > furthest:
                furthest, idle_rounds = _size(path), 0
            pauses = PAUSE_SECONDS if furthest else PAUSE_SECONDS[:_PAUSES_BEFORE_CONTACT]
            if not self._usable() or idle_rounds == len(pauses):
                raise DataError(self._advice(path))
            time.sleep(pauses[idle_rounds])
            idle_rounds += 1

    def _usable(self) -> list[_Source]:
        """The fastest first, and otherwise in their order."""
        return sorted((one for one in self.sources if not one.dropped), key=lambda one: -one.speed)

    def _try(self, source: _Source, path: Path) -> bool:
        resumed = _size(path) > 0
        try:
            self._transfer(source, path)
            if self._is_whole(path):
                return True
            path.unlink(missing_ok=True)
            if resumed:  # The wrong bytes may have come from elsewhere.
                return self._try(source, path)
            raise _TransferError("what arrived does not match its checksum", lasting=True)
        except _TransferError as error:
            if str(error) != source.problem:
                self.progress.note(f"{path.name} from {urlsplit(source.address).netloc}: {error}.")
            source.problem, source.dropped = str(error), error.lasting
            return False

    def _transfer(self, source: _Source, path: Path) -> None:
        with _requested(source.address + path.name, _size(path)) as response:
            if response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                return  # There is no more to be had, so the checksum decides.
            # A server that cannot resume sends the whole file.
            start = _size(path) if response.status_code == HTTPStatus.PARTIAL_CONTENT else 0
            total = start + (response.raw.length_remaining or self.download.size - start)
            with self.progress.task(f"Downloading {path.name}", total) as advance:
                advance(start)
                with path.open("ab" if start else "wb") as file:
                    for chunk in self._timed(source, response, advance):
                        file.write(chunk)
                        if file.tell() > self.download.size:
                            return  # Whatever this is, it must not fill the disk.

    def _timed(self, source: _Source, response: Response, advance: Advance) -> Iterator[bytes]:
        """Leave a crawling source once. If all crawl, the line is slow and the best one stays."""
        may_leave = source.speed == math.inf and len(self._usable()) > 1
        since, count = time.monotonic(), 0
        # read1 returns what has arrived, where read would wait for a whole chunk to trickle in.
        while chunk := response.raw.read1(2**16, decode_content=False):
            yield chunk
            advance(len(chunk))
            count += len(chunk)
            if may_leave and (seconds := time.monotonic() - since) >= CRAWL_SECONDS:
                if count / seconds < CRAWL_BYTES_PER_SECOND:
                    source.speed = count / seconds
                    raise _TransferError(f"it sends only {source.speed / 1000:.0f} kB a second")
                since, count = time.monotonic(), 0

    def _is_whole(self, path: Path) -> bool:
        return path.exists() and checksum_of(path) == self.download.checksums[path.name]

    def _advice(self, path: Path) -> str:
        problems = "".join(f"\n  {source.address}: {source.problem}" for source in self.sources)
        kept = f" It goes on from the {_size(path) / 1e6:.1f} MB it has." if _size(path) else ""
        return (
            f"Could not download {path.name} from any source:{problems}\n"
            f"Check the connection, and run the command again.{kept}\n"
            f"Or fetch {', '.join(self.download.checksums)} from one of those addresses and pass "
            "their folder as --set data.path=FOLDER.\nTo try this config on the bundled sample, "
            "run the same command with --set data.source=fashion_sample."
        )


@contextmanager
def _requested(address: str, start: int) -> Iterator[Response]:
    """Ask for a file's bytes from `start` on. Failures while reading them are explained too."""
    import requests
    import urllib3

    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    try:
        with requests.get(address, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as answer:
            status = answer.status_code
            if not answer.ok and status != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                lasting = (
                    status < HTTPStatus.INTERNAL_SERVER_ERROR and status not in _WORTH_RETRYING
                )
                raise _TransferError(f"the server answered {status}", lasting)
            yield answer
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise _TransferError("its certificate could not be verified", lasting=True) from None
        raise _TransferError("the connection failed, stalled or was cut") from None


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
