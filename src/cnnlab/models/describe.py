"""A network as a table of layers."""

import math
from typing import Any

import keras
from keras import layers

from cnnlab.runs.record import LayerRow


def describe(network: keras.Model) -> list[LayerRow]:
    return [
        LayerRow(
            name=layer.name,
            kind=type(layer).__name__,
            shape=list(output_of(layer).shape[1:]),
            parameters=layer.count_params(),
            flops=_flops(layer),
        )
        for layer in network.layers
    ]


def output_of(layer: keras.Layer) -> Any:
    """A nested model's `output` lies in its own graph, not in that of the network that calls it."""
    return (
        layer._inbound_nodes[-1].output_tensors[0]
        if isinstance(layer, keras.Model)
        else layer.output
    )


def _flops(layer: keras.Layer) -> int:
    """Two for each multiply-add of a convolution or dense layer; the rest is negligible."""
    if isinstance(layer, keras.Model):
        return sum(map(_flops, layer.layers))
    if not isinstance(layer, layers.Conv2D | layers.DepthwiseConv2D | layers.Dense):
        return 0
    return int(2 * math.prod(layer.kernel.shape) * math.prod(layer.output.shape[1:-1]))
