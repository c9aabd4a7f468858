"""Each vector's nearest neighbours, without comparing all pairs.

Vectors are sorted into the leaves of random-projection trees (Dasgupta and Freund), and compared
only within a leaf.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from cnnlab.data.splitting.sampling import Rows

Vectors = NDArray[np.float32]
_LEAF, _DEEPEST = 256, 24


def nearest(vectors: Vectors, count: int, trees: int) -> tuple[Rows, Vectors]:
    """Return the rows of `count` neighbours and their dot products, best first.

    Where there are too few, a vector is its own neighbour, with the product -2.
    """
    rows = np.zeros((len(vectors), count), np.intp)
    products = np.full(rows.shape, -2, np.float32)
    rng, place = np.random.default_rng(0), np.empty(len(vectors), np.intp)
    for _ in range(trees if len(vectors) > _LEAF else 1):
        projections = vectors @ rng.standard_normal((vectors.shape[1], _DEEPEST), np.float32)
        for leaf in _leaves(projections, np.arange(len(vectors))):
            members, known, own = vectors[leaf], rows[leaf], np.arange(len(leaf))
            fresh = members @ members.T
            fresh[own, own] = -2
            # A neighbour that an earlier tree found must not be counted twice.
            place[known], place[leaf] = -1, own
            again = np.nonzero((place[known] >= 0) & (products[leaf] > -2))
            fresh[again[0], place[known[again]]] = -2
            both = np.hstack([products[leaf], fresh])
            best = np.argpartition(both, -count)[:, -count:]
            earlier = np.take_along_axis(known, best % count, 1)
            rows[leaf] = np.where(best < count, earlier, leaf[(best - count).clip(0)])
            products[leaf] = np.take_along_axis(both, best, 1)
    rows = np.where(products > -2, rows, np.arange(len(rows))[:, None])
    order = np.argsort(-products, axis=1, kind="stable")
    return np.take_along_axis(rows, order, 1), np.take_along_axis(products, order, 1)


def _leaves(projections: Vectors, rows: Rows, depth: int = 0) -> Iterator[Rows]:
    if len(rows) <= _LEAF:
        yield rows
        return
    order = rows[np.argpartition(projections[rows, depth], len(rows) // 2)]
    for half in np.split(order, [len(rows) // 2]):
        yield from _leaves(projections, half, depth + 1)
