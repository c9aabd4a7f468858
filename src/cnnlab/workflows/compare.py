"""Sets runs side by side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cnnlab.analysis.metrics import mcnemar, wilson_interval
from cnnlab.config.document import KeyPath, dotted
from cnnlab.errors import DataError
from cnnlab.progress import SILENT, Progress
from cnnlab.runs.folder import ONNX, SPLIT_COLUMNS, SPLITS, Run, read_rows
from cnnlab.workflows.evaluate import score_source

Right = NDArray[np.bool_]
Images = list[dict[str, str]]
_SIGNIFICANCE = 0.05


def compare(
    runs: Sequence[Run], data: str | None = None, progress: Progress = SILENT
) -> dict[str, Any]:
    """Test every run against the first."""
    for run in runs:
        run.require_finished()
    if data is None:
        right, paired = _right_as_scored(runs, progress)
    else:
        right, paired = _right_on(runs, data, progress), [True] * len(runs)
    rows = [_row(run, one) for run, one in zip(runs, right, strict=True)]
    for row, one, comparable in list(zip(rows, right, paired, strict=True))[1:]:
        p_value = mcnemar(right[0], one) if comparable else None
        # Bonferroni: among many comparisons, one would pass by luck.
        real = None if p_value is None else p_value * (sum(paired) - 1) < _SIGNIFICANCE
        row |= {"comparable": comparable, "p_value": p_value, "significant": real}
    return {"runs": rows, "settings": _differing_settings(runs)}


def _row(run: Run, right: Right) -> dict[str, Any]:
    return {
        "run": str(run.folder),
        "count": len(right),
        "accuracy": float(right.mean()),
        "accuracy_interval": wilson_interval(int(right.sum()), len(right)),
        "epochs": len(run.record.history),
        "seconds": run.record.timings["epochs"],
        "parameters": sum(layer["parameters"] for layer in run.record.layers),
        "bytes": (run.folder / ONNX).stat().st_size,
    }


def _right_as_scored(runs: Sequence[Run], progress: Progress) -> tuple[list[Right], list[bool]]:
    """Also return whether each run was scored on the first one's images."""
    right, paired, first_images = [], [], _scored_images(runs[0])
    with progress.task("Reading runs", len(runs)) as advance:
        for run in runs:
            right.append(np.array([row["truth"] == row["label"] for row in run.predictions]))
            paired.append(_same_images(runs[0], first_images, run))
            advance(1)
    return right, paired


def _scored_images(run: Run) -> Images:
    return read_rows(run.folder / SPLITS, SPLIT_COLUMNS, run.record.split)


def _same_images(first: Run, first_images: Images, other: Run) -> bool:
    if first.record.image == other.record.image:
        same_data = first.record.fingerprint == other.record.fingerprint
        return same_data or first_images == _scored_images(other)
    # At another input size the pixels cannot be compared.
    mine, theirs = (
        [(row["image"], row["label"]) for row in rows]
        for rows in (first_images, _scored_images(other))
    )
    return mine == theirs and first.record.source == other.record.source


def _right_on(runs: Sequence[Run], data: str, progress: Progress) -> list[Right]:
    """Keep only the images that none of the runs was trained on."""
    results = []
    for run in runs:
        scored = score_source(run, data, progress)
        right = scored.probabilities.argmax(axis=1) == scored.dataset.labels[scored.rows]
        results.append(dict(zip(scored.rows.tolist(), right.tolist(), strict=True)))
    shared = sorted(set.intersection(*map(set, results)))
    if not shared:
        raise DataError(f"Every image of {data} was trained on by one of the runs.")
    return [np.array([result[row] for row in shared]) for result in results]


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
