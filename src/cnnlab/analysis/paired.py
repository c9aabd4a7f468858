"""Whether two models, scored on the same images, differ by more than chance."""

import numpy as np
from numpy.typing import NDArray


def mcnemar(first_right: NDArray[np.bool_], second_right: NDArray[np.bool_]) -> float:
    """Return the two-sided p-value of McNemar's exact test."""
    wins, losses = (
        int((first_right & ~second_right).sum()),
        int((~first_right & second_right).sum()),
    )
    count = wins + losses
    steps = np.arange(min(wins, losses))
    log_binomials = np.concatenate([[0], np.cumsum(np.log((count - steps) / (steps + 1)))])
    return min(2 * float(np.exp(log_binomials - count * np.log(2)).sum()), 1.0)
