"""All that depends on the kind of answer: the loss, the output, the decision and the scores."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from cnnlab.analysis.intervals import Groups
from cnnlab.analysis.metrics import Marks, Metrics

Floats = NDArray[np.floating[Any]]
Counts = NDArray[np.intp]


@dataclass(frozen=True)
class Calibration:
    """Logits are divided by `temperature`, and then `shift` is added: one value, or one a class."""

    temperature: Sequence[float] = (1.0,)
    shift: Sequence[float] = (0.0,)
    thresholds: Sequence[float] = ()
    """The probability from which each label is given, if the task has such a thing."""

    def applied(self, logits: Floats) -> Floats:
        return np.asarray(logits / np.array(self.temperature) + np.array(self.shift), np.float32)


class Task(ABC):
    name: ClassVar[str]
    loss: ClassVar[str]
    """Keras's name for the loss function, which takes logits."""
    output: ClassVar[str]
    """Keras's name for the activation from logits to probabilities."""
    accuracy: ClassVar[str]
    """The kind of accuracy in the history: `categorical` or `binary`."""
    score: ClassVar[str]
    """The key of the main score. With `_interval` added, it is that of its interval."""
    score_title: ClassVar[str]
    baseline: ClassVar[str]
    """The key of the score that needs no model."""
    baseline_title: ClassVar[str]

    @abstractmethod
    def wants_weights(self, counts: Counts) -> bool:
        """Whether `train.class_weights: auto` weighs classes with these numbers of images."""

    @abstractmethod
    def monitor(self, weighted: bool) -> str:
        """What `train.monitor: auto` is."""

    @abstractmethod
    def first_bias(self, counts: Counts, images: int) -> Floats:
        """What is added to the output layer's bias before training."""

    @abstractmethod
    def probabilities(self, logits: Floats) -> Floats: ...

    @abstractmethod
    def evidence(self, index: int, classes: int) -> Floats:
        """Return the weights of the logits whose sum speaks for one class."""

    @abstractmethod
    def calibrate(self, logits: Floats, truth: Marks, weighed: Counts | None) -> Calibration:
        """Fit on images that the model was not trained on.

        `weighed` is the number of training images of each class, if the loss evened them out.
        """

    def uncalibrated(self, classes: int) -> Calibration:
        return Calibration()

    @abstractmethod
    def decide(self, probabilities: Floats, thresholds: Sequence[float]) -> Marks: ...

    @abstractmethod
    def confidence(self, probabilities: Floats, chosen: Marks) -> Floats: ...

    @abstractmethod
    def history_scores(self, probabilities: Floats, truth: Marks) -> dict[str, float]:
        """Return what Keras would log: `loss`, `accuracy`, and any other monitor."""

    @abstractmethod
    def scores(
        self,
        probabilities: Floats,
        chosen: Marks,
        truth: Marks,
        groups: Groups,
        classes: Sequence[str],
    ) -> Metrics: ...
