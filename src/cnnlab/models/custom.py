"""A network from the user's own function.

The function runs once, in `train`. The run keeps the architecture as data, so that opening or
resuming it imports nothing.
"""

import json
import random
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import keras

from cnnlab.config.models import CustomModel
from cnnlab.errors import ConfigError, RunError
from cnnlab.models.spec import ModelSpec

_MODULES = (
    "keras",
    "keras.layers",
    "keras.initializers",
    "keras.regularizers",
    "keras.constraints",
)
_MODEL_AND_OPERATIONS = ("keras.src.models.functional", "keras.src.ops.numpy", "keras.src.ops.nn")
# These run code, or read files, that their config names.
_REFUSED = (
    *("Lambda", "TFSMLayer", "TorchModuleWrapper", "JaxLayer", "FlaxLayer"),
    *("StringLookup", "IntegerLookup", "TextVectorization"),
)


def architecture_from(model: CustomModel, spec: ModelSpec) -> tuple[str, keras.Model]:
    """Call the builder, and return its network with that network's JSON."""
    image, scaled = spec.scaled_input()
    # Keras takes the seeds of unseeded layers from Python's generator.
    state = random.getstate()
    random.seed(spec.seed)
    try:
        logits = _builder(model.builder)(scaled, spec.classes)
    finally:
        random.setstate(state)
    if not isinstance(logits, keras.KerasTensor) or logits.shape != (None, spec.classes):
        raise ConfigError(f"{model.builder} must return {spec.classes} logits for each image.")
    network = keras.Model(image, logits, name="network")
    last = network.layers[-1]
    if isinstance(last, keras.layers.Softmax) or last.get_config().get("activation") == "softmax":
        raise ConfigError(f"{model.builder} must return logits. Leave out the last softmax.")
    architecture: str = network.to_json()
    if foreign := next(_foreign_parts(json.loads(architecture)), None):
        raise ConfigError(
            f"{model.builder} uses {foreign}. A run can hold only stock Keras layers."
        )
    return architecture, network


def build_custom(architecture: str) -> keras.Model:
    try:
        values = json.loads(architecture)
        if foreign := next(_foreign_parts(values), None):
            raise ValueError(f"it names {foreign}")
        return keras.saving.deserialize_keras_object(values, safe_mode=True)
    except (ValueError, TypeError, KeyError) as error:
        raise RunError(f"The architecture in run.json is damaged: {error}.") from None


def _builder(name: str) -> Any:
    module, _, function = name.partition(":")
    sys.path.append(folder := str(Path.cwd()))
    try:
        return getattr(import_module(module), function)
    except (ImportError, AttributeError) as error:
        raise ConfigError(f"Cannot load model.builder {name}: {error}.") from None
    finally:
        sys.path.remove(folder)


def _foreign_parts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        name, module = str(value.get("class_name", "")), value.get("module")
        plain = not name or name in ("__keras_tensor__", "__tuple__", "__slice__", "__ellipsis__")
        stock = module in _MODULES + _MODEL_AND_OPERATIONS and name not in _REFUSED
        if not (plain or (stock and name[:1].isupper())):
            yield name
        value = list(value.values())
    if isinstance(value, list):
        for inner in value:
            yield from _foreign_parts(inner)
