"""Scores a classifier on labelled pixels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cnnlab.analysis.metrics import Marks, Metrics
from cnnlab.config.resolved import Resolved
from cnnlab.data.dataset import Dataset
from cnnlab.data.listing import CROSS_VALIDATION, TRAIN, UNSPLIT
from cnnlab.data.splitting.sampling import Rows
from cnnlab.inference.classifier import Classifier, Probabilities
from cnnlab.progress import Progress
from cnnlab.tasks.registry import TASKS
from cnnlab.tasks.task import Calibration, Floats


@dataclass(frozen=True)
class Scored:
    dataset: Dataset
    split: str
    rows: Rows
    probabilities: Probabilities
    chosen: Marks
    calibrated: bool
    skipped: int = 0
    trained_on: int = 0
    places: Floats | None = None
    """Where each image lies among the training features."""

    @cached_property
    def metrics(self) -> Metrics:
        dataset, rows = self.dataset, self.rows
        scores = TASKS[dataset.task].scores(
            self.probabilities,
            self.chosen,
            dataset.targets(rows),
            dataset.groups[rows],
            dataset.classes,
        )
        caveats = {key: getattr(self, key) for key in ("calibrated", "skipped", "trained_on")}
        scored = UNSPLIT, TRAIN if self.split == CROSS_VALIDATION else self.split
        dropped = sum(item.split in scored for item in dataset.dropped)
        caveats["corrected"] = dropped + sum(dataset.items[row].corrected for row in rows.tolist())
        return {"task": dataset.task, "split": self.split, "count": len(rows)} | scores | caveats

    @cached_property
    def table(self) -> list[tuple[str, str, str, float]]:
        """Each image's name, true labels, predicted labels and confidence."""
        dataset = self.dataset
        sure = TASKS[dataset.task].confidence(self.probabilities, self.chosen).tolist()
        columns = zip(
            self.rows.tolist(), dataset.targets(self.rows), self.chosen, sure, strict=True
        )
        return [
            (dataset.items[row].name, self._text(truth), self._text(chosen), round(confidence, 6))
            for row, truth, chosen, confidence in columns
        ]

    def only(self, kept: NDArray[Any]) -> Self:
        parts = {key: getattr(self, key)[kept] for key in ("rows", "probabilities", "chosen")}
        return replace(self, **parts)

    def _text(self, marks: Marks) -> str:
        return "; ".join(self.dataset.classes[at] for at in marks.nonzero()[0].tolist())


@dataclass(frozen=True)
class HeldOut:
    """Logits from models that were not trained on these rows."""

    dataset: Dataset
    rows: Rows
    logits: Floats

    def calibration(self, config: Resolved, used: Any = slice(None)) -> Calibration:
        dataset, balanced = self.dataset, config.train.class_weights == "balanced"
        truth, counts = dataset.targets(self.rows[used]), dataset.class_counts(TRAIN)
        return TASKS[dataset.task].calibrate(self.logits[used], truth, counts if balanced else None)

    def cross_validated(self, config: Resolved) -> Scored:
        """Each fold gets the calibration and the thresholds that the other folds give."""
        task, folds = TASKS[self.dataset.task], self.dataset.folds[self.rows]
        probabilities = np.empty(self.logits.shape, np.float32)
        chosen = np.empty(self.logits.shape, bool)
        for fold in np.unique(folds):
            inside, calibration = folds == fold, self.calibration(config, folds != fold)
            probabilities[inside] = task.probabilities(calibration.applied(self.logits[inside]))
            chosen[inside] = task.decide(probabilities[inside], calibration.thresholds)
        skipped = len(self.dataset.unreadable)
        return Scored(
            self.dataset, CROSS_VALIDATION, self.rows, probabilities, chosen, True, skipped
        )


def score_split(classifier: Classifier, dataset: Dataset, split: str, progress: Progress) -> Scored:
    rows = dataset.rows[split]
    kept = classifier.summary.coordinates if classifier.summary else lambda features: features
    probabilities, places = classifier.outputs(dataset.pixels, rows, kept, progress)
    chosen, calibrated = classifier.decide(probabilities), classifier.metadata.calibrated
    skipped = sum(dataset.items[row].split == split for row in dataset.unreadable)
    return Scored(dataset, split, rows, probabilities, chosen, calibrated, skipped, 0, places)
