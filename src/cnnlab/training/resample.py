"""Affine resampling from plain operations. Keras's own uses one that XLA cannot compile."""

from typing import Any

from keras import ops


def warped(images: Any, warps: Any, smooth: bool, fill: str) -> Any:
    """A warp (a, b, c, d, e, f) fills pixel (x, y) from (ax + by + c, dx + ey + f)."""
    _, height, width, channels = images.shape
    a, b, c, d, e, f = (warps[:, at, None, None] for at in range(6))
    x, y = ops.arange(width, dtype="float32"), ops.arange(height, dtype="float32")[:, None]
    if smooth:
        rows, columns = (
            _taps(d * x + e * y + f, height, fill),
            _taps(a * x + b * y + c, width, fill),
        )
    else:  # Whole-pixel shifts need one tap, and no weights.
        rows, columns = [_tap(y + f, height, fill)], [_tap(a * x + c, width, fill)]
    pixels = ops.reshape(images, (-1, channels))
    first = ops.arange(ops.shape(images)[0], dtype="int32")[:, None, None] * (height * width)
    return sum(
        ops.take(pixels, first + row * width + column, axis=0) * (down * across)[..., None]
        for row, down in rows
        for column, across in columns
    )


def _taps(place: Any, size: int, fill: str) -> list[tuple[Any, Any]]:
    before = ops.floor(place)
    share = place - before
    return [_tap(before, size, fill, 1 - share), _tap(before + 1, size, fill, share)]


def _tap(place: Any, size: int, fill: str, weight: Any = 1.0) -> tuple[Any, Any]:
    """Return an index within the image, and how much of that pixel to take."""
    if fill == "reflect":
        place = size - 0.5 - ops.abs(ops.mod(place, 2 * size) - (size - 0.5))
    inside = ops.clip(place, 0, size - 1)
    counts = ops.cast(inside == place, "float32") if fill == "constant" else ops.ones_like(place)
    return ops.cast(inside, "int32"), weight * counts
