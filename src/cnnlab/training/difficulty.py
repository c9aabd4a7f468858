"""Leaves images that the network already knows out of a batch, before they cost anything."""

from math import log
from typing import Any

import keras
from keras import ops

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

    def note(self, rows: Any, targets: Any, logits: Any) -> None:
        losses = ops.categorical_crossentropy(targets, logits, from_logits=True)
        # As a sum of changes, which replicas can combine.
        changes = ops.minimum(ops.stop_gradient(losses), _HARD) - ops.take(self.last_losses, rows)
        self.last_losses.assign_add(ops.scatter(rows[:, None], changes, self.last_losses.shape))
