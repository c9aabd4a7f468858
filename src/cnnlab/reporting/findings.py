"""Plain conclusions from a run's numbers, each with the setting to try."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from cnnlab.analysis.metrics import Metrics, mean_of, worst_class
from cnnlab.config.models import BlockModel, PretrainedModel
from cnnlab.config.resolved import Resolved
from cnnlab.data.text import listed
from cnnlab.reporting.scores import beats_baseline, interval_text
from cnnlab.runs.history import Row
from cnnlab.tasks.registry import TASKS

MISTAKES_SHOWN = 24


@dataclass(frozen=True)
class Finding:
    title: str
    evidence: str
    advice: str | None


def findings(history: Sequence[Row], metrics: Metrics, config: Resolved) -> list[Finding]:
    found = [
        _no_better_than_guessing(metrics),
        _overfitting(history, config) or _still_improving(history, config),
        _weak_class(metrics, config),
        _unscored_classes(metrics),
        _few_images(metrics),
        _uncalibrated(metrics, config),
    ]
    return [finding for finding in found if finding]


def _raised(config: Resolved, *settings: tuple[str, float]) -> str | None:
    """Return the option for the first setting that is still below the value given."""
    for key, value in settings:
        if config.train.optimizer.name == "ridge":
            return "cnnlab train finetune_deep --set data.source=DATA"
        if reduce(getattr, key.split("."), config) < value:  # type: ignore[operator]
            return f"--set {key}={value}"
    return None


def _no_better_than_guessing(metrics: Metrics) -> Finding | None:
    task = TASKS[metrics["task"]]
    if metrics[f"{task.score}_interval"][0] > metrics[task.baseline]:
        return None
    return Finding(
        f"{'Not clearly' if beats_baseline(metrics) else 'No'} better than {task.baseline_title}",
        f"The model's {task.score_title} is {metrics[task.score]:.1%} "
        f"({interval_text(metrics[f'{task.score}_interval'])}), and {task.baseline_title} scores "
        f"{metrics[task.baseline]:.1%}. Check that the labels are right and can be seen in the "
        "pictures at the model's input size, or add images.",
        None,
    )


def confident_mistakes(predictions: list[dict[str, str]]) -> list[tuple[int, dict[str, str]]]:
    wrong = [(at, row) for at, row in enumerate(predictions) if row["truth"] != row["label"]]
    return sorted(wrong, key=lambda pair: -float(pair[1]["confidence"]))[:MISTAKES_SHOWN]


def _overfitting(history: Sequence[Row], config: Resolved) -> Finding | None:
    if "val_loss" not in history[0]:
        return None
    lowest, last = min(history, key=lambda row: row["val_loss"]), history[-1]
    # Two epochs in a row, and a gap in accuracy: one noisy loss is no evidence.
    worse = min(row["val_loss"] for row in history[-2:]) > 1.1 * lowest["val_loss"]
    if not worse or last["accuracy"] - last["val_accuracy"] < 0.03:
        return None
    remedies = [("augment.shift", 0.1), ("augment.cutout", 0.3)]
    if isinstance(config.model, PretrainedModel):
        remedies.insert(0, ("model.dropout", 0.7))
    elif isinstance(config.model, BlockModel):
        remedies.insert(1, ("model.head.dropout", 0.3))
    return Finding(
        f"Overfitting since epoch {lowest['epoch']:.0f}",
        f"The validation loss rose from {lowest['val_loss']:.2f} to {last['val_loss']:.2f}. At the "
        f"end, accuracy was {last['accuracy']:.1%} in training and {last['val_accuracy']:.1%} in "
        "validation.",
        _raised(config, *remedies),
    )


def _still_improving(history: Sequence[Row], config: Resolved) -> Finding | None:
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
        _raised(config, ("train.epochs", 2 * len(history))),
    )


def _weak_class(metrics: Metrics, config: Resolved) -> Finding | None:
    if not (worst := worst_class(metrics)):
        return None
    (name, row), classes = worst, list(metrics["per_class"])
    usual = metrics.get("accuracy", mean_of(metrics["per_class"], "recall"))
    if row["recall"] > usual - 0.1 or row["recall_interval"][1] >= usual:
        return None
    evidence = (
        f"Its recall is {row['recall']:.1%} ({interval_text(row['recall_interval'])}), against "
        f"{usual:.1%} overall. "
    )
    if "confusion" in metrics:
        taken_for = np.array(metrics["confusion"][classes.index(name)])
        taken_for[classes.index(name)] = 0
        evidence += f"It is most often taken for {classes[taken_for.argmax()]}. "
    advice = _raised(config, ("augment.mixup", 0.2))
    if row["count"] < 0.5 * metrics["count"] / len(classes):
        advice = "--set train.class_weights=balanced" * (config.train.class_weights == "none")
    return Finding(
        f"Weak class: {name}", f"{evidence}Check its labels, or add examples.", advice or None
    )


def _unscored_classes(metrics: Metrics) -> Finding | None:
    if not (names := [name for name, row in metrics["per_class"].items() if not row["count"]]):
        return None
    evidence = f"No image of {listed(names)} was scored, so the scores say nothing about that."
    return Finding("Some classes were not scored", evidence, "cnnlab evaluate --data PATH")


def _few_images(metrics: Metrics) -> Finding | None:
    task = TASKS[metrics["task"]]
    low, high = metrics[f"{task.score}_interval"]
    if high - low < 0.1:
        return None
    return Finding(
        "The score is rough",
        f"With {metrics['count']:,} images scored, the true {task.score_title} may be anywhere "
        f"from {low:.0%} to {high:.0%}. Add images, or score new ones.",
        "cnnlab evaluate --data PATH",
    )


def _uncalibrated(metrics: Metrics, config: Resolved) -> Finding | None:
    if metrics["calibrated"]:
        return None
    evidence = "There was no validation data to fit it on, so 80% sure need not mean 80% right."
    return Finding(
        "Confidence is uncalibrated", evidence, _raised(config, ("data.validation", 0.1))
    )
