"""Looks inside a network while it classifies one image."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from numpy.typing import NDArray

from cnnlab.backend import SMALLEST_BATCH
from cnnlab.data.images.loading import Pixels
from cnnlab.models.describe import output_of
from cnnlab.models.first_weights import STEM
from cnnlab.models.pretrained import STAGE_POOL

Values = NDArray[np.float32]
_COARSEST_MAP, _DEPTHS = 8, 3
_BLUR = 0.1  # As a share of the side.


def layer_outputs(network: keras.Model, pixels: Pixels) -> dict[str, Values]:
    probe = keras.Model(network.input, {layer.name: output_of(layer) for layer in network.layers})
    return {name: output.numpy()[0] for name, output in probe(_batch(pixels)).items()}


def first_kernel(network: keras.Model) -> Values:
    kernels = (weight.numpy() for weight in network.weights if len(weight.shape) == 4)
    return np.asarray(next(kernels, np.zeros((1, 1, 1, 0))))


def class_map(network: keras.Model, pixels: Pixels, logit_weights: NDArray[Any]) -> Values:
    """Return Grad-CAM (Selvaraju et al.) in 0..1, summed over several depths.

    The last feature map alone is so coarse that it can miss. Gradients weigh each position on
    its own (Draelos and Carin), which stays faithful under a flatten or max head too.
    """
    taps = _taps(network)
    probe = keras.Model(
        network.input, [*(tensor for tap in taps for tensor in tap), network.output]
    )
    image = _batch(pixels)
    with tf.GradientTape() as tape:
        tape.watch(image)
        *tensors, logits = probe(image)
        evidence = tf.reduce_sum(logits[0] * logit_weights.astype(np.float32))
    size = np.array(tensors[0].shape[1:3])
    heat = np.zeros(size, np.float32)
    gradients = tape.gradient(evidence, tensors[1::2])
    for features, gradient in zip(tensors[::2], gradients, strict=True):
        share = tf.reduce_sum(features * gradient, axis=-1, keepdims=True)
        # As a density, so that each depth counts by its part of the logit.
        heat += tf.image.resize(share, size).numpy()[0, :, :, 0] * np.prod(gradient.shape[1:3])
    # Filters answer to an object's edges; a blur moves the peak between them.
    down, across = map(_spreader, size, pixels.shape[:2], strict=True)
    heat = (down @ (heat - np.median(heat)) @ across.T).clip(0)
    return np.asarray(heat / max(heat.max(), 1e-12), np.float32)


def _spreader(cells: int, pixels: int) -> Values:
    """A matrix that blurs one axis of a map onto the input's pixels."""
    # An unpooled map that is a little short has lost its borders, and is not stretched.
    margin = (pixels - cells) / 2 if cells > 0.75 * pixels else 0
    centres = margin + (np.arange(cells) + 0.5) * (pixels - 2 * margin) / cells
    distances = (np.arange(pixels)[:, None] + 0.5 - centres) / (_BLUR * pixels)
    return np.asarray(np.exp(-(distances**2) / 2), np.float32)


def _taps(network: keras.Model) -> list[tuple[Any, Any]]:
    """Return feature maps, finest first, each with the tensor whose gradient weighs it."""
    if pools := [layer for layer in network.layers if layer.name.startswith(STAGE_POOL)]:
        # A fine-tuned head reads these pools alone, so their maps add up to its logit.
        pairs = [(pool.input, pool.output) for pool in pools]
        return sorted(pairs, key=lambda pair: -pair[0].shape[1])
    spatial = [layer for layer in network.layers[2:] if len(output_of(layer).shape) == 4]
    activations = [layer for layer in spatial if isinstance(layer, layers.Activation)]
    outputs = [output_of(layer) for layer in activations or spatial] or [network.input]
    last_of_size = {tuple(out.shape[1:3]): out for out in outputs}
    fine = [out for size, out in last_of_size.items() if min(size) >= _COARSEST_MAP]
    chosen = fine[-_DEPTHS:] or outputs[:1]
    if any(layer.name == STEM for layer in spatial):
        # A whitening stem passes on only edges; the pixels say on which side the object lies.
        chosen.insert(0, output_of(network.get_layer("scale")))
    return [(out, out) for out in chosen]


def _batch(pixels: Pixels) -> Any:
    return tf.constant(np.stack([pixels] * SMALLEST_BATCH), tf.float32)
