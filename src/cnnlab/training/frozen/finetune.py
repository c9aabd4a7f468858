"""Prepares a pretrained network for training, so that what is frozen runs only once."""

import hashlib
from collections.abc import Callable
from dataclasses import replace

import keras

from cnnlab.analysis.ridge import standardisation
from cnnlab.config.models import PretrainedModel
from cnnlab.config.schema import Augment, Config
from cnnlab.models.pretrained import (
    FEATURE_NORM,
    FEATURES,
    feature_emphasis,
    frozen_end,
    pretrained_layers,
)
from cnnlab.progress import Progress
from cnnlab.runs.checkpoint import Checkpoint
from cnnlab.training.batches import TrainingData
from cnnlab.training.devices.device import Device, library_versions
from cnnlab.training.frozen.features import as_features
from cnnlab.training.frozen.ridge import RidgeTrainer
from cnnlab.training.trainer import Trainer


def behind_frozen_part(
    whole: Trainer, model: PretrainedModel, has_head: bool, progress: Progress
) -> Trainer:
    """Cut off what can be computed once. `has_head` says that the output layer is trained."""
    config, data, network, start = whole.config, whole.data, whole.network, whole.network.input
    features, device = network.get_layer(FEATURES).output, whole.device
    # A mirror image is one more view; any other augmentation makes every view new.
    if config.augment == Augment(flip=config.augment.flip):
        data = frozen_features(config, network, device, progress)(data)
        start = frozen_end(model, network)

    def begin(trainer: Trainer) -> None:
        if has_head:
            return
        vectors = trainer.data
        if start is not features:
            first_view = replace(vectors, views=vectors.views[:1], validation=data.validation[:0])
            rule = _rule(model, network, device), start.shape
            vectors = as_features(keras.Model(start, features), first_view, rule, progress)
        statistics = standardisation(vectors.views[0], vectors.train)
        network.get_layer(FEATURE_NORM).set_weights(statistics)
        if model.unfreeze:
            # An untrained head would send noise back into the stages that are unfrozen next.
            alone = config.changed("train", epochs=model.head_epochs, early_stopping=None)
            head = keras.Model(features, network.output)
            Trainer(alone, replace(device, strategy=None), head, vectors).fit(Checkpoint())

    trained = keras.Model(start, network.output, name="network")
    if config.train.optimizer.name == "ridge":
        return RidgeTrainer(config, device, trained, data, emphasis=feature_emphasis(network))
    return Trainer(config, device, trained, data, begin)


def frozen_features(
    config: Config, network: keras.Model, device: Device, progress: Progress
) -> Callable[[TrainingData], TrainingData]:
    """Return a function from images to what the frozen part makes of each of their views."""
    assert isinstance(config.model, PretrainedModel)
    frozen = keras.Model(network.input, frozen_end(config.model, network))
    rule = _rule(config.model, network, device)

    def features(data: TrainingData) -> TrainingData:
        pixels = data.views[0]
        views = [pixels, pixels[:, :, ::-1]] if config.augment.flip else [pixels]
        return as_features(frozen, replace(data, views=views), rule, progress)

    return features


def _rule(model: PretrainedModel, network: keras.Model, device: Device) -> object:
    digest = hashlib.sha256()
    for layer in pretrained_layers(network):
        for array in layer.get_weights():
            digest.update(array.tobytes())
    cut = network.input.shape, model.unfreeze, model.max_pool
    return digest.hexdigest(), cut, device.precision, library_versions()
