"""Builds all that a new run needs, and checks it, before any folder is made."""

import platform
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from cnnlab import backend
from cnnlab.config.models import CustomModel, PretrainedModel
from cnnlab.config.schema import Config
from cnnlab.data.dataset import Dataset
from cnnlab.data.listing import TRAIN
from cnnlab.data.pretrained import timm_tensors
from cnnlab.errors import ConfigError
from cnnlab.pipeline.experiment import open_experiment, pixel_scaling, prepare_data, split_rule
from cnnlab.pipeline.models import blueprint, metadata
from cnnlab.progress import Progress
from cnnlab.runs.checkpoint import Arrays, Checkpoint
from cnnlab.runs.folder import Run
from cnnlab.runs.record import Record
from cnnlab.runs.writing import create_run

if TYPE_CHECKING:
    from cnnlab.training.devices.device import Device
    from cnnlab.training.learner import Learner


@dataclass(frozen=True)
class Setup:
    learner: "Learner"
    record: Record
    start: Arrays
    """First weights that come from a download or from the user's builder."""

    def create_run(self, out: Path | None) -> Run:
        config, dataset = self.learner.config, self.learner.dataset
        return create_run(out, config, self.record, dataset, self.start, Checkpoint())


def set_up(target: str, overrides: Sequence[str], out: Path | None, progress: Progress) -> Setup:
    config, listing = open_experiment(target, overrides, progress)
    config, model = config.model_copy(update={"sweep": None}), config.model
    if config.train.tensorboard and find_spec("tensorboard") is None:
        raise ConfigError("train.tensorboard needs a package: pip install tensorboard")
    if isinstance(model, CustomModel):
        config = config.changed("runtime", precision="float32")
    tensors = timm_tensors(model, progress) if isinstance(model, PretrainedModel) else {}
    config, dataset = prepare_data(config, listing, out, progress)
    backend.start(config.runtime.backend, progress)
    with progress.task("Building the model"):
        return _build(config, dataset, tensors)


def _build(config: Config, dataset: Dataset, tensors: Arrays) -> Setup:
    from cnnlab.training.devices.device import prepare_device
    from cnnlab.training.learner import build_learner

    device = prepare_device(config.runtime)
    record, start = new_record(config, dataset, device), Arrays()
    if isinstance(config.model, CustomModel):
        record, start = _with_custom(config.model, config.seed, record, dataset)
    learner = build_learner(config, dataset, blueprint(record), device)
    return Setup(
        learner, record, learner.pretrained.arrays_from(tensors) if learner.pretrained else start
    )


def new_record(config: Config, dataset: Dataset, device: "Device") -> Record:
    from cnnlab.training.devices.device import library_versions

    mean, deviation = pixel_scaling(config, dataset)
    names = ("cnnlab", "numpy", "onnxruntime", "pillow")
    packages = {name: found.version for name in names for found in distributions(name=name)}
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
        replicas=device.replicas,
        started=datetime.now(UTC).isoformat(),
    )


def _with_custom(
    model: CustomModel, seed: int, record: Record, dataset: Dataset
) -> tuple[Record, Arrays]:
    from cnnlab.export.shipping import to_onnx
    from cnnlab.models import weights
    from cnnlab.models.custom import architecture_from
    from cnnlab.models.networks import for_shipping

    architecture, network = architecture_from(model, replace(blueprint(record), seed=seed))
    try:
        to_onnx(
            for_shipping(model, network, None),
            metadata(record),
            dataset.pixels[dataset.rows[TRAIN][:8]],
        )
    except Exception as error:  # tf2onnx raises every kind.
        raise ConfigError(
            f"{model.builder} cannot be exported to ONNX, so it is not trained: {str(error)[:300]}"
        ) from None
    return replace(record, architecture=architecture), weights.read(
        weights.model_variables(network)
    )
