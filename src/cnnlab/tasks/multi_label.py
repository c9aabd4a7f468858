"""Each image has any number of labels, or none."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cnnlab.analysis.calibration import fit_platt, reliability, sigmoid
from cnnlab.analysis.intervals import Groups, bootstrap_interval
from cnnlab.analysis.metrics import Marks, Metrics, class_scores, mean_of
from cnnlab.tasks.task import Calibration, Counts, Floats, Task

_LOWEST_THRESHOLD = 0.2


class MultiLabel(Task):
    name = "multi_label"
    loss, output, accuracy = "binary_crossentropy", "sigmoid", "binary"
    score, score_title = "mean_average_precision", "mean average precision"
    baseline, baseline_title = "chance_baseline", "ranking by chance"

    def wants_weights(self, counts: Counts) -> bool:
        """Each label's own threshold makes up for its rarity."""
        return False

    def monitor(self, weighted: bool) -> str:
        return "val_loss"

    def first_bias(self, counts: Counts, images: int) -> Floats:
        """Otherwise the first epochs go into learning that most labels are absent."""
        return np.log((counts + 1) / (images - counts + 1))

    def probabilities(self, logits: Floats) -> Floats:
        return sigmoid(logits)

    def evidence(self, index: int, classes: int) -> Floats:
        return np.asarray(np.arange(classes) == index, float)

    def calibrate(self, logits: Floats, truth: Marks, weighed: Counts | None) -> Calibration:
        slopes, shifts = fit_platt(logits, truth)
        # For calibrated probabilities, the best threshold is half of the best F1 (Lipton et al.,
        # 2014). That varies far less from sample to sample than the place of the maximum.
        found = np.take_along_axis(truth, np.argsort(-logits, axis=0), axis=0).cumsum(axis=0)
        best = (2 * found / (np.arange(1, len(truth) + 1)[:, None] + found[-1])).max(axis=0)
        thresholds = np.where(found[-1], (best / 2).clip(_LOWEST_THRESHOLD), 0.5)
        return Calibration(*(one.round(4).tolist() for one in (1 / slopes, shifts, thresholds)))

    def uncalibrated(self, classes: int) -> Calibration:
        return Calibration(thresholds=[0.5] * classes)

    def decide(self, probabilities: Floats, thresholds: Sequence[float]) -> Marks:
        return probabilities >= np.array(thresholds)

    def confidence(self, probabilities: Floats, chosen: Marks) -> Floats:
        """That of the least certain of an image's answers."""
        return np.asarray(np.where(chosen, probabilities, 1 - probabilities).min(axis=1))

    def history_scores(self, probabilities: Floats, truth: Marks) -> dict[str, float]:
        of_truth = np.where(truth, probabilities, 1 - probabilities).astype(float)
        loss = -np.log(of_truth.clip(1e-7)).mean()
        return {"loss": float(loss), "accuracy": float((of_truth > 0.5).mean())}

    def scores(
        self,
        probabilities: Floats,
        chosen: Marks,
        truth: Marks,
        groups: Groups,
        classes: Sequence[str],
    ) -> Metrics:
        per_class = class_scores(truth, chosen, groups, classes)
        precisions = _average_precisions(probabilities, truth)
        for row, value in zip(per_class.values(), precisions(np.ones(len(truth))), strict=True):
            row["average_precision"] = float(value) if row["count"] else None
        hits, marked = (truth & chosen).astype(float), truth.astype(float) + chosen
        calibration_error, bins = reliability(probabilities.ravel(), truth.ravel())
        return {
            "mean_average_precision": mean_of(per_class, "average_precision"),
            "mean_average_precision_interval": bootstrap_interval(
                lambda weights: _mean_where(precisions(weights), weights @ truth), groups
            ),
            "macro_f1": mean_of(per_class, "f1"),
            "macro_f1_interval": bootstrap_interval(
                lambda w: _mean_where(2 * (w @ hits) / (w @ marked).clip(1), w @ marked), groups
            ),
            "exact_match": float((chosen == truth).all(axis=1).mean()),
            "loss": self.history_scores(probabilities, truth)["loss"],
            "chance_baseline": _mean_where(
                _by_chance(truth.sum(axis=0), len(truth)), truth.sum(axis=0)
            ),
            "calibration_error": calibration_error,
            "reliability": bins,
            "per_class": per_class,
        }


def _average_precisions(probabilities: Floats, truth: Marks) -> Callable[[Floats], Floats]:
    """Sort once, and return each label's average precision as a function of the images' weights."""
    order = np.argsort(-probabilities.T, axis=1)
    ranked = np.take_along_axis(probabilities.T, order, axis=1)
    right = np.take_along_axis(truth.T, order, axis=1)
    # Images that tie all have the precision at the last of them.
    ends = np.array([np.searchsorted(-row, -row, side="right") - 1 for row in ranked])

    def precisions(weights: Floats) -> Floats:
        answers = weights[order]
        hits = answers * right
        at_each = np.take_along_axis(hits.cumsum(1) / answers.cumsum(1).clip(1), ends, axis=1)
        return np.asarray((at_each * hits).sum(axis=1) / hits.sum(axis=1).clip(1))

    return precisions


def _by_chance(positives: NDArray[Any], images: int) -> Floats:
    """Return the expected average precision of a random ranking, which exceeds a label's share."""
    others = (positives - 1) / max(images - 1, 1)
    return np.asarray(others + (1 - others) * np.mean(1 / np.arange(1, images + 1)))


def _mean_where(scores: Floats, counts: NDArray[Any]) -> float:
    return float(scores[counts > 0].sum() / max(int((counts > 0).sum()), 1))
