"""Batches as a pure function of the seed, the epoch and the step."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import ceil
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from cnnlab.config.schema import Augment
from cnnlab.data.labels import LabelSets
from cnnlab.data.splitting.sampling import Rows
from cnnlab.training.augment import Batch, Floats, draw, mixed_targets

_ORDER, _AUGMENTATION, _SIDE = range(3)


@dataclass(frozen=True)
class TrainingData:
    """Inputs and labels by row. Each view is the pixels, or features computed from them."""

    views: Sequence[NDArray[Any]]
    digests: NDArray[np.uint64]
    """Of each image's pixels."""
    labels: Rows
    label_sets: LabelSets
    groups: Rows
    train: Rows
    validation: Rows
    weights: Floats | None = None
    """In the loss, of an image with each set of labels."""

    def targets(self, rows: Rows) -> Floats:
        return self.label_sets.targets(self.labels[rows]).astype(np.float32)


def steps_per_epoch(count: int, batch_size: int) -> int:
    return ceil(count / batch_size)


class TrainingBatches(keras.utils.PyDataset):  # type: ignore[misc]
    """Every batch of the given epochs in one sequence, so that prefetching never restarts."""

    def __init__(
        self, data: TrainingData, augment: Augment, batch_size: int, seed: int, epochs: range
    ) -> None:
        super().__init__()
        self.data, self.augment, self.seed, self.epochs = data, augment, seed, epochs
        self.steps = steps_per_epoch(len(data.train), batch_size)
        # Drawn once, so that each image then alternates between its two sides.
        self.first_side = np.random.default_rng([seed, _SIDE]).integers(2, size=len(data.labels))
        self.rows_by_step = lru_cache(maxsize=1)(self._rows_by_step)

    def __len__(self) -> int:
        return len(self.epochs) * self.steps

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        return self.shard(index, 0, 1)

    def shard(self, index: int, replica: int, replicas: int) -> tuple[Any, ...]:
        epoch, step = self.epochs[index // self.steps], index % self.steps
        rows = self.rows_by_step(epoch)[step][replica::replicas]
        rng = np.random.default_rng([self.seed, _AUGMENTATION, epoch, step, replica])
        batch = self._inputs(rows, epoch, rng) | {"row": rows.astype(np.int32)}
        targets = mixed_targets(self.data.targets(rows), batch)
        if self.data.weights is None:
            return batch, targets
        weights = self.data.weights[self.data.labels[rows], None]
        return batch, targets, mixed_targets(weights, batch)[:, 0]

    def _rows_by_step(self, epoch: int) -> list[Rows]:
        # Equal batches: a small last one would spoil BatchNorm's statistics.
        order = np.random.default_rng([self.seed, _ORDER, epoch]).permutation(self.data.train)
        return np.array_split(order, self.steps)

    def _inputs(self, rows: Rows, epoch: int, rng: np.random.Generator) -> Batch:
        views = self.data.views
        odd = (self.first_side[rows] + epoch) % 2
        if views[0].dtype == np.uint8:
            return draw(self.augment, views[0][rows], odd == 1, rng)
        chosen = zip(odd % len(views), rows, strict=True)
        return {"image": np.stack([views[view][row] for view, row in chosen])}


class ValidationBatches(keras.utils.PyDataset):  # type: ignore[misc]
    def __init__(self, data: TrainingData, batch_size: int) -> None:
        super().__init__()
        self.data = data
        rows = data.validation
        self.batches = np.array_split(rows, steps_per_epoch(len(rows), batch_size))

    def __len__(self) -> int:
        return len(self.batches)

    def __getitem__(self, index: int) -> tuple[Batch, Floats]:
        return self.shard(index, 0, 1)

    def shard(self, index: int, replica: int, replicas: int) -> tuple[Batch, Floats]:
        rows = self.batches[index][replica::replicas]
        return {"image": self.data.views[0][rows]}, self.data.targets(rows)
