"""Prepares a pretrained network for `fit`, so that what is frozen runs only once."""

import hashlib
from dataclasses import replace

import keras
import numpy as np

from cnnlab.config.models import PretrainedModel
from cnnlab.config.schema import Augment
from cnnlab.models.pretrained import FEATURE_NORM, Pretrained
from cnnlab.progress import SILENT, Progress
from cnnlab.runs.checkpoint import Checkpoint
from cnnlab.training import features
from cnnlab.training.batches import Examples
from cnnlab.training.fit import Trainable, fit

_STATISTICS_SAMPLE = 10_000


def trainable_part(
    pretrained: Pretrained, whole: Trainable, data_key: object, fresh: bool, progress: Progress
) -> Trainable:
    """Cut off what can be computed once. If `fresh`, also start the head off."""
    config, examples, network, start = (
        whole.config,
        whole.examples,
        whole.network,
        whole.network.input,
    )
    assert isinstance(config.model, PretrainedModel)
    key = (data_key, _backbone_digest(pretrained), config.model.unfreeze, config.augment)
    # A mirror image is one more view; any other augmentation makes every view new.
    if config.augment == Augment(flip=config.augment.flip):
        pixels = examples.views[0]
        views = [pixels, pixels[:, :, ::-1]] if config.augment.flip else [pixels]
        frozen = keras.Model(start, pretrained.frozen_end)
        examples = features.through(frozen, replace(examples, views=views), key, progress)
        start = pretrained.frozen_end
    if fresh:
        vectors = examples
        if start is not pretrained.features:
            middle = keras.Model(start, pretrained.features)
            first_view = replace(
                examples, views=examples.views[:1], validation=examples.validation[:0]
            )
            vectors = features.through(middle, first_view, (key, "vectors"), progress)
        _standardise(network.get_layer(FEATURE_NORM), vectors)
        if config.model.unfreeze:
            # An untrained head would send noise back into the stages that are unfrozen next.
            alone = config.changed("train", epochs=config.model.head_epochs, early_stopping=None)
            head = keras.Model(pretrained.features, network.output)
            part = Trainable(alone, replace(whole.device, strategy=None), head, vectors)
            fit(part, Checkpoint(), lambda _: None, SILENT)
    return replace(
        whole, network=keras.Model(start, network.output, name="network"), examples=examples
    )


def _backbone_digest(pretrained: Pretrained) -> str:
    digest = hashlib.sha256()
    for name in pretrained.sources:
        for array in pretrained.network.get_layer(name).get_weights():
            digest.update(array.tobytes())
    return digest.hexdigest()


def _standardise(norm: keras.Layer, vectors: Examples) -> None:
    rows = vectors.train[:: len(vectors.train) // _STATISTICS_SAMPLE + 1]
    sample = np.asarray(vectors.views[0][rows], np.float32)
    variance = sample.var(axis=0)
    # A feature that is nearly constant in a few images must not be blown up.
    norm.set_weights([sample.mean(axis=0), variance + 0.01 * np.median(variance)])
