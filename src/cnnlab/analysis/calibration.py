"""Makes a model's confidence mean what it says, by temperature scaling (Guo et al., 2017)."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

_BINS = 15
_COLDEST, _HOTTEST = 0.05, 20.0
_PULL = 2.0


def fit_temperature(logits: NDArray[Any], truth: NDArray[np.intp], shift: Any = 0) -> float:
    """Return the divisor of the logits that minimises cross-entropy, if `shift` is then added."""
    shifted = logits - logits.max(axis=1, keepdims=True)
    # Platt's correction: n images without a mistake are evidence for (n + 1) / (n + 2), not for 1.
    doubt = 1 / (len(truth) + 2)
    of_truth = shifted[np.arange(len(truth)), truth].astype(float)
    of_others = (shifted.sum(axis=1) - of_truth) / (logits.shape[1] - 1)
    target = ((1 - doubt) * of_truth + doubt * of_others).mean()
    low, high = _COLDEST, _HOTTEST
    for _ in range(20):  # The loss is convex in 1 / temperature, so bisect on its slope.
        temperature = math.sqrt(low * high)
        odds = np.exp(shifted / temperature + shift)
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


def fit_platt(logits: NDArray[Any], truth: NDArray[np.bool_]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return a slope and a shift for each column's logits (Platt, 1999).

    A label with few images borrows from the others: its slope is drawn towards the common one.
    """
    count = truth.sum(axis=0)
    targets = np.where(truth, (count + 1) / (count + 2), 1 / (len(truth) - count + 2))
    common = _fit_sigmoid(logits.reshape(-1, 1), targets.reshape(-1, 1), np.array([[1.0, 0.0]]))
    slopes, shifts = _fit_sigmoid(logits, targets, common.repeat(len(count), axis=0)).T
    return slopes, shifts


def _fit_sigmoid(logits: NDArray[Any], targets: NDArray[Any], prior: NDArray[Any]) -> NDArray[Any]:
    inputs = np.stack([logits, np.ones_like(logits)], axis=-1).astype(float)
    pull = _PULL / np.column_stack([prior[:, 0] ** 2, np.ones(len(prior))])
    fitted = np.zeros_like(prior)  # From zero, Newton's steps do not overshoot.
    for _ in range(25):
        chances = sigmoid(np.einsum("ncp,cp->nc", inputs, fitted))
        slope = np.einsum("nc,ncp->cp", chances - targets, inputs) + pull * (fitted - prior)
        curvature = np.einsum("ncp,ncq->cpq", (chances * (1 - chances))[..., None] * inputs, inputs)
        fitted -= np.linalg.solve(curvature + pull[:, None] * np.eye(2), slope[..., None])[..., 0]
    # A slope must stay positive, or calibration would turn the ranking over.
    fitted[:, 0] = fitted[:, 0].clip(1 / _HOTTEST, 1 / _COLDEST)
    return fitted


def sigmoid(logits: NDArray[Any]) -> NDArray[Any]:
    return np.asarray((1 + np.tanh(logits / 2)) / 2)
