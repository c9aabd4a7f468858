"""An operating point: a class that matters, and the probability from which it raises a flag."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cnnlab.errors import ConfigError
from cnnlab.inference.classifier import Classifier


@dataclass(frozen=True)
class Flag:
    index: int
    normal: bool
    """Whether every class but this one is flagged."""
    threshold: float = 0.5

    def scores(self, probabilities: NDArray[Any]) -> NDArray[Any]:
        # Summed, since 1 minus a probability near 1 would lose its digits.
        if self.normal:
            return np.asarray(np.delete(probabilities, self.index, axis=-1).sum(axis=-1))
        return probabilities[..., self.index]

    def is_raised(self, probabilities: NDArray[Any]) -> bool:
        return bool(self.scores(probabilities) >= self.threshold)

    @classmethod
    def read(cls, path: Path, classifier: Classifier) -> Self:
        try:
            values = json.loads(path.read_bytes())
            if values["model"] != classifier.metadata.identity:
                raise ConfigError(
                    f"{path} was chosen for another model. Run `cnnlab threshold` for this one."
                )
            index = classifier.classes.index(values["class"])
            return cls(index, bool(values["normal"]), float(values["threshold"]))
        except ValueError, LookupError, TypeError, RecursionError:
            raise ConfigError(f"{path} is not a file that `cnnlab threshold` wrote.") from None
