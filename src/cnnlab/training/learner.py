"""A network and its data, from first weights to best weights."""

from dataclasses import dataclass, replace

import keras
import numpy as np
from numpy.typing import NDArray

from cnnlab.config.models import BlockModel, PretrainedModel
from cnnlab.config.schema import Config
from cnnlab.data.dataset import Dataset
from cnnlab.data.listing import TRAIN, VALIDATION
from cnnlab.errors import ConfigError
from cnnlab.models import weights
from cnnlab.models.blueprint import Blueprint
from cnnlab.models.first_weights import whiten
from cnnlab.models.networks import build_network, with_views
from cnnlab.models.pretrained import Pretrained, build_pretrained
from cnnlab.progress import Progress
from cnnlab.runs.checkpoint import Arrays
from cnnlab.training import features
from cnnlab.training.batches import Examples, steps_per_epoch
from cnnlab.training.devices.device import Device, library_versions
from cnnlab.training.finetune import trainable_part
from cnnlab.training.fit import Trainable


@dataclass(frozen=True)
class Learner:
    config: Config
    dataset: Dataset
    device: Device
    network: keras.Model
    pretrained: Pretrained | None

    def prepare(self, start: Arrays, fresh: bool, progress: Progress) -> Trainable:
        """`start` holds the first weights that the config alone does not give."""
        whole = Trainable(
            self.config, self.device, self.network, _examples(self.dataset, self.config)
        )
        variables = weights.model_variables(self.network)
        weights.write({name: v for name, v in variables.items() if name in start}, start)
        if isinstance(self.config.model, BlockModel) and self.config.model.whiten:
            whiten(self.network, self.dataset.pixels, whole.examples.train)
        if self.pretrained is None:
            return whole
        key = (self.dataset.fingerprint(), self.dataset.spec, self.device, library_versions())
        return trainable_part(self.pretrained, whole, key, fresh, progress)


def build_learner(config: Config, dataset: Dataset, plan: Blueprint, device: Device) -> Learner:
    _require_shardable(config, dataset, device.replicas)
    steps = steps_per_epoch(len(dataset.rows[TRAIN]), config.train.batch_size)
    plan = replace(
        plan,
        seed=config.seed,
        fast=True,
        tf_layers=not device.uses_xla,
        winograd=not device.uses_xla and device.precision == "float32",
        policy=device.policy,
        # BatchNorm's statistics must catch up within an epoch, however short, to be validated.
        batch_norm_momentum=min(max(1 - 4 / steps, 0.3), plan.batch_norm_momentum),
    )
    if isinstance(config.model, PretrainedModel):
        pretrained = build_pretrained(config.model, plan)
        return Learner(config, dataset, device, pretrained.network, pretrained)
    return Learner(config, dataset, device, build_network(config.model, plan), None)


def validation_logits(part: Trainable, arrays: Arrays) -> NDArray[np.float32]:
    weights.write(weights.model_variables(part.network), arrays)
    network, examples = with_views(part.config.model, part.network), part.examples
    return np.concatenate(list(features.outputs(network, examples.views[0], examples.validation)))


def _require_shardable(config: Config, dataset: Dataset, replicas: int) -> None:
    counts = [len(dataset.rows[split]) for split in (TRAIN, VALIDATION) if len(dataset.rows[split])]
    if min(count // steps_per_epoch(count, config.train.batch_size) for count in counts) < replicas:
        raise ConfigError(
            f"Each of the {replicas} replicas needs an image of every batch. Raise "
            "train.batch_size or data.validation."
        )


def _examples(dataset: Dataset, config: Config) -> Examples:
    counts = dataset.class_counts(TRAIN)
    class_weights = (counts.sum() / (len(counts) * counts.clip(1))).astype(np.float32)
    validation = dataset.rows[VALIDATION]
    return Examples(
        views=[dataset.pixels],
        labels=dataset.labels,
        classes=len(dataset.classes),
        train=dataset.rows[TRAIN],
        validation=validation if config.data.validation else validation[:0],
        class_weights=class_weights if config.train.class_weights == "balanced" else None,
    )
