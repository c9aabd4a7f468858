from contextlib import suppress

import numpy as np
import pytest

from cnnlab.analysis.operating import threshold_for
from cnnlab.errors import DataError


def draw(rng, wanted_groups, size=4):
    """Each group's images have nearly one score."""
    wanted = np.arange(5 * wanted_groups) < wanted_groups
    groups = np.arange(len(wanted)).repeat(size)
    return (
        rng.normal(2.0 * wanted)[groups] + rng.normal(0, 0.1, len(groups)),
        wanted[groups],
        groups,
    )


@pytest.mark.parametrize(("goal", "level"), [("recall", 0.95), ("precision", 0.7)])
@pytest.mark.parametrize("examples", [25, 200])
def test_the_goal_is_met_on_new_images_on_average(goal, level, examples):
    rng, reached = np.random.default_rng(0), []
    scores, wanted, _ = draw(rng, 5000)
    for _ in range(200):
        with suppress(DataError):  # A draw may not support the goal.
            flagged = scores >= threshold_for(goal, level, *draw(rng, examples))
            reached.append(flagged[wanted].mean() if goal == "recall" else wanted[flagged].mean())
    assert len(reached) > 190 and level - 0.01 < np.mean(reached) < level + 0.06


def test_many_pictures_of_few_objects_cannot_support_a_high_recall():
    with pytest.raises(DataError, match="at least 19 separate examples to flag, and there are 10"):
        threshold_for("recall", 0.95, *draw(np.random.default_rng(0), 10, size=30))
