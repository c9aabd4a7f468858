"""Training, through Keras's `fit`."""

from collections.abc import Callable, Sequence
from typing import Any

import keras

from cnnlab.config.schema import Augment, Config
from cnnlab.nn import augment, callbacks, weights
from cnnlab.nn.batches import Examples, TrainingBatches, ValidationBatches
from cnnlab.nn.metrics import training_metrics
from cnnlab.nn.optimizers import Rate, build_optimizer
from cnnlab.progress import Progress
from cnnlab.runs.checkpoint import Checkpoint
from cnnlab.runs.history import plateau_factor, should_stop


class Trainee(keras.Model):  # type: ignore[misc]
    """The network behind the augmentation, which thus runs on the training device."""

    def __init__(self, network: keras.Model, settings: Augment) -> None:
        super().__init__(name="trainee", dtype="float32")
        self.network, self.settings = network, settings
        self.built = True

    def call(self, batch: augment.Batch, training: bool = False) -> Any:
        return self.network(augment.apply(self.settings, batch), training=training)


def fit(
    network: keras.Model,
    examples: Examples,
    config: Config,
    state: Checkpoint,
    save: Callable[[Checkpoint], None],
    progress: Progress,
    more_callbacks: Sequence[keras.callbacks.Callback] = (),
) -> Checkpoint:
    """Train from `state` to the end, calling `save` after each epoch."""
    train = config.train
    epochs = range(len(state.history), train.epochs)
    if not epochs or should_stop(state.recent_history, train):
        return state
    batches = TrainingBatches(examples, config.augment, train.batch_size, config.seed, epochs)
    factor = plateau_factor(state.recent_history, train.plateau)
    rate = Rate(train, train.epochs * batches.steps, factor)
    trainee = compiled(network, config, rate, examples.classes)
    if state.history:
        weights.write(weights.model_variables(network), state.last)
        weights.write(weights.optimizer_variables(trainee.optimizer), state.optimizer)
    validation = ValidationBatches(examples, train.batch_size) if len(examples.validation) else None
    recorder = callbacks.Recorder(state, rate, save)
    # One bar over all remaining steps, so that its time left is the run's.
    with progress.task("Training", len(batches)) as advance:
        trainee.fit(
            batches,
            validation_data=validation,
            initial_epoch=epochs.start,
            epochs=epochs.stop,
            steps_per_epoch=batches.steps,
            shuffle=False,
            verbose=0,
            callbacks=[
                callbacks.ReseedDropout(),
                callbacks.StopOnNonFinite(train),
                recorder,
                callbacks.ReduceOnPlateau(recorder),
                callbacks.EarlyStop(recorder),
                callbacks.ShowProgress(recorder, progress, advance),
                *more_callbacks,
            ],
        )
    return recorder.state


def compiled(network: keras.Model, config: Config, rate: Rate, classes: int) -> Trainee:
    optimizer = build_optimizer(config, rate, network.trainable_weights)
    if any(layer.compute_dtype == "float16" for layer in network.layers):
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer, name="loss_scale")
    trainee = Trainee(network, config.augment)
    trainee.compile(
        optimizer=optimizer,
        loss=keras.losses.CategoricalCrossentropy(
            from_logits=True, label_smoothing=config.train.label_smoothing
        ),
        metrics=training_metrics(classes, config.train.monitor == "val_balanced_accuracy"),
        jit_compile=False,
    )
    optimizer.build(trainee.trainable_variables)
    return trainee
