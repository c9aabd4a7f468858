"""3x3 convolution by Winograd's F(4x4, 3x3) (Lavin and Gray, 2016), as matrix products.

It needs a quarter of the multiplications, which pays on a CPU in float32 once a layer is wide. In
16 bits it would be too inexact, and GPU libraries choose it by themselves.
"""

from math import ceil
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

_TILE, _POINTS = 4, 6
# Polynomials are evaluated at these points and at infinity. Small ones keep rounding errors low.
_NODES = np.array([0, 1, -1, 2, -0.5])


def _evaluation(terms: int) -> NDArray[np.float64]:
    return np.vstack([_NODES[:, None] ** np.arange(terms), np.eye(terms)[-1]])


_INPUT = np.linalg.inv(_evaluation(_POINTS)).T
_KERNEL = np.kron(_evaluation(3), _evaluation(3)).astype(np.float32)
_OUTPUT = _evaluation(_TILE).T


def pays(height: int, width: int, channels: int, filters: int) -> bool:
    rows, columns = _POINTS * ceil(height / _TILE), _POINTS * ceil(width / _TILE)
    products = rows * columns * channels * filters
    transforms = (channels + filters) * rows * width * (height + columns)
    # The transforms are bound by memory, and run at about half the speed.
    cheaper = products + 2 * transforms < 0.75 * 9 * height * width * channels * filters
    return cheaper and min(channels, filters) >= 64


class WinogradConv2D(keras.layers.Conv2D):  # type: ignore[misc]
    """For 3x3 kernels with stride 1 and `same` padding."""

    def convolution_op(self, inputs: Any, kernel: Any) -> Any:
        _, height, width, channels = inputs.shape
        (rows_in, rows_out), (columns_in, columns_out) = _transforms(height), _transforms(width)
        rows, columns = len(rows_in), len(columns_in)
        # With the batch behind both image axes, each step is one large product.
        x = ops.transpose(ops.reshape(inputs, (-1, height * width, channels)), (1, 0, 2))
        x = ops.matmul(rows_in[None], ops.reshape(x, (1, height, -1)))
        x = ops.matmul(columns_in[None], ops.reshape(x, (rows, width, -1)))
        kernel = ops.matmul(_KERNEL[None], ops.reshape(kernel, (1, 9, -1)))
        x = ops.matmul(
            ops.reshape(x, (_POINTS, rows // _POINTS, _POINTS, -1, channels)),
            ops.reshape(kernel, (_POINTS, 1, _POINTS, channels, self.filters)),
        )
        x = ops.matmul(columns_out[None], ops.reshape(x, (rows, columns, -1)))
        x = ops.matmul(rows_out[None], ops.reshape(x, (1, rows, -1)))
        x = ops.transpose(ops.reshape(x, (height * width, -1, self.filters)), (1, 0, 2))
        return ops.reshape(x, (-1, height, width, self.filters))


def _transforms(side: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return the matrices that pad, tile and transform one axis, and that put it together again."""
    tiles = ceil(side / _TILE)
    into = np.zeros((_POINTS, tiles, tiles * _TILE + 2), np.float32)
    out_of = np.zeros((tiles * _TILE, _POINTS, tiles), np.float32)
    for tile in range(tiles):
        start = tile * _TILE
        into[:, tile, start : start + _POINTS] = _INPUT
        out_of[start : start + _TILE, :, tile] = _OUTPUT
    return into[:, :, 1 : side + 1].reshape(-1, side), out_of[:side].reshape(side, -1)
