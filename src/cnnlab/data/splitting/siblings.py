"""Finds pictures that show the same thing: copies, frames of a clip, other exposures."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from cnnlab.data.cache import cached
from cnnlab.data.images.decoding import Decoded
from cnnlab.data.images.loading import Pixels
from cnnlab.data.images.parallel.threads import in_threads, worker_count
from cnnlab.data.splitting import likeness
from cnnlab.data.splitting.neighbours import Vectors, nearest
from cnnlab.data.splitting.sampling import Rows, connected

Links = NDArray[np.void]
"""Pairs of rows, the most alike first."""
LINK = np.dtype([("pair", "<i8", 2), ("kind", "u1")])
SURE, CLIP, LIKELY = range(3)

_VERSION = 2  # Raise it when the same thumbnails give other links.
_TREES, _CROWD, _CLOSE_CROWD = 12, 20, 8
# The correlation that a pair needs, by that of its pictures with their other neighbours: two
# handwritten ones are more alike than two exposures of one tile.
_LIKELY = (0.2, 0.35, 0.45, 0.6, 0.9, 1), (0.45, 0.55, 0.8, 0.92, 0.98, 0.995)
_SURE = (0.25, 0.45, 0.6, 0.9, 1), (0.75, 0.93, 0.975, 0.995, 1)
# The best of many alignments correlates a little by chance.
_ALIGNMENT_LUCK = 0.15
_WITHIN_CLIP, _BETWEEN_CLIPS = 0.85, 0.7
_NOISE, _OTHER_COLOR = 16, 0.1


def sibling_links(thumbnails: Decoded, rows: Rows) -> Links:
    """Return the links among `rows`, which should hold no identical pictures."""

    def write(folder: Path) -> None:
        np.save(folder / "links.npy", find_links(thumbnails.pixels, rows))

    content = hashlib.sha256(thumbnails.digests[rows].tobytes() + rows.tobytes()).hexdigest()
    links: Links = np.load(cached("siblings", (_VERSION, content), len(rows), write) / "links.npy")
    return links


def find_links(thumbnails: Pixels, rows: Rows) -> Links:
    if len(rows) < 2:
        return np.empty(0, LINK)
    patterns = _in_chunks(lambda part: likeness.patterns(thumbnails[part]), rows)
    spectra = likeness.standardised(_in_chunks(likeness.spectra, patterns))
    (neighbours, scores), (by_spectrum, _) = _on_all_cores(
        lambda vectors: nearest(vectors, _CROWD, _TREES), [patterns, spectra]
    )
    pairs, straight = _pairs(neighbours), scores.ravel()
    # These pairs may match once one of the two is turned or shifted.
    turned = _pairs(np.hstack([by_spectrum[:, :3], neighbours[:, :1]]))
    turned = np.unique(np.sort(turned[turned[:, 0] != turned[:, 1]]), axis=0)
    kinds = np.where(_in_clips(pairs, straight, len(rows)), CLIP, LIKELY)

    pairs, kinds = np.vstack([pairs, turned]), np.append(kinds, np.full(len(turned), LIKELY))
    alike = np.concatenate([straight, _aligned(patterns, turned)])
    # In a small set, the twentieth neighbour would be of another class.
    crowd_rank = np.clip(len(rows) // 16, _CLOSE_CROWD, _CROWD)
    ranks = np.minimum([crowd_rank, _CLOSE_CROWD], len(rows) - 1) - 1
    # Simple shapes, such as digits, match strangers well once they are aligned.
    strangers = (_pairs(found[:, ranks[:1]]) for found in (neighbours, by_spectrum))
    chance = np.maximum(*(_aligned(patterns, some) for some in strangers))
    crowds = scores[:, ranks]
    crowds[:, 0] = np.maximum(crowds[:, 0], chance[neighbours].mean(axis=1))
    # Among a handful of pictures, the last neighbour may be the sibling itself.
    crowd, close = (crowds * (len(rows) > _CLOSE_CROWD))[pairs].max(axis=1).T
    plausible = np.flatnonzero((alike > np.interp(crowd, *_LIKELY)) | (kinds == CLIP))
    plausible = plausible[np.argsort(-alike[plausible], kind="stable")]

    links = np.empty(len(plausible), LINK)
    links["pair"] = rows[pairs[plausible]]
    change, tint = _in_chunks(lambda part: _differences(*thumbnails[part.T]), links["pair"]).T
    stands_out = alike[plausible] > np.interp(close[plausible], *_SURE)
    sure = (change <= _NOISE) | (stands_out & (tint <= _OTHER_COLOR))
    links["kind"] = np.where(sure, SURE, kinds[plausible])
    return links


def _pairs(neighbours: Rows) -> Rows:
    count, each = neighbours.shape
    return np.column_stack([np.repeat(np.arange(count), each), neighbours.ravel()])


def _aligned(patterns: Vectors, pairs: Rows) -> Vectors:
    best = _in_chunks(lambda part: likeness.best_alignment(*patterns[part.T]), pairs)
    return np.asarray(best - _ALIGNMENT_LUCK * (1 - best))


def _in_clips(pairs: Rows, scores: Vectors, count: int) -> NDArray[np.bool_]:
    """A long clip's frames are each other's whole crowd, but nothing else is near any of them."""
    strong = scores > _WITHIN_CLIP
    clips = connected(count, pairs[strong].tolist())[pairs]
    blurred = clips[(clips[:, 0] != clips[:, 1]) & (scores > _BETWEEN_CLIPS)]
    return strong & ~np.isin(clips[:, 0], blurred)


def _differences(first: Pixels, second: Pixels) -> Vectors:
    """Return the largest change of a pixel, and how far the shares of the colours differ."""
    change = np.abs(first.astype(np.int16) - second).max(axis=(1, 2, 3))
    colors = [one.mean(axis=(1, 2)) + 8 for one in (first, second)]
    ours, theirs = (color / color.sum(axis=1, keepdims=True) for color in colors)
    return np.column_stack([change, np.abs(ours - theirs).sum(axis=1)])


def _in_chunks(function: Callable[[Any], Any], array: NDArray[Any]) -> NDArray[Any]:
    """Small chunks stay in the processor's cache."""
    return np.concatenate(_on_all_cores(function, np.array_split(array, len(array) // 256 + 1)))


def _on_all_cores(function: Callable[[Any], Any], parts: list[Any]) -> list[Any]:
    # The products are too small for BLAS to share out, and its threads would fight with these.
    with threadpool_limits(1):
        return list(in_threads(lambda some: list(map(function, some)), parts, worker_count(), 1))
