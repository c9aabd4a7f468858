"""Prepares a pretrained network for training, so that what is frozen runs only once."""

import hashlib
from dataclasses import replace

import keras
import numpy as np

from cnnlab.config.models import PretrainedModel
from cnnlab.config.schema import Augment
from cnnlab.models.pretrained import FEATURE_NORM, FEATURES, frozen_end, pretrained_layers
from cnnlab.progress import Progress
from cnnlab.runs.checkpoint import Checkpoint
from cnnlab.training.batches import TrainingData
from cnnlab.training.devices.device import library_versions
from cnnlab.training.features import as_features
from cnnlab.training.trainer import Trainer

_STATISTICS_SAMPLE = 10_000


def behind_frozen_part(
    whole: Trainer, model: PretrainedModel, fresh: bool, progress: Progress
) -> Trainer:
    """Cut off what can be computed once. If `fresh`, also start the head off."""
    config, data, network, start = whole.config, whole.data, whole.network, whole.network.input
    features, device = network.get_layer(FEATURES).output, whole.device
    rule = _digest(network), start.shape, model.unfreeze, device.precision, library_versions()
    # A mirror image is one more view; any other augmentation makes every view new.
    if config.augment == Augment(flip=config.augment.flip):
        pixels = data.views[0]
        views = [pixels, pixels[:, :, ::-1]] if config.augment.flip else [pixels]
        frozen = keras.Model(start, frozen_end(model, network))
        data, start = as_features(frozen, replace(data, views=views), rule, progress), frozen.output
    if fresh:
        vectors = data
        if start is not features:
            first_view = replace(data, views=data.views[:1], validation=data.validation[:0])
            vectors = as_features(
                keras.Model(start, features), first_view, (rule, start.shape), progress
            )
        _standardise(network.get_layer(FEATURE_NORM), vectors)
        if model.unfreeze:
            # An untrained head would send noise back into the stages that are unfrozen next.
            alone = config.changed("train", epochs=model.head_epochs, early_stopping=None)
            head = keras.Model(features, network.output)
            Trainer(alone, replace(device, strategy=None), head, vectors).fit(Checkpoint())
    return replace(whole, network=keras.Model(start, network.output, name="network"), data=data)


def _digest(network: keras.Model) -> str:
    digest = hashlib.sha256()
    for layer in pretrained_layers(network):
        for array in layer.get_weights():
            digest.update(array.tobytes())
    return digest.hexdigest()


def _standardise(norm: keras.Layer, vectors: TrainingData) -> None:
    rows = vectors.train[:: len(vectors.train) // _STATISTICS_SAMPLE + 1]
    sample = np.asarray(vectors.views[0][rows], np.float32)
    variance = sample.var(axis=0)
    # A feature that is nearly constant in a few images must not be blown up.
    norm.set_weights([sample.mean(axis=0), variance + 0.01 * np.median(variance)])
