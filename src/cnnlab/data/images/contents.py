"""Knows image files by their content, and reads each only when it is new or has changed."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cnnlab.data import cache
from cnnlab.data.rows import Keys, Positions, cached_rows
from cnnlab.errors import DataError
from cnnlab.progress import Progress

KIND, KEY = "pixels", np.dtype("V16")


@dataclass(frozen=True)
class Contents:
    paths: Sequence[str]
    stamps: list[bytes]
    keys: Keys
    """A hash of each file's bytes; zero where the file cannot be opened."""
    unopened: dict[int, str]

    def require_unchanged(self, row: int) -> None:
        """Call it after reading a file, or other bytes could be cached under its key."""
        _require_stamp(self.paths[row], self.stamps[row])


def contents_of(paths: Sequence[str], progress: Progress) -> Contents:
    stamps = list(map(_stamp, paths))
    unopened: dict[int, str] = {}

    def hashes(rows: Positions) -> Iterator[np.void | None]:
        with progress.task("Looking at files", len(rows)) as advance:
            for row in rows.tolist():
                try:
                    with Path(paths[row]).open("rb") as file:
                        digest = hashlib.file_digest(file, "sha256").digest()
                    yield np.void(digest[: KEY.itemsize])
                except (OSError, ValueError) as error:
                    cache.require_intact(paths[row])
                    unopened[row] = str(getattr(error, "strerror", error)).lower()
                    yield None
                _require_stamp(paths[row], stamps[row])
                advance(1)

    keys = cached_rows(KIND, "content", np.frombuffer(b"".join(stamps), KEY), (), KEY, hashes)
    reasons = {stamps[row]: reason for row, reason in unopened.items()}
    unopened = {row: reasons[stamp] for row, stamp in enumerate(stamps) if stamp in reasons}
    return Contents(paths, stamps, keys, unopened)


def key_of(identity: bytes) -> bytes:
    return hashlib.sha256(identity).digest()[: KEY.itemsize]


def _stamp(path: str) -> bytes:
    try:
        status = os.stat(path)  # noqa: PTH116  Twice as fast as Path's, for each of many files.
    except OSError, ValueError:  # Opening the file gives the reason.
        return key_of(ascii(path).encode())
    # ctime also moves when a file is replaced by one with the same size and date.
    return key_of(ascii((path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)).encode())


def _require_stamp(path: str, stamp: bytes) -> None:
    if _stamp(path) != stamp:
        cache.require_intact(path)
        raise DataError(f"{path} was changed or removed while it was read. Run this again.")
