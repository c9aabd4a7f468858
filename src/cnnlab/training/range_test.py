"""Leslie Smith's range test: train briefly while the learning rate rises, and watch the loss."""

import math
from typing import Any

from keras import ops

from cnnlab.progress import Progress
from cnnlab.training.batches import TrainingBatches
from cnnlab.training.fit import Trainable
from cnnlab.training.optimizers.building import Rate
from cnnlab.training.trainee import Trainee

_LOWEST, _HIGHEST, _STEPS = 1e-6, 10.0, 140
_SMOOTHING, _DIVERGED = 0.85, 2


class _RisingRate(Rate):
    def __call__(self, step: Any) -> Any:
        return _LOWEST * ops.power(_HIGHEST / _LOWEST, ops.cast(step, "float32") / _STEPS)


def range_test(part: Trainable, progress: Progress) -> tuple[list[float], list[float]]:
    """Return the rates and the smoothed losses, up to where training diverges."""
    config, rate = part.config, _RisingRate(part.config.train, _STEPS)
    batches = TrainingBatches(
        part.examples, config.augment, config.train.batch_size, config.seed, range(_STEPS)
    )
    trainee = Trainee(part.network, config, len(part.examples.labels), rate, part.device.uses_xla)
    losses: list[float] = []
    average = 0.0
    with progress.task("Trying rates", _STEPS) as advance:
        for step in range(_STEPS):
            trainee.reset_metrics()
            loss = float(trainee.train_on_batch(*batches[step], return_dict=True)["loss"])
            average = _SMOOTHING * average + (1 - _SMOOTHING) * loss
            smoothed = average / (1 - _SMOOTHING ** (step + 1))
            if not math.isfinite(smoothed) or (losses and smoothed > _DIVERGED * losses[0]):
                break
            losses.append(smoothed)
            advance(1)
    return [float(rate(step)) for step in range(len(losses))], losses
