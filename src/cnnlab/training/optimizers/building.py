"""Optimizers and the learning rate."""

from dataclasses import dataclass
from math import pi
from typing import Any

import keras
from keras import ops

from cnnlab.config import training
from cnnlab.config.models import PretrainedModel
from cnnlab.config.schema import Config
from cnnlab.config.training import AdamW, Decay, Sgd, Train
from cnnlab.training.optimizers.muon import Muon


@dataclass
class Rate(keras.optimizers.schedules.LearningRateSchedule):  # type: ignore[misc]
    """The schedule over the whole run, times the cut that plateaus have made so far."""

    train: Train
    total_steps: int
    plateau_factor: float = 1.0

    def __call__(self, step: Any) -> Any:
        rate = self.train.learning_rate * self._share(ops.cast(step, "float32"))
        if self.train.plateau is None:
            return rate
        return ops.maximum(rate * self.plateau_factor, ops.minimum(rate, self.train.plateau.floor))

    def _share(self, step: Any) -> Any:
        schedule = self.train.schedule
        if not isinstance(schedule, Decay):
            return ops.ones_like(step)
        warmup = int(schedule.warmup * self.total_steps)
        done = (step - warmup) / (self.total_steps - warmup)
        left = (1 + ops.cos(pi * done)) / 2 if schedule.name == "cosine" else 1 - done
        falling = schedule.final + (1 - schedule.final) * left
        return ops.where(step < warmup, (step + 1) / (warmup + 1), falling)


def build_optimizer(config: Config, rate: Rate, weights: list[Any]) -> keras.Optimizer:
    settings = config.train.optimizer
    options: dict[str, Any] = {"name": "optimizer"}
    if isinstance(settings, training.Muon):
        base = Muon
        options["momentum"] = settings.momentum
    elif isinstance(settings, Sgd):
        base = keras.optimizers.SGD
        options |= {"momentum": settings.momentum, "nesterov": settings.nesterov}
    else:
        assert isinstance(settings, training.Adam)
        base = keras.optimizers.Adam
        options |= {"beta_1": settings.beta1, "beta_2": settings.beta2}
    if isinstance(settings, AdamW | Sgd) and settings.weight_decay:
        options["weight_decay"] = settings.weight_decay

    class WithRateShares(base):  # type: ignore[misc, valid-type]
        def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
            weight = self._trainable_variables[self._get_variable_index(variable)]
            super().update_step(gradient, variable, learning_rate * _rate_share(config, weight))

    optimizer = WithRateShares(rate, **options)
    # Decay is for kernels that start from nothing, not for shifts, scales or pretrained ones.
    optimizer.exclude_from_weight_decay(
        [w for w in weights if len(w.shape) == 1 or _is_pretrained(config, w)]
    )
    return optimizer


def _rate_share(config: Config, weight: Any) -> float:
    settings = config.train.optimizer
    if isinstance(config.model, PretrainedModel) and _is_pretrained(config, weight):
        return config.model.unfreeze_rate
    if isinstance(settings, training.Muon) and len(weight.shape) != 4:
        return settings.bias_rate if weight.name == "beta" else settings.dense_rate
    return 1.0


def _is_pretrained(config: Config, weight: Any) -> bool:
    return isinstance(config.model, PretrainedModel) and not weight.path.startswith("logits/")
