"""Brings 16-bit and float values, called deep here, to 8 bits."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Range = tuple[float, float]
"""The values that become 0 and 255."""

FRACTIONS, BYTES = (0.0, 1.0), (0.0, 255.0)
WIDE = 1000
"""In a range of this width, a picture in 0..1 would be wholly black."""
_OVERSHOOT = 0.2  # Of floats past black, as a resizing filter leaves them.
_NO_DATA = (-9999, -32767, -32768, -99999)
_MEASURED, _AT_ONCE = 2**20, 2**22


class Extent(NamedTuple):
    """The lowest and highest values that count, and whether their type is a float."""

    low: float
    high: float
    floats: bool

    @property
    def fills_fractions(self) -> bool:
        return self.floats and self.low >= -_OVERSHOOT and 0.25 <= self.high <= 1 + _OVERSHOOT


@dataclass(frozen=True)
class Deep:
    values: NDArray[Any]
    """Height, width and channels."""
    alpha: Pixels | None = None
    no_data: float = math.nan

    @cached_property
    def extent(self) -> Extent:
        """Hot and dead pixels, and marks of missing data, are left out."""
        height, width, channels = self.values.shape
        step = math.ceil(math.sqrt(height * width / _MEASURED))
        values = self.values[::step, ::step]
        counted = _is_data(values, self.no_data)
        for mark in _NO_DATA:
            counted &= values != np.float64(mark)
        if self.alpha is not None:
            counted &= self.alpha[::step, ::step, None] > 0
        ordered = np.sort(values[counted].astype(np.float64))
        spare = min(max(5 * channels, len(ordered) // 2000), len(ordered) // 20)
        low, high = _ends(ordered, spare) if len(ordered) else (0.0, 0.0)
        return Extent(low, high, values.dtype.kind == "f")

    def eight_bits(self, wanted: Range | None) -> Pixels:
        """Transparency is laid over white."""
        pixels = to_bytes(self.values, self._range(wanted), self.no_data)
        if self.alpha is not None:
            for row, opacity in zip(pixels, self.alpha, strict=True):
                row[:] = np.rint(255 - (255 - row) * (opacity[:, None] / 255))
        return pixels

    def _range(self, wanted: Range | None) -> Range:
        """A range is passed over only for a picture that is plainly in other units."""
        if wanted is None:
            return usual_range(self.extent)
        black, white = wanted
        if black >= -2 and white <= 2 and self.extent.high > 32:
            return usual_range(self.extent)
        if white - black >= WIDE and self.values.dtype.kind == "f" and self.extent.fills_fractions:
            return FRACTIONS
        return wanted


def usual_range(extent: Extent) -> Range:
    """Return the scale that such values customarily have."""
    low, high, floats = extent
    if low < (-_OVERSHOOT * max(high, 0.25) if floats else 0):
        return low, max(high, low + 1e-6)
    if floats:
        return FRACTIONS if high <= 1.5 else BYTES if high <= 255 * 1.05 else (0, high)
    # Files rarely say how many of their 16 bits they use; sensors have an even number.
    bits = max(int(high).bit_length(), 1)
    return 0, 2 ** (bits + bits % 2) - 1


def joined(extents: Iterable[Extent]) -> Extent:
    lows, highs, floats = zip(*extents, strict=True)
    return Extent(min(lows), max(highs), any(floats))


def to_bytes(values: NDArray[Any], limits: Range, no_data: float = math.nan) -> Pixels:
    """Missing data becomes black. A few rows are worked on at a time, to spare memory."""
    black, white = limits
    pixels = np.empty(values.shape, np.uint8)
    step = max(_AT_ONCE // math.prod(values.shape[1:]), 1)
    for start in range(0, len(values), step):
        part = values[start : start + step]
        part = part.astype(np.result_type(part.dtype, np.float32))
        part[~_is_data(part, no_data)] = black
        scaled = (part.clip(black, white) - black) * (255 / (white - black))
        pixels[start : start + step] = np.rint(scaled).clip(0, 255)
    return pixels


def _is_data(values: NDArray[Any], no_data: float) -> NDArray[np.bool_]:
    """NaN, infinity and the largest float all stand for missing data."""
    with np.errstate(over="ignore"):  # The mark may not fit the type.
        return np.asarray((np.abs(values) < np.float64(1e30)) & (values != no_data))


def _ends(ordered: NDArray[np.float64], spare: int) -> Range:
    """Pass over `spare` values at each end, and over a lone level far from most of the picture."""
    low, high = float(ordered[spare]), float(ordered[-1 - spare])
    inner = ordered[np.searchsorted(ordered, low, "right") : np.searchsorted(ordered, high)]
    if len(inner) <= len(ordered) / 2 or inner[spare] == inner[-1 - spare]:
        return low, high
    bottom, top = float(inner[spare]), float(inner[-1 - spare])
    far = 10 * (top - bottom)
    return bottom if bottom - low > far else low, top if high - top > far else high
