"""Starts Keras quietly, with the settings that its backend reads only at start-up."""

import gc
import logging
import os
import pickle
import platform
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec

from cnnlab.errors import ConfigError, RunError
from cnnlab.progress import SILENT, Progress

# For a batch of one, TensorFlow gives oneDNN a layout that only its slowest kernel takes.
SMALLEST_BATCH = 2


def start(backend: str = "tensorflow", progress: Progress = SILENT) -> None:
    """Call this before importing anything that uses Keras, whose backend is then fixed."""
    keras = sys.modules.get("keras")
    if keras is not None and keras.backend.backend() != backend:
        raise ConfigError(
            f"This needs Keras on {backend}, but it is already loaded on "
            f"{keras.backend.backend()}. Use a new Python process."
        )
    if find_spec(backend) is None:
        raise ConfigError(f"Training on {backend} needs a package: pip install {backend}")
    os.environ["KERAS_BACKEND"] = backend
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # Otherwise tf2onnx copies the whole graph before each of its many passes.
    os.environ.setdefault("TF2ONNX_CATCH_ERRORS", "FALSE")
    if platform.machine().lower() in ("x86_64", "amd64"):
        # TensorFlow leaves oneDNN off on AVX2 processors, where it is much faster too.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    with progress.task("Loading Keras"), held_back_stderr(), _collector_paused():
        import_module("keras")
        if backend == "tensorflow":
            import_module("tensorflow").config.list_physical_devices()
    logging.getLogger("tensorflow").setLevel("ERROR")


def on_tensorflow[Result](function: Callable[..., Result], *arguments: object) -> Result:
    """Call a function that needs Keras on TensorFlow: in a new process, if this one has JAX."""
    if sys.modules["keras"].backend.backend() == "tensorflow":
        return function(*arguments)
    words = [sys.executable, "-P", "-m", __name__]
    done = subprocess.run(words, input=pickle.dumps((function, arguments)), capture_output=True)
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise RunError(f"Export failed: {reason} Then run `cnnlab resume`.")
    result: Result = pickle.loads(done.stdout)
    return result


@contextmanager
def _collector_paused() -> Iterator[None]:
    """The import makes a million lasting objects, and searching them takes a sixth of its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@contextmanager
def held_back_stderr() -> Iterator[None]:
    """Native code logs to the descriptor itself. Its text is shown only if loading fails."""
    sys.stderr.flush()
    original = os.dup(2)
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), 2)
        try:
            yield
        except Exception:
            held.seek(0)
            os.write(original, held.read())
            raise
        finally:
            os.dup2(original, 2)
            os.close(original)


if __name__ == "__main__":  # Started by `on_tensorflow`.
    answer = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    start()
    called, given = pickle.load(sys.stdin.buffer)
    with answer:
        pickle.dump(called(*given), answer)
