"""Continues an interrupted run, or extends a finished one."""

import time
from dataclasses import replace
from typing import TYPE_CHECKING

from cnnlab import backend
from cnnlab.config.schema import Config
from cnnlab.errors import ConfigError, RunError
from cnnlab.pipeline.models import blueprint
from cnnlab.pipeline.recorded_data import recorded_dataset
from cnnlab.pipeline.setup import new_record
from cnnlab.progress import SILENT, Progress
from cnnlab.runs.checkpoint import load_checkpoint, load_pretrained
from cnnlab.runs.folder import Run
from cnnlab.runs.record import Record
from cnnlab.runs.writing import create_run
from cnnlab.workflows.train import assist, complete

if TYPE_CHECKING:
    from cnnlab.training.devices.device import Device


def resume(run: Run, epochs: int | None = None, progress: Progress = SILENT) -> Run:
    started = time.perf_counter()
    if run.is_finished and epochs is None:
        progress.note(f"{run.folder} has finished. To train it longer, add --epochs N.")
        return run
    config, state = run.config, load_checkpoint(run.folder)
    if epochs is not None:
        _require_extensible(run, len(state.history), epochs)
    dataset = recorded_dataset(run, config, progress)

    backend.start(config.runtime.backend, progress)

    from cnnlab.training.learner import build_learner

    device = _device_as_recorded(run.record, config, progress)
    config = config.changed("train", epochs=epochs or config.train.epochs)
    with progress.task("Building the model"):
        learner = build_learner(config, dataset, blueprint(run.record), device)
    start = load_pretrained(run.folder)
    if epochs is not None:
        record = replace(new_record(config, dataset, device), parent=str(run.folder.resolve()))
        state = replace(state, extended_at=len(state.history))
        record = replace(record, architecture=run.record.architecture)
        run = (
            create_run(None, config, record, dataset, start, state)
            if device.is_chief
            else Run(run.folder, record)
        )
    progress.note(f"Continuing after epoch {len(state.history)} of {config.train.epochs}.")
    if not device.is_chief:
        return assist(run, learner, start, state, progress)
    return complete(run, learner, started, progress)


def _require_extensible(run: Run, done: int, epochs: int) -> None:
    if not run.is_finished:
        raise ConfigError(f"{run.folder} is unfinished. Resume it without --epochs first.")
    if not done:
        raise RunError(f"{run.folder} has lost its checkpoint folder, so it cannot be extended.")
    if epochs <= done:
        raise ConfigError(f"--epochs is the new total, so it must be over the {done} done.")


def _device_as_recorded(record: Record, config: Config, progress: Progress) -> "Device":
    from cnnlab.training.devices.device import library_versions, prepare_device

    device = prepare_device(config.changed("runtime", threads=record.threads).runtime)
    if record.precision == "float32":  # Every device has it; 16 bits may be emulated, and slow.
        device = replace(device, precision="float32")
    now = {
        "device": device.name,
        "precision": device.precision,
        "threads": device.threads,
        "replicas": device.replicas,
    }
    before = vars(record) | record.versions
    changes = [
        f"{key} {value}, not {before.get(key)}"
        for key, value in (now | library_versions()).items()
        if value != before.get(key)
    ]
    if changes:
        progress.note(f"Results will not be bit-identical here: {'; '.join(changes)}.")
    return device
