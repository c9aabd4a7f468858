"""A pretrained backbone with a new output layer."""

from pkgutil import resolve_name
from typing import Any

import keras
import numpy as np
from keras import layers
from numpy.typing import NDArray

from cnnlab.config.backbones import BACKBONES
from cnnlab.config.models import PretrainedModel
from cnnlab.data.pretrained import Tensors, folded
from cnnlab.errors import DataError
from cnnlab.models.backbones.layers import Builder
from cnnlab.models.spec import ModelSpec
from cnnlab.runs.checkpoint import Arrays

FEATURES, FEATURE_NORM, STAGE_POOL, STAGES = "features", "feature_norm", "stage_pool", "stages"
# Earlier stages see colour and texture that ImageNet's last one has learned to ignore.
_POOLED_STAGES = 5


def build_pretrained(model: PretrainedModel, spec: ModelSpec) -> keras.Model:
    """The backbone's weights are zero until they are loaded."""
    net = Builder(spec)
    image, x = spec.scaled_input()
    maps = list(resolve_name(f"cnnlab.models.backbones.{BACKBONES[model.name].builder}")(net, x))
    maps = maps[-(model.unfreeze + 1 if model.unfreeze else _POOLED_STAGES) :]
    pooled = [
        layers.GlobalAveragePooling2D(keepdims=True, **spec.named(f"{STAGE_POOL}{number}"))(stage)
        for number, stage in enumerate(maps, start=1)
    ]
    if net.after_pool:
        pooled.append(net.after_pool(pooled[-1]))
    peaks = [
        layers.GlobalMaxPooling2D(keepdims=True, **spec.named(f"stage_peak{number}"))(stage)
        for number, stage in enumerate(maps[:-1] * model.max_pool, start=1)
    ]
    x = layers.Concatenate(**spec.named(STAGES))(peaks + pooled)
    features = layers.Flatten(name=FEATURES, dtype="float32")(x)
    # A frozen BatchNorm is the stock layer that standardises by weights which can be saved.
    norm = layers.BatchNormalization(
        center=False, scale=False, trainable=False, name=FEATURE_NORM, dtype="float32"
    )
    x = spec.dropout(norm(features), model.dropout, "head_dropout")
    output = layers.Dense(spec.classes, kernel_initializer="zeros", name="logits", dtype="float32")
    network = keras.Model(image, output(x), name="network")
    for layer in keras.Model(image, frozen_end(model, network)).layers:
        layer.trainable = False
    return network


def frozen_end(model: PretrainedModel, network: keras.Model) -> Any:
    if model.unfreeze:
        return network.get_layer(f"{STAGE_POOL}1").input
    return network.get_layer(FEATURES).output


def feature_emphasis(network: keras.Model) -> NDArray[Any]:
    """Narrow, early stages would otherwise be drowned by the wide last one."""
    widths = np.array([part.shape[-1] for part in network.get_layer(STAGES).input])
    return np.repeat(widths**-0.2, widths)


def pretrained_layers(network: keras.Model) -> list[keras.Layer]:
    return [layer for layer in network.layers if hasattr(layer, "timm_names")]


def arrays_from(name: str, network: keras.Model, tensors: Tensors) -> Arrays:
    """Return timm's tensors under the names of the network's weights."""
    arrays: Arrays = {}
    for layer in pretrained_layers(network):
        conv, norm = layer.timm_names
        try:
            kernel, bias = folded(tensors, conv, norm, BACKBONES[name].norm_epsilon)
            if isinstance(layer, layers.DepthwiseConv2D):
                kernel = kernel.transpose(0, 1, 3, 2)
            if isinstance(layer, layers.LayerNormalization | layers.Dense):
                kernel = kernel.squeeze()
            if kernel.shape != tuple(layer.weights[0].shape):
                raise ValueError(conv)
        except KeyError, ValueError:
            raise DataError(
                f"These weights are not those of {name}: they do not fit at '{conv}'. "
                f"Use the model.safetensors of {BACKBONES[name].repository}."
            ) from None
        for weight, array in zip(layer.weights, (kernel, bias), strict=True):
            arrays[f"{layer.name}/{weight.name}"] = array
    return arrays
