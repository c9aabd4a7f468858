"""Each image has exactly one class."""

from collections.abc import Sequence

import numpy as np

from cnnlab.analysis.calibration import fit_temperature, reliability
from cnnlab.analysis.intervals import Groups, share_interval
from cnnlab.analysis.metrics import Marks, Metrics, class_scores, mean_of
from cnnlab.tasks.task import Calibration, Counts, Floats, Task

_UNBALANCED_RATIO = 3
_SHARES_TAKEN_OUT = np.linspace(0, 1, 11)
_TOO_SURE, _FEWEST_RARE_ANSWERS = 0.04, 10


class SingleLabel(Task):
    name = "single_label"
    loss, output, accuracy = "categorical_crossentropy", "softmax", "categorical"
    score, score_title = "accuracy", "accuracy"
    baseline, baseline_title = "majority_baseline", "always answering the largest class"

    def wants_weights(self, counts: Counts) -> bool:
        return bool(counts.max() >= _UNBALANCED_RATIO * counts[counts > 0].min())

    def monitor(self, weighted: bool) -> str:
        return "val_balanced_accuracy" if weighted else "val_accuracy"

    def first_bias(self, counts: Counts, images: int) -> Floats:
        return np.zeros(len(counts))

    def probabilities(self, logits: Floats) -> Floats:
        odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=-1, keepdims=True))

    def evidence(self, index: int, classes: int) -> Floats:
        """What raises every logit alike is no evidence for a class."""
        return np.asarray((np.arange(classes) == index) - 1 / classes)

    def calibrate(self, logits: Floats, truth: Marks, weighed: Counts | None) -> Calibration:
        """Class weights make rare classes look common, so answers that name one are too sure.

        Just enough of the weights is taken out again to end that. Taking out all that theory asks
        for leaves those answers too modest, and loses many of them.
        """
        labels = truth.argmax(axis=1)
        if weighed is None:
            return Calibration([fit_temperature(logits, labels)])
        rare = weighed < weighed.mean()
        if rare[logits.argmax(axis=1)].sum() < _FEWEST_RARE_ANSWERS:
            # Among so few, one or two mistakes would decide how much to take out.
            return Calibration([fit_temperature(logits, labels)])
        for shift in np.outer(_SHARES_TAKEN_OUT, np.log(weighed.clip(1) / weighed.max())):
            fitted = Calibration([fit_temperature(logits, labels, shift)], shift.round(4).tolist())
            probabilities = self.probabilities(fitted.applied(logits))
            answers = probabilities.argmax(axis=1)
            excess = (probabilities.max(axis=1) - (answers == labels))[rare[answers]]
            if excess.sum() <= _TOO_SURE * len(excess):
                break
        return fitted

    def decide(self, probabilities: Floats, thresholds: Sequence[float]) -> Marks:
        return np.asarray(
            probabilities.argmax(axis=1)[:, None] == np.arange(probabilities.shape[1])
        )

    def confidence(self, probabilities: Floats, chosen: Marks) -> Floats:
        return probabilities[chosen]

    def history_scores(self, probabilities: Floats, truth: Marks) -> dict[str, float]:
        right, counts = self.decide(probabilities, ())[truth], truth.sum(axis=0)
        recalls = np.bincount(truth.argmax(axis=1), right, len(counts))[counts > 0]
        return {
            "loss": _loss(probabilities, truth),
            "accuracy": float(right.mean()),
            "balanced_accuracy": float((recalls / counts[counts > 0]).mean()),
        }

    def scores(
        self,
        probabilities: Floats,
        chosen: Marks,
        truth: Marks,
        groups: Groups,
        classes: Sequence[str],
    ) -> Metrics:
        right, of_truth = chosen[truth], probabilities[truth][:, None]
        confusion = np.zeros((len(classes), len(classes)), dtype=int)
        np.add.at(confusion, (truth.argmax(axis=1), chosen.argmax(axis=1)), 1)
        # A tie goes to the earlier class.
        earlier = np.arange(len(classes)) < truth.argmax(axis=1)[:, None]
        ahead = ((probabilities > of_truth) | ((probabilities == of_truth) & earlier)).sum(axis=1)
        calibration_error, bins = reliability(probabilities[chosen], right)
        per_class = class_scores(truth, chosen, groups, classes)
        return {
            "accuracy": float(right.mean()),
            "accuracy_interval": share_interval(right, groups),
            "loss": _loss(probabilities, truth),
            "top5_accuracy": float((ahead < 5).mean()) if len(classes) > 5 else None,
            "balanced_accuracy": mean_of(per_class, "recall"),
            "macro_f1": mean_of(per_class, "f1"),
            "majority_baseline": float(truth.mean(axis=0).max()),
            "calibration_error": calibration_error,
            "reliability": bins,
            "per_class": per_class,
            "confusion": confusion.tolist(),
        }


def _loss(probabilities: Floats, truth: Marks) -> float:
    return float(-np.log(probabilities[truth].astype(float).clip(1e-30)).mean())
