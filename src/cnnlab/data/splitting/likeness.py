"""How alike two pictures are, whatever their exposure, orientation or slight shift."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cnnlab.data.images.loading import ImageSpec, Pixels
from cnnlab.data.splitting.neighbours import Vectors

THUMBNAIL = ImageSpec(32, 32, 3)
_MARGIN, _SIDE = 2, 28
_DARK = 16  # Keeps the logarithm from magnifying the noise in black.
_FREQUENCIES = 9
_SHIFTS = np.arange(-3, 3.1, 0.5)


def patterns(thumbnails: Pixels) -> Vectors:
    """Return each picture's fine structure, with length 1; a blank picture's is 0."""
    light = np.log(thumbnails @ np.array([0.3, 0.59, 0.11], np.float32) + _DARK)
    detail = _both_axes(light, _blur(0.5, 32)[_MARGIN:-_MARGIN])
    detail -= _both_axes(light, _blur(2, 32)[_MARGIN:-_MARGIN])
    # Straight edges are what pictures from one rig share.
    detail -= detail.mean(axis=1, keepdims=True)
    detail -= detail.mean(axis=2, keepdims=True)
    energy = _both_axes(detail**2, _blur(2, _SIDE))
    contrast = np.sqrt(energy + 0.1 * energy.mean(axis=(1, 2), keepdims=True) + 1e-8)
    return _unit((detail / contrast).reshape(len(detail), -1))


def spectra(patterns: Vectors) -> Vectors:
    """Return a description that flips, quarter-turns and shifts leave almost unchanged."""
    waves = _waves(np.arange(-_FREQUENCIES, _FREQUENCIES + 1)) * np.hanning(_SIDE + 2)[1:-1] ** 0.5
    power = np.abs(_both_axes(patterns.reshape(-1, _SIDE, _SIDE), waves.astype(np.complex64)))
    right = power[:, _FREQUENCIES:, _FREQUENCIES:]
    left = power[:, _FREQUENCIES:, _FREQUENCIES::-1]
    u, v = np.triu_indices(_FREQUENCIES + 1)
    # The eight orientations only swap these four.
    swapped = np.stack([right[:, u, v], right[:, v, u], left[:, u, v], left[:, v, u]], axis=2)
    return np.sort(swapped).reshape(len(power), -1)


def standardised(vectors: Vectors) -> Vectors:
    return _unit((vectors - vectors.mean(axis=0)) / (vectors.std(axis=0) + 1e-6))


def best_alignment(first: Vectors, second: Vectors) -> Vectors:
    """Return the correlation of each pair of patterns, in the orientation and shift that fit."""
    frequencies = np.arange(-_FREQUENCIES, _FREQUENCIES + 1)
    waves = _waves(frequencies).astype(np.complex64)
    ours, theirs = (_both_axes(one.reshape(-1, _SIDE, _SIDE), waves) for one in (first, second))
    # With the pairs on the last axis, no step has to rearrange its numbers.
    ours, theirs = (
        _unit(one.reshape(len(one), -1)).T.copy().reshape(*one.shape[1:], -1)
        for one in (ours, theirs)
    )
    moves = np.exp(2j * np.pi * np.outer(_SHIFTS, frequencies) / _SIDE).astype(np.complex64)
    # A real picture's spectrum repeats itself, so one half counts for both.
    half = slice(_FREQUENCIES, None)
    across = moves[:, half] * np.where(frequencies[half], 2, 1).astype(np.float32)
    best, theirs = np.zeros(len(first), np.float32), theirs.conj()
    for turned in (theirs, theirs.swapaxes(0, 1)):
        for view in (turned, turned[::-1], turned[:, ::-1], turned[::-1, ::-1]):
            moved = np.tensordot(moves, ours[:, half] * view[:, half], 1)
            best = np.maximum(best, (across @ moved).real.max(axis=(0, 1)))
    return best


def _waves(frequencies: NDArray[np.int_]) -> NDArray[np.complex128]:
    # Centred, so that mirroring a picture mirrors its spectrum.
    return np.exp(-2j * np.pi * np.outer(frequencies, np.arange(_SIDE) - (_SIDE - 1) / 2) / _SIDE)


def _blur(width: float, side: int) -> Vectors:
    weights = np.exp(-(((np.arange(side)[:, None] - np.arange(side)) / width) ** 2) / 2)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def _both_axes(planes: NDArray[Any], matrix: NDArray[Any]) -> NDArray[Any]:
    # Two large products: `@` would make a tiny one for each picture.
    return np.tensordot(np.tensordot(planes, matrix, (1, 1)), matrix, (1, 1))


def _unit(vectors: NDArray[Any]) -> NDArray[Any]:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors * ((lengths > 0.5) / lengths.clip(0.5)))
