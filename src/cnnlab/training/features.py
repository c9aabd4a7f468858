"""Runs the frozen part of a network once for each view of each image, into the cache."""

import math
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from cnnlab.backend import SMALLEST_BATCH
from cnnlab.data.cache import cached
from cnnlab.progress import Progress
from cnnlab.training.batches import Examples, Rows

# Small enough for the feature maps to stay in the processor's cache.
_VALUES_PER_BATCH = 8 * 224 * 224 * 3


def outputs(model: keras.Model, inputs: NDArray[Any], rows: Rows) -> Iterator[NDArray[np.float32]]:
    size = min(max(_VALUES_PER_BATCH // math.prod(inputs.shape[1:]), SMALLEST_BATCH), 256)
    for start in range(0, len(rows), size):
        batch = rows[start : start + size]
        # The last batch is filled up, since a new shape would be traced again.
        filled = np.asarray(inputs[np.resize(batch, size)], np.float32)
        yield np.asarray(model.predict_on_batch(filled), np.float32)[: len(batch)]


def through(model: keras.Model, examples: Examples, key: object, progress: Progress) -> Examples:
    """Return the examples as `model` puts them out. `key` names all that they depend on."""
    trained = len(examples.train)
    everything = np.concatenate([examples.train, examples.validation])
    # Validation uses the first view only.
    rows = [everything, *[examples.train] * (len(examples.views) - 1)]
    shape = (sum(map(len, rows)), *model.output.shape[1:])

    def write(folder: Path) -> None:
        with (
            (folder / "features").open("wb") as file,
            progress.task("Computing features", shape[0]) as advance,
        ):
            for view, view_rows in zip(examples.views, rows, strict=True):
                for batch in outputs(model, view, view_rows):
                    file.write(batch.astype(np.float16).tobytes())
                    advance(len(batch))
            file.flush()
            os.fsync(file.fileno())

    folder = cached("features", (key, shape), 2 * math.prod(shape), write)
    features = np.memmap(folder / "features", np.float16, "r", shape=shape)
    return replace(
        examples,
        views=np.split(features, np.cumsum([len(view_rows) for view_rows in rows[:-1]], dtype=int)),
        labels=examples.labels[everything],
        train=np.arange(trained),
        validation=np.arange(trained, len(everything)),
    )
