"""Compared runs and sweep trials as text."""

from typing import Any

from cnnlab.reporting.console import table
from cnnlab.tasks.registry import TASKS


def comparison_text(comparison: dict[str, Any]) -> str:
    first, *others = runs = comparison["runs"]
    task = TASKS[comparison["task"]]
    header = [
        "Run",
        task.score_title.capitalize(),
        "95% interval",
        "Images",
        "Epochs",
        "Seconds",
        "Parameters",
        "MB",
    ]
    parts = [table([header, *(_cells(run, task.score) for run in runs)])]
    if settings := comparison["settings"]:
        rows = [
            [key, *("-" if v is None else str(v) for v in values)]
            for key, values in settings.items()
        ]
        rows.insert(0, ["Setting", *(run["run"] for run in runs)])
        # Whichever there are fewer of, runs or settings, goes across the screen.
        parts.append(table(rows if len(runs) <= len(settings) else [*zip(*rows, strict=True)]))
    if others:
        parts.append(table([[_verdict(first, run, task.score)] for run in others]))
    if any(run["comparable"] for run in others):
        parts.append("The test covers the choice of images. Another seed also moves a score.")
    return "\n\n".join(parts)


def trials_text(trials: list[dict[str, Any]], monitor: str) -> str:
    keys = list(trials[0]["settings"])
    rows = [
        [
            str(trial["number"]),
            trial["state"],
            "-" if trial["score"] is None else f"{trial['score']:.4f}",
            *(_short(trial["settings"].get(key)) for key in keys),
        ]
        for trial in trials
    ]
    return table([["Trial", "State", monitor, *keys], *rows], left=2)


def _short(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _cells(run: dict[str, Any], score: str) -> list[str]:
    low, high = run[f"{score}_interval"]
    return [
        run["run"],
        f"{run[score]:.2%}",
        f"{low:.1%} to {high:.1%}",
        *(f"{run[key]:,.0f}" for key in ("count", "epochs", "seconds", "parameters")),
        f"{run['bytes'] / 1e6:.1f}",
    ]


def _verdict(first: dict[str, Any], run: dict[str, Any], score: str) -> str:
    pair = f"{run['run']} against {first['run']}"
    if not run["comparable"]:
        return f"{pair}: not comparable, as they were scored on different images. Use --data PATH."
    verdict = "more than noise" if run["significant"] else "could be noise"
    points = 100 * (run[score] - first[score])
    return f"{pair}: {points:+.2f} points, {verdict} (p = {run['p_value']:.2g})."
