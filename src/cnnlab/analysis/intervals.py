"""How far a score can be trusted. Siblings count as less evidence than separate images."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Groups = NDArray[np.intp]
_Z95 = 1.959964
_RESAMPLES = 200


def wilson_interval(share: float, count: float) -> list[float]:
    """Wilson's 95% interval, which stays honest for few images and near 100%."""
    centre = (share * count + _Z95**2 / 2) / (count + _Z95**2)
    half = _Z95 * math.sqrt(count * share * (1 - share) + _Z95**2 / 4) / (count + _Z95**2)
    return [max(centre - half, 0.0), min(centre + half, 1.0)]


def share_interval(right: NDArray[np.bool_], groups: Groups) -> list[float]:
    """Wilson's interval at the number of separate images that would vary as much (Kish)."""
    share, places = float(right.mean()), np.unique(groups, return_inverse=True)[1]
    sizes, spread = np.bincount(places), (np.bincount(places, right - share) ** 2).sum()
    # With no mistake to judge by, siblings are taken to be right or wrong together.
    effect = spread / (share * (1 - share)) if 0 < share < 1 else (sizes**2).sum()
    return wilson_interval(share, len(right) / max(effect / len(right), 1))


def bootstrap_interval(score: Callable[[NDArray[Any]], float], groups: Groups) -> list[float]:
    """Return a 95% interval from resampling whole groups. `score` takes each image's weight."""
    places, rng = np.unique(groups, return_inverse=True)[1], np.random.default_rng(0)
    count = int(places.max()) + 1
    draws = (
        np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(_RESAMPLES)
    )
    value = score(np.ones(len(groups)))
    low, high = np.quantile([score(draw[places]) for draw in draws], [0.025, 0.975]).tolist()
    # Resampling cannot show a mistake that did not happen, so a perfect score would look certain.
    return [min(low, value * wilson_interval(1, count)[0]), max(high, value)]


def sign_test(first: NDArray[Any], second: NDArray[Any], groups: Groups) -> float:
    """Return the two-sided p-value that two models' mistakes on each image are equally many.

    Each group has one vote. Without groups, this is McNemar's exact test.
    """
    lead = np.bincount(np.unique(groups, return_inverse=True)[1], first.astype(int) - second)
    count = np.count_nonzero(lead)
    steps = np.arange(min((lead > 0).sum(), (lead < 0).sum()))
    log_binomials = np.concatenate([[0], np.cumsum(np.log((count - steps) / (steps + 1)))])
    return min(2 * float(np.exp(log_binomials - count * np.log(2)).sum()), 1.0)
