"""Builds the network of any model section, and its form for shipping."""

import keras
import numpy as np
from keras import layers

from cnnlab.config.models import BlockModel, CustomModel, Model
from cnnlab.models import weights
from cnnlab.models.blocks import build_blocks
from cnnlab.models.custom import build_custom
from cnnlab.models.pretrained import FEATURES, build_pretrained
from cnnlab.models.spec import ModelSpec
from cnnlab.runs.checkpoint import Arrays
from cnnlab.tasks.task import Calibration, Task


def build_network(model: Model, spec: ModelSpec) -> keras.Model:
    """Return a network from images in 0..255 to logits."""
    if isinstance(model, BlockModel):
        return build_blocks(model, spec)
    if isinstance(model, CustomModel):
        return build_custom(str(spec.architecture))
    return build_pretrained(model, spec)


def restore_network(model: Model, spec: ModelSpec, arrays: Arrays) -> keras.Model:
    network = build_network(model, spec)
    variables = weights.model_variables(network)
    # Training leaves out the biases that BatchNorm cancels.
    skipped = {name: v for name, v in variables.items() if name.endswith("/bias")}
    weights.write(variables, weights.read(skipped) | arrays)
    return network


def with_views(model: Model, network: keras.Model) -> keras.Model:
    """Add test-time augmentation, if the model asks for it."""
    if not (isinstance(model, BlockModel) and model.mirror_views):
        return network
    image = keras.Input(network.input.shape[1:], name="image")
    views = [network(image), network(keras.ops.flip(image, axis=2))]
    return keras.Model(image, layers.Average(name="views", dtype="float32")(views))


def for_shipping(
    model: Model, network: keras.Model, task: Task, calibration: Calibration
) -> keras.Model:
    network = with_views(model, network)
    scale, shift = 1 / np.squeeze(calibration.temperature), np.squeeze(calibration.shift)
    x = layers.Rescaling(scale.tolist(), shift.tolist(), name="calibration", dtype="float32")(
        network.output
    )
    probabilities = layers.Activation(task.output, name="probabilities", dtype="float32")(x)
    return keras.Model(network.input, probabilities, name="cnnlab")


def with_features(shipping: keras.Model, network: keras.Model) -> keras.Model:
    """Add a second output: what the output layer reads, or else the logits themselves."""
    given = next((one.output for one in network.layers if one.name == FEATURES), None)
    if given is None:
        last = network.layers[-1]
        given = last.input if isinstance(last, layers.Dense) else network.output
    if shipping.input is not network.input:  # It has several views.
        given = keras.Model(network.input, given)(shipping.input)
    return keras.Model(shipping.input, [shipping.output, given], name=shipping.name)
