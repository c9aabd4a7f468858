"""Trains only the output layer, in one step."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cnnlab.analysis import ridge
from cnnlab.config.resolved import Resolved
from cnnlab.config.training import Ridge
from cnnlab.data.listing import TRAIN
from cnnlab.data.splitting.sampling import Rows
from cnnlab.errors import ConfigError
from cnnlab.models.pretrained import FEATURE_NORM
from cnnlab.progress import SILENT, Progress
from cnnlab.runs.checkpoint import LEFT_OUT, Arrays, Checkpoint
from cnnlab.runs.history import Row
from cnnlab.tasks.registry import TASKS
from cnnlab.training.batches import TrainingData
from cnnlab.training.trainer import Trainer


@dataclass(frozen=True, kw_only=True)
class RidgeTrainer(Trainer):
    emphasis: NDArray[Any]

    def fit(
        self,
        state: Checkpoint,
        save: Callable[[Checkpoint], None] = lambda _: None,
        progress: Progress = SILENT,
        more_callbacks: Sequence[Any] = (),
    ) -> Checkpoint:
        if more_callbacks:
            raise ConfigError("Callbacks need epochs, and ridge has none. Use the finetune preset.")
        if state.history:
            return state
        started, data = time.perf_counter(), self.data
        assert isinstance(self.config.train.optimizer, Ridge)
        with progress.task("Solving for the output layer"):
            solution = ridge.solve(
                ridge_problem(data, self.emphasis), self.config.train.optimizer.penalty
            )
        kernel, bias = solution.coefficients[:-1], solution.coefficients[-1]
        # BatchNorm adds its epsilon to the variance, which the kernel makes up for.
        variance = solution.scale**-2
        kernel = (
            kernel * np.sqrt(1 + self.network.get_layer(FEATURE_NORM).epsilon / variance)[:, None]
        )
        arrays = {
            f"{FEATURE_NORM}/moving_mean": solution.mean,
            f"{FEATURE_NORM}/moving_variance": variance,
            "logits/kernel": kernel,
            "logits/bias": bias,
        }
        checked = data.train, solution.left_out
        if len(data.validation) and self.config.data.validation:
            checked = data.validation, self.logits(arrays, data.validation)
        row = {"epoch": 1} | self._scores("", data.train, self.logits(arrays, data.train))
        row |= self._scores("val_", *checked) | {"penalty": solution.penalty}
        history = (row | {"seconds": time.perf_counter() - started},)
        held_out = state.held_out | {LEFT_OUT: solution.left_out}
        save(state := replace(state, history=history, last=arrays, best=arrays, held_out=held_out))
        progress.note(f"Solved for the output layer, with a penalty of {solution.penalty:g}.")
        return state

    def logits(self, arrays: Arrays, rows: Rows) -> NDArray[np.float32]:
        """In NumPy, since tracing a graph would take longer than all of training."""
        epsilon = self.network.get_layer(FEATURE_NORM).epsilon
        scale = (arrays[f"{FEATURE_NORM}/moving_variance"] + epsilon) ** -0.5
        layer = np.vstack([arrays["logits/kernel"], arrays["logits/bias"]])
        mean = arrays[f"{FEATURE_NORM}/moving_mean"]
        return np.asarray(ridge.logits(self.data.views[0], rows, mean, scale, layer), np.float32)

    def held_out(self, state: Checkpoint) -> tuple[str, NDArray[np.float32]]:
        return TRAIN, state.held_out[LEFT_OUT]

    def fitted_config(self, state: Checkpoint) -> Resolved:
        return self.config.changed("train", optimizer=Ridge(penalty=state.history[0]["penalty"]))

    def _scores(self, prefix: str, rows: Rows, logits: NDArray[Any]) -> Row:
        task, truth = TASKS[self.config.data.task], self.data.targets(rows) > 0
        scores = task.history_scores(task.probabilities(logits), truth)
        return {prefix + key: value for key, value in scores.items()}


def ridge_problem(data: TrainingData, emphasis: NDArray[Any]) -> ridge.Problem:
    rows, labels = data.train, data.labels[data.train]
    weights = np.ones(len(rows)) if data.weights is None else data.weights[labels]
    targets = data.label_sets.targets(labels)
    return ridge.Problem(data.views[0], rows, targets, weights, data.groups[rows], emphasis)
