"""First weights that are computed, not drawn. Both come from Keller Jordan's airbench."""

from typing import Any

import keras
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cnnlab.data.images.loading import Pixels
from cnnlab.data.splitting.sampling import Rows

STEM = "stem_conv"
_SAMPLE_VALUES = 2_000_000
_EPSILON = 5e-4
_LEAST_VARIANCE = 0.01  # Of a whitened direction, which has about 1.
# Patches overlap, so a colour patch's four weakest directions add work and little else.
_MOST_DIRECTIONS = 8


def stem_width(channels: int) -> int:
    return 2 * min(4 * channels, _MOST_DIRECTIONS)


def whiten(network: keras.Model, pixels: Pixels, rows: Rows) -> None:
    """Set the stem's filters so that they decorrelate the training images' 2x2 patches."""
    sample = pixels[rows[:: len(rows) * pixels[0].size // _SAMPLE_VALUES + 1]]
    scaled = keras.ops.convert_to_numpy(network.get_layer("scale")(sample.astype(np.float32)))
    windows = sliding_window_view(scaled, (2, 2), axis=(1, 2)).transpose(0, 1, 2, 4, 5, 3)
    patches = windows.reshape(-1, 4 * pixels.shape[-1]).astype(float)
    values, vectors = np.linalg.eigh(patches.T @ patches / len(patches))
    filters = (vectors / np.sqrt(values.clip(0) + _EPSILON))[:, -_MOST_DIRECTIONS:]
    # Grey pictures in RGB leave some directions empty. Such a channel would hold only rounding
    # noise, which each BatchNorm on its identity path multiplies by thirty. Live ones stand in.
    live = np.flatnonzero((patches @ filters).var(axis=0) > _LEAST_VARIANCE)
    filters = filters[:, np.resize(live, filters.shape[1])] if len(live) else 0 * filters
    kernel = network.get_layer(STEM).kernel
    # With each filter's negative beside it, the ReLU loses nothing.
    kernel.assign(np.hstack([filters, -filters]).reshape(kernel.shape))


def start_as_identity(kernel: Any) -> None:
    """Make the first filters pass their channels through."""
    values = kernel.numpy()
    height, width, channels, filters = values.shape
    kept = min(channels, filters)
    values[..., :kept] = 0
    values[height // 2, width // 2, range(kept), range(kept)] = 1
    kernel.assign(values)
