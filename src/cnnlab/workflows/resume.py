"""Continues an interrupted run, or extends a finished one."""

import time

from cnnlab.errors import ConfigError, RunError
from cnnlab.pipeline.experiment import Experiment
from cnnlab.pipeline.recorded_data import recorded_dataset
from cnnlab.pipeline.training import train_run
from cnnlab.progress import SILENT, Progress
from cnnlab.runs.checkpoint import load_checkpoint
from cnnlab.runs.folder import Run


def resume(run: Run, epochs: int | None = None, progress: Progress = SILENT) -> Run:
    started = time.perf_counter()
    if run.is_finished and epochs is None:
        progress.note(f"{run.folder} has finished. To train it longer, add --epochs N.")
        return run
    done = len(load_checkpoint(run.folder).history)
    if epochs is not None:
        _require_extensible(run, done, epochs)
    config = run.config.changed("train", epochs=epochs or run.config.train.epochs)
    experiment = Experiment(config, recorded_dataset(run, progress), started)
    progress.note(f"Continuing after epoch {done} of {config.train.epochs}.")
    return train_run(experiment, progress, earlier=run)


def _require_extensible(run: Run, done: int, epochs: int) -> None:
    if not run.is_finished:
        raise ConfigError(f"{run.folder} is unfinished. Resume it without --epochs first.")
    if run.config.train.optimizer.name == "ridge":
        raise ConfigError(
            f"{run.folder} was solved in one step, so more epochs would change nothing. For a "
            "better model, try the finetune_deep preset."
        )
    if not done:
        raise RunError(f"{run.folder} has lost its checkpoint folder, so it cannot be extended.")
    if epochs <= done:
        raise ConfigError(f"--epochs is the new total, so it must be over the {done} done.")
