"""The Keras model that `fit` trains."""

from typing import Any

import keras
from keras import ops

from cnnlab.config.schema import Config
from cnnlab.training import augment
from cnnlab.training.difficulty import Difficulty
from cnnlab.training.metrics import training_metrics
from cnnlab.training.optimizers.building import Rate, build_optimizer


class Trainee(keras.Model):  # type: ignore[misc]
    """The network behind the augmentation, which thus runs on the training device."""

    def __init__(
        self, network: keras.Model, config: Config, images: int, rate: Rate, xla: bool
    ) -> None:
        super().__init__(name="trainee", dtype="float32")
        self.network, self.augment = network, config.augment
        skipped = config.train.skip_easy
        self.difficulty = Difficulty(images, skipped) if skipped else None
        self.built = True
        optimizer = build_optimizer(config, rate, network.trainable_weights)
        if any(layer.compute_dtype == "float16" for layer in network.layers):
            optimizer = keras.optimizers.LossScaleOptimizer(optimizer, name="loss_scale")
        balanced = config.train.monitor == "val_balanced_accuracy"
        self.compile(
            optimizer=optimizer,
            loss=keras.losses.CategoricalCrossentropy(
                from_logits=True, label_smoothing=config.train.label_smoothing
            ),
            metrics=training_metrics(network.output.shape[-1], balanced),
            jit_compile=xla,
        )
        optimizer.build(self.trainable_variables)

    def call(self, batch: augment.Batch, training: bool = False) -> Any:
        images = augment.apply(self.augment, batch)
        if self.difficulty is None or "row" not in batch:
            return {"logits": self.network(images, training=training)}
        chosen = self.difficulty.choose(batch["row"])
        logits = self.network(ops.take(images, chosen, axis=0), training=training)
        return {"logits": logits, "chosen": chosen}

    def compute_loss(
        self, x: Any, y: Any, y_pred: Any, sample_weight: Any, training: bool = True
    ) -> Any:
        y, logits, sample_weight = _matched(y, y_pred, sample_weight)
        if self.difficulty is not None and "chosen" in y_pred:
            self.difficulty.note(ops.take(x["row"], y_pred["chosen"]), y, logits)
        return super().compute_loss(x, y, logits, sample_weight, training)

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any) -> Any:
        return super().compute_metrics(x, *_matched(y, y_pred, sample_weight))

    def optimizer_state(self) -> dict[str, Any]:
        """All that an exact resume needs beside the network's weights."""
        remembered = [] if self.difficulty is None else self.difficulty.weights
        return {variable.path: variable for variable in (*self.optimizer.variables, *remembered)}


def _matched(targets: Any, outputs: dict[str, Any], weights: Any) -> tuple[Any, Any, Any]:
    """Return the targets, logits and weights of the images that went through the network."""
    if "chosen" in outputs:
        targets = ops.take(targets, outputs["chosen"], axis=0)
        weights = None if weights is None else ops.take(weights, outputs["chosen"])
    return targets, outputs["logits"], weights
