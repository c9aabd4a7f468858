"""Decodes each image once, into the cache."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import __version__ as pillow_version

from cnnlab.data.images import arrays
from cnnlab.data.images.contents import KEY, KIND, contents_of, key_of
from cnnlab.data.images.depth import to_bytes
from cnnlab.data.images.loading import ImageSpec, Pixels
from cnnlab.data.images.many import load_images
from cnnlab.data.listing import Listing
from cnnlab.data.rows import Positions, cached_rows
from cnnlab.progress import Progress

Digests = NDArray[np.uint64]
LOADER = 3, pillow_version  # Raise the number when the loader reads the same file otherwise.


@dataclass(frozen=True)
class Decoded:
    spec: ImageSpec
    pixels: Pixels
    """A row for each item; those of `unreadable` are never used."""
    digests: Digests
    unreadable: dict[int, str]


def decode(listing: Listing, spec: ImageSpec, progress: Progress, adapted: bool = False) -> Decoded:
    """`adapted` says that the images have the form that `spec.adapt` asks for already."""
    images, files = listing.images, None
    if not isinstance(images, list) and arrays.is_deep(images):
        images = to_bytes(images, spec.range or arrays.set_range(images))
    if isinstance(images, list):
        files = contents_of(images, progress)
        keys = files.keys
    elif images.shape[1:] == spec.shape and (adapted or spec.adapt == "none"):
        return Decoded(spec, images, digests_of(images), {})
    else:
        identities = (str(image.shape).encode() + image.tobytes() for image in images)
        keys = np.frombuffer(b"".join(map(key_of, identities)), KEY)
    # A failure is never cached, since a decoder that is short of memory may blame the file.
    failures: dict[bytes, str] = {}

    def load(rows: Positions) -> Iterator[Pixels | None]:
        with progress.task("Reading images", len(rows)) as advance:
            loaded = load_images([images[row] for row in rows], spec)
            for row, result in zip(rows.tolist(), loaded, strict=True):
                if files:
                    files.require_unchanged(row)
                if isinstance(result, str):
                    failures[keys[row].tobytes()] = result
                yield None if isinstance(result, str) else result
                advance(1)

    pixels = cached_rows(KIND, (LOADER, spec), keys, spec.shape, np.uint8, load)
    unreadable = {row: failures[key] for row, key in enumerate(keys.tolist()) if key in failures}
    unreadable |= files.unopened if files else {}

    def digest(rows: Positions) -> Iterator[Digests | None]:
        plain = np.asarray(pixels)  # Slicing a memory map is several times slower.
        return (None if row in unreadable else digests_of(plain[row : row + 1]) for row in rows)

    digests = cached_rows(KIND, (LOADER, spec, "digest"), keys, (), np.uint64, digest)
    return Decoded(spec, pixels, np.array(digests), unreadable)


def digests_of(images: Pixels) -> Digests:
    digests = (hashlib.sha256(pixels.tobytes()).digest()[:8] for pixels in images)
    return np.frombuffer(b"".join(digests), "<u8")
