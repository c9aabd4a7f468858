"""Writes a shipping model as ONNX and as a Keras file."""

import io
import json
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import keras
import numpy as np
import onnx
import tensorflow as tf

from cnnlab.data.images.loading import Pixels
from cnnlab.errors import RunError
from cnnlab.export import direct
from cnnlab.inference.classifier import Classifier
from cnnlab.inference.metadata import KEY, Metadata
from cnnlab.models.pretrained import pretrained_layers

_OUTPUTS = "probabilities", "features"
_OPSET = 17
_TOLERANCE = 2e-3


def serving_function(model: keras.Model) -> tuple[Any, tf.TensorSpec]:
    spec = tf.TensorSpec(model.input.shape, tf.float32, name="image")

    def serve(image: Any) -> dict[str, Any]:
        outputs = keras.tree.flatten(model(image, training=False))
        return dict(zip(_OUTPUTS, outputs, strict=False))

    return tf.function(serve, input_signature=[spec], autograph=False), spec


def to_onnx(model: keras.Model, metadata: Metadata, images: Pixels) -> bytes:
    if pretrained_layers(model):
        return _serialized(
            direct.written(model, dict(zip(_OUTPUTS, model.outputs, strict=False)), _OPSET),
            metadata,
        )
    import tf2onnx

    function, spec = serving_function(model)
    content = _serialized(
        tf2onnx.convert.from_function(function, [spec], opset=_OPSET)[0], metadata
    )
    # tf2onnx writes a file even when it lacks an operation.
    with tf.device("CPU"):  # A GPU rounds float32 products to 19 bits.
        expected = function(images.astype(np.float32))["probabilities"].numpy()
    difference = np.abs(Classifier(content).probabilities(images) - expected).max()
    if not difference <= _TOLERANCE:
        raise RunError(
            f"The ONNX model differs from Keras's by {difference:.2g}, so it is not kept."
        )
    return content


def _serialized(graph: onnx.ModelProto, metadata: Metadata) -> bytes:
    graph.graph.output.sort(key=lambda port: _OUTPUTS.index(port.name))
    for port in (*graph.graph.input, *graph.graph.output):
        port.type.tensor_type.shape.dim[0].dim_param = "batch"
    onnx.helper.set_model_props(graph, {KEY: metadata.to_json()})
    content: bytes = graph.SerializeToString()
    return content


def to_keras(model: keras.Model, metadata: Metadata) -> bytes:
    file = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder:
        model.save(plain := Path(folder, "model.keras"))
        with zipfile.ZipFile(plain) as source, zipfile.ZipFile(file, "w") as target:
            for name in source.namelist():
                content = source.read(name)
                if name == "metadata.json":
                    ours = {KEY: json.loads(metadata.to_json())}
                    content = json.dumps(json.loads(content) | ours).encode()
                target.writestr(name, content)
    return file.getvalue()
