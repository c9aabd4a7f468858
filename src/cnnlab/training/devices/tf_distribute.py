"""Training on several devices and machines."""

import zlib
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from cnnlab.errors import RunError
from cnnlab.training.model import TrainingModel


class _Distributed(TrainingModel):
    """Mends Keras's `fit` under MultiWorkerMirroredStrategy (its issues 20329 and 20585)."""

    def _maybe_symbolic_build(self, *_: Any, **__: Any) -> None:
        """Keras would average a batch over the workers just to learn its shapes."""

    def train_step(self, data: Any) -> Any:
        logs = super().train_step(data)
        # Keras lets each replica keep BatchNorm statistics of its own shard.
        if moving := [w for w in self.network.weights if w.name.startswith("moving_")]:
            local = [tf.identity(weight.value) for weight in moving]
            means = tf.distribute.get_replica_context().all_reduce("MEAN", local)
            for weight, mean in zip(moving, means, strict=True):
                weight.assign(mean)
        return self._reducible(logs)

    def test_step(self, data: Any) -> Any:
        return self._reducible(super().test_step(data))

    def _reducible(self, logs: dict[str, Any]) -> dict[str, Any]:
        # Across workers, Keras reduces each log over its first axis, which a scalar lacks.
        if not _has_several_workers(self.distribute_strategy):
            return logs
        return {name: value[None] for name, value in logs.items()}


def distributed(
    kind: type[TrainingModel], strategy: Any, network: keras.Model, batch: Any, *arguments: Any
) -> TrainingModel:
    """Only this copy is distributed, so all else that a run does needs no other worker."""
    with strategy.scope():
        copy = keras.models.clone_model(network, recursive=True)
        model: TrainingModel = type("Distributed", (_Distributed, kind), {})(
            copy, *arguments, False
        )
        model._symbolic_build(data_batch=batch)
    copy.set_weights(network.get_weights())
    return model


def require_agreement(strategy: Any, description: str) -> None:
    if not _has_several_workers(strategy):
        return
    mine = np.array([zlib.crc32(description.encode())], np.int64)
    everyone = strategy.gather(strategy.run(lambda: tf.constant(mine)), axis=0).numpy()
    if (everyone != mine).any():
        raise RunError(
            "The workers differ in their data, settings or checkpoint. Give each the same command "
            "and data, and for `resume` the same run folder."
        )


def _has_several_workers(strategy: Any) -> bool:
    return bool(strategy.extended._in_multi_worker_mode())
