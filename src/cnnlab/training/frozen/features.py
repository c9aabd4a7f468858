"""Runs the frozen part of a network once for each view of each image, into the cache."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from cnnlab.backend import SMALLEST_BATCH
from cnnlab.data.images.parallel.threads import in_threads
from cnnlab.data.rows import cached_rows
from cnnlab.data.splitting.sampling import Rows
from cnnlab.progress import Progress
from cnnlab.training.batches import TrainingData
from cnnlab.training.devices.device import ON_TENSORFLOW

# Each call rearranges the kernels, so smaller batches are slower.
_VALUES_PER_BATCH = 24 * 192 * 192 * 3


def outputs(model: keras.Model, inputs: NDArray[Any], rows: Rows) -> Iterator[NDArray[np.float32]]:
    size = min(max(_VALUES_PER_BATCH // math.prod(inputs.shape[1:]), SMALLEST_BATCH), 256)

    def run(start: int) -> NDArray[np.float32]:
        batch = rows[start : start + size]
        # The last batch is filled up, since a new shape would be traced again.
        filled = np.asarray(inputs[np.resize(batch, size)], np.float32)
        return np.asarray(model.predict_on_batch(filled), np.float32)[: len(batch)]

    yield run(0)
    # A second batch fills the cores that one batch's small steps leave idle. JAX allows only one.
    starts, at_once = range(size, len(rows), size), 2 if ON_TENSORFLOW else 1
    yield from in_threads(lambda some: list(map(run, some)), starts, at_once, 1)


def as_features(
    model: keras.Model, data: TrainingData, rule: object, progress: Progress
) -> TrainingData:
    """Return the data as `model` puts it out. `rule` names all but the image that it depends on."""
    trained, used = len(data.train), np.concatenate([data.train, data.validation])

    def view(number: int, rows: Rows) -> NDArray[Any]:
        def compute(missing: Rows) -> Iterator[NDArray[np.float32]]:
            with progress.task("Computing features", len(missing)) as advance:
                for batch in outputs(model, data.views[number], rows[missing]):
                    advance(len(batch))
                    yield batch

        keys, shape = data.digests[rows], tuple(model.output.shape[1:])
        return cached_rows("features", (rule, number), keys, shape, np.float16, compute)

    return replace(
        data,
        # Validation uses the first view only.
        views=[view(number, data.train if number else used) for number in range(len(data.views))],
        digests=data.digests[used],
        labels=data.labels[used],
        groups=data.groups[used],
        train=np.arange(trained),
        validation=np.arange(trained, len(used)),
    )
