"""Tells pictures like the training images from foreign ones.

The summary is the few directions that the training features mostly point in. A picture is
unfamiliar if too much of its features lies outside them.
"""

import base64
import json
import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
SAMPLE = 800
_DIRECTIONS, _MOST_FEATURES, _FOLDS = 64, 4096, 4
_MARKED = 0.03


@dataclass(frozen=True)
class Summary:
    scale: Floats
    directions: Floats
    limit: float = 1.0

    def coordinates(self, features: Floats) -> Floats:
        return _unit(_thinned(features) * self.scale) @ self.directions.T

    def distances(self, features: Floats) -> Floats:
        """From 0 to 1."""
        return np.asarray(1 - (self.coordinates(features) ** 2).sum(axis=1))

    def to_json(self) -> str:
        arrays = {"scale": self.scale, "directions": self.directions}
        packed = {
            k: base64.b64encode(v.astype("<f4").tobytes()).decode() for k, v in arrays.items()
        }
        return json.dumps(packed | {"limit": self.limit})

    @classmethod
    def from_json(cls, text: str) -> Self:
        values = json.loads(text)
        scale, directions = (
            np.frombuffer(base64.b64decode(values[key]), "<f4") for key in ("scale", "directions")
        )
        return cls(scale, directions.reshape(-1, len(scale)), values["limit"])


def summarise(features: Floats, groups: NDArray[np.intp], unseen: Floats) -> Summary:
    """`unseen` are the features of any images that the network itself was not trained on."""
    folds = np.unique(groups, return_inverse=True)[1] % _FOLDS
    summary = _fitted(features)
    left_out = [
        _fitted(features[folds != fold]).distances(features[folds == fold])
        for fold in np.unique(folds)
        if folds.any()
    ]
    samples = np.concatenate([*left_out, []]), summary.distances(unseen)
    return replace(summary, limit=max((_limit(one) for one in samples if len(one)), default=1.0))


def _limit(distances: Floats) -> float:
    rank = math.ceil((len(distances) + 1) * (1 - _MARKED))
    if rank <= len(distances):
        return float(np.sort(distances)[rank - 1])
    # So few images would not show that share, so the limit lies beyond the farthest.
    return min(float(distances.max() + distances.std()), 1 - 1e-3)


def _fitted(features: Floats) -> Summary:
    features = _thinned(features)
    power = (features**2).mean(axis=0)
    scale = (power + 0.01 * np.median(power) + 1e-4 * power.mean() + 1e-12) ** -0.5
    vectors = _unit(features * scale).astype(float)
    # Far fewer directions than images, so that none of them is one image's features.
    count = max(min(_DIRECTIONS, len(vectors) // 4, vectors.shape[1] // 4), 1)
    strengths, mixes = np.linalg.eigh(vectors @ vectors.T)
    mixes = mixes[:, -count:] * (strengths[-count:] > 1e-9)
    return Summary(scale, _unit(mixes.T @ vectors).astype(np.float32))


def _thinned(features: Floats) -> Floats:
    return np.asarray(features[:, :: math.ceil(features.shape[1] / _MOST_FEATURES)], np.float32)


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12))
