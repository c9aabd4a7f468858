"""The one way from a picture to a model's pixels."""

import os
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

from cnnlab.data.images.adapt import ADAPTERS, WHOLE, WORKING_SIDE, Box, scaled_size
from cnnlab.data.images.colors import as_viewed
from cnnlab.errors import DataError

Pixels = NDArray[np.uint8]
Picture = str | Path | Image.Image | NDArray[Any]

MAX_PIXELS = 300_000_000
SUFFIXES = frozenset(
    (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".bmp", ".tif", ".tiff", ".webp", ".gif")
) | {".avif", ".heic", ".heif", ".ppm", ".pgm", ".pbm"}
# Pillow reads more, but some of it (EPS) by running another program on the file.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF")
_PADDING = (128, 128, 128)
_CHUNK, _SMALL_BYTES = 16, 8000

# Pillow's own limit is below a 200-megapixel phone photo. It refuses at twice this number.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")


@dataclass(frozen=True)
class ImageSpec:
    """The rule that turns any picture into a model's input. It travels with the model."""

    height: int
    width: int
    channels: int
    fit: str = "stretch"
    adapt: str = "none"
    range: tuple[float, float] | None = None
    """The values of a 16-bit or float image that become 0 and 255."""

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, self.channels


class UnreadableImageError(DataError):
    """Its message is the reason alone; the caller knows the file."""


def load_image(picture: Picture, spec: ImageSpec) -> Pixels:
    needed = WORKING_SIDE if spec.adapt in ADAPTERS else max(spec.height, spec.width)
    image = open_viewed(picture, needed)
    if spec.adapt in ADAPTERS:
        image, _ = ADAPTERS[spec.adapt](image)
    mode = "L" if spec.channels == 1 else "RGB"
    image = _fitted(image if image.mode == mode else image.convert(mode), spec)
    return np.asarray(image).reshape(spec.shape)


def seen_box(image: Image.Image, spec: ImageSpec) -> Box:
    """Return where the model's input lies on an upright picture; it may reach past the edges."""
    left, top, right, bottom = WHOLE
    if spec.adapt in ADAPTERS:
        image, (left, top, right, bottom) = ADAPTERS[spec.adapt](image)
    ratios = np.array([spec.width / image.width, spec.height / image.height])
    scale = {"stretch": ratios, "pad": ratios.min(), "crop": ratios.max()}[spec.fit]
    x, y = (ratios / scale - 1) / 2 * (right - left, bottom - top)
    return left - x, top - y, right + x, bottom + y


def load_images(pictures: Iterable[Picture], spec: ImageSpec) -> Iterator[Pixels | str]:
    """Yield each picture's pixels, or the reason that it cannot be read, in order."""

    def attempt(picture: Picture) -> Pixels | str:
        try:
            return load_image(picture, spec)
        except UnreadableImageError as error:
            return str(error)

    remaining = iter(pictures)
    first = list(islice(remaining, _CHUNK))
    remaining = chain(first, remaining)
    # Tiny images are decoded faster than threads can pass Python's lock around.
    tiny = spec.height * spec.width <= 32 * 32 and spec.adapt == "none"
    workers = 1 if tiny and all(map(_is_small, first)) else min(os.cpu_count() or 1, 16)
    pending: deque[Future[list[Pixels | str]]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        while chunk := list(islice(remaining, _CHUNK)):
            pending.append(pool.submit(list, map(attempt, chunk)))
            if len(pending) > 2 * workers:
                yield from pending.popleft().result()
        for future in pending:
            yield from future.result()


def _is_small(picture: Picture) -> bool:
    if isinstance(picture, np.ndarray):
        return picture.size <= _SMALL_BYTES
    if isinstance(picture, Image.Image):
        return picture.width * picture.height <= _SMALL_BYTES
    try:
        return Path(picture).stat().st_size <= _SMALL_BYTES
    except (OSError, ValueError):  # Loading the file gives the reason.
        return True


def open_viewed(picture: Picture, needed_side: int) -> Image.Image:
    """Return the picture upright in grey or RGB. A large JPEG is decoded at reduced size."""
    if isinstance(picture, np.ndarray):
        return as_viewed(_from_array(picture))
    if isinstance(picture, Image.Image):
        return as_viewed(ImageOps.exif_transpose(picture))
    try:
        with _open(picture) as image:
            image.draft(None, (2 * needed_side, 2 * needed_side))
            ImageOps.exif_transpose(image, in_place=True)
            return as_viewed(image)
    except Exception as error:  # Pillow's decoders raise almost every kind for a damaged file.
        raise UnreadableImageError(_reason(error, Path(picture))) from None


def native_shape(path: str | Path) -> tuple[int, int, int] | None:
    """Return upright height, width and channels from the header, or None for no image."""
    try:
        with _open(path) as image:
            turned = image.format != "PNG" and image.getexif().get(0x0112, 1) in (5, 6, 7, 8)
            height, width = image.size if turned else image.size[::-1]
            grey = image.mode != "P" and Image.getmodebase(image.mode) == "L"
            return height, width, 1 if grey else 3
    except Exception:  # Loading the file gives the reason.
        return None


def _open(path: str | Path) -> ImageFile.ImageFile:
    try:
        return Image.open(path, formats=_FORMATS)
    except UnidentifiedImageError:
        # Loaded on demand, to keep it out of every prediction's start-up.
        from pillow_heif import register_heif_opener

        register_heif_opener()
        return Image.open(path, formats=("HEIF",))


def _reason(error: Exception, path: Path) -> str:
    if isinstance(error, UnidentifiedImageError):
        return "not an image in a known format" if path.stat().st_size else "the file is empty"
    if isinstance(error, Image.DecompressionBombError):
        return f"over the limit of {MAX_PIXELS // 10**6} megapixels"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return f"damaged image ({str(error).strip()})"


def _from_array(array: NDArray[Any]) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    if not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))) or not array.size:
        raise UnreadableImageError(f"shape {array.shape} is not height, width and channels")
    return Image.fromarray(as_bytes(array))


def as_bytes(array: NDArray[Any]) -> Pixels:
    """Accept numbers in 0..255, or floats in 0..1."""
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind not in "biuf" or not 0 <= array.min() <= array.max() <= 255:
        raise UnreadableImageError("pixels must be numbers in 0..255, or floats in 0..1")
    scale = 255 if array.dtype.kind in "bf" and array.max() <= 1 else 1
    return np.asarray(np.rint(array * scale), dtype=np.uint8)


def _fitted(image: Image.Image, spec: ImageSpec) -> Image.Image:
    size, bicubic = (spec.width, spec.height), Image.Resampling.BICUBIC
    if image.size == size:
        return image
    if spec.fit == "crop":
        return ImageOps.fit(image, size, bicubic)
    if spec.fit == "stretch":
        return image.resize(size, bicubic, reducing_gap=3)
    width, height = scaled_size(image, min(spec.width / image.width, spec.height / image.height))
    canvas = Image.new(image.mode, size, _PADDING[: spec.channels])
    corner = (spec.width - width) // 2, (spec.height - height) // 2
    canvas.paste(image.resize((width, height), bicubic, reducing_gap=3), corner)
    return canvas
