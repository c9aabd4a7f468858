"""Scores and models as text."""

from collections.abc import Sequence

from cnnlab.analysis.metrics import Metrics, worst_class
from cnnlab.data.text import counted, listed
from cnnlab.reporting.console import percent, printable, table
from cnnlab.runs.record import LayerRow
from cnnlab.tasks.registry import TASKS

_DETAILS = {
    "top5_accuracy": "top-5",
    "balanced_accuracy": "balanced accuracy",
    "macro_f1": "macro F1",
    "calibration_error": "calibration error",
}
_CLASS_SCORES = {
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "average_precision": "Average precision",
}


def score_title(metrics: Metrics) -> str:
    title = TASKS[metrics["task"]].score_title
    return f"{metrics['split']} {title}".removeprefix("all ").capitalize()


def interval_text(interval: Sequence[float]) -> str:
    return f"95% interval {interval[0]:.1%} to {interval[1]:.1%}"


def beats_baseline(metrics: Metrics) -> bool:
    task = TASKS[metrics["task"]]
    return bool(metrics[task.score] > metrics[task.baseline])


def headline(metrics: Metrics) -> str:
    task = TASKS[metrics["task"]]
    first = (
        f"{score_title(metrics)} {metrics[task.score]:.2%} "
        f"({interval_text(metrics[f'{task.score}_interval'])}) on "
        f"{counted(metrics['count'], 'image')}"
    )
    baseline = f"{task.baseline_title} would score {metrics[task.baseline]:.1%}"
    details = [f"Loss {metrics['loss']:.4f}"]
    for key, title in _DETAILS.items():
        if metrics.get(key) is not None:
            interval = metrics.get(f"{key}_interval")
            details.append(f"{title} {metrics[key]:.1%}")
            details[-1] += f" ({interval_text(interval)})" if interval else ""
    lines = [first, ", ".join(details)]
    if worst := worst_class(metrics):
        name, row = worst
        lines.append(
            f"Worst recall {row['recall']:.1%} ({printable(name)}, "
            f"{interval_text(row['recall_interval'])})"
        )
    if beats_baseline(metrics):
        lines[-1] += f"; {baseline}"
    else:
        lines.insert(1, f"That is no better than guessing: {baseline}.")
    return "\n".join(lines + caveats(metrics))


def cards(metrics: Metrics) -> list[tuple[str, str, str]]:
    """Return the title, value and detail of the report's leading figures."""
    task, top5 = TASKS[metrics["task"]], metrics.get("top5_accuracy")
    f1, balanced = percent(metrics["macro_f1"]), metrics.get("balanced_accuracy")
    return [
        (
            score_title(metrics),
            percent(metrics[task.score]),
            interval_text(metrics[f"{task.score}_interval"]),
        ),
        ("Macro F1", f1, interval_text(metrics["macro_f1_interval"]))
        if balanced is None
        else ("Balanced accuracy", percent(balanced), f"macro F1 {f1}"),
        (
            "Loss",
            f"{metrics['loss']:.3f}",
            "cross-entropy" if top5 is None else f"top-5 accuracy {top5:.1%}",
        ),
        (
            "Images scored",
            f"{metrics['count']:,}",
            f"{task.baseline_title} scores {metrics[task.baseline]:.1%}",
        ),
    ]


def caveats(metrics: Metrics) -> list[str]:
    lines = []
    if metrics["split"] == "validation":
        lines.append(
            "These are validation scores, as the data has no test images. If they picked the "
            "model, they are a little optimistic."
        )
    if metrics["split"] == "cross-validation":
        lines.append(
            "Each image was scored by a model that saw neither it nor its siblings. The saved "
            "model then learnt from all of them."
        )
    if not metrics["calibrated"]:
        lines.append("Confidence is uncalibrated: the model had no validation data to fit it on.")
    if metrics["corrected"]:
        lines.append(
            f"This score rests on corrections to {counted(metrics['corrected'], 'image')} that it "
            "covers. If they followed a model's suggestions, it may be too high."
        )
    if metrics["skipped"]:
        lines.append(f"Skipped {counted(metrics['skipped'], 'unreadable file')}.")
    if metrics["trained_on"]:
        lines.append(
            f"Left out {counted(metrics['trained_on'], 'image')} that the model was trained or "
            "validated on, or whose sibling it was."
        )
    if unscored := [name for name, row in metrics["per_class"].items() if not row["count"]]:
        lines.append(printable(f"No image was scored for {listed(unscored)}."))
    return lines


def class_rows(metrics: Metrics) -> list[list[str]]:
    keys = [key for key in _CLASS_SCORES if key in next(iter(metrics["per_class"].values()))]
    rows = [["Class", "Images", *(_CLASS_SCORES[key] for key in keys), "Recall, 95% interval"]]
    for name, row in metrics["per_class"].items():
        interval = "{:.0%} to {:.0%}".format(*row["recall_interval"]) if row["count"] else None
        scores = (percent(row[key]) for key in keys)
        rows.append([name, f"{row['count']:,}", *scores, interval or "none scored"])
    return rows


def layer_rows(layers: Sequence[LayerRow]) -> list[list[str]]:
    rows = [[row["name"], row["kind"], shape_text(row["shape"]), *_sizes([row])] for row in layers]
    header = ["Layer", "Type", "Output", "Parameters", "FLOPs"]
    return [header, *rows, ["Total", "", "", *_sizes(layers)]]


def evaluation(metrics: Metrics) -> str:
    return f"{headline(metrics)}\n\n{table(class_rows(metrics))}"


def change_text(title: str, score_change: float, recall_changes: dict[str, float]) -> str:
    losses = sorted((change, name) for name, change in recall_changes.items() if change < 0)
    classes = listed((f"{name} {100 * change:+.1f}" for change, name in losses), 10)
    text = f"{title.capitalize()} changes by {100 * score_change:+.2f} points."
    return printable(f"{text} Recall falls in: {classes}." if losses else text)


def shape_text(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape))


def _sizes(layers: Sequence[LayerRow]) -> list[str]:
    totals = sum(row["parameters"] for row in layers), sum(row["flops"] for row in layers)
    return [f"{total:,}" if total else "" for total in totals]
