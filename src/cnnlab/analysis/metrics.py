"""Scores, from probabilities and true classes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cnnlab.analysis.calibration import reliability

Metrics = dict[str, Any]
_Z95 = 1.959964


def score(
    probabilities: NDArray[np.float32], truth: NDArray[np.intp], classes: Sequence[str]
) -> Metrics:
    labels, count = probabilities.argmax(axis=1), len(truth)
    confusion = np.zeros((len(classes), len(classes)), dtype=int)
    np.add.at(confusion, (truth, labels), 1)
    right, actual, predicted = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    precision, recall = right / predicted.clip(1), right / actual.clip(1)
    f1 = 2 * right / (actual + predicted).clip(1)
    of_truth = probabilities[np.arange(count), truth, None]
    earlier = np.arange(len(classes)) < truth[:, None]  # A tie goes to the earlier class.
    ahead = ((probabilities > of_truth) | ((probabilities == of_truth) & earlier)).sum(axis=1)
    calibration_error, bins = reliability(probabilities.max(axis=1), labels == truth)
    return {
        "count": count,
        "accuracy": float(right.sum() / count),
        "accuracy_interval": wilson_interval(int(right.sum()), count),
        "loss": float(-np.log(of_truth.astype(float).clip(1e-30)).mean()),
        "top5_accuracy": float((ahead < 5).mean()) if len(classes) > 5 else None,
        "balanced_accuracy": float(recall[actual > 0].mean()),
        "macro_f1": float(f1[actual + predicted > 0].mean()),
        "majority_baseline": float(actual.max() / count),
        "calibration_error": calibration_error,
        "reliability": bins,
        "per_class": {
            name: {
                "count": int(actual[at]),
                "precision": float(precision[at]) if predicted[at] else None,
                "recall": float(recall[at]) if actual[at] else None,
                "f1": float(f1[at]) if actual[at] + predicted[at] else None,
            }
            for at, name in enumerate(classes)
        },
        "confusion": confusion.tolist(),
    }


def wilson_interval(right: int, count: int) -> list[float]:
    """Wilson's 95% interval, which stays honest for few images and near 100%."""
    centre = (right + _Z95**2 / 2) / (count + _Z95**2)
    half = _Z95 * math.sqrt(right * (count - right) / count + _Z95**2 / 4) / (count + _Z95**2)
    return [max(centre - half, 0.0), min(centre + half, 1.0)]


def worst_class(metrics: Metrics) -> tuple[str, float]:
    recalls = {name: row["recall"] for name, row in metrics["per_class"].items() if row["count"]}
    return min(recalls.items(), key=lambda pair: pair[1])


def mcnemar(first_right: NDArray[np.bool_], second_right: NDArray[np.bool_]) -> float:
    """Return the two-sided p-value of McNemar's exact test."""
    wins, losses = (
        int((first_right & ~second_right).sum()),
        int((~first_right & second_right).sum()),
    )
    count = wins + losses
    steps = np.arange(min(wins, losses))
    log_binomials = np.concatenate([[0], np.cumsum(np.log((count - steps) / (steps + 1)))])
    return min(2 * float(np.exp(log_binomials - count * np.log(2)).sum()), 1.0)
