"""Pictures that are given as NumPy arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cnnlab.data.images.depth import (
    BYTES,
    FRACTIONS,
    Deep,
    Extent,
    Pixels,
    Range,
    joined,
    usual_range,
)
from cnnlab.data.images.formats.files import UnreadableImageError
from cnnlab.errors import DataError

Arrays = Sequence[NDArray[Any]] | NDArray[Any]
_CHANNELS = (1, 3, 4)
_SAMPLE = 2000


def channels_last(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind not in "biuf":
        raise UnreadableImageError(f"pixels must be numbers, not {array.dtype}")
    picture = array[:, :, None] if array.ndim == 2 else array
    if picture.ndim == 3 and picture.shape[2] not in _CHANNELS:
        picture = picture.transpose(1, 2, 0)
    if picture.ndim != 3 or picture.shape[2] not in _CHANNELS or not picture.size:
        raise UnreadableImageError(f"shape {array.shape} is not height, width and channels")
    return picture * np.uint8(255) if picture.dtype == np.bool_ else picture


def is_one_picture(array: NDArray[Any], input_shape: tuple[int, int, int]) -> bool:
    """Tell a picture from a stack of them, which `(3, H, W)` leaves to the model to say."""
    if array.ndim != 3:
        return array.ndim < 3
    if array.shape[2] in _CHANNELS or (len(array) == 3 and input_shape[2] == 3):
        return True
    if len(array) == 3 and (array.shape[1:] != input_shape[:2] or _planes_are_alike(array)):
        raise DataError(
            f"An array of shape {array.shape} may be one colour image or three grey ones. "
            "Give [array] for one image, or list(array) for three."
        )
    return False


def is_deep(picture: object) -> bool:
    return (
        isinstance(picture, np.ndarray)
        and picture.dtype.kind in "iuf"
        and picture.dtype != np.uint8
    )


def eight_bits(array: NDArray[Any], limits: Range | None) -> Pixels:
    """Return one picture as height, width and channels."""
    picture = channels_last(array)
    return Deep(picture).eight_bits(limits or set_range([picture])) if is_deep(picture) else picture


def sampled(images: Sequence[Any] | NDArray[Any]) -> list[Any]:
    """Return enough images to measure. The draw is seeded, as a stride could miss a class."""
    if len(images) <= _SAMPLE:
        return list(images)
    rows = np.random.default_rng(0).choice(len(images), _SAMPLE, replace=False)
    return [images[row] for row in np.sort(rows).tolist()]


def extents_of(arrays: Arrays) -> list[Extent]:
    extents = []
    for array in sampled(arrays):
        try:
            extents.append(Deep(channels_last(array)[:, :, :3]).extent)
        except UnreadableImageError:  # Loading the array gives the reason.
            continue
    return extents


def set_range(arrays: Arrays) -> Range:
    """Return the scale that arrays customarily have, judged by all of them together."""
    extent = joined(extents_of(arrays) or [Extent(0, 0, False)])
    # Whole numbers up to 255 are bytes however dark, as `astype(int)` leaves them.
    small = not extent.floats and extent.low >= 0 and extent.high <= 255
    return BYTES if small else usual_range(extent)


def plain_range(arrays: Arrays) -> Range:
    """As `set_range`, but refuse values that a model of 8-bit pictures has no scale for."""
    black, white = limits = set_range(arrays)
    if black < 0 or (arrays[0].dtype.kind == "f" and limits not in (FRACTIONS, BYTES)):
        raise UnreadableImageError(
            f"pixels must be numbers in 0..255, or floats in 0..1, not {black:g}..{white:g}"
        )
    return limits


def _planes_are_alike(array: NDArray[Any]) -> bool:
    with np.errstate(all="ignore"):  # A flat plane has no correlation.
        return bool(np.corrcoef(array.reshape(3, -1)).min() > 0.98)
