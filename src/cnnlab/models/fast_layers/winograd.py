"""3x3 convolution by Winograd's algorithm (Lavin and Gray, 2016), as matrix products.

It needs down to a sixth of the multiplications, which pays on a CPU once a layer is wide. GPU
libraries choose it by themselves.
"""

from dataclasses import dataclass
from math import ceil
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

# Rounding errors more than double with each further pixel. These tiles give 2e-5 and 2e-2.
_LARGEST_TILE = {"float32": 8, "bfloat16": 4}
# Up to this many pixels, one product transforms a map faster than a product for each axis.
_SMALL_MAP = {"float32": 16, "bfloat16": 64}


@dataclass(frozen=True)
class _Axis:
    """Matrices that pad, tile and transform one side of the image and the kernel, and undo it."""

    tiles: int
    points: int
    into: NDArray[np.float32]
    kernel: NDArray[np.float64]
    out_of: NDArray[np.float32]


def pays(shape: tuple[int, int, int], filters: int, pool: int, dtype: str) -> bool:
    height, width, channels = shape
    if dtype not in _LARGEST_TILE or min(channels, filters) < 32 or min(height, width) < pool:
        return False
    rows, columns = (len(_axis(side, pool, dtype).into) for side in (height, width))
    products = rows * columns * channels * filters
    plain = 9 * height * width * channels * filters
    # The transforms are bound by memory. These weights are fitted to timings.
    if dtype == "float32":
        transforms = 2 * (channels + filters) * rows * width * (height + columns)
        return products + transforms < 0.85 * plain
    transforms = 120 * (channels + filters) * rows * columns
    return height * width <= _SMALL_MAP[dtype] and products + transforms < 1.4 * plain


class WinogradConv2D(keras.layers.Conv2D):  # type: ignore[misc]
    """For 3x3 kernels with stride 1 and `same` padding."""

    pool = 1

    def compute_output_shape(self, input_shape: Any) -> Any:
        count, height, width, _ = input_shape
        return count, height // self.pool, width // self.pool, self.filters

    def convolution_op(self, inputs: Any, kernel: Any) -> Any:
        _, height, width, channels = inputs.shape
        dtype = self.compute_dtype
        down, across = (_axis(side, self.pool, dtype) for side in (height, width))
        both = np.kron(down.kernel, across.kernel).astype(np.float32)
        kernel = ops.cast(_times(both, ops.cast(kernel, "float32")), dtype)
        # With the batch behind both image axes, each step is one large product.
        x = ops.transpose(ops.reshape(inputs, (-1, height * width, channels)), (1, 0, 2))
        convolve = _at_once if height * width <= _SMALL_MAP[dtype] else _axis_by_axis
        x = convolve(x, ops.reshape(kernel, (-1, channels, self.filters)), down, across)
        if self.pool > 1:
            x = ops.reshape(x, (1, len(down.out_of), len(across.out_of), -1))
            x = ops.max_pool(x, self.pool)
        _, height, width, _ = self.compute_output_shape(inputs.shape)
        x = ops.transpose(ops.reshape(x, (height * width, -1, self.filters)), (1, 0, 2))
        return ops.reshape(x, (-1, height, width, self.filters))


class PooledWinogradConv2D(WinogradConv2D):
    """With a 2x2 max-pool after it. The odd row and column that the pool drops are never made."""

    pool = 2


def _at_once(x: Any, kernel: Any, down: _Axis, across: _Axis) -> Any:
    places = np.arange(len(down.into) * len(across.into))
    by_point = places.reshape(down.points, down.tiles, across.points, -1).swapaxes(1, 2).ravel()
    x = _times(np.kron(down.into, across.into)[by_point], x)
    x = ops.matmul(ops.reshape(x, (kernel.shape[0], -1, kernel.shape[1])), kernel)
    return _times(np.kron(down.out_of, across.out_of)[:, by_point], x)


def _axis_by_axis(x: Any, kernel: Any, down: _Axis, across: _Axis) -> Any:
    rows, (_, channels, filters) = len(down.into), kernel.shape
    x = _times(across.into, _times(down.into, x), rows)
    x = ops.matmul(
        ops.reshape(x, (down.points, down.tiles, across.points, -1, channels)),
        ops.reshape(kernel, (down.points, 1, across.points, channels, filters)),
    )
    return _times(down.out_of, _times(across.out_of, x, rows))


def _times(matrix: NDArray[np.float32], x: Any, slices: int = 1) -> Any:
    """Multiply along the leading axis of each of x's slices."""
    x = ops.reshape(x, (slices, matrix.shape[1], -1))
    return ops.matmul(ops.cast(matrix[None], x.dtype), x)


def _axis(side: int, pool: int, dtype: str) -> _Axis:
    outputs = side - side % pool
    tiles = ceil(outputs / _LARGEST_TILE[dtype])
    tile = ceil(outputs / tiles)
    points = tile + 2
    into = np.zeros((points, tiles, tiles * tile + 2), np.float32)
    out_of = np.zeros((tiles * tile, points, tiles), np.float32)
    for index in range(tiles):
        start = index * tile
        into[:, index, start : start + points] = np.linalg.inv(_evaluation(points, points)).T
        out_of[start : start + tile, :, index] = _evaluation(points, tile).T
    return _Axis(
        tiles,
        points,
        into[:, :, 1 : side + 1].reshape(-1, side),
        _evaluation(points, 3),
        out_of[:outputs].reshape(outputs, -1),
    )


def _evaluation(points: int, terms: int) -> NDArray[np.float64]:
    """Evaluate a polynomial at the tangents of angles, in a form that allows infinity."""
    angles = np.pi * (0.5 + np.arange(points)[:, None] / points)
    # This nudge towards 1 and -1 fits a numerical search for the least rounding error.
    angles += 0.088 * np.sin(4 * angles)
    powers = np.arange(terms)
    return np.asarray(np.sin(angles) ** powers * np.cos(angles) ** powers[::-1])
