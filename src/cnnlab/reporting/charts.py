"""Training curves and the confusion matrix."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter, PercentFormatter

from cnnlab.analysis.metrics import Metrics
from cnnlab.reporting.style import BLUE, GREY, ORANGE, figure, legible
from cnnlab.runs.history import Row

_MOST_NAMED, _MOST_NUMBERED, _MOST_LABELS = 100, 20, 40
_FEWEST_FOR_TOP5 = 10
_LABEL_SCORES = ("average_precision", BLUE, "o"), ("precision", ORANGE, "x"), ("recall", GREY, "+")


def draw_curves(
    path: Path, history: Sequence[Row], best_epoch: int, monitor: str, classes: int
) -> None:
    if "learning_rate" not in history[0]:
        return  # The model was solved in one step.
    panels = {"Loss": "loss", "Accuracy": "accuracy", "Learning rate": "learning_rate"}
    if "balanced_accuracy" in history[0]:
        panels["Balanced accuracy"] = "balanced_accuracy"
    elif "top5_accuracy" in history[0] and classes >= _FEWEST_FOR_TOP5:
        panels["Top-5 accuracy"] = "top5_accuracy"
    else:
        panels["Seconds"] = "seconds"
    with figure(path, 8, 5.6) as drawn:
        margins = {"left": 0.09, "right": 0.98, "top": 0.94, "bottom": 0.09}
        grid = drawn.subplots(2, 2, gridspec_kw=margins | {"hspace": 0.42, "wspace": 0.24})
        for axes, (title, key) in zip(grid.flat, panels.items(), strict=True):
            plot_history(axes, history, key, color=BLUE, label="training")
            plot_history(axes, history, f"val_{key}", color=ORANGE, ls="--", label="validation")
            axes.axvline(best_epoch, color=GREY, linewidth=0.8, ls=":", label="kept epoch")
            decides = f"val_{key}" == monitor and monitor in history[0]
            label_epochs(axes, title + " (picks the epoch)" * decides, key)
        grid[0, 0].legend()
        log_scale(grid[1, 0], "y")


def draw_overlaid(path: Path, histories: Mapping[str, Sequence[Row]]) -> None:
    with figure(path, 10, 3.8, histories) as drawn:
        grid = drawn.subplots(1, 2, gridspec_kw={"left": 0.07, "right": 0.78, "bottom": 0.14})
        prefix = "val_" if all("val_loss" in rows[0] for rows in histories.values()) else ""
        for axes, key in zip(grid, ("accuracy", "loss"), strict=True):
            for number, history in enumerate(histories.values()):
                plot_history(axes, history, prefix + key, ls=("-", "--", ":", "-.")[number % 4])
            label_epochs(axes, f"{'Validation' if prefix else 'Training'} {key}", key)
        names = [legible(name) for name in histories][:_MOST_NUMBERED]
        drawn.legend(
            grid[0].lines[: len(names)], names, loc="center left", bbox_to_anchor=(0.79, 0.5)
        )


def draw_range_test(
    path: Path, rates: Sequence[float], losses: Sequence[float], best: float
) -> None:
    with figure(path, 6, 3.8) as drawn:
        axes = drawn.add_axes((0.11, 0.14, 0.85, 0.77))
        axes.plot(rates, losses, color=BLUE)
        axes.axvline(best, color=ORANGE, ls="--", label=f"suggestion: {best:g}")
        axes.set(title="Learning-rate range test", xlabel="Learning rate", ylabel="Smoothed loss")
        axes.grid(True)
        axes.legend()
        log_scale(axes, "x")


def plot_history(axes: Axes, history: Sequence[Row], key: str, **style: str) -> None:
    if key in history[0]:
        points = [row["epoch"] for row in history], [row[key] for row in history]
        axes.plot(*points, marker="o", markersize=3 if len(history) <= 30 else 0, **style)  # type: ignore[arg-type]


def label_epochs(axes: Axes, title: str, key: str) -> None:
    axes.set(title=title, xlabel="Epoch")
    axes.grid(True)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    if key.endswith("accuracy"):
        axes.yaxis.set_major_formatter(PercentFormatter(1))


def log_scale(axes: Axes, name: str) -> None:
    axes.set(**{f"{name}scale": "log"})
    axis = getattr(axes, f"{name}axis")
    low, high = axis.get_view_interval()
    axis.set_view_interval(10 ** np.floor(np.log10(low)), high)  # At least one labelled tick.
    # Matplotlib's own labels are mathematical text, which is off.
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def draw_classes(path: Path, metrics: Metrics) -> None:
    """Draw the confusion matrix or, where an image can have several labels, their scores."""
    (_draw_confusion if "confusion" in metrics else _draw_label_scores)(path, metrics)


def _draw_label_scores(path: Path, metrics: Metrics) -> None:
    scored = [(name, row) for name, row in metrics["per_class"].items() if row["count"]]
    worst = sorted(scored, key=lambda pair: pair[1]["average_precision"])[:_MOST_LABELS]
    names = [f"{legible(name)} ({row['count']:,})" for name, row in worst]
    margin, height = 0.3 + max(map(len, names), default=0) / 13, 1.3 + 0.26 * len(worst)
    with figure(path, margin + 4.6, height, names) as drawn:
        box = margin / (margin + 4.6), 0.85 / height, 4.3 / (margin + 4.6), 1 - 1.25 / height
        axes = drawn.add_axes(box, xlim=(-0.02, 1.02))
        for key, color, marker in _LABEL_SCORES:
            values = [np.nan if row[key] is None else row[key] for _, row in worst]
            axes.plot(values, range(len(worst)), marker, color=color, label=key.replace("_", " "))
        axes.set_yticks(range(len(worst)), names)
        axes.set(title="Labels, the weakest first (images scored)", ylim=(len(worst) - 0.4, -0.6))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(True)
        drawn.legend(loc="lower center", ncols=3)


def _draw_confusion(path: Path, metrics: Metrics) -> None:
    names, counts = [legible(name) for name in metrics["per_class"]], np.array(metrics["confusion"])
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    named = len(names) <= _MOST_NAMED
    side = float(np.clip(0.42 * len(names), 3, 9))
    size = min(9, 62 * side / len(names)) if named else 9
    margin = 0.55 + (max(map(len, names)) if named else 4) * size / 115
    width, height = side + margin + 1, side + margin + 0.4
    with figure(path, width, height, names) as drawn:
        axes = drawn.add_axes((margin / width, margin / height, side / width, side / height))
        image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
        axes.set(title="Confusion matrix", xlabel="Predicted", ylabel="True")
        axes.spines[:].set_visible(False)
        bar = axes.inset_axes((1 + 0.15 / side, 0, 0.12 / side, 1))
        drawn.colorbar(image, bar, format=PercentFormatter(1), label="Share of the true class")
        if named:
            axes.set_yticks(range(len(names)), names, size=size)
            turn = 90 if max(map(len, names)) > 3 or len(names) > _MOST_NUMBERED else 0
            axes.set_xticks(range(len(names)), names, size=size, rotation=turn)
            axes.tick_params(length=0)
        if len(names) <= _MOST_NUMBERED:
            for row, column in np.argwhere(counts):
                color = "white" if shares[row, column] > 0.55 else "black"
                axes.text(
                    column, row, counts[row, column], ha="center", va="center", color=color, size=8
                )
