"""Suggests a learning rate."""

from collections.abc import Sequence
from dataclasses import dataclass

from cnnlab import backend
from cnnlab.errors import ConfigError, RunError
from cnnlab.pipeline.experiment import open_experiment
from cnnlab.progress import SILENT, Progress


@dataclass(frozen=True)
class RangeTest:
    rates: list[float]
    losses: list[float]
    suggestion: float


def find_lr(target: str, overrides: Sequence[str] = (), progress: Progress = SILENT) -> RangeTest:
    experiment = open_experiment(target, overrides, None, progress, by_epochs=True)
    config, dataset = experiment.config, experiment.dataset
    if config.train.optimizer.name == "ridge":
        raise ConfigError("ridge is solved in one step, so it has no learning rate to find.")
    backend.start(config.runtime.backend, progress)

    from cnnlab.pipeline.starting import build_model, choose_device
    from cnnlab.training.preparing import prepare_trainer
    from cnnlab.training.range_test import range_test

    device = choose_device(config, None, progress)
    _, network, first_weights = build_model(experiment, device, None, progress)
    trainer = prepare_trainer(config, dataset, device, network, first_weights, progress)
    rates, losses = range_test(trainer, progress)
    if not losses or min(losses) > 0.97 * losses[0]:
        raise RunError("The loss fell at no learning rate. Check the labels and the model.")
    # Where the loss is lowest, the rate is about to be too high.
    return RangeTest(rates, losses, float(f"{rates[losses.index(min(losses))] / 10:.1g}"))
