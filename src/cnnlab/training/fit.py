"""Training, through Keras's `fit`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import keras

from cnnlab.config.schema import Config
from cnnlab.models import weights
from cnnlab.progress import Progress
from cnnlab.runs.checkpoint import Checkpoint
from cnnlab.runs.history import plateau_factor, should_stop
from cnnlab.training import callbacks
from cnnlab.training.batches import Examples, TrainingBatches, ValidationBatches
from cnnlab.training.devices.device import ON_TENSORFLOW, Device
from cnnlab.training.optimizers.building import Rate
from cnnlab.training.trainee import Trainee


@dataclass(frozen=True)
class Trainable:
    """The part of a network that `fit` runs, and that part's input."""

    config: Config
    device: Device
    network: keras.Model
    examples: Examples


def fit(
    part: Trainable,
    state: Checkpoint,
    save: Callable[[Checkpoint], None],
    progress: Progress,
    more_callbacks: Sequence[keras.callbacks.Callback] = (),
) -> Checkpoint:
    """Train from `state` to the end, calling `save` after each epoch."""
    config, train = part.config, part.config.train
    epochs = range(len(state.history), train.epochs)
    if not epochs or should_stop(state.recent_history, train):
        return state
    batches = TrainingBatches(part.examples, config.augment, train.batch_size, config.seed, epochs)
    factor = plateau_factor(state.recent_history, train.plateau)
    rate = Rate(train, train.epochs * batches.steps, factor)
    trainee = _trainee(part, rate, batches)
    if state.history:
        weights.write(weights.model_variables(trainee.network), state.last)
        weights.write(trainee.optimizer_state(), state.optimizer)
    recorder = callbacks.Recorder(state, rate, save)
    # One bar over all remaining steps, so that its time left is the run's.
    with part.device.deterministic(), progress.task("Training", len(batches)) as advance:
        trainee.fit(
            _placed(batches, part.device),
            **_validation(part),
            initial_epoch=epochs.start,
            epochs=epochs.stop,
            steps_per_epoch=batches.steps,
            shuffle=False,
            verbose=0,
            callbacks=[
                callbacks.Reseed(config.seed),
                callbacks.StopOnNonFinite(train),
                recorder,
                callbacks.ReduceOnPlateau(recorder),
                callbacks.EarlyStop(recorder),
                callbacks.ShowProgress(recorder, progress, advance),
                *more_callbacks,
            ],
        )
    return recorder.state


def _trainee(part: Trainable, rate: Rate, batches: TrainingBatches) -> Trainee:
    images = len(part.examples.labels)
    if part.device.strategy is None:
        return Trainee(part.network, part.config, images, rate, part.device.uses_xla)
    from cnnlab.training.devices.tf_distribute import DistributedTrainee

    # Only this copy is distributed, so all else that a run does needs no other worker.
    with part.device.strategy.scope():
        network = keras.models.clone_model(part.network, recursive=True)
        trainee = DistributedTrainee(network, part.config, images, rate, xla=False)
        trainee.build_for(batches[0])
    network.set_weights(part.network.get_weights())
    return trainee


def _validation(part: Trainable) -> dict[str, Any]:
    if not len(part.examples.validation):
        return {}
    batches = ValidationBatches(part.examples, part.config.train.batch_size)
    return {"validation_data": _placed(batches, part.device), "validation_steps": len(batches)}


def _placed(batches: TrainingBatches | ValidationBatches, device: Device) -> Any:
    if not ON_TENSORFLOW:
        return batches
    from cnnlab.training.devices.tf_input import as_dataset

    return as_dataset(batches.shard, len(batches), device.strategy)
