"""An operating point, as text and as a curve."""

from pathlib import Path
from typing import Any

from matplotlib.ticker import PercentFormatter

from cnnlab.analysis.operating import Flags, Scores, curve
from cnnlab.reporting.console import printable, table
from cnnlab.reporting.style import BLUE, ORANGE, figure, legible

_TITLES = {
    "recall": "Caught (recall)",
    "false_alarms": "False alarms among the rest",
    "precision": "Right among the flagged (precision)",
}
_SOURCES = {
    "train": "training images, each predicted by a model that did not see it",
    "validation": "validation images",
}


def operating_text(point: dict[str, Any]) -> str:
    rows = [[f"On {point['measured_on']} images", "Share", "Images", "95% interval"]]
    for key, title in _TITLES.items():
        count, among, interval = (point[key][part] for part in ("count", "of", "interval"))
        cells = ("-", "none", "-")
        if among:
            cells = (
                f"{count / among:.1%}",
                f"{count:,} of {among:,}",
                "{:.0%} to {:.0%}".format(*interval),
            )
        rows.append([title, *cells])
    rule = (
        f"Flag a picture if the probability of {_target(point)} is at least "
        f"{point['threshold']:.4g}. This was chosen on {_SOURCES[point['chosen_on']]}."
    )
    if point["chosen_on"] == point["measured_on"]:
        rule += " The run has no other images to measure it on, so these figures are optimistic."
    return f"{printable(rule)}\n\n{table(rows)}"


def draw_operating_curve(path: Path, point: dict[str, Any], scores: Scores, wanted: Flags) -> None:
    _, caught, flagged = curve(scores, wanted)
    alarms, title = point["false_alarms"], f"Flagging {legible(_target(point), 40)}"
    with figure(path, 5.6, 4.2, [title]) as drawn:
        axes = drawn.add_axes((0.14, 0.13, 0.82, 0.78), xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        rates = (flagged - caught) / max(alarms["of"], 1), caught / max(wanted.sum(), 1)
        axes.plot([0, *rates[0]], [0, *rates[1]], color=BLUE, label="every threshold")
        if alarms["of"] and wanted.any():
            x, y = (one["count"] / one["of"] for one in (alarms, point["recall"]))
            axes.plot(alarms["interval"], [y, y], [x, x], point["recall"]["interval"], color=ORANGE)
            axes.plot(x, y, "o", color=ORANGE, label="the chosen one, with 95% intervals")
        axes.set(title=title, xlabel=_TITLES["false_alarms"], ylabel=_TITLES["recall"])
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
        axes.grid(True)
        axes.legend(loc="lower right")


def _target(point: dict[str, Any]) -> str:
    return f"{'anything but ' * point['normal']}{point['class']}"
