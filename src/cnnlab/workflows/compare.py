"""Sets runs side by side."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cnnlab.analysis.intervals import sign_test
from cnnlab.analysis.metrics import Metrics
from cnnlab.config.text.document import KeyPath, dotted
from cnnlab.data.listing import CROSS_VALIDATION, TRAIN
from cnnlab.errors import ConfigError, DataError
from cnnlab.progress import SILENT, Progress
from cnnlab.runs.folder import ONNX, SPLITS, Run, read_splits
from cnnlab.tasks.registry import TASKS
from cnnlab.workflows.evaluate import score_source

Images = list[dict[str, str]]
_SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class _Result:
    metrics: Metrics
    mistakes: NDArray[np.int_]
    """For each image, the labels that were missed or wrongly given."""
    groups: NDArray[Any]
    paired: bool = True
    """Whether these are the first run's images."""


def compare(
    runs: Sequence[Run], data: str | None = None, progress: Progress = SILENT
) -> dict[str, Any]:
    """Test every run against the first."""
    task = TASKS[runs[0].record.task]
    for run in runs:
        run.require_finished()
        if run.record.task != task.name:
            raise ConfigError(
                f"{runs[0].folder} is {task.name} and {run.folder} is {run.record.task}, so their "
                "scores cannot be compared."
            )
    results = _as_scored(runs, progress) if data is None else _scored_on(runs, data, progress)
    rows = [_row(run, one.metrics, task.score) for run, one in zip(runs, results, strict=True)]
    first, tests = results[0], sum(one.paired for one in results) - 1
    for row, one in zip(rows[1:], results[1:], strict=True):
        p_value = sign_test(first.mistakes, one.mistakes, first.groups) if one.paired else None
        # Bonferroni: among many comparisons, one would pass by luck.
        real = None if p_value is None else p_value * tests < _SIGNIFICANCE
        row |= {"comparable": one.paired, "p_value": p_value, "significant": real}
    return {"task": task.name, "runs": rows, "settings": _differing_settings(runs)}


def _row(run: Run, metrics: Metrics, score: str) -> dict[str, Any]:
    return {
        "run": str(run.folder),
        **{key: metrics[key] for key in ("count", score, f"{score}_interval")},
        "epochs": len(run.record.history),
        "seconds": run.record.timings["epochs"],
        "parameters": sum(layer["parameters"] for layer in run.record.layers),
        "bytes": (run.folder / ONNX).stat().st_size,
    }


def _as_scored(runs: Sequence[Run], progress: Progress) -> list[_Result]:
    results, images = [], _scored_images(runs[0])
    groups = np.array([row["group"] for row in images])
    with progress.task("Reading runs", len(runs)) as advance:
        for run in runs:
            mistakes = _mistakes((row["truth"], row["label"]) for row in run.predictions)
            paired = _same_images(runs[0], images, run)
            results.append(_Result(run.metrics, mistakes, groups, paired))
            advance(1)
    return results


def _mistakes(answers: Iterable[tuple[str, str]]) -> NDArray[np.int_]:
    return np.array([len(({*a.split("; ")} ^ {*b.split("; ")}) - {""}) for a, b in answers])


def _scored_images(run: Run) -> Images:
    return read_splits(
        run.folder / SPLITS, TRAIN if run.record.split == CROSS_VALIDATION else run.record.split
    )


def _same_images(first: Run, first_images: Images, other: Run) -> bool:
    if first.record.fingerprint == other.record.fingerprint:
        return True
    # At another input size the pixels cannot be compared.
    same_input = first.record.image == other.record.image
    keys = ("image", "label", "digest")[: 2 + same_input]
    mine, theirs = (
        [[row[key] for key in keys] for row in rows]
        for rows in (first_images, _scored_images(other))
    )
    return mine == theirs and (same_input or first.record.source == other.record.source)


def _scored_on(runs: Sequence[Run], data: str, progress: Progress) -> list[_Result]:
    """Keep only the images that none of the runs was trained on."""
    each = [score_source(run, data, progress) for run in runs]
    shared = reduce(np.intersect1d, (scored.rows for scored in each))
    if not len(shared):
        raise DataError(f"Every image of {data} was trained on by one of the runs.")
    each = [scored.only(np.isin(scored.rows, shared)) for scored in each]
    return [
        _Result(one.metrics, _mistakes(row[1:3] for row in one.table), one.dataset.groups[shared])
        for one in each
    ]


def _differing_settings(runs: Sequence[Run]) -> dict[str, list[Any]]:
    settings = [_flat(run.config.model_dump(mode="json", exclude={"name"})) for run in runs]
    keys = dict.fromkeys(key for one in settings for key in one)
    columns = {key: [one.get(key) for one in settings] for key in keys}
    differing = {key: values for key, values in columns.items() if _differ(values)}
    # Where the kind of model or optimizer differs, a key that only one kind has says nothing more.
    kinds = tuple(key.removesuffix("name") for key in differing if key.endswith(".name"))
    return {
        key: values
        for key, values in differing.items()
        if not key.startswith(kinds) or _differ([one[key] for one in settings if key in one])
    }


def _differ(values: list[Any]) -> bool:
    return len(set(map(str, values))) > 1


def _flat(value: Any, path: KeyPath = ()) -> dict[str, Any]:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return {dotted(path): value}
    return {k: v for key, inner in value.items() for k, v in _flat(inner, (*path, key)).items()}
