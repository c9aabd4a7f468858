"""Opens the model of a run."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cnnlab import backend
from cnnlab.data.images.loading import ImageSpec
from cnnlab.data.text import canonical, listed
from cnnlab.errors import ConfigError, RunError
from cnnlab.inference.classifier import Classifier
from cnnlab.inference.metadata import Metadata
from cnnlab.progress import SILENT, Progress
from cnnlab.reporting.console import command
from cnnlab.runs.folder import ONNX, Run, find_run, latest_run, reading
from cnnlab.runs.record import Record
from cnnlab.tasks.registry import TASKS
from cnnlab.tasks.task import Calibration

if TYPE_CHECKING:
    from cnnlab.models.spec import ModelSpec


def choose_run(name: str | Path | None, progress: Progress) -> Run:
    if name is not None:
        return find_run(name)
    run = latest_run()
    record, title = run.record, TASKS[run.record.task].score_title
    progress.note(
        f"Using {run.folder} ({record.source}, {record.split} {title} {record.score:.2%})."
    )
    return run


def load(name: str | Path | None = None, progress: Progress = SILENT) -> Classifier:
    """Open a run, or an ONNX file on its own."""
    if name is not None and Path(name).suffix.lower() == ".onnx" and not Path(name).is_dir():
        with reading(Path(name)) as path:
            return Classifier(path.read_bytes(), str(path))
    return classifier_of(choose_run(name, progress), progress)


def classifier_of(run: Run, progress: Progress) -> Classifier:
    if run.is_finished:
        return Classifier(run.content(ONNX), str(run.folder / ONNX))
    network, best_epoch = network_of(run, progress)
    progress.note(
        f"{run.folder} is unfinished: using its best checkpoint, of epoch {best_epoch}. "
        f"To finish it: {command('resume', run.folder)}"
    )

    from cnnlab.export.shipping import to_onnx

    about = metadata(run.record)
    noise = np.random.default_rng(0).integers(0, 256, (2, *about.image.shape), np.uint8)
    with progress.task("Exporting the model"):
        return Classifier(to_onnx(shipping_model(run, network), about, noise))


def network_of(run: Run, progress: Progress) -> tuple[Any, int]:
    """Return the run's best Keras network, from images to logits, and its epoch."""
    from cnnlab.runs.checkpoint import load_checkpoint, load_pretrained
    from cnnlab.runs.history import best_index

    config, state = run.config, load_checkpoint(run.folder)
    resume = command("resume", run.folder)
    if not state.history and run.is_finished:
        raise RunError(f"{run.folder} has lost its checkpoint folder. Restore it, or train again.")
    if not state.history:
        raise RunError(f"{run.folder} has not finished an epoch yet. If it stopped, run: {resume}")
    backend.start(progress=progress)

    from cnnlab.models.networks import restore_network

    with progress.task("Building the model"):
        arrays = load_pretrained(run.folder) | state.best
        network = restore_network(config.model, model_spec(run.record), arrays)
    return network, best_index(state.history, config.train.monitor) + 1


def model_spec(record: Record) -> ModelSpec:
    from cnnlab.models.spec import ModelSpec

    scaling = tuple(record.pixel_mean), tuple(record.pixel_deviation)
    return ModelSpec(
        ImageSpec(**record.image).shape,
        len(record.classes),
        *scaling,
        architecture=record.architecture,
    )


def shipping_model(run: Run, network: Any) -> Any:
    """Return the network with the run's calibration, from images to probabilities."""
    from cnnlab.models.networks import for_shipping

    record = run.record
    return for_shipping(run.config.model, network, TASKS[record.task], calibration_of(record))


def calibration_of(record: Record) -> Calibration:
    if record.calibration is None:
        return TASKS[record.task].uncalibrated(len(record.classes))
    return Calibration(**record.calibration)


def metadata(record: Record) -> Metadata:
    return Metadata(
        tuple(record.classes),
        ImageSpec(**record.image),
        record.calibration is not None,
        record.task,
        tuple(calibration_of(record).thresholds),
        hashlib.sha256(f"{record.fingerprint} {record.started}".encode()).hexdigest()[:16],
    )


def class_index(run: Run, name: str) -> int:
    from cnnlab.config.text.messages import suggestion

    classes = run.record.classes
    if (name := canonical(name)) not in classes:
        hint = suggestion(name, classes) or f" Its classes are {listed(classes, 12)}."
        raise ConfigError(f"{run.folder} has no class '{name}'.{hint}")
    return classes.index(name)
