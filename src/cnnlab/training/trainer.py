"""Trains a network on its data, through Keras's `fit`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from cnnlab.config.resolved import Resolved
from cnnlab.data.listing import VALIDATION
from cnnlab.data.splitting.sampling import Rows
from cnnlab.models import weights
from cnnlab.models.networks import with_views
from cnnlab.progress import SILENT, Progress
from cnnlab.runs.checkpoint import Arrays, Checkpoint
from cnnlab.runs.history import plateau_factor, should_stop
from cnnlab.training import callbacks
from cnnlab.training.batches import TrainingBatches, TrainingData, ValidationBatches
from cnnlab.training.devices.device import Device
from cnnlab.training.frozen import features
from cnnlab.training.model import TrainingModel
from cnnlab.training.optimizers.building import Rate
from cnnlab.training.skip_easy import SkippingModel


@dataclass(frozen=True)
class Trainer:
    config: Resolved
    device: Device
    network: keras.Model
    """The part of the network that runs in each step."""
    data: TrainingData
    """That part's input."""
    begin: Callable[[Trainer], None] = lambda _: None
    """Sets the first weights that depend on the training images."""

    def fit(
        self,
        state: Checkpoint,
        save: Callable[[Checkpoint], None] = lambda _: None,
        progress: Progress = SILENT,
        more_callbacks: Sequence[keras.callbacks.Callback] = (),
    ) -> Checkpoint:
        """Train from `state` to the end, calling `save` after each epoch."""
        config, train = self.config, self.config.train
        epochs = range(len(state.history), train.epochs)
        if not epochs or should_stop(state.recent_history, train):
            return state
        if not state.history:
            self.begin(self)
        batches = self.batches(epochs)
        factor = plateau_factor(state.recent_history, train.plateau)
        rate = Rate(train, train.epochs * batches.steps, factor)
        model = self.model(rate, batches)
        if state.history:
            weights.write(weights.model_variables(model.network), state.last)
            weights.write(model.optimizer_state(), state.optimizer)
        recorder = callbacks.Recorder(state, rate, save)
        # One bar over all remaining steps, so that its time left is the run's.
        with self.device.deterministic(), progress.task("Training", len(batches)) as advance:
            model.fit(
                self.device.placed(batches),
                **self._validation(),
                initial_epoch=epochs.start,
                epochs=epochs.stop,
                steps_per_epoch=batches.steps,
                shuffle=False,
                verbose=0,
                callbacks=[
                    callbacks.Reseed(config.seed),
                    callbacks.ScalePictures(train),
                    callbacks.StopOnNonFinite(train),
                    recorder,
                    callbacks.ReduceOnPlateau(recorder),
                    callbacks.EarlyStop(recorder),
                    callbacks.ShowProgress(recorder, progress, advance),
                    *more_callbacks,
                ],
            )
        return recorder.state

    def logits(self, arrays: Arrays, rows: Rows) -> NDArray[np.float32]:
        weights.write(weights.model_variables(self.network), arrays)
        network = with_views(self.config.model, self.network)
        return np.concatenate(list(features.outputs(network, self.data.views[0], rows)))

    def held_out(self, state: Checkpoint) -> tuple[str, NDArray[np.float32]] | None:
        """Return a split, and its logits from a model that was not trained on it."""
        rows = self.data.validation
        return (VALIDATION, self.logits(state.best, rows)) if len(rows) else None

    def features(self) -> NDArray[Any] | None:
        """Return what the output layer reads for each training image, if that is at hand."""
        view = self.data.views[0]
        return view[: len(self.data.train)] if view.ndim == 2 else None

    def fitted_config(self, state: Checkpoint) -> Resolved:
        """Return the config with what training itself has chosen."""
        return self.config

    def batches(self, epochs: range) -> TrainingBatches:
        config = self.config
        return TrainingBatches(
            self.data, config.augment, config.train.batch_size, config.seed, epochs
        )

    def model(self, rate: Rate, batches: TrainingBatches) -> TrainingModel:
        kind = SkippingModel if self.config.train.skip_easy else TrainingModel
        arguments = self.config, len(self.data.labels), rate
        if self.device.strategy is None:
            return kind(self.network, *arguments, self.device.uses_xla)
        from cnnlab.training.devices.tf_distribute import distributed

        return distributed(kind, self.device.strategy, self.network, batches[0], *arguments)

    def _validation(self) -> dict[str, Any]:
        if not len(self.data.validation):
            return {}
        batches = ValidationBatches(self.data, self.config.train.batch_size)
        return {"validation_data": self.device.placed(batches), "validation_steps": len(batches)}
