"""Keras variables as named arrays, which do not depend on Keras's order."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from cnnlab.errors import RunError
from cnnlab.runs.checkpoint import Arrays


def model_variables(model: keras.Model) -> dict[str, Any]:
    variables: dict[str, Any] = {}
    for layer in model.layers:
        if isinstance(layer, keras.Model):
            variables |= {f"{layer.name}/{k}": v for k, v in model_variables(layer).items()}
            continue
        for weight in layer.weights:
            # A layer with inner layers, such as attention, has several weights named kernel.
            variables[f"{layer.name}/{weight.path.rpartition(f'{layer.name}/')[2]}"] = weight
    return variables


def read(variables: Mapping[str, Any]) -> Arrays:
    return {name: np.array(variable.numpy()) for name, variable in variables.items()}


def write(variables: Mapping[str, Any], arrays: Arrays) -> None:
    for name, variable in variables.items():
        if name not in arrays or arrays[name].shape != tuple(variable.shape):
            raise RunError(
                f"The saved weights do not fit the model at '{name}'. If the run's config.yaml "
                "was edited, undo that; to train with other settings, start a new run."
            )
        variable.assign(arrays[name])
