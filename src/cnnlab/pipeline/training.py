"""The one path that trains a run: for `train`, `resume` and a sweep's trials."""

import errno
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cnnlab import backend
from cnnlab.data.dataset import Dataset
from cnnlab.data.listing import TRAIN, VALIDATION
from cnnlab.data.splitting.sampling import Rows
from cnnlab.data.text import counted
from cnnlab.errors import ConfigError, RunError
from cnnlab.pipeline.experiment import Experiment
from cnnlab.pipeline.finish import export_models, write_results
from cnnlab.pipeline.scoring import HeldOut, score_split
from cnnlab.progress import Progress
from cnnlab.reporting.console import command
from cnnlab.runs.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from cnnlab.runs.folder import HISTORY, Run, open_run
from cnnlab.runs.history import best_index
from cnnlab.runs.writing import write_config, write_history
from cnnlab.tasks.task import Floats

if TYPE_CHECKING:
    from cnnlab.training.trainer import Trainer

_COMPARED = 48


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
    from cnnlab.training.folds import cross_validate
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
        device.require_agreement(facts, record.fingerprint, len(state.history), len(state.held_out))
        trainer = prepare_trainer(config, dataset, device, network, first_weights, progress)
        save, folds = partial(_save, run), dataset.folds[dataset.rows[TRAIN]]
        state = cross_validate(trainer, folds, state, save, progress)
        state = trainer.fit(state, save, progress, [*callbacks, *loggers(config.train, run.folder)])
        if not write_history(run.folder, state.history):
            progress.note(f"{HISTORY} is held by another program; run.json has the whole history.")
        if not (finish and device.is_chief):
            return run
        if trainer.fitted_config(state) != config:
            write_config(run.folder, trainer.fitted_config(state))

        best_epoch = best_index(state.history, config.train.monitor) + 1
        which = f" of epoch {best_epoch}" * (config.train.epochs > 1)
        progress.note(f"Exporting and scoring the model{which}.")
        with progress.task("Finishing the run"):
            held_out = _held_out(trainer, dataset, state)
            calibration = asdict(held_out.calibration(config)) if held_out else None
            record = replace(run.record, best_epoch=best_epoch, calibration=calibration)
            run, classifier = export_models(
                replace(run, record=record),
                dataset,
                *_to_compare(trainer, dataset, state),
                trainer.features(),
            )
            if held_out and folds.any():
                scored = held_out.cross_validated(config)
            else:
                scored = score_split(classifier, dataset, dataset.scored_split, progress)
            return write_results(run, config, state, scored, experiment.started)


def _save(run: Run, state: Checkpoint) -> None:
    save_checkpoint(run.folder, state)
    if state.history:
        write_history(run.folder, state.history)


def _held_out(trainer: Trainer, dataset: Dataset, state: Checkpoint) -> HeldOut | None:
    from cnnlab.training.folds import out_of_fold

    if (folds := dataset.folds[dataset.rows[TRAIN]]).any():
        return HeldOut(dataset, dataset.rows[TRAIN], out_of_fold(state.held_out, folds))
    found = trainer.held_out(state)
    return found and HeldOut(dataset, dataset.rows[found[0]], found[1])


def _to_compare(trainer: Trainer, dataset: Dataset, state: Checkpoint) -> tuple[Rows, Floats]:
    """Return some validation images, or else training images, and their logits as trained."""
    split = VALIDATION if len(trainer.data.validation) else TRAIN
    rows = getattr(trainer.data, split)
    some = slice(0, len(rows), len(rows) // _COMPARED + 1)
    return dataset.rows[split][some], trainer.logits(state.best, rows[some])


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
