"""Reads the files that Pillow cuts to 8 bits or refuses, such as 48-bit and float colour.

The libraries for them are imported on demand, to keep them out of every prediction's start-up.
"""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cnnlab.data.images.depth import Deep, to_bytes

NO_DATA_TAG = 42113  # GDAL's
_BITS_TAG, _ORIENTATION_TAG = 258, 274

# A faulty file is reported once, by its reason.
for _library in ("PIL", "tifffile", "imagecodecs"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


class BandsError(Exception):
    """The file is sound, but its channels are not those of a picture."""


@dataclass(frozen=True)
class Header:
    height: int
    width: int
    grey: bool
    orientation: int
    profile: bytes | None
    decode: Callable[[], Image.Image | Deep]


def is_tiff(file: BinaryIO) -> bool:
    return _start(file, 4) in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def is_deep_png(start: bytes) -> bool:
    return start.startswith(b"\x89PNG") and start[24:25] == b"\x10"


def loses_bits(image: Image.Image, file: BinaryIO) -> bool:
    if image.format == "JPEG2000":  # Pillow also shifts the values of a 12-bit grey one.
        return _jpeg_2000_bits(file) > 8
    if image.mode not in ("RGB", "RGBA"):
        return False
    if image.format == "PNG":
        return is_deep_png(_start(file, 26))
    return hasattr(image, "tag_v2") and max(image.tag_v2.get(_BITS_TAG, [8])) > 8


def header(image: Image.Image, file: BinaryIO, orientation: int) -> Header:
    """For a PNG or a JPEG 2000 file that Pillow has opened."""
    png = image.format == "PNG"

    def decode() -> Deep:
        import imagecodecs

        values = (imagecodecs.png_decode if png else imagecodecs.jpeg2k_decode)(_start(file, -1))
        opaque = 2 ** (16 if png else _jpeg_2000_bits(file)) - 1
        return _deep(np.atleast_3d(values), grey, opaque)

    # Pillow calls a 16-bit grey PNG with opacity RGBA.
    grey = _start(file, 26)[25] == 4 if png else not image.mode.startswith("RGB")
    profile = image.info.get("icc_profile")
    return Header(image.height, image.width, grey, orientation, profile, decode)


def tiff_header(file: BinaryIO) -> Header:
    import tifffile

    file.seek(0)
    page = tifffile.TiffFile(file).pages.first
    grey = page.samplesperpixel < 3
    has_alpha = tifffile.EXTRASAMPLE.UNASSALPHA in page.extrasamples

    def decode() -> Image.Image | Deep:
        if page.samplesperpixel not in (1 + has_alpha, 3, 4) or page.imagedepth > 1:
            bands = page.samplesperpixel * page.imagedepth
            raise BandsError(f"it has {bands} bands; save one or three of them")
        planes, _, height, width, samples = page.shaped
        stored = page.asarray(maxworkers=1).reshape(planes, height, width, samples)
        values = np.moveaxis(stored, 0, 2).reshape(height, width, -1)
        if values.dtype == np.uint8:
            return Image.fromarray(values[:, :, 0] if grey else values[:, :, : 3 + has_alpha])
        opaque = 1 if values.dtype.kind == "f" else 2**page.bitspersample - 1
        no_data = no_data_value(page.tags.valueof(NO_DATA_TAG, math.nan))
        return _deep(values, grey, opaque if has_alpha else None, no_data)

    orientation = int(page.tags.valueof(_ORIENTATION_TAG, 1))
    return Header(page.imagelength, page.imagewidth, grey, orientation, page.iccprofile, decode)


def no_data_value(tag: Any) -> float:
    try:
        return float(tag)
    except TypeError, ValueError:
        return math.nan


def _deep(values: NDArray[Any], grey: bool, opaque: int | None, no_data: float = math.nan) -> Deep:
    colors = 1 if grey else 3
    if opaque is None or values.shape[2] == colors:
        return Deep(values[:, :, :colors], None, no_data)
    return Deep(values[:, :, :colors], to_bytes(values[:, :, -1], (0, opaque)), no_data)


def _start(file: BinaryIO, size: int) -> bytes:
    file.seek(0)
    return file.read(size)


def _jpeg_2000_bits(file: BinaryIO) -> int:
    """From the header of a bare codestream, or else of the JP2 container."""
    start = _start(file, 4096)
    at = 42 if start.startswith(b"\xff\x4f") else start.find(b"ihdr") + 14
    return (start[at] & 0x7F) + 1
