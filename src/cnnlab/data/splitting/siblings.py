"""Finds re-saved and resized copies of a picture without comparing all pairs.

Thumbnails are sorted into the small leaves of several random-projection trees (Dasgupta and
Freund), and compared only within a leaf.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from cnnlab.data.images.loading import ImageSpec, Pixels
from cnnlab.data.splitting.sampling import Rows

THUMBNAIL = ImageSpec(32, 32, 3)
Vectors = NDArray[np.float32]

_TREES, _LEAF, _NEIGHBOUR = 8, 128, 6
# Distances between thumbnails of length 1. Between the two, a pair must also stand out from its
# neighbours (as in Lowe's ratio test), because two handwritten ones can be very much alike.
_SURELY, _AT_MOST, _RATIO = 0.03, 0.15, 0.3
_COLOR_TOLERANCE = 8


def near_pairs(thumbnails: Pixels, rows: Rows) -> list[tuple[int, int]]:
    """Return the pairs among `rows` that show the same picture."""
    if len(rows) < 2:
        return []
    parts = [_describe(thumbnails[chunk]) for chunk in np.array_split(rows, len(rows) // 2048 + 1)]
    shapes, colors = (np.concatenate(column) for column in zip(*parts, strict=True))
    crowding = np.ones(len(rows))
    close: dict[tuple[int, int], float] = {}
    rng = np.random.default_rng(0)
    for _ in range(_TREES):
        projections = shapes @ rng.standard_normal((shapes.shape[1], 32), np.float32)
        for leaf in _leaves(projections, np.arange(len(rows))):
            distances = np.sqrt((2 - 2 * shapes[leaf] @ shapes[leaf].T).clip(0))
            if len(leaf) > _NEIGHBOUR:
                nearby = np.partition(distances, _NEIGHBOUR, axis=1)[:, _NEIGHBOUR]
                crowding[leaf] = np.minimum(crowding[leaf], nearby)
            for a, b in np.argwhere(np.triu(distances < _AT_MOST, 1)).tolist():
                close[leaf[a], leaf[b]] = distances[a, b]
    return [
        (int(rows[a]), int(rows[b]))
        for (a, b), distance in close.items()
        if distance < max(_SURELY, _RATIO * min(crowding[a], crowding[b]))
        and np.abs(colors[a] - colors[b]).mean() < _COLOR_TOLERANCE
    ]


def _describe(thumbnails: Pixels) -> tuple[Vectors, Vectors]:
    """Return each picture's pattern of light at 16x16, with length 1, and its colours at 4x4."""
    planes = thumbnails.transpose(0, 3, 1, 2).astype(np.float32, order="C")
    light = _shrunk(planes.sum(axis=1) / 3, 16)
    light -= light.mean(axis=1, keepdims=True)
    light /= np.linalg.norm(light, axis=1, keepdims=True).clip(1)
    return light, _shrunk(planes, 4)


def _shrunk(planes: Vectors, side: int) -> Vectors:
    # Two large products: `@` would make a tiny one for each picture.
    across = np.tensordot(planes, _shrinker(side), (-1, 1))
    return np.tensordot(across, _shrinker(side), (-2, 1)).reshape(len(planes), -1)


def _shrinker(side: int) -> Vectors:
    """A matrix that blurs and shrinks one axis; the blur hides how a copy was resampled."""
    step = THUMBNAIL.height / side
    offsets = (np.arange(side)[:, None] + 0.5) * step - (np.arange(THUMBNAIL.height) + 0.5)
    weights = np.exp(-((offsets / step) ** 2))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def _leaves(projections: Vectors, rows: Rows, depth: int = 0) -> Iterator[Rows]:
    if len(rows) <= _LEAF:
        yield np.sort(rows)
        return
    order = rows[np.argpartition(projections[rows, depth], len(rows) // 2)]
    for half in np.split(order, [len(rows) // 2]):
        yield from _leaves(projections, half, depth + 1)
