"""Trains a run to its end."""

import errno
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cnnlab.analysis.calibration import fit_temperature
from cnnlab.data.listing import VALIDATION
from cnnlab.data.text import counted
from cnnlab.errors import RunError
from cnnlab.pipeline.finish import finish
from cnnlab.pipeline.setup import set_up
from cnnlab.progress import SILENT, Progress
from cnnlab.reporting.console import command
from cnnlab.runs.checkpoint import (
    Arrays,
    Checkpoint,
    load_checkpoint,
    load_pretrained,
    save_checkpoint,
)
from cnnlab.runs.folder import HISTORY, Run, open_run
from cnnlab.runs.history import best_index
from cnnlab.runs.writing import require_free, write_history, writing

if TYPE_CHECKING:
    from cnnlab.training.fit import Trainable
    from cnnlab.training.learner import Learner


def train(
    target: str,
    overrides: Sequence[str] = (),
    out: Path | None = None,
    progress: Progress = SILENT,
    callbacks: Sequence[Any] = (),
) -> Run:
    started = time.perf_counter()
    require_free(out)
    setup = set_up(target, overrides, out, progress)
    if not setup.learner.device.is_chief:
        return assist(
            Run(out or Path(), setup.record), setup.learner, setup.start, Checkpoint(), progress
        )
    return complete(setup.create_run(out), setup.learner, started, progress, callbacks)


def complete(
    run: Run, learner: "Learner", started: float, progress: Progress, callbacks: Sequence[Any] = ()
) -> Run:
    """Train from the run's checkpoint, if it has one, and write the results."""
    from cnnlab.training.learner import validation_logits

    device, dataset = learner.device, learner.dataset
    with _failures_explained(command("resume", run.folder), progress), writing(run.folder):
        if open_run(run.folder).is_finished:  # Another process got there first.
            return open_run(run.folder)
        shared = f", {device.replicas} replicas" if device.replicas > 1 else ""
        progress.note(
            f"Training {run.folder} on the {device.name} in {device.precision} "
            f"({counted(device.threads, 'thread')}{shared})."
        )
        part, state = run_epochs(run, learner, progress, callbacks)
        best_epoch = best_index(state.history, learner.config.train.monitor) + 1
        progress.note(f"Exporting and scoring the model of epoch {best_epoch}.")
        with progress.task("Finishing the run"):
            temperature = None
            if len(part.examples.validation):
                truth = dataset.labels[dataset.rows[VALIDATION]]
                temperature = fit_temperature(validation_logits(part, state.best), truth)
            if learner.config.runtime.backend == "jax":
                return _finish_on_tensorflow(run, temperature, started)
            return finish(run, learner.config, dataset, state, temperature, started, progress)


def run_epochs(
    run: Run, learner: "Learner", progress: Progress, callbacks: Sequence[Any] = ()
) -> tuple["Trainable", Checkpoint]:
    from cnnlab.training.callbacks import tensorboard

    def save(state: Checkpoint) -> None:
        save_checkpoint(run.folder, state)
        write_history(run.folder, state.history)

    if learner.config.train.tensorboard:
        callbacks = [*callbacks, tensorboard(run.folder / "tensorboard")]
    start, state = load_pretrained(run.folder), load_checkpoint(run.folder)
    part, state = _fit(learner, start, state, save, progress, callbacks)
    if not write_history(run.folder, state.history):
        progress.note(f"{HISTORY} is held by another program; run.json has the whole history.")
    return part, state


def assist(
    run: Run, learner: "Learner", start: Arrays, state: Checkpoint, progress: Progress
) -> Run:
    """Train as a worker that is not the chief, and so writes nothing."""
    with _failures_explained("the `cnnlab resume` command that the chief prints", progress):
        _fit(learner, start, state, lambda _: None, progress, ())
    progress.note("This worker is done. The chief writes the run.")
    return run


def _fit(
    learner: "Learner",
    start: Arrays,
    state: Checkpoint,
    save: Callable[[Checkpoint], None],
    progress: Progress,
    callbacks: Sequence[Any],
) -> tuple["Trainable", Checkpoint]:
    from cnnlab.training.fit import fit

    config = learner.config
    if config.runtime.strategy == "multi_worker":
        from cnnlab.training.devices.tf_distribute import require_agreement

        shared = config.seed, config.train, config.augment, learner.network.count_params()
        require_agreement(
            learner.device.strategy,
            repr((shared, learner.dataset.fingerprint(), len(state.history))),
        )
    part = learner.prepare(start, not state.history, progress)
    return part, fit(part, state, save, progress, callbacks)


def _finish_on_tensorflow(run: Run, temperature: float | None, started: float) -> Run:
    """The exporter needs Keras on TensorFlow, and a process has only one backend."""
    arguments = [run.folder, temperature or 0, time.perf_counter() - started]
    words = [sys.executable, "-P", "-m", "cnnlab.pipeline.finish", *map(str, arguments)]
    result = subprocess.run(words, capture_output=True, text=True, errors="replace")
    if result.returncode:
        reason = result.stderr.strip().rpartition("\n")[2]
        raise RunError(f"Export failed: {reason} Then run: {command('resume', run.folder)}")
    return open_run(run.folder)


@contextmanager
def _failures_explained(resume: str, progress: Progress) -> Iterator[None]:
    from cnnlab.training.devices.device import LOST_WORKER, OUT_OF_MEMORY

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
    except LOST_WORKER:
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
