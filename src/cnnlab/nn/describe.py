"""A network as a table of layers."""

import math

import keras
from keras import layers

from cnnlab.runs.record import LayerRow


def describe(network: keras.Model) -> list[LayerRow]:
    return [
        LayerRow(
            name=layer.name,
            kind=type(layer).__name__,
            shape=list(layer.output.shape[1:]),
            parameters=layer.count_params(),
            flops=_flops(layer),
        )
        for layer in network.layers
    ]


def _flops(layer: keras.Layer) -> int:
    """Two for each multiply-add of a convolution or dense layer; the rest is negligible."""
    if not isinstance(layer, layers.Conv2D | layers.DepthwiseConv2D | layers.Dense):
        return 0
    return int(2 * math.prod(layer.kernel.shape) * math.prod(layer.output.shape[1:-1]))
