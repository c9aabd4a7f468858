"""Chooses the device and the precision."""

import os
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

import keras

from cnnlab import machine
from cnnlab.config.schema import Runtime

ON_TENSORFLOW = keras.backend.backend() == "tensorflow"
OUT_OF_MEMORY: tuple[type[Exception], ...] = (MemoryError,)
LOST_WORKER: tuple[type[Exception], ...] = ()
if ON_TENSORFLOW:
    from cnnlab.training.devices import tf_device

    OUT_OF_MEMORY, LOST_WORKER = tf_device.OUT_OF_MEMORY, tf_device.LOST_WORKER


@dataclass(frozen=True)
class Device:
    name: str = "CPU"
    precision: str = "float32"
    threads: int = 1
    strategy: Any = field(default=None, repr=False)

    @property
    def policy(self) -> str:
        return "float32" if self.precision == "float32" else f"mixed_{self.precision}"

    @property
    def uses_xla(self) -> bool:
        """On a CPU, TensorFlow's own kernels are faster."""
        return not (ON_TENSORFLOW and self.name == "CPU")

    @property
    def replicas(self) -> int:
        return int(self.strategy.num_replicas_in_sync) if self.strategy else 1

    @property
    def is_chief(self) -> bool:
        return self.strategy is None or bool(self.strategy.extended.should_checkpoint)

    def deterministic(self) -> AbstractContextManager[None]:
        return nullcontext() if self.uses_xla else tf_device.deterministic()

    def placed(self, batches: Any) -> Any:
        if not ON_TENSORFLOW:
            return batches
        from cnnlab.training.devices.tf_input import as_dataset

        return as_dataset(batches.shard, len(batches), self.strategy)

    def require_agreement(self, *facts: object) -> None:
        """Workers with other data, settings or checkpoints would train a wrong model, silently."""
        if self.replicas > 1:
            from cnnlab.training.devices.tf_distribute import require_agreement

            require_agreement(self.strategy, repr(facts))


def prepare_device(runtime: Runtime, frozen: bool = False) -> Device:
    """A `frozen` network runs two batches at a time."""
    cores = machine.cores()
    if ON_TENSORFLOW:
        threads, strategy = tf_device.configure(runtime, runtime.threads or cores, 1 + frozen)
        gpu = tf_device.first_gpu()
    else:
        threads, strategy, gpu = cores, None, _first_jax_gpu()
    device = Device(threads=threads, strategy=strategy)
    if gpu:
        name, capability = gpu
        precision = "bfloat16" if capability >= 8 else "float16"
        device = replace(device, name=f"GPU ({name})", precision=precision)
    elif ON_TENSORFLOW and _has_native_bfloat16():
        device = replace(device, precision="bfloat16")
    return device if runtime.precision == "auto" else replace(device, precision=runtime.precision)


def library_versions() -> dict[str, str]:
    return {name: import_module(name).__version__ for name in (keras.backend.backend(), "keras")}


def _first_jax_gpu() -> tuple[str, int] | None:
    first = import_module("jax").devices()[0]
    if first.platform != "gpu":
        return None
    return first.device_kind, int(str(getattr(first, "compute_capability", "0")).split(".")[0])


def _has_native_bfloat16() -> bool:
    # TensorFlow's own check also says yes where bfloat16 is emulated, and slow.
    features = import_module("numpy._core._multiarray_umath").__cpu_features__
    return bool(features.get("AVX512BF16")) and os.environ.get("TF_ENABLE_ONEDNN_OPTS") != "0"
