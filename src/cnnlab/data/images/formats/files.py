"""Opens image files, and decodes them as they are stored."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageFile, UnidentifiedImageError

from cnnlab.data.images.depth import Deep
from cnnlab.data.images.formats import wide
from cnnlab.data.images.parallel.threads import room_for
from cnnlab.errors import DataError

MAX_PIXELS = 300_000_000
# Pillow reads more, but some of it (EPS) by running another program on the file.
# The first five come first since it loads all its plugins for any other, which takes time.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000")
_ORIENTATION, _END_OF_JPEG = 0x0112, b"\xff\xd9"

# Pillow's own limit is below a 200-megapixel phone photo. It refuses at twice this number.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2
# glibc gives blocks of over 32 MB back at once, but keeps smaller ones for each thread.
Image.core.set_block_size(2**26)  # type: ignore[attr-defined]


class UnreadableImageError(DataError):
    """Its message is the reason alone; the caller knows the file."""


@dataclass(frozen=True)
class Stored:
    """A decoded picture, not yet upright, in 8 bits or in sRGB."""

    content: Image.Image | Deep
    orientation: int = 1
    profile: bytes | None = None


@contextmanager
def decoded(path: str | Path | bytes, needed_side: int) -> Iterator[Stored]:
    """The picture counts as memory in flight until the block ends. A large JPEG comes reduced."""
    try:
        with _binary(path) as file:
            image = _opened(file)
            if isinstance(image, wide.Header):
                with room_for(_within_limit(image.height * image.width) * 3):
                    yield Stored(image.decode(), image.orientation, image.profile)
                return
            with image:
                image.draft(None, (2 * needed_side, 2 * needed_side))
                with room_for(image.width * image.height):
                    yield as_stored(_loaded(image, file, needed_side))
    except Exception as error:  # Decoders raise almost every kind for a damaged file.
        if isinstance(error, MemoryError) or "out of memory" in str(error).lower():
            name = "a picture" if isinstance(path, bytes) else path
            raise DataError(
                f"There is not enough memory to decode {name}. Free some, or shrink the picture."
            ) from None
        raise UnreadableImageError(_reason(error, path)) from None


def as_stored(image: Image.Image) -> Stored:
    image.load()  # Pillow turns a TIFF upright here, and drops its tag.
    content = _as_deep(image) if _is_deep(image) else image
    return Stored(content, _orientation(image), image.info.get("icc_profile"))


def upright_shape(path: str | Path | bytes) -> tuple[int, int, int]:
    with _binary(path) as file:
        image = _opened(file)
        if isinstance(image, wide.Header):
            height, width, grey, turn = image.height, image.width, image.grey, image.orientation
        else:
            (width, height), turn = image.size, _header_orientation(image, file)
            grey = image.mode != "P" and Image.getmodebase(image.mode) == "L"
    return *((width, height) if turn > 4 else (height, width)), 1 if grey else 3


def is_larger_than(content: bytes, pixels: int) -> bool:
    """By the header alone."""
    try:
        return math.prod(upright_shape(content)[:2]) > pixels
    except Exception as error:  # Loading the file gives the reason.
        return isinstance(error, Image.DecompressionBombError)


def is_deep_file(path: str) -> bool:
    """Reads the header alone, and of most formats only its first bytes."""
    try:
        with Path(path).open("rb") as file:
            start = file.read(26)
            if start.startswith((b"\xff\xd8", b"\x89PNG")):
                return wide.is_deep_png(start)
            image = _opened(file)
            return isinstance(image, wide.Header) or _is_deep(image)
    except Exception:  # Loading the file gives the reason.
        return False


def _binary(path: str | Path | bytes) -> BinaryIO:
    """Bytes are a file's content."""
    if isinstance(path, bytes):
        return io.BytesIO(path)
    return open(path, "rb")  # noqa: PTH123  A Path costs a tenth of a tiny file's time.


def _opened(file: BinaryIO) -> ImageFile.ImageFile | wide.Header:
    try:
        image = Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        if wide.is_tiff(file):
            return wide.tiff_header(file)
        # Loaded on demand, to keep it out of every prediction's start-up.
        from pillow_heif import register_heif_opener

        register_heif_opener()
        return Image.open(file, formats=("HEIF",))
    if not wide.loses_bits(image, file):
        return image
    if image.format == "TIFF":
        return wide.tiff_header(file)
    return wide.header(image, file, _header_orientation(image, file))


def _within_limit(pixels: int) -> int:
    if pixels > MAX_PIXELS:
        raise Image.DecompressionBombError
    return pixels


def _loaded(image: Image.Image, file: BinaryIO, needed_side: int) -> Image.Image:
    try:
        image.load()
    except OSError as error:
        if image.format not in ("JPEG", "MPO") or "truncated" not in str(error):
            raise
        # Given an end marker, the decoder paints grey whatever is missing. So the picture is whole
        # only if other bytes before the marker make no difference.
        file.seek(0)
        content = file.read().removesuffix(b"\xff")
        endings = _END_OF_JPEG, bytes(range(1, 255)) + _END_OF_JPEG
        ended = [Image.open(io.BytesIO(content + ending), formats=("JPEG",)) for ending in endings]
        for one in ended:
            one.draft(None, (2 * needed_side, 2 * needed_side))
        if ended[0].tobytes() != ended[1].tobytes():
            raise
        return ended[0]
    return image


def _is_deep(image: Image.Image) -> bool:
    return image.mode in ("I", "F") or image.mode.startswith("I;16")


def _as_deep(image: Image.Image) -> Deep:
    values, alpha = np.asarray(image), None
    if "transparency" in image.info:
        alpha = (values != image.info["transparency"]) * np.uint8(255)
    no_data = getattr(image, "tag_v2", {}).get(wide.NO_DATA_TAG, math.nan)
    return Deep(values[:, :, None], alpha, wide.no_data_value(no_data))


def _orientation(image: Image.Image) -> int:
    """Only this tag is read, since cameras and editors often get others wrong."""
    with suppress(Exception):
        # The base class's method, since a PNG's own would decode the picture.
        if 1 <= (turn := int(Image.Image.getexif(image).get(_ORIENTATION, 1))) <= 8:
            return turn
    return 1


def _header_orientation(image: Image.Image, file: BinaryIO) -> int:
    if image.format == "TIFF":  # Pillow gives its upright size.
        return 1
    if image.format == "PNG" and "exif" not in image.info:
        # The chunk may follow the pixels.
        file.seek(max(file.seek(0, io.SEEK_END) - 2**16, 0))
        _, found, chunk = file.read().rpartition(b"eXIf")
        if found:
            image.info["exif"] = chunk
    return _orientation(image)


def _reason(error: Exception, path: str | Path | bytes) -> str:
    if isinstance(error, UnidentifiedImageError):
        size = len(path) if isinstance(path, bytes) else Path(path).stat().st_size
        return "not an image in a known format" if size else "the file is empty"
    if isinstance(error, Image.DecompressionBombError):
        return f"over the limit of {MAX_PIXELS // 10**6} megapixels"
    if isinstance(error, ModuleNotFoundError):
        return f"reading it needs the package {str(error.name).replace('_', '-')}"
    if isinstance(error, wide.BandsError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return f"damaged image ({str(error).strip()})"
