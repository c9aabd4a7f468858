"""Keras callbacks whose only state is the history, so that a resumed run decides the same."""

import math
import time
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import numpy as np

from cnnlab.config.training import Train
from cnnlab.errors import RunError
from cnnlab.models import weights
from cnnlab.progress import Advance, Progress
from cnnlab.runs.checkpoint import Checkpoint
from cnnlab.runs.history import Row, best_index, plateau_factor, should_stop
from cnnlab.training.optimizers.building import Rate

Logs = dict[str, Any]


def loggers(train: Train, folder: Path) -> list[keras.callbacks.Callback]:
    if not train.tensorboard:
        return []
    return [keras.callbacks.TensorBoard(str(folder / "tensorboard"), write_graph=False)]


class Reseed(keras.callbacks.Callback):  # type: ignore[misc]
    """A layer's random stream is a key and a count of steps; each epoch starts one of its own."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self.seed = seed

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        states = [v for v in self.model.network.variables if v.name == "seed_generator_state"]
        for number, state in enumerate(states):
            state.assign([zlib.crc32(f"{self.seed}/{number}/{epoch}".encode()) >> 1, 0])


class ScalePictures(keras.callbacks.Callback):  # type: ignore[misc]
    def __init__(self, train: Train) -> None:
        super().__init__()
        self.train = train

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        if (scale := self.train.scale_in(epoch)) != self.model.scale:
            self.model.scale = scale
            self.model.make_train_function(force=True)


class StopOnNonFinite(keras.callbacks.Callback):  # type: ignore[misc]
    def __init__(self, train: Train) -> None:
        super().__init__()
        self.train = train
        self.epoch = self.step = 0

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self.epoch = epoch + 1

    def on_train_batch_end(self, batch: int, logs: Logs) -> None:
        self.step = batch + 1
        self._require(math.isfinite(logs["loss"]))

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        # The last update of an epoch shows in no training loss.
        self._require(math.isfinite(logs.get("val_loss", 0)))
        self._require(all(np.isfinite(w.numpy()).all() for w in self.model.weights))

    def _require(self, finite: bool) -> None:
        if not finite:
            rate = self.train.learning_rate
            raise RunError(
                f"The loss stopped being finite at step {self.step} of epoch {self.epoch}. The "
                f"likely cause is too high a learning rate: try --set train.learning_rate="
                f"{rate / 10:g}. The checkpoint of any earlier epoch is kept."
            )


class Recorder(keras.callbacks.Callback):  # type: ignore[misc]
    """Adds each epoch to the history, keeps the best weights, and hands the state to `save`."""

    def __init__(self, state: Checkpoint, rate: Rate, save: Callable[[Checkpoint], None]) -> None:
        super().__init__()
        self.state, self.rate, self.save = state, rate, save

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self.started = time.perf_counter()
        self.first_rate = float(self.rate(self.model.optimizer.iterations))

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        row: Row = {"epoch": epoch + 1} | {key: float(value) for key, value in logs.items()}
        row |= {"learning_rate": self.first_rate, "seconds": time.perf_counter() - self.started}
        history = (*self.state.history, row)
        last = weights.read(weights.model_variables(self.model.network))
        is_best = best_index(history, self.rate.train.monitor) == epoch
        self.state = replace(
            self.state,
            history=history,
            last=last,
            best=last if is_best else self.state.best,
            optimizer=weights.read(self.model.optimizer_state()),
        )
        self.save(self.state)


class ReduceOnPlateau(keras.callbacks.Callback):  # type: ignore[misc]
    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self.recorder = recorder

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        rate = self.recorder.rate
        factor = plateau_factor(self.recorder.state.recent_history, rate.train.plateau)
        if factor != rate.plateau_factor:
            rate.plateau_factor = factor
            # The factor is a constant of the traced step; plateaus are rare enough to trace again.
            self.model.make_train_function(force=True)


class EarlyStop(keras.callbacks.Callback):  # type: ignore[misc]
    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self.recorder = recorder

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        if should_stop(self.recorder.state.recent_history, self.recorder.rate.train):
            self.model.stop_training = True


class ShowProgress(keras.callbacks.Callback):  # type: ignore[misc]
    def __init__(self, recorder: Recorder, progress: Progress, advance: Advance) -> None:
        super().__init__()
        self.recorder, self.progress, self.advance = recorder, progress, advance

    def on_train_batch_end(self, batch: int, logs: Logs) -> None:
        self.advance(1)

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        self.progress.epoch(self.recorder.state.history[-1], self.params["epochs"])
