"""Keras variables as named arrays, which do not depend on Keras's order."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from cnnlab.errors import RunError
from cnnlab.runs.checkpoint import Arrays


def model_variables(model: keras.Model) -> dict[str, Any]:
    return {f"{layer.name}/{w.name}": w for layer in model.layers for w in layer.weights}


def optimizer_variables(optimizer: keras.Optimizer) -> dict[str, Any]:
    return {variable.path: variable for variable in optimizer.variables}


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
