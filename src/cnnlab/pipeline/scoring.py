"""Scores a classifier on labelled pixels."""

from dataclasses import dataclass

from cnnlab.analysis.metrics import Metrics, score
from cnnlab.data.dataset import Dataset
from cnnlab.data.splitting.sampling import Rows
from cnnlab.inference.classifier import Classifier, Probabilities
from cnnlab.progress import Progress


@dataclass(frozen=True)
class Scored:
    dataset: Dataset
    rows: Rows
    probabilities: Probabilities
    metrics: Metrics

    def table(self) -> list[tuple[str, str, str, float]]:
        """Return each image's name, true class, predicted class and confidence."""
        items = [self.dataset.items[row] for row in self.rows.tolist()]
        labels, sure = self.probabilities.argmax(axis=1), self.probabilities.max(axis=1)
        return [
            (item.name, item.label, self.dataset.classes[label], round(confidence, 6))
            for item, label, confidence in zip(items, labels.tolist(), sure.tolist(), strict=True)
        ]


def score_held_out(classifier: Classifier, dataset: Dataset, progress: Progress) -> Scored:
    split = dataset.scored_split
    skipped = sum(dataset.items[row].split == split for row in dataset.unreadable)
    return score_rows(classifier, dataset, split, skipped, 0, progress)


def score_rows(
    classifier: Classifier,
    dataset: Dataset,
    split: str,
    skipped: int,
    trained_on: int,
    progress: Progress,
) -> Scored:
    rows = dataset.rows[split]
    probabilities = classifier.probabilities(dataset.pixels, rows, progress)
    metrics = {"split": split} | score(probabilities, dataset.labels[rows], dataset.classes)
    metrics |= {
        "calibrated": classifier.metadata.calibrated,
        "skipped": skipped,
        "trained_on": trained_on,
    }
    return Scored(dataset, rows, probabilities, metrics)
