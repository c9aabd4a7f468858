"""LiteRT, SavedModel and Keras files: writing them, and running them in their own runtimes."""

import errno
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from cnnlab.backend import held_back_stderr
from cnnlab.data.images.loading import Pixels
from cnnlab.export.shipping import serving_function
from cnnlab.inference.metadata import KEY, Metadata

Runner = Callable[[Pixels], Any]


def write_litert(
    model: keras.Model,
    metadata: Metadata,
    calibration: Pixels | None,
    in_float: list[str],
    path: Path,
) -> None:
    """With `calibration`, every layer but those named `in_float` is in 8 bits."""
    with held_back_stderr():
        content = _converter(model).convert()
        if calibration is not None:
            content = _quantized(_converter(model), calibration, _tensors_of(content, in_float))
    path.write_bytes(content)
    # LiteRT's convention for files that belong to a model: a zip at its end.
    with zipfile.ZipFile(path, "a") as attached:
        attached.writestr(f"{KEY}.json", metadata.to_json())


def _converter(model: keras.Model) -> Any:
    function = serving_function(model)[0].get_concrete_function()
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function], _holder(model))
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
    return converter


def _tensors_of(content: bytes, layers: list[str]) -> list[str]:
    from ai_edge_litert.interpreter import Interpreter

    # A tensor is named by the paths of the operations that were fused into it.
    names = [tensor["name"] for tensor in Interpreter(model_content=content).get_tensor_details()]
    return [name for name in names if not set(name.split("/")).isdisjoint(layers)]


def _quantized(converter: Any, calibration: Pixels, in_float: list[str]) -> Any:
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([x[None].astype(np.float32)] for x in calibration)
    # The converter's only public way to leave some operations out.
    options = tf.lite.experimental.QuantizationDebugOptions(denylisted_nodes=in_float)
    with warnings.catch_warnings(action="ignore"):
        return tf.lite.experimental.QuantizationDebugger(
            converter=converter,
            debug_dataset=converter.representative_dataset,
            debug_options=options,
        ).get_nondebug_quantized_model()


def open_litert(path: Path) -> Runner:
    from ai_edge_litert.interpreter import Interpreter

    with held_back_stderr():
        interpreter = Interpreter(model_content=path.read_bytes())
        interpreter.allocate_tensors()
    signature = interpreter.get_signature_runner()
    return lambda images: signature(image=images.astype(np.float32))["probabilities"]


def write_savedmodel(model: keras.Model, metadata: Metadata, path: Path) -> None:
    try:
        tf.saved_model.save(_holder(model), str(path), signatures=serving_function(model)[0])
    except tf.errors.OpError as error:  # TensorFlow's form of an OSError, as on a full disk.
        raise OSError(errno.EIO, error.message.splitlines()[0].rpartition("; ")[2]) from None
    (path / "assets.extra").mkdir()
    (path / "assets.extra" / f"{KEY}.json").write_text(metadata.to_json(), "utf-8")


def open_savedmodel(path: Path) -> Runner:
    loaded = tf.saved_model.load(str(path))

    def run(images: Pixels) -> Any:
        serve = loaded.signatures["serving_default"]
        return serve(image=tf.constant(images, tf.float32))["probabilities"].numpy()

    return run


def open_keras(path: Path) -> Runner:
    model = keras.saving.load_model(path, safe_mode=True)
    return lambda images: model.predict_on_batch(images.astype(np.float32))


def _holder(model: keras.Model) -> Any:
    """TensorFlow saves only the variables that an object of its own kind holds."""
    holder = tf.Module()
    holder.weights = [variable.value for variable in model.variables]
    return holder
