"""Scores that every task shares."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cnnlab.analysis.intervals import Groups, share_interval

Metrics = dict[str, Any]
Marks = NDArray[np.bool_]
"""A row for each image, and a column for each class."""


def class_scores(truth: Marks, chosen: Marks, groups: Groups, classes: Sequence[str]) -> Metrics:
    scores = {}
    for name, actual, said in zip(classes, truth.T.copy(), chosen.T.copy(), strict=True):
        count, answers, right = int(actual.sum()), int(said.sum()), int(said[actual].sum())
        scores[name] = {
            "count": count,
            "precision": right / answers if answers else None,
            "recall": right / count if count else None,
            "recall_interval": share_interval(said[actual], groups[actual]) if count else None,
            "f1": 2 * right / (count + answers) if count + answers else None,
        }
    return scores


def mean_of(per_class: Metrics, key: str) -> float:
    """Over the classes that have this score."""
    return float(np.mean([row[key] for row in per_class.values() if row[key] is not None] or 0))


def worst_class(metrics: Metrics) -> tuple[str, Metrics] | None:
    scored = [(name, row) for name, row in metrics["per_class"].items() if row["count"]]
    return min(scored, key=lambda pair: pair[1]["recall"], default=None)
