"""Training on several devices and machines."""

import zlib
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from cnnlab.errors import RunError
from cnnlab.nn.trainee import Trainee

Shard = Callable[[int, int, int], Any]


class DistributedTrainee(Trainee):
    """Mends Keras's `fit` under MultiWorkerMirroredStrategy (its issues 20329 and 20585)."""

    def build_for(self, batch: tuple[Any, ...]) -> None:
        self._symbolic_build(data_batch=batch)

    def _maybe_symbolic_build(self, *_: Any, **__: Any) -> None:
        """Keras would average a batch over the workers just to learn its shapes."""

    def train_step(self, data: Any) -> Any:
        return self._reducible(super().train_step(data))

    def test_step(self, data: Any) -> Any:
        return self._reducible(super().test_step(data))

    def _reducible(self, logs: dict[str, Any]) -> dict[str, Any]:
        # Across workers, Keras reduces each log over its first axis, which a scalar lacks.
        if not _has_several_workers(self.distribute_strategy):
            return logs
        return {name: value[None] for name, value in logs.items()}


def sharded(strategy: Any, shard: Shard, length: int) -> Any:
    """Each worker prepares only its own replicas' parts: `shard(batch, replica, replicas)`."""

    def for_worker(context: Any) -> Any:
        replicas = context.num_replicas_in_sync
        local = replicas // context.num_input_pipelines
        mine = range(context.input_pipeline_id * local, (context.input_pipeline_id + 1) * local)

        def parts() -> Iterator[Any]:
            return (shard(index, replica, replicas) for index in range(length) for replica in mine)

        specs = keras.tree.map_structure(
            lambda array: tf.TensorSpec((None, *array.shape[1:]), array.dtype), next(parts())
        )
        return tf.data.Dataset.from_generator(parts, output_signature=specs).prefetch(2 * local)

    return strategy.distribute_datasets_from_function(for_worker)


def require_agreement(strategy: Any, description: str) -> None:
    """Workers with other data, settings or checkpoints would train a wrong model, silently."""
    mine = np.array([zlib.crc32(description.encode())], np.int64)
    everyone = strategy.gather(strategy.run(lambda: tf.constant(mine)), axis=0).numpy()
    if (everyone != mine).any():
        raise RunError(
            "The workers differ in their data, settings or checkpoint. Give each the same command "
            "and data, and for `resume` the same run folder."
        )


def _has_several_workers(strategy: Any) -> bool:
    return bool(strategy.extended._in_multi_worker_mode())
