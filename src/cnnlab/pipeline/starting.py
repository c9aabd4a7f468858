"""The steps before training: the device, the record, the network and the run's folder."""

import platform
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from datetime import UTC, datetime
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import numpy as np

from cnnlab.config.models import CustomModel, PretrainedModel
from cnnlab.config.resolved import Resolved
from cnnlab.data.listing import TRAIN
from cnnlab.data.pretrained import timm_tensors
from cnnlab.errors import ConfigError
from cnnlab.models import weights
from cnnlab.models.custom import architecture_from
from cnnlab.models.networks import for_shipping
from cnnlab.models.pretrained import arrays_from
from cnnlab.pipeline.experiment import Experiment
from cnnlab.pipeline.models import calibration_of, metadata, model_spec
from cnnlab.pipeline.recorded_data import split_rule
from cnnlab.pipeline.resolving import pixel_scaling
from cnnlab.pipeline.start_from import inherited_weights
from cnnlab.progress import Progress
from cnnlab.runs.checkpoint import Arrays, Checkpoint, load_checkpoint, load_pretrained
from cnnlab.runs.folder import Run, open_run
from cnnlab.runs.record import Record
from cnnlab.runs.writing import create_run, writing
from cnnlab.tasks.registry import TASKS
from cnnlab.training.devices.device import Device, library_versions, prepare_device
from cnnlab.training.devices.gpus import why_gpu_is_unused
from cnnlab.training.preparing import training_network


def choose_device(config: Resolved, earlier: Run | None, progress: Progress) -> Device:
    """A run continues as it began, where this machine allows."""
    if earlier is None:
        device = prepare_device(config.runtime, config.caches_features)
        if device.name == "CPU" and (reason := why_gpu_is_unused(config.runtime.backend)):
            progress.note(f"The NVIDIA GPU is not used: {reason}")
        return device
    record = earlier.record
    device = prepare_device(
        config.changed("runtime", threads=record.threads).runtime, config.caches_features
    )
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


def build_model(
    experiment: Experiment, device: Device, earlier: Run | None, progress: Progress
) -> tuple[Record, Any, Arrays]:
    """Return a new record, the network, and the first weights that the config does not give."""
    config, record, first = experiment.config, _new_record(experiment, device), Arrays()
    if earlier:
        kept = "architecture", "pixel_mean", "pixel_deviation", "data_notes"
        record = replace(record, **{key: getattr(earlier.record, key) for key in kept})
        first = load_pretrained(earlier.folder)
    elif isinstance(config.model, CustomModel):
        record, first = _with_custom(config.model, experiment, record)
    parent = open_run(config.model.start_from) if config.model.start_from and not earlier else None
    if parent:
        scaling = parent.record.pixel_mean, parent.record.pixel_deviation
        record = replace(record, pixel_mean=scaling[0], pixel_deviation=scaling[1])
    with progress.task("Building the model"):
        network = training_network(config, experiment.dataset, model_spec(record), device)
    if parent:
        fresh = weights.read(weights.model_variables(network)) | first
        first |= inherited_weights(parent, record.classes, fresh)
    elif not earlier and isinstance(config.model, PretrainedModel):
        first = arrays_from(config.model.name, network, timm_tensors(config.model, progress))
    return record, network, first


@contextmanager
def held_run(
    experiment: Experiment,
    record: Record,
    first_weights: Arrays,
    earlier: Run | None,
    out: Path | None,
    device: Device,
) -> Iterator[Run]:
    """Yield the run to write: an unfinished one, or a new one, which may extend a finished one."""
    with ExitStack() as stack:
        state = (
            load_checkpoint(earlier.folder) if earlier else Checkpoint(held_out=experiment.held_out)
        )
        if earlier and earlier.is_finished:
            record = replace(record, parent=str(earlier.folder.resolve()))
            state, earlier = replace(state, extended_at=len(state.history), held_out={}), None
        if not device.is_chief:  # Other workers take the same steps, in a folder that goes again.
            out, earlier = Path(stack.enter_context(tempfile.TemporaryDirectory()), "run"), None
        config, dataset = experiment.config, experiment.dataset
        run = earlier or create_run(out, config, record, dataset, first_weights, state)
        stack.enter_context(writing(run.folder))
        yield run


def _new_record(experiment: Experiment, device: Device) -> Record:
    config, dataset = experiment.config, experiment.dataset
    mean, deviation = pixel_scaling(config, dataset)
    names = ("cnnlab", "numpy", "onnxruntime", "pillow")
    packages = {name: found.version for name in names for found in distributions(name=name)}
    unused = np.setdiff1d(np.arange(len(dataset.items)), np.concatenate([*dataset.rows.values()]))
    return Record(
        source=config.data.source,
        limited=config.data.limit is not None,
        split_rule=split_rule(config.data),
        fingerprint=dataset.fingerprint(),
        unused=[dataset.items[row].name for row in unused.tolist()],
        task=dataset.task,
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
        replicas=device.replicas,
        started=datetime.now(UTC).isoformat(),
    )


def _with_custom(
    model: CustomModel, experiment: Experiment, record: Record
) -> tuple[Record, Arrays]:
    from cnnlab.export.shipping import to_onnx

    spec, dataset = replace(model_spec(record), seed=experiment.config.seed), experiment.dataset
    architecture, network = architecture_from(model, spec)
    images = dataset.pixels[dataset.rows[TRAIN][:8]]
    try:
        shipping = for_shipping(model, network, TASKS[record.task], calibration_of(record))
        to_onnx(shipping, metadata(record), images)
    except Exception as error:  # tf2onnx raises every kind.
        raise ConfigError(
            f"{model.builder} cannot be exported to ONNX, so it is not trained: {str(error)[:300]}"
        ) from None
    first_weights = weights.read(weights.model_variables(network))
    return replace(record, architecture=architecture), first_weights
