"""Trains a new run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cnnlab.pipeline.experiment import open_experiment
from cnnlab.pipeline.training import train_run
from cnnlab.progress import SILENT, Progress
from cnnlab.runs.folder import Run
from cnnlab.runs.writing import require_free


def train(
    target: str,
    overrides: Sequence[str] = (),
    out: Path | None = None,
    progress: Progress = SILENT,
    callbacks: Sequence[Any] = (),
) -> Run:
    require_free(out)
    experiment = open_experiment(target, overrides, out, progress)
    return train_run(experiment, progress, out=out, callbacks=callbacks)
