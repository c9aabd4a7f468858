"""Decodes a listing once, into the cache."""

import hashlib
import json
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import __version__ as pillow_version

from cnnlab.data.cache import cached, published
from cnnlab.data.images.loading import ImageSpec, Pixels, load_images
from cnnlab.data.listing import Listing
from cnnlab.progress import Advance, Progress

Digests = NDArray[np.uint64]
Keys = NDArray[np.void]
"""For each image, a hash of all that its pixels depend on."""
_KIND, _KEY = "pixels", np.dtype("V16")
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
        identities = (ascii((path, *_stamp(path))).encode() for path in images)
    elif images.shape[1:] == spec.shape and (adapted or spec.adapt == "none"):
        return Decoded(images, digests_of(images), {})
    else:
        identities = (str(image.shape).encode() + image.tobytes() for image in images)
    rule = ascii((_LOADER_VERSION, pillow_version, spec)).encode()
    keys = np.frombuffer(b"".join(_key(rule + identity) for identity in identities), _KEY)
    shape = (len(images), *spec.shape)

    def write(folder: Path) -> None:
        with progress.task("Reading images", len(keys)) as advance:
            _write(folder, keys, spec, _each_image(listing, keys, spec), advance)

    folder = cached(_KIND, hashlib.sha256(keys.data).hexdigest(), math.prod(shape), write)
    return Decoded(
        np.memmap(folder / "pixels", np.uint8, "r", shape=shape),
        np.fromfile(folder / "digests", np.uint64),
        _unreadable(folder),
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


def _key(identity: bytes) -> bytes:
    return hashlib.sha256(identity).digest()[: _KEY.itemsize]


def _each_image(listing: Listing, keys: Keys, spec: ImageSpec) -> Iterator[Pixels | str]:
    """Decode only what no earlier entry holds, so that one more photo costs one photo."""
    known, rows = _best_earlier(keys, spec)
    missing = (image for image, row in zip(listing.images, rows, strict=True) if row is None)
    loaded = load_images(missing, spec)
    return (next(loaded) if row is None else known[row] for row in rows)


def _best_earlier(keys: Keys, spec: ImageSpec) -> tuple[Pixels, list[int | None]]:
    """Return the pixels of the entry that has most of `keys`, and each key's row there."""
    best: Pixels = np.empty(0, np.uint8)
    best_rows: list[int | None] = [None] * len(keys)
    wanted = keys.tolist()
    for folder in published(_KIND):
        with suppress(OSError):  # Another process may remove it at any moment.
            stored = np.fromfile(folder / "keys", _KEY)
            if (folder / "pixels").stat().st_size != len(stored) * math.prod(spec.shape):
                continue
            unreadable = _unreadable(folder)
            places = {key: at for at, key in enumerate(stored.tolist()) if at not in unreadable}
            rows = [places.get(key) for key in wanted]
            if rows.count(None) < best_rows.count(None):
                best = np.memmap(folder / "pixels", np.uint8, "r", shape=(len(stored), *spec.shape))
                best_rows = rows
    return np.asarray(best), best_rows


def _unreadable(folder: Path) -> dict[int, str]:
    return dict(json.loads((folder / "unreadable.json").read_text("utf-8")))


def _write(
    folder: Path, keys: Keys, spec: ImageSpec, images: Iterable[Pixels | str], advance: Advance
) -> None:
    unreadable, digests = [], []
    with (folder / "pixels").open("wb") as file:
        for row, pixels in enumerate(images):
            if isinstance(pixels, str):
                unreadable.append((row, pixels))
                pixels = np.zeros(spec.shape, np.uint8)
            file.write(pixels.data)
            digests.append(_digest(pixels))
            advance(1)
        file.flush()
        os.fsync(file.fileno())
    (folder / "keys").write_bytes(keys.tobytes())
    (folder / "digests").write_bytes(b"".join(digests))
    (folder / "unreadable.json").write_text(json.dumps(unreadable), "utf-8")
