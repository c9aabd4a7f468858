"""Looks inside a network while it classifies one image."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from numpy.typing import NDArray

from cnnlab.data.images import Pixels
from cnnlab.nn.describe import output_of

Values = NDArray[np.float32]
_COARSEST_MAP = 4


def layer_outputs(network: keras.Model, pixels: Pixels) -> dict[str, Values]:
    probe = keras.Model(network.input, {layer.name: output_of(layer) for layer in network.layers})
    return {name: output.numpy()[0] for name, output in probe(_batch(pixels)).items()}


def first_kernel(network: keras.Model) -> Values:
    kernels = (weight.numpy() for weight in network.weights if len(weight.shape) == 4)
    return np.asarray(next(kernels, np.zeros((1, 1, 1, 0))))


def class_map(network: keras.Model, pixels: Pixels, class_index: int) -> Values:
    """Return Grad-CAM (Selvaraju et al.) in 0..1, averaged over the last two resolutions.

    Gradients weigh each position on its own (Draelos and Carin), which stays faithful to the model
    under a flatten or max head. The last map alone is so coarse that it can miss by a cell.
    """
    spatial = [layer for layer in network.layers[2:] if len(output_of(layer).shape) == 4]
    activations = [layer for layer in spatial if isinstance(layer, layers.Activation)]
    outputs = [output_of(layer) for layer in activations or spatial] or [network.input]
    last_of_size = {tuple(out.shape[1:3]): out for out in outputs}
    fine = [out for size, out in last_of_size.items() if min(size) >= _COARSEST_MAP]
    probe = keras.Model(network.input, [*(fine[-2:] or outputs[:1]), network.output])
    image = _batch(pixels)
    with tf.GradientTape() as tape:
        tape.watch(image)
        *maps, logits = probe(image)
        # What raises every logit alike is no evidence for a class.
        evidence = logits[0, class_index] - tf.reduce_mean(logits)
    heat = np.zeros(maps[0].shape[1:3], np.float32)
    for features, gradient in zip(maps, tape.gradient(evidence, maps), strict=True):
        for_class = tf.nn.relu(tf.reduce_sum(features * gradient, axis=-1, keepdims=True))
        heat += _peaking_at_one(tf.image.resize(for_class, heat.shape).numpy()[0, :, :, 0])
    return _peaking_at_one(heat)


def _peaking_at_one(heat: Values) -> Values:
    return np.asarray(heat / max(heat.max(), 1e-12))


def _batch(pixels: Pixels) -> Any:
    return tf.constant(pixels[None], tf.float32)
