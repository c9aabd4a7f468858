"""Brings a person's own picture to the form of MNIST or Fashion-MNIST.

Both sets are light on black and 28 pixels square. An MNIST digit fits a 20-pixel box and is centred
by its mass (LeCun et al.); a Fashion-MNIST product is trimmed, and fills the square (Xiao et al.).
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter, ImageOps

Plane = NDArray[np.float32]
# Left, top, right and bottom, as shares of a picture's sides.
Box = tuple[float, float, float, float]
Adapted = tuple[Image.Image, Box]
WHOLE: Box = (0, 0, 1, 1)
SIDE = 28
WORKING_SIDE = 320
_DIGIT_BOX = 20
_SHARPENING = 0.2
_STROKE = 0.12  # MNIST's usual pen width, as a share of the digit's size


def adapt_digit(picture: Image.Image) -> Adapted:
    grey = _working_copy(picture)
    if grey.shape == (SIDE, SIDE) and np.median(_border(grey)) == 0:
        return picture, WHOLE
    ink = _ink(grey)
    strokes = ink > 0.5
    if not strokes.any():
        return Image.new("L", (SIDE, SIDE)), WHOLE
    strokes = _main_strokes(strokes)
    thick = _thickened(_crop(np.clip((ink - 0.25) * 2, 0, 1), strokes))
    digit = _shrunk(thick, _DIGIT_BOX)
    mass = np.asarray(digit) / max(np.asarray(digit).sum(), 1)
    x, y = (mass.sum(axis=axis) @ np.arange(digit.size[axis]) for axis in (0, 1))
    return _placed(digit, (round(14 - x), round(14 - y)), strokes, max(thick.shape) / _DIGIT_BOX)


def adapt_product(picture: Image.Image) -> Adapted:
    grey = _working_copy(picture)
    # A product may touch all four edges, but leaves the corners free.
    corners = np.sort(grey[[0, 0, -1, -1], [0, -1, 0, -1]])
    if grey.shape == (SIDE, SIDE) and corners[1] < 128:
        return picture, WHOLE
    background = corners[2] if corners[1] >= 128 else corners[1]
    product = np.abs(grey - background)
    solid = product > max(0.08 * product.max(), 4)
    if not solid.any():
        return Image.new("L", (SIDE, SIDE)), WHOLE
    product = _crop(product, solid)
    small = _sharpened(_shrunk(product, SIDE))
    corner = (SIDE - small.width + 1) // 2, (SIDE - small.height + 1) // 2
    return _placed(small, corner, solid, max(product.shape) / SIDE)


ADAPTERS: dict[str, Callable[[Image.Image], Adapted]] = {
    "digit": adapt_digit,
    "product": adapt_product,
}


def scaled_size(image: Image.Image, scale: float) -> tuple[int, int]:
    """Unlike Pillow's `thumbnail`, this leaves a thin strip at least one pixel."""
    return max(round(image.width * scale), 1), max(round(image.height * scale), 1)


def _placed(
    small: Image.Image, corner: tuple[int, int], mask: NDArray[np.bool_], shrink: float
) -> Adapted:
    """Paste what `mask` marked in the picture, and is now `shrink` times smaller, on black."""
    canvas = Image.new("L", (SIDE, SIDE))
    canvas.paste(small, corner)
    centre = np.array([np.flatnonzero(mask.any(axis=axis))[[0, -1]].mean() for axis in (0, 1)])
    start = centre + 0.5 - (np.array(corner) + np.array(small.size) / 2) * shrink
    (left, top), (right, bottom) = np.array([start, start + SIDE * shrink]) / mask.shape[::-1]
    return canvas, (left, top, right, bottom)


def _working_copy(picture: Image.Image) -> Plane:
    grey = picture.convert("L")
    size = scaled_size(grey, min(WORKING_SIDE / max(grey.size), 1))
    return np.asarray(grey.resize(size, Image.Resampling.BOX, reducing_gap=2), dtype=np.float32)


def _border(plane: Plane) -> Plane:
    return np.concatenate([plane[0], plane[-1], plane[:, 0], plane[:, -1]])


def _ink(grey: Plane) -> Plane:
    """Return 0 on the paper and 1 on the strokes, whichever is the darker."""
    contrast = grey - _paper(grey)
    if -contrast.min() > contrast.max():
        contrast = -contrast
    if contrast.max() < 8:
        return np.zeros_like(grey)
    ink: Plane = contrast / np.median(contrast[contrast > contrast.max() / 2])
    return ink


def _paper(grey: Plane) -> Plane:
    """Fit the light on the paper with a quadratic surface that ignores the strokes."""
    y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in grey.shape), indexing="ij")
    terms = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=-1)
    step = max(min(grey.shape) // 40, 1)
    points, values = terms[::step, ::step].reshape(-1, 6), grey[::step, ::step].ravel()
    error = np.abs(values - np.median(_border(grey)))
    for _ in range(4):
        paper = error <= 2 * np.median(error) + 1
        surface = np.linalg.lstsq(points[paper], values[paper])[0]
        error = np.abs(values - points @ surface)
    return np.asarray(terms @ surface, dtype=np.float32)


def _main_strokes(strokes: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Leave out specks and smudges: bands of rows or columns with little of the ink."""
    kept = strokes.copy()
    for view in (kept, kept.T):
        amounts = view.sum(axis=1)
        bands = np.cumsum(amounts == 0)
        totals = np.bincount(bands, weights=amounts)
        view[totals[bands] < 0.08 * totals.max()] = False
    return kept


def _crop(plane: Plane, mask: NDArray[np.bool_]) -> Plane:
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return plane[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]


def _thickened(ink: Plane) -> Plane:
    """Widen a thin pen line, which would fade away at 20 pixels."""
    outline = np.hypot(*np.gradient(np.pad(ink, 2))).sum()
    width = 2 * ink.sum() / max(outline, 1)
    for step in range(round((_STROKE * max(ink.shape) - width) / 2)):
        padded = np.pad(ink, 2)
        across = np.maximum.reduce([padded[:, :-2], padded[:, 1:-1], padded[:, 2:]])
        # Growing by a cross and by a square in turn keeps the pen round.
        source = across if step % 2 else padded[:, 1:-1]
        ink = np.maximum.reduce([source[:-2], across[1:-1], source[2:]])
    return ink


def _sharpened(small: Image.Image) -> Image.Image:
    """Fashion-MNIST's makers sharpened its images too."""
    weights = [0, -1, 0, -1, 4 + 1 / _SHARPENING, -1, 0, -1, 0]
    return ImageOps.crop(ImageOps.expand(small, 1).filter(ImageFilter.Kernel((3, 3), weights)), 1)


def _shrunk(plane: Plane, side: int) -> Image.Image:
    """Fit the longer side, at full contrast."""
    image = Image.fromarray(plane)
    small = image.resize(scaled_size(image, side / max(image.size)), Image.Resampling.LANCZOS)
    values = np.asarray(small).clip(0)
    return Image.fromarray((values * (255 / max(values.max(), 1e-6))).round().astype(np.uint8))
