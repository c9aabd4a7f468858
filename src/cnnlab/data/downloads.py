"""Fetches the files of a built-in set once, checked against their checksums."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from cnnlab.data.cache import DOWNLOADS, cached
from cnnlab.errors import DataError
from cnnlab.progress import Advance, Progress

TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class Download:
    address: str
    checksums: Mapping[str, str]
    size: int


def downloaded(download: Download, progress: Progress) -> Path:
    def fetch(folder: Path) -> None:
        for name in download.checksums:
            _fetch(download, name, folder, progress)

    return cached(DOWNLOADS, sorted(download.checksums.items()), download.size, fetch)


def _fetch(download: Download, name: str, folder: Path, progress: Progress) -> None:
    import pooch
    import requests

    pooch.get_logger().setLevel("ERROR")
    try:
        with ExitStack() as stack:
            bar = _Bar(f"Downloading {name}", progress, stack)
            downloader = pooch.HTTPDownloader(bar, chunk_size=2**16, timeout=TIMEOUT_SECONDS)
            checksum = download.checksums[name]
            pooch.retrieve(download.address + name, checksum, name, folder, downloader=downloader)
    except (requests.RequestException, ValueError) as error:
        raise DataError(
            f"Could not download {name}: {_reason(error)}.\n"
            f"Fetch {', '.join(download.checksums)} from {download.address} and pass their folder "
            "as --set data.path=FOLDER.\nTo try this config on the bundled sample, run the same "
            "command with --set data.source=fashion_sample."
        ) from None


def _reason(error: Exception) -> str:
    import requests

    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"the server answered {error.response.status_code}"
    if isinstance(error, requests.exceptions.SSLError):
        return "the server's certificate could not be verified"
    if isinstance(error, requests.RequestException):
        return "the connection failed, stalled or was cut"
    return "what arrived does not match its checksum"


@dataclass
class _Bar:
    """The progress bar that pooch expects: it sets `total`, then calls `update`."""

    title: str
    progress: Progress
    stack: ExitStack
    total: int = 0
    advance: Advance | None = None

    def update(self, count: int) -> None:
        if self.advance is None:
            self.advance = self.stack.enter_context(self.progress.task(self.title, self.total))
        self.advance(count)

    def reset(self) -> None:
        self.advance = lambda _: None

    def close(self) -> None:
        self.stack.close()
