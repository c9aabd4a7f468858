"""Chooses the device, the precision and the threads."""

import os
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module

import keras
import tensorflow as tf

from cnnlab.config.schema import Runtime

# Failures of the machine rather than of the code.
OUT_OF_MEMORY = (MemoryError, tf.errors.ResourceExhaustedError)


@dataclass(frozen=True)
class Device:
    name: str
    precision: str
    threads: int

    @property
    def policy(self) -> str:
        return "float32" if self.precision == "float32" else f"mixed_{self.precision}"


def prepare_device(runtime: Runtime) -> Device:
    # TensorFlow fixes its thread pools at its first operation; a later run shares them.
    with suppress(RuntimeError):
        tf.config.threading.set_intra_op_parallelism_threads(runtime.threads or _usable_cores())
        tf.config.threading.set_inter_op_parallelism_threads(1)
    threads = tf.config.threading.get_intra_op_parallelism_threads() or _usable_cores()
    if gpus := tf.config.list_physical_devices("GPU"):
        details = tf.config.experimental.get_device_details(gpus[0])
        name = f"GPU ({details.get('device_name', 'unnamed')})"
        fastest = "bfloat16" if details.get("compute_capability", (0, 0))[0] >= 8 else "float16"
    else:
        tf.config.experimental.enable_op_determinism()
        name, fastest = "CPU", "bfloat16" if _has_native_bfloat16() else "float32"
    return Device(name, fastest if runtime.precision == "auto" else runtime.precision, threads)


def library_versions() -> dict[str, str]:
    return {"tensorflow": tf.__version__, "keras": keras.__version__}


def _usable_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def _has_native_bfloat16() -> bool:
    # TensorFlow's own check also says yes where bfloat16 is emulated, and slow.
    features = import_module("numpy._core._multiarray_umath").__cpu_features__
    return bool(features.get("AVX512BF16")) and os.environ.get("TF_ENABLE_ONEDNN_OPTS") != "0"
