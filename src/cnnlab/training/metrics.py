"""The metrics of the history file."""

from typing import Any

import keras
from keras import ops

from cnnlab.tasks.task import Task


def training_metrics(task: Task, classes: int, balanced: bool) -> list[keras.Metric]:
    if task.accuracy == "binary":
        return [RightLabels(name="accuracy")]
    metrics = [keras.metrics.CategoricalAccuracy(name="accuracy")]
    if classes > 5:
        metrics.append(keras.metrics.TopKCategoricalAccuracy(5, name="top5_accuracy"))
    if balanced:
        metrics.append(BalancedAccuracy(classes))
    return metrics


class RightLabels(keras.metrics.Mean):  # type: ignore[misc]
    """The share of the answers for each image and label that are right, at even odds."""

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        super().update_state(ops.cast(ops.equal(y_true > 0.5, y_pred > 0), "float32"))


class BalancedAccuracy(keras.Metric):  # type: ignore[misc]
    """The mean recall of the classes that occur."""

    def __init__(self, classes: int) -> None:
        super().__init__(name="balanced_accuracy")
        self.classes = classes
        self.right = self.add_variable((classes,), "zeros", name="right")
        self.seen = self.add_variable((classes,), "zeros", name="seen")

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        truth, label = (ops.one_hot(ops.argmax(y, -1), self.classes) for y in (y_true, y_pred))
        self.right.assign_add(ops.sum(truth * label, axis=0))
        self.seen.assign_add(ops.sum(truth, axis=0))

    def result(self) -> Any:
        recalls = ops.divide_no_nan(self.right, self.seen)
        return ops.divide_no_nan(ops.sum(recalls), ops.sum(ops.minimum(self.seen, 1)))
