"""The Python API: the command line's own workflows, silent, and with Python's types."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cnnlab.errors import CnnlabError
from cnnlab.inference.classifier import Classifier, Prediction
from cnnlab.pipeline import models
from cnnlab.progress import SILENT
from cnnlab.runs.folder import Run

__all__ = ["Classifier", "CnnlabError", "Prediction", "Run", "evaluate", "load", "resume", "train"]

RunName = Run | str | Path | None


def train(
    config: str | Path | Mapping[str, Any] | tuple[Any, Any],
    overrides: Mapping[str, Any] | Sequence[str] = (),
    callbacks: Sequence[Any] = (),
    out: str | Path | None = None,
) -> Run:
    """Train a config (a file, a preset or a dictionary), or data (a path, or images and labels).

    `callbacks` are Keras callbacks.
    """
    from cnnlab.workflows.api.given import as_target
    from cnnlab.workflows.train import train

    folder = None if out is None else Path(out)
    with as_target(config, overrides, folder) as (target, settings):
        return train(target, settings, folder, SILENT, callbacks)


def resume(run: Run | str | Path, epochs: int | None = None) -> Run:
    """Continue an interrupted run, or extend a finished one to `epochs` in a new folder."""
    from cnnlab.workflows.resume import resume

    return resume(models.choose_run(_name(run), SILENT), epochs)


def load(run: RunName = None) -> Classifier:
    """Open a run or an exported ONNX file; by default the latest run."""
    return models.load(_name(run))


def evaluate(run: RunName = None, data: str | Path | None = None) -> dict[str, Any]:
    """Return the run's scores as in `metrics.json`, or its scores on other labelled data."""
    from cnnlab.workflows.evaluate import evaluate

    source = str(data.absolute()) if isinstance(data, Path) else data
    return evaluate(models.choose_run(_name(run), SILENT), source)


def _name(run: RunName) -> str | Path | None:
    return run.folder if isinstance(run, Run) else run
