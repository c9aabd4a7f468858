"""Writes a pretrained network as ONNX, layer by layer.

tf2onnx takes as long over one of these networks as all of its training, and lacks exact GELU.
"""

from dataclasses import dataclass, field
from typing import Any

import keras
import numpy as np
import onnx
from keras import layers
from onnx import helper, numpy_helper

_GLOBAL_POOLS = {
    layers.GlobalAveragePooling2D: "GlobalAveragePool",
    layers.GlobalMaxPooling2D: "GlobalMaxPool",
}
_MERGES = {layers.Add: "Add", layers.Multiply: "Mul"}
_ACTIVATIONS = {
    "relu": "Relu",
    "sigmoid": "Sigmoid",
    "softmax": "Softmax",
    "hard_silu": "HardSwish",
}
_IR_VERSION = 8


@dataclass(frozen=True)
class _Value:
    name: str
    channels_first: bool = False
    """ONNX convolves in this layout, and Keras in the other."""


@dataclass
class _Graph:
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    constants: list[onnx.TensorProto] = field(default_factory=list)
    scope: str = ""

    def add(self, kind: str, *inputs: Any, **attributes: Any) -> _Value:
        """An input is a value or a constant. The output has the layout of the first."""
        name = f"{self.scope}/{kind}{len(self.nodes)}"
        names = [self._named(one, f"{name}/{at}") for at, one in enumerate(inputs)]
        self.nodes.append(helper.make_node(kind, names, [name], name, **attributes))
        return _Value(name, inputs[0].channels_first)

    def laid_out(self, x: _Value, channels_first: bool) -> _Value:
        if x.channels_first == channels_first:
            return x
        order = [0, 3, 1, 2] if channels_first else [0, 2, 3, 1]
        return _Value(self.add("Transpose", x, perm=order).name, channels_first)

    def _named(self, given: Any, name: str) -> str:
        if isinstance(given, _Value):
            return given.name
        array = np.asarray(given)
        array = array.astype(np.float32, copy=False) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, name))
        return name


def written(model: keras.Model, outputs: dict[str, Any], opset: int) -> onnx.ModelProto:
    """`outputs` are tensors of the model, by the names that they get."""
    graph, values = _Graph(), {id(model.input): _Value("image")}
    for layer in model.layers[1:]:
        graph.scope = layer.name
        given = [values[id(tensor)] for tensor in keras.tree.flatten(layer.input)]
        values[id(layer.output)] = _convert(graph, layer, *given)
    for name, tensor in outputs.items():
        graph.nodes.append(helper.make_node("Identity", [values[id(tensor)].name], [name], name))
    image, *ports = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, tensor.shape)
        for name, tensor in ({"image": model.input} | outputs).items()
    )
    return helper.make_model(
        helper.make_graph(graph.nodes, model.name, [image], ports, graph.constants),
        opset_imports=[helper.make_opsetid("", opset)],
        ir_version=_IR_VERSION,
    )


def _convert(graph: _Graph, layer: keras.Layer, x: _Value, *others: _Value) -> _Value:
    arrays = [weight.numpy() for weight in layer.weights if weight.dtype == "float32"]
    match layer:
        case layers.Conv2D() | layers.DepthwiseConv2D():
            return _convolution(graph, layer, graph.laid_out(x, True), *arrays)
        case layers.Activation():
            return _activation(graph, layer.activation.__name__, x)
        case layers.Add() | layers.Multiply():
            return graph.add(_MERGES[type(layer)], x, graph.laid_out(others[0], x.channels_first))
        case layers.GlobalAveragePooling2D() | layers.GlobalMaxPooling2D():
            return graph.add(_GLOBAL_POOLS[type(layer)], graph.laid_out(x, True))
        case layers.ZeroPadding2D():
            (top, bottom), (left, right) = layer.padding
            pads = np.array([0, 0, top, left, 0, 0, bottom, right], np.int64)
            return graph.add("Pad", graph.laid_out(x, True), pads)
        case layers.MaxPooling2D() if layer.padding == "valid":
            options = {"kernel_shape": layer.pool_size, "strides": layer.strides}
            return graph.add("MaxPool", graph.laid_out(x, True), **options)
    x = graph.laid_out(x, False)
    match layer:
        case layers.Rescaling():
            return graph.add("Add", graph.add("Mul", x, layer.scale), layer.offset)
        case layers.Dense():
            return graph.add("Add", graph.add("MatMul", x, arrays[0]), arrays[1])
        case layers.LayerNormalization():
            return graph.add("LayerNormalization", x, *arrays, epsilon=layer.epsilon)
        case layers.BatchNormalization() if len(arrays) == 2:
            scale = (arrays[1] + layer.epsilon) ** -0.5
            return graph.add("Mul", graph.add("Sub", x, arrays[0]), scale)
        case layers.Concatenate():
            return graph.add("Concat", x, *(graph.laid_out(one, False) for one in others), axis=-1)
        case layers.Flatten():
            return graph.add("Flatten", x)
        case layers.Dropout():
            return x
    raise NotImplementedError(f"{layer.name} is a layer that export/direct.py does not write.")


def _convolution(graph: _Graph, layer: keras.Layer, x: _Value, kernel: Any, bias: Any) -> _Value:
    depthwise = isinstance(layer, layers.DepthwiseConv2D)
    before, after = (np.array(tensor.shape[1:3]) for tensor in (layer.input, layer.output))
    padding = ((after - 1) * layer.strides + layer.kernel_size - before).clip(0)
    return graph.add(
        "Conv",
        x,
        kernel.transpose((2, 3, 0, 1) if depthwise else (3, 2, 0, 1)),
        bias,
        group=kernel.shape[2] if depthwise else 1,
        kernel_shape=layer.kernel_size,
        strides=layer.strides,
        pads=[*(padding // 2).tolist(), *(padding - padding // 2).tolist()],
    )


def _activation(graph: _Graph, name: str, x: _Value) -> _Value:
    match name:
        case "silu":
            return graph.add("Mul", x, graph.add("Sigmoid", x))
        case "hard_sigmoid":
            return graph.add("HardSigmoid", x, alpha=1 / 6)
        case "gelu":
            share = graph.add("Add", graph.add("Erf", graph.add("Div", x, 2**0.5)), 1.0)
            return graph.add("Mul", graph.add("Mul", x, share), 0.5)
    return graph.add(_ACTIVATIONS[name], x)
