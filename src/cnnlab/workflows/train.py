"""Trains a new run."""

import errno
import platform
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cnnlab.config.models import PretrainedModel
from cnnlab.config.schema import Config
from cnnlab.data.dataset import Dataset
from cnnlab.data.listing import VALIDATION
from cnnlab.data.pretrained import timm_tensors
from cnnlab.data.text import counted
from cnnlab.errors import ConfigError, RunError
from cnnlab.inference.calibration import fit_temperature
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
from cnnlab.runs.record import Record
from cnnlab.runs.writing import create_run, require_free, write_history, writing
from cnnlab.workflows.experiment import open_experiment, pixel_scaling, prepare_data, split_rule
from cnnlab.workflows.finish import finish
from cnnlab.workflows.models import blueprint

if TYPE_CHECKING:
    from cnnlab.nn.learner import Learner, Trainable
    from cnnlab.nn.tf_device import Device


def train(
    target: str,
    overrides: Sequence[str] = (),
    out: Path | None = None,
    progress: Progress = SILENT,
    callbacks: Sequence[Any] = (),
) -> Run:
    started = time.perf_counter()
    run, learner = begin(target, overrides, out, progress)
    return complete(run, learner, started, progress, callbacks)


def begin(
    target: str, overrides: Sequence[str], out: Path | None, progress: Progress
) -> tuple[Run, "Learner"]:
    """Make the run's folder, once all that can be checked has passed."""
    require_free(out)
    learner, record, start = set_up(target, overrides, out, progress)
    return create_run(out, learner.config, record, learner.dataset, start, Checkpoint()), learner


def set_up(
    target: str, overrides: Sequence[str], out: Path | None, progress: Progress
) -> tuple["Learner", Record, Arrays]:
    config, listing = open_experiment(target, overrides, progress)
    if config.train.tensorboard and find_spec("tensorboard") is None:
        raise ConfigError("train.tensorboard needs a package: pip install tensorboard")
    model = config.model
    tensors = timm_tensors(model, progress) if isinstance(model, PretrainedModel) else {}
    config, dataset = prepare_data(
        config.model_copy(update={"sweep": None}), listing, out, progress
    )

    from cnnlab.nn.learner import build_learner
    from cnnlab.nn.tf_device import prepare_device

    device = prepare_device(config.runtime)
    record = new_record(config, dataset, device)
    learner = build_learner(config, dataset, blueprint(record), device)
    return learner, record, learner.starting_weights(tensors)


def complete(
    run: Run, learner: "Learner", started: float, progress: Progress, callbacks: Sequence[Any] = ()
) -> Run:
    """Train from the run's checkpoint, if it has one, and write the results."""
    with _failures_explained(run, progress), writing(run.folder):
        if open_run(run.folder).is_finished:  # Another process got there first.
            return open_run(run.folder)
        device, dataset = learner.device, learner.dataset
        progress.note(
            f"Training {run.folder} on the {device.name} in {device.precision} "
            f"({counted(device.threads, 'thread')})."
        )
        part, state = run_epochs(run, learner, progress, callbacks)
        temperature = None
        if len(part.examples.validation):
            truth = dataset.labels[dataset.rows[VALIDATION]]
            temperature = fit_temperature(part.validation_logits(state.best), truth)
        return finish(run, learner.config, dataset, state, temperature, started, progress)


def run_epochs(
    run: Run, learner: "Learner", progress: Progress, callbacks: Sequence[Any] = ()
) -> tuple["Trainable", Checkpoint]:
    from cnnlab.nn.callbacks import tensorboard

    def save(state: Checkpoint) -> None:
        save_checkpoint(run.folder, state)
        write_history(run.folder, state.history)

    if learner.config.train.tensorboard:
        callbacks = [*callbacks, tensorboard(run.folder / "tensorboard")]
    state = load_checkpoint(run.folder)
    part = learner.prepare(load_pretrained(run.folder), not state.history, progress)
    state = part.fit(state, save, progress, callbacks)
    if not write_history(run.folder, state.history):
        progress.note(f"{HISTORY} is held by another program; run.json has the whole history.")
    return part, state


def new_record(config: Config, dataset: Dataset, device: "Device") -> Record:
    from cnnlab.nn.tf_device import library_versions

    mean, deviation = pixel_scaling(config, dataset)
    packages = {name: version(name) for name in ("cnnlab", "numpy", "onnxruntime", "pillow")}
    return Record(
        source=config.data.source,
        limited=config.data.limit is not None,
        split_rule=split_rule(config),
        fingerprint=dataset.fingerprint(),
        classes=list(dataset.classes),
        image=asdict(dataset.spec),
        counts={split: len(rows) for split, rows in dataset.rows.items()},
        data_notes=list(dataset.notes),
        pixel_mean=mean,
        pixel_deviation=deviation,
        versions=packages | library_versions() | {"python": platform.python_version()},
        device=device.name,
        precision=device.precision,
        threads=device.threads,
        started=datetime.now(UTC).isoformat(),
    )


@contextmanager
def _failures_explained(run: Run, progress: Progress) -> Iterator[None]:
    from cnnlab.nn.tf_device import OUT_OF_MEMORY

    resume = command("resume", run.folder)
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
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)
        fix = "Free some space" if full else "Make the folder writable, or copy it elsewhere"
        raise RunError(
            f"Cannot write {error.filename or run.folder}: {error.strerror or error}. Every saved "
            f"epoch is kept. {fix}, then continue with: {resume}"
        ) from None
