"""Picks the score from which to raise a flag, for a recall or a precision on new images."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cnnlab.analysis.intervals import Groups, share_interval
from cnnlab.errors import DataError

Scores = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]


def threshold_for(goal: str, level: float, scores: Scores, wanted: Flags, groups: Groups) -> float:
    """Both goals allow for one more group that goes wrong, as conformal risk control does."""
    separate = len(np.unique(groups[wanted]))
    if separate < (needed := math.ceil(level / (1 - level) - 1e-9)):
        raise DataError(
            f"The data cannot support a {goal} of {100 * level:g}%: that takes at least {needed} "
            f"separate examples to flag, and there are {separate} outside the test images. Add "
            "some, or ask for less."
        )
    if goal == "recall":
        missable = max((1 - level) - level / separate, 0) * wanted.sum()
        return float(np.sort(scores[wanted])[int(missable + 1e-9)])
    levels, caught, flagged = curve(scores, wanted)
    enough = np.flatnonzero(caught >= level * (flagged + wanted.sum() / separate))
    if not len(enough):
        raise DataError(
            f"The data cannot support a precision of {100 * level:g}%: no threshold reaches it. "
            "Add examples, or ask for less."
        )
    return float(levels[enough[-1]])


def curve(scores: Scores, wanted: Flags) -> tuple[Scores, NDArray[Any], NDArray[Any]]:
    """Return each score, highest first, with the wanted images and all images that reach it."""
    levels, places = np.unique(-scores, return_inverse=True)
    return -levels, np.bincount(places, wanted).cumsum(), np.bincount(places).cumsum()


def outcome(flagged: Flags, wanted: Flags, groups: Groups) -> dict[str, Any]:
    shares = {
        "recall": (flagged, wanted),
        "precision": (wanted, flagged),
        "false_alarms": (flagged, ~wanted),
    }
    return {
        name: {
            "count": int(hits[among].sum()),
            "of": int(among.sum()),
            "interval": share_interval(hits[among], groups[among]) if among.any() else None,
        }
        for name, (hits, among) in shares.items()
    }
