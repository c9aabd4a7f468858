"""The one path that trains a run: for `train`, `resume` and a sweep's trials."""

import errno
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from cnnlab import backend
from cnnlab.data.listing import TRAIN, VALIDATION
from cnnlab.data.text import counted
from cnnlab.errors import ConfigError, RunError
from cnnlab.pipeline.experiment import Experiment
from cnnlab.pipeline.finish import export_models, write_results
from cnnlab.pipeline.scoring import score_split
from cnnlab.progress import Progress
from cnnlab.reporting.console import command
from cnnlab.runs.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from cnnlab.runs.folder import HISTORY, Run, open_run
from cnnlab.runs.history import best_index
from cnnlab.runs.writing import write_history
from cnnlab.tasks.registry import TASKS

_COMPARED = 64


def train_run(
    experiment: Experiment,
    progress: Progress,
    *,
    earlier: Run | None = None,
    out: Path | None = None,
    callbacks: Sequence[Any] = (),
    finish: bool = True,
) -> Run:
    """Train a new run, or go on from `earlier`. Without `finish`, stop after the last epoch."""
    config, dataset = experiment.config, experiment.dataset
    if config.train.tensorboard and find_spec("tensorboard") is None:
        raise ConfigError("train.tensorboard needs a package: pip install tensorboard")
    backend.start(config.runtime.backend, progress)

    from cnnlab.pipeline.starting import build_model, choose_device, held_run
    from cnnlab.training.callbacks import loggers
    from cnnlab.training.preparing import prepare_trainer

    device = choose_device(config, earlier, progress)
    record, network, first_weights = build_model(experiment, device, earlier, progress)
    with (
        held_run(experiment, record, first_weights, earlier, out, device) as run,
        _failures_explained(run, device, progress),
    ):
        if open_run(run.folder).is_finished:  # Another process got there first.
            return open_run(run.folder)
        shared = f", {device.replicas} replicas" if device.replicas > 1 else ""
        progress.note(
            f"Training {run.folder} on the {device.name} in {device.precision} "
            f"({counted(device.threads, 'thread')}{shared})."
        )
        state = load_checkpoint(run.folder)
        facts = config.seed, config.train, config.augment, network.count_params()
        device.require_agreement(facts, record.fingerprint, len(state.history))
        fresh = not state.history
        trainer = prepare_trainer(config, dataset, device, network, first_weights, fresh, progress)
        callbacks = [*callbacks, *loggers(config.train, run.folder)]
        state = trainer.fit(state, partial(_save_epoch, run), progress, callbacks)
        if not write_history(run.folder, state.history):
            progress.note(f"{HISTORY} is held by another program; run.json has the whole history.")
        if not (finish and device.is_chief):
            return run

        best_epoch = best_index(state.history, config.train.monitor) + 1
        progress.note(f"Exporting and scoring the model of epoch {best_epoch}.")
        with progress.task("Finishing the run"):
            data, record = trainer.data, replace(run.record, best_epoch=best_epoch)
            split, rows = VALIDATION, data.validation
            if not len(rows):
                split, rows = TRAIN, data.train[:_COMPARED]
            logits = trainer.logits(state.best, rows)
            if split == VALIDATION:
                fitted = TASKS[dataset.task].calibrate(logits, data.targets(rows) > 0)
                record = replace(record, calibration=asdict(fitted))
            some = slice(0, len(rows), len(rows) // _COMPARED + 1)
            run, classifier = export_models(
                replace(run, record=record), dataset, dataset.rows[split][some], logits[some]
            )
            scored = score_split(classifier, dataset, dataset.scored_split, progress)
            seconds = time.perf_counter() - experiment.started
            return write_results(run, config, state, scored, seconds)


def _save_epoch(run: Run, state: Checkpoint) -> None:
    save_checkpoint(run.folder, state)
    write_history(run.folder, state.history)


@contextmanager
def _failures_explained(run: Run, device: Any, progress: Progress) -> Iterator[None]:
    from cnnlab.training.devices.device import LOST_WORKER, OUT_OF_MEMORY

    resume = (
        command("resume", run.folder) if device.is_chief else "the command that the chief prints"
    )
    # On one machine, these errors have other causes.
    lost_worker = LOST_WORKER if run.config.runtime.strategy == "multi_worker" else ()
    try:
        yield
    except KeyboardInterrupt:
        progress.note(f"Stopped. Every finished epoch is saved. Continue with:\n  {resume}")
        raise
    except OUT_OF_MEMORY:
        raise RunError(
            "Out of memory. Lower train.batch_size or data.size, or close other programs and "
            f"continue with: {resume}"
        ) from None
    except lost_worker:
        raise RunError(
            f"Another worker stopped answering. On every worker, run: {resume}"
        ) from None
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)
        fix = "Free some space" if full else "Make the folder writable, or copy it elsewhere"
        raise RunError(
            f"Cannot write {error.filename or 'the run'}: {error.strerror or error}. Every saved "
            f"epoch is kept. {fix}, then continue with: {resume}"
        ) from None
