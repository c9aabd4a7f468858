"""Plain conclusions from a run's numbers, each with the setting to try."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cnnlab.analysis.metrics import Metrics, wilson_interval, worst_class
from cnnlab.runs.history import Row

MISTAKES_SHOWN = 24


@dataclass(frozen=True)
class Finding:
    title: str
    evidence: str
    advice: str


def findings(history: Sequence[Row], metrics: Metrics, pretrained: bool) -> list[Finding]:
    found = [
        _overfitting(history, pretrained) or _still_improving(history),
        _weak_class(metrics),
        _few_images(metrics),
        _uncalibrated(metrics),
    ]
    return [finding for finding in found if finding]


def confident_mistakes(predictions: list[dict[str, str]]) -> list[tuple[int, dict[str, str]]]:
    wrong = [(at, row) for at, row in enumerate(predictions) if row["truth"] != row["label"]]
    return sorted(wrong, key=lambda pair: -float(pair[1]["confidence"]))[:MISTAKES_SHOWN]


def _overfitting(history: Sequence[Row], pretrained: bool) -> Finding | None:
    if "val_loss" not in history[0]:
        return None
    lowest, last = min(history, key=lambda row: row["val_loss"]), history[-1]
    # Two epochs in a row, and a gap in accuracy: one noisy loss is no evidence.
    worse = min(row["val_loss"] for row in history[-2:]) > 1.1 * lowest["val_loss"]
    if not worse or last["accuracy"] - last["val_accuracy"] < 0.03:
        return None
    remedy = "model.dropout=0.7" if pretrained else "augment.shift=0.1 --set model.head.dropout=0.3"
    return Finding(
        f"Overfitting since epoch {lowest['epoch']:.0f}",
        f"The validation loss rose from {lowest['val_loss']:.2f} to {last['val_loss']:.2f}. At the "
        f"end, accuracy was {last['accuracy']:.1%} in training and {last['val_accuracy']:.1%} in "
        "validation.",
        f"--set {remedy}",
    )


def _still_improving(history: Sequence[Row]) -> Finding | None:
    if "val_loss" not in history[0] or len(history) < 2:
        return None
    recent = max(len(history) // 4, 1)
    before = min(row["val_loss"] for row in history[:-recent])
    if history[-1]["val_loss"] > 0.98 * before:
        return None
    return Finding(
        "Still improving at the end",
        f"The validation loss fell from {before:.3f} to {history[-1]['val_loss']:.3f} in the "
        f"last {'epoch' if recent == 1 else f'{recent} epochs'}.",
        f"--set train.epochs={2 * len(history)}",
    )


def _weak_class(metrics: Metrics) -> Finding | None:
    name, recall = worst_class(metrics)
    classes, count = list(metrics["per_class"]), metrics["per_class"][name]["count"]
    at_best = wilson_interval(round(recall * count), count)[1]
    if recall > metrics["accuracy"] - 0.1 or at_best >= metrics["accuracy"]:
        return None
    taken_for = np.array(metrics["confusion"][classes.index(name)])
    taken_for[classes.index(name)] = 0
    rare = count < 0.5 * metrics["count"] / len(classes)
    return Finding(
        f"Weak class: {name}",
        f"Its recall is {recall:.1%}, against {metrics['accuracy']:.1%} overall. It is most often "
        f"taken for {classes[taken_for.argmax()]}. Check the labels of both, or add examples.",
        "--set train.class_weights=balanced" if rare else "--set augment.mixup=0.2",
    )


def _few_images(metrics: Metrics) -> Finding | None:
    low, high = metrics["accuracy_interval"]
    if high - low < 0.1:
        return None
    return Finding(
        "The score is rough",
        f"With {metrics['count']:,} images scored, the true accuracy may be anywhere from "
        f"{low:.0%} to {high:.0%}. Hold out more, or score new images.",
        "cnnlab evaluate --data PATH",
    )


def _uncalibrated(metrics: Metrics) -> Finding | None:
    if metrics["calibrated"]:
        return None
    evidence = "There was no validation data to fit it on, so 80% sure need not mean 80% right."
    return Finding("Confidence is uncalibrated", evidence, "--set data.validation=0.1")
