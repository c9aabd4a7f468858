"""TensorFlow's threads, devices and distribution strategies."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import config as switches

from cnnlab.config.schema import Runtime
from cnnlab.errors import ConfigError

WORKER_TIMEOUT_SECONDS = 120
OUT_OF_MEMORY = (MemoryError, tf.errors.ResourceExhaustedError)
LOST_WORKER = (
    tf.errors.UnavailableError,
    tf.errors.DeadlineExceededError,
    tf.errors.AbortedError,
    tf.errors.CancelledError,
)


def configure(runtime: Runtime, threads: int, steps_at_once: int) -> tuple[int, Any]:
    """Return the threads in effect, and the strategy if one is asked for."""
    # TensorFlow fixes its thread pools at its first operation; a later run shares them.
    with suppress(RuntimeError):
        tf.config.threading.set_intra_op_parallelism_threads(threads)
        if runtime.strategy == "none" and first_gpu() is None:
            tf.config.threading.set_inter_op_parallelism_threads(steps_at_once)
    threads = tf.config.threading.get_intra_op_parallelism_threads() or threads
    if runtime.strategy == "none":
        return threads, None
    try:
        return threads, _mirrored(runtime) if runtime.strategy == "mirrored" else _multi_worker()
    except (RuntimeError, ValueError, KeyError, tf.errors.OpError) as error:
        raise ConfigError(
            f"Cannot start the {runtime.strategy} strategy: {str(error).splitlines()[0]} Check "
            "TF_CONFIG, and start from a process that has not used TensorFlow yet."
        ) from None


def first_gpu() -> tuple[str, int] | None:
    """Return its name and major compute capability."""
    for gpu in tf.config.list_physical_devices("GPU"):
        details = tf.config.experimental.get_device_details(gpu)
        return details.get("device_name", "unnamed"), details.get("compute_capability", [0])[0]
    return None


@contextmanager
def deterministic() -> Iterator[None]:
    """Left on, it would make the caller's own unseeded random operations fail."""
    was_on = switches.is_op_determinism_enabled()
    switches.enable_op_determinism()
    try:
        yield
    finally:
        if not was_on:
            switches.disable_op_determinism()


def _mirrored(runtime: Runtime) -> Any:
    kind = "GPU" if first_gpu() else "CPU"
    if kind == "CPU":
        parts = [tf.config.LogicalDeviceConfiguration()] * (runtime.devices or 1)
        tf.config.set_logical_device_configuration(tf.config.list_physical_devices(kind)[0], parts)
    return tf.distribute.MirroredStrategy(tf.config.list_logical_devices(kind)[: runtime.devices])


def _multi_worker() -> Any:
    if not os.environ.get("TF_CONFIG"):
        raise ValueError("TF_CONFIG is not set.")
    options = tf.distribute.experimental.CommunicationOptions(
        timeout_seconds=WORKER_TIMEOUT_SECONDS
    )
    return tf.distribute.MultiWorkerMirroredStrategy(communication_options=options)
