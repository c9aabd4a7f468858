"""Suggests a learning rate."""

from collections.abc import Sequence
from dataclasses import dataclass

from cnnlab.errors import RunError
from cnnlab.pipeline.setup import set_up
from cnnlab.progress import SILENT, Progress


@dataclass(frozen=True)
class RangeTest:
    rates: list[float]
    losses: list[float]
    suggestion: float


def find_lr(target: str, overrides: Sequence[str] = (), progress: Progress = SILENT) -> RangeTest:
    setup = set_up(target, overrides, None, progress)

    from cnnlab.training.range_test import range_test

    rates, losses = range_test(setup.learner.prepare(setup.start, True, progress), progress)
    if not losses or min(losses) > 0.97 * losses[0]:
        raise RunError("The loss fell at no learning rate. Check the labels and the model.")
    # Where the loss is lowest, the rate is about to be too high.
    return RangeTest(rates, losses, float(f"{rates[losses.index(min(losses))] / 10:.1g}"))
