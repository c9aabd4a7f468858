"""The one way from a picture to a model's pixels."""

import math
import warnings
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from cnnlab.data.images import arrays
from cnnlab.data.images.adapt import ADAPTERS, WHOLE, WORKING_SIDE, Box, scaled_size
from cnnlab.data.images.colors import grey_or_rgb, in_srgb, rgb_profile
from cnnlab.data.images.depth import Deep, Range
from cnnlab.data.images.depth import Pixels as Pixels
from cnnlab.data.images.formats import files
from cnnlab.data.images.formats.files import Stored

Picture = str | Path | bytes | Image.Image | NDArray[Any]

SUFFIXES = frozenset(
    (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".bmp", ".tif", ".tiff", ".webp", ".gif")
) | {".avif", ".heic", ".heif", ".ppm", ".pgm", ".pbm", ".jp2", ".j2k", ".j2c", ".jpf", ".jpx"}
_PADDING = (128, 128, 128)
_HUGE_PIXELS, _STRIP_PIXELS = 25_000_000, 2_000_000
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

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
    range: Range | None = None
    """The values of a 16-bit or float image that become 0 and 255."""
    srgb: bool = True
    """Whether an RGB picture's colour profile is applied."""

    def __post_init__(self) -> None:
        if self.range is not None:  # JSON gives a list, and equal specs must share a cache key.
            object.__setattr__(self, "range", tuple(map(float, self.range)))

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, self.channels


def load_image(picture: Picture, spec: ImageSpec) -> Pixels:
    needed = WORKING_SIDE if spec.adapt in ADAPTERS else max(spec.height, spec.width)
    with _stored(picture, needed, spec.range) as stored:
        image, profile = _upright(stored, needed, spec.range)
        profile = profile if spec.srgb else None
        if spec.adapt in ADAPTERS:
            (image, _), profile = ADAPTERS[spec.adapt](image), None
        if spec.channels == 1 and image.mode != "L" and not profile:
            image = image.convert("L")  # A third of the work to resize.
        image = in_srgb(_resized(image, spec), profile)
        mode = "L" if spec.channels == 1 else "RGB"
        image = _padded(image if image.mode == mode else image.convert(mode), spec)
        return np.asarray(image).reshape(spec.shape)


def open_viewed(picture: Picture, needed_side: int, limits: Range | None = None) -> Image.Image:
    """Return the picture upright in grey or sRGB. A large one may come at reduced size."""
    with _stored(picture, needed_side, limits) as stored:
        return in_srgb(*_upright(stored, needed_side, limits)).copy()


def seen_box(image: Image.Image, spec: ImageSpec) -> Box:
    """Return where the model's input lies on an upright picture; it may reach past the edges."""
    left, top, right, bottom = WHOLE
    if spec.adapt in ADAPTERS:
        image, (left, top, right, bottom) = ADAPTERS[spec.adapt](image)
    ratios = np.array([spec.width / image.width, spec.height / image.height])
    scale = {"stretch": ratios, "pad": ratios.min(), "crop": ratios.max()}[spec.fit]
    x, y = (ratios / scale - 1) / 2 * (right - left, bottom - top)
    return left - x, top - y, right + x, bottom + y


def native_shape(path: str | Path | bytes) -> tuple[int, int, int] | None:
    """Return upright height, width and channels from the header, or None for no image."""
    try:
        return files.upright_shape(path)
    except Exception:  # Loading the file gives the reason.
        return None


def _stored(picture: Picture, needed: int, limits: Range | None) -> AbstractContextManager[Stored]:
    if isinstance(picture, Image.Image):
        return nullcontext(files.as_stored(picture))
    if not isinstance(picture, np.ndarray):
        return files.decoded(picture, needed)
    return nullcontext(Stored(_as_image(arrays.eight_bits(picture, limits))))


def _as_image(pixels: Pixels) -> Image.Image:
    return Image.fromarray(pixels[:, :, 0] if pixels.shape[2] == 1 else pixels)


def _upright(stored: Stored, needed: int, limits: Range | None) -> tuple[Image.Image, bytes | None]:
    """Return the picture in grey or RGB, and the colour profile that is still to be applied."""
    content = stored.content
    source = _as_image(content.eight_bits(limits)) if isinstance(content, Deep) else content
    if source.width * source.height > _HUGE_PIXELS:
        image = _reduced_in_strips(source, stored.profile, needed)
    else:
        image = grey_or_rgb(source, stored.profile)
    if stored.orientation in _UPRIGHT:
        image = image.transpose(_UPRIGHT[stored.orientation])
    return image, rgb_profile(source, stored.profile)


def _reduced_in_strips(source: Image.Image, profile: bytes | None, needed: int) -> Image.Image:
    """Converting a huge picture at once would take several copies of it."""
    factor = max(min(source.size) // (4 * needed), 1)
    rows = max(_STRIP_PIXELS // source.width // factor, 1) * factor
    width, height = (math.ceil(side / factor) for side in source.size)
    reduced = Image.new(grey_or_rgb(source.crop((0, 0, 1, 1)), profile).mode, (width, height))
    for top in range(0, source.height, rows):
        strip = source.crop((0, top, source.width, min(top + rows, source.height)))
        reduced.paste(grey_or_rgb(strip, profile).reduce(factor), (0, top // factor))
    return reduced


def _resized(image: Image.Image, spec: ImageSpec) -> Image.Image:
    size, bicubic = (spec.width, spec.height), Image.Resampling.BICUBIC
    if image.size == size:
        return image
    if spec.fit == "crop":
        return ImageOps.fit(image, size, bicubic)
    if spec.fit == "pad":
        size = scaled_size(image, min(spec.width / image.width, spec.height / image.height))
    return image.resize(size, bicubic, reducing_gap=3)


def _padded(image: Image.Image, spec: ImageSpec) -> Image.Image:
    if image.size == (spec.width, spec.height):
        return image
    canvas = Image.new(image.mode, (spec.width, spec.height), _PADDING[: spec.channels])
    canvas.paste(image, ((spec.width - image.width) // 2, (spec.height - image.height) // 2))
    return canvas
