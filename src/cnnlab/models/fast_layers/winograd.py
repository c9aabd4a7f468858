"""3x3 convolution by Winograd's algorithm (Lavin and Gray, 2016), as matrix products.

It needs down to a sixth of the multiplications, which pays on a CPU in float32 once a layer is
wide. In 16 bits it would be too inexact, and GPU libraries choose it by themselves.
"""

from dataclasses import dataclass
from math import ceil
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

# Rounding errors are 1e-5 with this tile, and more than double with each further pixel.
_LARGEST_TILE = 8


@dataclass(frozen=True)
class _Axis:
    """Matrices that pad, tile and transform one side of the image and the kernel, and undo it."""

    tiles: int
    points: int
    into: NDArray[np.float32]
    kernel: NDArray[np.float64]
    out_of: NDArray[np.float32]


def pays(height: int, width: int, channels: int, filters: int) -> bool:
    rows, columns = (len(_axis(side, side).into) for side in (height, width))
    products = rows * columns * channels * filters
    transforms = (channels + filters) * rows * width * (height + columns)
    # The transforms are bound by memory, and run at about half the speed.
    cheaper = products + 2 * transforms < 0.85 * 9 * height * width * channels * filters
    return cheaper and min(channels, filters) >= 32


class WinogradConv2D(keras.layers.Conv2D):  # type: ignore[misc]
    """For 3x3 kernels with stride 1 and `same` padding."""

    pool = 1

    def compute_output_shape(self, input_shape: Any) -> Any:
        count, height, width, _ = input_shape
        return count, height // self.pool, width // self.pool, self.filters

    def convolution_op(self, inputs: Any, kernel: Any) -> Any:
        _, height, width, channels = inputs.shape
        down, across = (_axis(side, side - side % self.pool) for side in (height, width))
        rows, columns = len(down.into), len(across.into)
        # With the batch behind both image axes, each step is one large product.
        x = ops.transpose(ops.reshape(inputs, (-1, height * width, channels)), (1, 0, 2))
        x = ops.matmul(down.into[None], ops.reshape(x, (1, height, -1)))
        x = ops.matmul(across.into[None], ops.reshape(x, (rows, width, -1)))
        both = np.kron(down.kernel, across.kernel).astype(np.float32)
        kernel = ops.matmul(both[None], ops.reshape(kernel, (1, 9, -1)))
        x = ops.matmul(
            ops.reshape(x, (down.points, down.tiles, across.points, -1, channels)),
            ops.reshape(kernel, (down.points, 1, across.points, channels, self.filters)),
        )
        x = ops.matmul(across.out_of[None], ops.reshape(x, (rows, columns, -1)))
        x = ops.matmul(down.out_of[None], ops.reshape(x, (1, rows, -1)))
        if self.pool > 1:
            x = ops.reshape(x, (1, len(down.out_of), len(across.out_of), -1))
            x = ops.max_pool(x, self.pool)
        _, height, width, _ = self.compute_output_shape(inputs.shape)
        x = ops.transpose(ops.reshape(x, (height * width, -1, self.filters)), (1, 0, 2))
        return ops.reshape(x, (-1, height, width, self.filters))


class PooledWinogradConv2D(WinogradConv2D):
    """With a 2x2 max-pool after it. The odd row and column that the pool drops are never made."""

    pool = 2


def _axis(side: int, outputs: int) -> _Axis:
    tiles = ceil(outputs / _LARGEST_TILE)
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
