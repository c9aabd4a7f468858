"""Leaves images that the network already knows out of a batch, before they cost anything."""

from math import log
from typing import Any

import keras
from keras import ops

from cnnlab.config.schema import Config
from cnnlab.training import augment
from cnnlab.training.model import TrainingModel

# Half of what is kept is taken blindly, so that an image once found easy is still checked.
_BLIND_PERCENT = 50
# Below even odds all images count as equally hard, or the hopeless ones would crowd out the rest.
_HARD = log(2)


class Difficulty(keras.Layer):  # type: ignore[misc]
    """Each image's loss when it was last trained on."""

    def __init__(self, images: int, skipped_share: float) -> None:
        super().__init__(name="difficulty", dtype="float32", autocast=False)
        self.skipped_percent = int(100 * skipped_share + 1e-9)
        self.last_losses = self.add_weight(
            shape=(images,),
            initializer=keras.initializers.Constant(_HARD),
            trainable=False,
            aggregation="sum",
            name="last_losses",
        )
        self.built = True

    def choose(self, rows: Any) -> Any:
        """Return positions in a shuffled batch: the first ones, and the hardest of the rest."""
        count = ops.shape(rows)[0]
        kept = count - count * self.skipped_percent // 100
        blind = kept * _BLIND_PERCENT // 100
        urgency = ops.where(
            ops.arange(count) < blind, float("inf"), ops.take(self.last_losses, rows)
        )
        return ops.argsort(-urgency)[:kept]

    def note(self, rows: Any, losses: Any) -> None:
        # As a sum of changes, which replicas can combine.
        changes = ops.minimum(ops.stop_gradient(losses), _HARD) - ops.take(self.last_losses, rows)
        self.last_losses.assign_add(ops.scatter(rows[:, None], changes, self.last_losses.shape))


class SkippingModel(TrainingModel):
    """Its outputs are the logits of the images that it chose, and their places in the batch."""

    def add_state(self, config: Config, images: int) -> None:
        self.difficulty = Difficulty(images, config.train.skip_easy)

    def call(self, batch: augment.Batch, training: bool = False) -> Any:
        images = self.images(batch, training)
        everything = ops.arange(ops.shape(images)[0])
        chosen = self.difficulty.choose(batch["row"]) if "row" in batch else everything
        return self.logits(ops.take(images, chosen, axis=0), training), chosen

    def compute_loss(
        self, x: Any, y: Any, y_pred: Any, sample_weight: Any, training: bool = True
    ) -> Any:
        y, logits, sample_weight = _matched(y, y_pred, sample_weight)
        if "row" in x:
            self.difficulty.note(ops.take(x["row"], y_pred[1]), self.image_losses(y, logits))
        return super().compute_loss(x, y, logits, sample_weight, training)

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any) -> Any:
        return super().compute_metrics(x, *_matched(y, y_pred, sample_weight))

    def optimizer_state(self) -> dict[str, Any]:
        return super().optimizer_state() | {w.path: w for w in self.difficulty.weights}


def _matched(targets: Any, outputs: Any, weights: Any) -> tuple[Any, Any, Any]:
    """Return the targets, logits and weights of the images that went through the network."""
    logits, chosen = outputs
    weights = None if weights is None else ops.take(weights, chosen)
    return ops.take(targets, chosen, axis=0), logits, weights
