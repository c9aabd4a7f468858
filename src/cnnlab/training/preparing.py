"""Builds a network in its fast training form, and makes a trainer of it."""

from dataclasses import replace

import keras
import numpy as np

from cnnlab.config.models import BlockModel, PretrainedModel
from cnnlab.config.resolved import Resolved
from cnnlab.data.dataset import Dataset
from cnnlab.data.listing import TRAIN, VALIDATION
from cnnlab.errors import ConfigError
from cnnlab.models import weights
from cnnlab.models.first_weights import whiten
from cnnlab.models.networks import build_network
from cnnlab.models.spec import ModelSpec
from cnnlab.progress import Progress
from cnnlab.runs.checkpoint import Arrays
from cnnlab.tasks.registry import TASKS
from cnnlab.training.batches import TrainingData, steps_per_epoch
from cnnlab.training.devices.device import Device
from cnnlab.training.frozen.finetune import behind_frozen_part
from cnnlab.training.trainer import Trainer


def training_network(
    config: Resolved, dataset: Dataset, spec: ModelSpec, device: Device
) -> keras.Model:
    counts = [len(dataset.rows[split]) for split in (TRAIN, VALIDATION) if len(dataset.rows[split])]
    steps = [steps_per_epoch(count, config.train.batch_size) for count in counts]
    if min(np.floor_divide(counts, steps)) < device.replicas:
        raise ConfigError(
            f"Each of the {device.replicas} replicas needs an image of every batch. Raise "
            "train.batch_size or data.validation."
        )
    spec = replace(
        spec,
        seed=config.seed,
        fast=True,
        tf_layers=not device.uses_xla,
        policy=device.policy,
        # BatchNorm's statistics must catch up within an epoch, however short, to be validated.
        batch_norm_momentum=min(max(1 - 4 / steps[0], 0.3), spec.batch_norm_momentum),
    )
    return build_network(config.model, spec)


def prepare_trainer(
    config: Resolved,
    dataset: Dataset,
    device: Device,
    network: keras.Model,
    first_weights: Arrays,
    progress: Progress,
) -> Trainer:
    """`first_weights` are those that the config alone does not give."""
    if config.model.name != "custom":
        task, images = TASKS[config.data.task], len(dataset.rows[TRAIN])
        bias = task.first_bias(dataset.class_counts(TRAIN), images)
        network.get_layer("logits").bias.assign_add(bias.astype(np.float32))
    load_first_weights(network, first_weights)
    trainer = Trainer(config, device, network, training_data(dataset, config))
    if isinstance(config.model, PretrainedModel):
        return behind_frozen_part(trainer, config.model, "logits/kernel" in first_weights, progress)
    if isinstance(config.model, BlockModel) and config.model.whiten and not first_weights:
        return replace(trainer, begin=lambda own: whiten(network, dataset.pixels, own.data.train))
    return trainer


def load_first_weights(network: keras.Model, arrays: Arrays) -> None:
    variables = weights.model_variables(network)
    weights.write({name: one for name, one in variables.items() if name in arrays}, arrays)


def training_data(dataset: Dataset, config: Resolved) -> TrainingData:
    balancing = dataset.label_sets.balancing_weights(dataset.labels[dataset.rows[TRAIN]])
    validation = dataset.rows[VALIDATION]
    return TrainingData(
        views=[dataset.pixels],
        digests=dataset.digests,
        labels=dataset.labels,
        label_sets=dataset.label_sets,
        groups=dataset.groups,
        train=dataset.rows[TRAIN],
        validation=validation if config.data.validation else validation[:0],
        weights=balancing if config.train.class_weights == "balanced" else None,
    )
