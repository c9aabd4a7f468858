"""Hands NumPy batches to TensorFlow."""

from collections.abc import Callable, Iterator
from typing import Any

import keras
import tensorflow as tf

Shard = Callable[[int, int, int], Any]


def as_dataset(shard: Shard, length: int, strategy: Any) -> Any:
    """`shard(batch, replica, replicas)` gives a replica's part; a worker prepares only its own."""

    def for_worker(context: Any) -> Any:
        replicas = context.num_replicas_in_sync
        local = replicas // context.num_input_pipelines
        mine = range(context.input_pipeline_id * local, (context.input_pipeline_id + 1) * local)

        def parts() -> Iterator[Any]:
            return (shard(index, replica, replicas) for index in range(length) for replica in mine)

        specs = keras.tree.map_structure(
            lambda array: tf.TensorSpec((None, *array.shape[1:]), array.dtype), next(parts())
        )
        # A fixed buffer keeps memory flat, and needs no tuning thread to wait for at the end.
        options = tf.data.Options()
        options.autotune.enabled = False
        dataset = tf.data.Dataset.from_generator(parts, output_signature=specs)
        return dataset.prefetch(2 * local).with_options(options)

    if strategy is None:
        return for_worker(tf.distribute.InputContext())
    return strategy.distribute_datasets_from_function(for_worker)
