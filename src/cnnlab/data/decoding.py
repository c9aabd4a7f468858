"""Decodes a listing once, into the cache."""

import hashlib
import json
import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import __version__ as pillow_version

from cnnlab.data.cache import cached
from cnnlab.data.images import ImageSpec, Pixels, load_images
from cnnlab.data.listing import Listing
from cnnlab.progress import Progress

Digests = NDArray[np.uint64]
_LOADER_VERSION = 1  # Raise it when the loader gives other pixels for the same file.


@dataclass(frozen=True)
class Decoded:
    pixels: Pixels
    """A row for each item; those of `unreadable` are never used."""
    digests: Digests
    unreadable: dict[int, str]


def decode(listing: Listing, spec: ImageSpec, progress: Progress, adapted: bool = False) -> Decoded:
    """`adapted` says that the images have the form that `spec.adapt` asks for already."""
    images = listing.images
    if isinstance(images, list):
        identity: object = [(path, *_stamp(path)) for path in images]
    elif images.shape[1:] == spec.shape and (adapted or spec.adapt == "none"):
        return Decoded(images, digests_of(images), {})
    else:
        identity = images.shape, hashlib.sha256(images.data).hexdigest()
    shape = (len(images), *spec.shape)
    key = (_LOADER_VERSION, pillow_version, spec, identity)
    folder = cached("pixels", key, math.prod(shape), _writer(listing, spec, progress))
    return Decoded(
        np.memmap(folder / "pixels", np.uint8, "r", shape=shape),
        np.fromfile(folder / "digests", np.uint64),
        dict(json.loads((folder / "unreadable.json").read_text("utf-8"))),
    )


def digests_of(images: Pixels) -> Digests:
    return np.frombuffer(b"".join(map(_digest, images)), "<u8")


def _digest(pixels: Pixels) -> bytes:
    return hashlib.sha256(pixels.tobytes()).digest()[:8]


def _stamp(path: str) -> tuple[int, ...]:
    try:
        status = os.stat(path)  # noqa: PTH116  Twice as fast as Path's, for each of many files.
    except (OSError, ValueError):
        return ()
    # ctime also moves when a file is replaced by one with the same size and date.
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _writer(listing: Listing, spec: ImageSpec, progress: Progress) -> Callable[[Path], None]:
    def write(folder: Path) -> None:
        unreadable, digests = [], []
        with (
            (folder / "pixels").open("wb") as file,
            progress.task("Reading images", len(listing.items)) as advance,
        ):
            for row, pixels in enumerate(load_images(listing.images, spec)):
                if isinstance(pixels, str):
                    unreadable.append((row, pixels))
                    pixels = np.zeros(spec.shape, np.uint8)
                file.write(pixels.data)
                digests.append(_digest(pixels))
                advance(1)
            file.flush()
            os.fsync(file.fileno())
        (folder / "digests").write_bytes(b"".join(digests))
        (folder / "unreadable.json").write_text(json.dumps(unreadable), "utf-8")

    return write
