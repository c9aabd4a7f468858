"""Scores a classifier on labelled pixels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from numpy.typing import NDArray

from cnnlab.analysis.metrics import Marks, Metrics
from cnnlab.data.dataset import Dataset
from cnnlab.data.splitting.sampling import Rows
from cnnlab.inference.classifier import Classifier, Probabilities
from cnnlab.progress import Progress
from cnnlab.tasks.registry import TASKS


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


def score_split(classifier: Classifier, dataset: Dataset, split: str, progress: Progress) -> Scored:
    rows = dataset.rows[split]
    probabilities = classifier.probabilities(dataset.pixels, rows, progress)
    chosen, calibrated = classifier.decide(probabilities), classifier.metadata.calibrated
    skipped = sum(dataset.items[row].split == split for row in dataset.unreadable)
    return Scored(dataset, split, rows, probabilities, chosen, calibrated, skipped)
