"""Which Keras backend `cnnlab.nn` loads. Keras fixes it for the whole process."""

import sys
from importlib.util import find_spec

from cnnlab.errors import ConfigError

chosen = "tensorflow"


def choose(name: str) -> None:
    global chosen
    keras = sys.modules.get("keras")
    if keras is not None and keras.backend.backend() != name:
        raise ConfigError(
            f"This needs Keras on {name}, but it is already loaded on {keras.backend.backend()}. "
            "Use a new Python process."
        )
    if find_spec(name) is None:
        raise ConfigError(f"runtime.backend is {name}, which needs a package: pip install {name}")
    chosen = name
