"""Leslie Smith's range test: train briefly while the learning rate rises, and watch the loss."""

import math
from dataclasses import replace
from typing import Any

from keras import ops

from cnnlab.progress import Progress
from cnnlab.training.optimizers.building import Rate
from cnnlab.training.trainer import Trainer

_LOWEST, _HIGHEST, _STEPS = 1e-6, 10.0, 140
_SMOOTHING, _DIVERGED = 0.85, 2


class _RisingRate(Rate):
    def __call__(self, step: Any) -> Any:
        return _LOWEST * ops.power(_HIGHEST / _LOWEST, ops.cast(step, "float32") / _STEPS)


def range_test(trainer: Trainer, progress: Progress) -> tuple[list[float], list[float]]:
    """Return the rates and the smoothed losses, up to where training diverges."""
    trainer.begin(trainer)
    rate, batches = _RisingRate(trainer.config.train, _STEPS), trainer.batches(range(_STEPS))
    model = replace(trainer, device=replace(trainer.device, strategy=None)).model(rate, batches)
    losses: list[float] = []
    average = 0.0
    with progress.task("Trying rates", _STEPS) as advance:
        for step in range(_STEPS):
            model.reset_metrics()
            loss = float(model.train_on_batch(*batches[step], return_dict=True)["loss"])
            average = _SMOOTHING * average + (1 - _SMOOTHING) * loss
            smoothed = average / (1 - _SMOOTHING ** (step + 1))
            if not math.isfinite(smoothed) or (losses and smoothed > _DIVERGED * losses[0]):
                break
            losses.append(smoothed)
            advance(1)
    return [float(rate(step)) for step in range(len(losses))], losses
