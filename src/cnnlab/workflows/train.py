"""Trains a new run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cnnlab import backend
from cnnlab.pipeline.defaults.candidates import leaves_the_choice
from cnnlab.pipeline.experiment import config_file, open_experiment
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
    experiment = open_experiment(target, overrides, out, progress, by_epochs=bool(callbacks))
    config = experiment.config
    if (
        config.train.optimizer.name == "ridge"
        and not config_file(target)
        and leaves_the_choice(overrides)
    ):
        backend.start(config.runtime.backend, progress)
        from cnnlab.pipeline.defaults.choosing import with_network_chosen

        experiment = with_network_chosen(experiment, progress)
    return train_run(experiment, progress, out=out, callbacks=callbacks)
