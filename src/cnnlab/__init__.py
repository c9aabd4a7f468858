"""Train CNN image classifiers from YAML configs."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cnnlab.workflows.api import (
        Classifier,
        CnnlabError,
        Prediction,
        Run,
        evaluate,
        load,
        resume,
        train,
    )

__all__ = ["Classifier", "CnnlabError", "Prediction", "Run", "evaluate", "load", "resume", "train"]

# These libraries read their switch when imported, and this file runs before any other of cnnlab's.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `cnnlab --help` imports no NumPy.
    if name not in __all__:
        raise AttributeError(f"module 'cnnlab' has no attribute '{name}'")
    return getattr(import_module("cnnlab.workflows.api"), name)
