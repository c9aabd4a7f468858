"""A network and its data, from first weights to best weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import keras
import numpy as np
from numpy.typing import NDArray

from cnnlab.config.models import BlockModel, PretrainedModel
from cnnlab.config.schema import Config
from cnnlab.data.dataset import Dataset
from cnnlab.data.listing import TRAIN, VALIDATION
from cnnlab.data.pretrained import Tensors
from cnnlab.nn import features, weights
from cnnlab.nn.batches import Examples, steps_per_epoch
from cnnlab.nn.blueprint import Blueprint
from cnnlab.nn.finetune import trainable_part
from cnnlab.nn.first_weights import whiten
from cnnlab.nn.fit import fit
from cnnlab.nn.networks import build_network, with_views
from cnnlab.nn.pretrained import Pretrained, build_pretrained
from cnnlab.nn.tf_device import Device, library_versions
from cnnlab.progress import Progress
from cnnlab.runs.checkpoint import Arrays, Checkpoint


@dataclass(frozen=True)
class Learner:
    config: Config
    dataset: Dataset
    device: Device
    network: keras.Model
    pretrained: Pretrained | None

    def starting_weights(self, tensors: Tensors) -> Arrays:
        return self.pretrained.arrays_from(tensors) if self.pretrained else {}

    def prepare(self, start: Arrays, fresh: bool, progress: Progress) -> "Trainable":
        examples = _examples(self.dataset, self.config)
        if self.pretrained is None:
            if isinstance(self.config.model, BlockModel) and self.config.model.whiten:
                whiten(self.network, examples)
            return Trainable(self.config, self.network, examples)
        variables = weights.model_variables(self.network)
        weights.write(variables, weights.read(variables) | start)
        key = (self.dataset.fingerprint(), self.dataset.spec, self.device, library_versions())
        part = trainable_part(self.pretrained, examples, self.config, key, fresh, progress)
        return Trainable(self.config, *part)


@dataclass(frozen=True)
class Trainable:
    """The part of the network that `fit` runs, and that part's input."""

    config: Config
    network: keras.Model
    examples: Examples

    def fit(
        self,
        state: Checkpoint,
        save: Callable[[Checkpoint], None],
        progress: Progress,
        callbacks: Sequence[keras.callbacks.Callback] = (),
    ) -> Checkpoint:
        return fit(self.network, self.examples, self.config, state, save, progress, callbacks)

    def validation_logits(self, arrays: Arrays) -> NDArray[np.float32]:
        weights.write(weights.model_variables(self.network), arrays)
        network = with_views(self.config.model, self.network)
        batches = features.outputs(network, self.examples.views[0], self.examples.validation)
        return np.concatenate(list(batches))


def build_learner(config: Config, dataset: Dataset, plan: Blueprint, device: Device) -> Learner:
    steps = steps_per_epoch(len(dataset.rows[TRAIN]), config.train.batch_size)
    # BatchNorm's statistics must catch up within an epoch, however short, to be validated.
    momentum = min(max(1 - 4 / steps, 0.3), plan.batch_norm_momentum)
    plan = replace(
        plan,
        seed=config.seed,
        fast=True,
        winograd=(device.name, device.precision) == ("CPU", "float32"),
        policy=device.policy,
        batch_norm_momentum=momentum,
    )
    if isinstance(config.model, PretrainedModel):
        pretrained = build_pretrained(config.model, plan)
        return Learner(config, dataset, device, pretrained.network, pretrained)
    return Learner(config, dataset, device, build_network(config.model, plan), None)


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
