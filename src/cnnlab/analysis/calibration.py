"""Makes a model's confidence mean what it says, by temperature scaling (Guo et al., 2017)."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

_BINS = 15
_COLDEST, _HOTTEST = 0.05, 20.0


def fit_temperature(logits: NDArray[Any], truth: NDArray[np.intp]) -> float:
    """Return the divisor of the logits that minimises cross-entropy."""
    shifted = logits - logits.max(axis=1, keepdims=True)
    # Platt's correction: n images without a mistake are evidence for (n + 1) / (n + 2), not for 1.
    doubt = 1 / (len(truth) + 2)
    of_truth = shifted[np.arange(len(truth)), truth].astype(float)
    of_others = (shifted.sum(axis=1) - of_truth) / (logits.shape[1] - 1)
    target = ((1 - doubt) * of_truth + doubt * of_others).mean()
    low, high = _COLDEST, _HOTTEST
    for _ in range(20):  # The loss is convex in 1 / temperature, so bisect on its slope.
        temperature = math.sqrt(low * high)
        odds = np.exp(shifted / temperature)
        too_sure = (np.vecdot(odds, shifted) / odds.sum(axis=1)).mean(dtype=float) > target
        low, high = (temperature, high) if too_sure else (low, temperature)
    return round(temperature, 4)


def reliability(
    confidence: NDArray[Any], right: NDArray[np.bool_]
) -> tuple[float, list[dict[str, Any]]]:
    """Return the expected calibration error, and the equal-width bins that it comes from."""
    places = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    bins = [
        {
            "count": int(inside.sum()),
            "confidence": float(confidence[inside].mean(dtype=float)),
            "accuracy": float(right[inside].mean()),
        }
        for inside in (places == place for place in np.unique(places))
    ]
    gaps = sum(one["count"] * abs(one["confidence"] - one["accuracy"]) for one in bins)
    return gaps / len(right), bins
