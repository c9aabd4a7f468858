"""Scores and models as text."""

from collections.abc import Sequence

from cnnlab.analysis.metrics import Metrics, worst_class
from cnnlab.data.text import counted, listed
from cnnlab.reporting.console import percent, printable, table
from cnnlab.runs.record import LayerRow


def headline(metrics: Metrics) -> str:
    low, high = metrics["accuracy_interval"]
    name = {"test": "Test accuracy", "validation": "Validation accuracy"}
    lines = [
        f"{name.get(metrics['split'], 'Accuracy')} {metrics['accuracy']:.2%} "
        f"(95% interval {low:.1%} to {high:.1%}) on {counted(metrics['count'], 'image')}"
    ]
    details = [f"Loss {metrics['loss']:.4f}"]
    if metrics["top5_accuracy"] is not None:
        details.append(f"top-5 {metrics['top5_accuracy']:.2%}")
    details.append(f"balanced accuracy {metrics['balanced_accuracy']:.2%}")
    details.append(f"calibration error {metrics['calibration_error']:.1%}")
    worst, recall = worst_class(metrics)
    lines.append(", ".join(details))
    lines.append(
        f"Worst recall {recall:.1%} ({printable(worst)}); always answering the largest class "
        f"would score {metrics['majority_baseline']:.1%}"
    )
    return "\n".join(lines + caveats(metrics))


def caveats(metrics: Metrics) -> list[str]:
    lines = []
    if metrics["split"] == "validation":
        lines.append(
            "These are validation scores, as the data has no test images. If they picked the "
            "model, they are a little optimistic."
        )
    if not metrics["calibrated"]:
        lines.append("Confidence is uncalibrated: the model had no validation data to fit it on.")
    if metrics["skipped"]:
        lines.append(f"Skipped {counted(metrics['skipped'], 'unreadable file')}.")
    if metrics["trained_on"]:
        lines.append(f"Left out {counted(metrics['trained_on'], 'image')} that it was trained on.")
    return lines


def class_rows(metrics: Metrics) -> list[list[str]]:
    return [["Class", "Images", "Precision", "Recall", "F1"]] + [
        [name, f"{row['count']:,}", *(percent(row[key]) for key in ("precision", "recall", "f1"))]
        for name, row in metrics["per_class"].items()
    ]


def layer_rows(layers: Sequence[LayerRow]) -> list[list[str]]:
    rows = [[row["name"], row["kind"], shape_text(row["shape"]), *_sizes([row])] for row in layers]
    header = ["Layer", "Type", "Output", "Parameters", "FLOPs"]
    return [header, *rows, ["Total", "", "", *_sizes(layers)]]


def evaluation(metrics: Metrics) -> str:
    return f"{headline(metrics)}\n\n{table(class_rows(metrics))}"


def change_text(accuracy_change: float, recall_changes: dict[str, float]) -> str:
    losses = sorted((change, name) for name, change in recall_changes.items() if change < 0)
    classes = listed((f"{name} {100 * change:+.1f}" for change, name in losses), 10)
    text = f"Accuracy changes by {100 * accuracy_change:+.2f} points."
    return printable(f"{text} Recall falls in: {classes}." if losses else text)


def shape_text(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape))


def _sizes(layers: Sequence[LayerRow]) -> list[str]:
    totals = sum(row["parameters"] for row in layers), sum(row["flops"] for row in layers)
    return [f"{total:,}" if total else "" for total in totals]
