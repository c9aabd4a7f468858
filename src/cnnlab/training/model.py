"""The Keras model that `fit` trains."""

from functools import partial
from typing import Any

import keras

from cnnlab.backend import SMALLEST_BATCH
from cnnlab.config.schema import Config
from cnnlab.config.training import scaled
from cnnlab.tasks.registry import TASKS
from cnnlab.training import augment
from cnnlab.training.metrics import training_metrics
from cnnlab.training.optimizers.building import Rate, build_optimizer


class TrainingModel(keras.Model):  # type: ignore[misc]
    """The network behind the augmentation, which thus runs on the training device."""

    def __init__(
        self, network: keras.Model, config: Config, images: int, rate: Rate, xla: bool
    ) -> None:
        super().__init__(name="training", dtype="float32")
        self.network, self.augment = network, config.augment
        self.scale = 1.0
        self.doubles = config.train.batch_size < SMALLEST_BATCH and not xla
        if min(config.train.scales) < 1:
            network.input_spec = None  # Its layers take any size.
        task = TASKS[config.data.task]
        self.image_losses = partial(keras.losses.get(task.loss), from_logits=True)
        self.add_state(config, images)
        self.built = True
        optimizer = build_optimizer(config, rate, network.trainable_weights)
        if any(layer.compute_dtype == "float16" for layer in network.layers):
            optimizer = keras.optimizers.LossScaleOptimizer(optimizer, name="loss_scale")
        balanced = config.train.monitor == "val_balanced_accuracy"
        self.compile(
            optimizer=optimizer,
            loss=partial(self.image_losses, label_smoothing=config.train.label_smoothing),
            metrics=training_metrics(task, network.output.shape[-1], balanced),
            jit_compile=xla,
        )
        optimizer.build(self.trainable_variables)

    def add_state(self, config: Config, images: int) -> None:
        """A subclass adds its own layers here, as Keras allows none later."""

    def call(self, batch: augment.Batch, training: bool = False) -> Any:
        return self.logits(self.images(batch, training), training)

    def logits(self, images: Any, training: bool) -> Any:
        if not self.doubles:
            return self.network(images, training=training)
        # A copy of a lone image changes neither BatchNorm's statistics nor the gradient.
        return self.network(keras.ops.concatenate([images, images]), training=training)[:1]

    def images(self, batch: augment.Batch, training: bool) -> Any:
        images = augment.apply(self.augment, batch)
        if not training or self.scale == 1:
            return images
        return keras.ops.image.resize(images, scaled(images.shape[1:3], self.scale))

    def optimizer_state(self) -> dict[str, Any]:
        """All that an exact resume needs beside the network's weights."""
        return {variable.path: variable for variable in self.optimizer.variables}
