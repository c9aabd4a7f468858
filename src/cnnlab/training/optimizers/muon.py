"""Muon for convolution kernels, as in Keller Jordan's airbench94-muon, and Adam for the rest."""

from typing import Any

import keras
from keras import ops

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 3
_BETA1, _BETA2 = 0.9, 0.99


class Muon(keras.Optimizer):  # type: ignore[misc]
    """Keras's own Muon passes over convolution kernels."""

    def __init__(self, learning_rate: Any, momentum: float, **options: Any) -> None:
        super().__init__(learning_rate, **options)
        self.momentum = momentum

    def build(self, variables: list[Any]) -> None:
        if self.built:
            return
        super().build(variables)
        self.means = [self.add_variable_from_reference(v, "mean") for v in variables]
        self.squares = [
            None if len(v.shape) == 4 else self.add_variable_from_reference(v, "square")
            for v in variables
        ]

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        mean, square = self.means[index], self.squares[index]
        if square is None:
            self.assign(mean, self.momentum * mean + gradient)
            update = _orthogonalised(gradient + self.momentum * mean)
            # At a fixed norm the rate is an angle, and no weight decay is needed.
            rescaled = variable * (variable.shape[-1] ** 0.5 / _norm(variable))
            self.assign(variable, rescaled - learning_rate * update)
        else:
            self.assign_add(mean, (1 - _BETA1) * (gradient - mean))
            self.assign_add(square, (1 - _BETA2) * (gradient * gradient - square))
            step = ops.cast(self.iterations + 1, "float32")
            rate = learning_rate * ops.sqrt(1 - _BETA2**step) / (1 - _BETA1**step)
            self.assign_sub(variable, rate * mean / (ops.sqrt(square) + 1e-8))


def _norm(values: Any) -> Any:
    return ops.sqrt(ops.sum(ops.square(values))) + 1e-12


def _orthogonalised(kernel: Any) -> Any:
    """In float32 always: bfloat16 saves 3% of the time, but scored lower on CIFAR-10."""
    x = ops.reshape(kernel, (-1, kernel.shape[-1]))
    wide = x.shape[0] < x.shape[1]
    x = (ops.transpose(x) if wide else x) / _norm(x)
    a, b, c = _NEWTON_SCHULZ
    for _ in range(_ITERATIONS):
        gram = ops.matmul(ops.transpose(x), x)
        x = a * x + ops.matmul(x, b * gram + c * ops.matmul(gram, gram))
    return ops.reshape(ops.transpose(x) if wide else x, kernel.shape)
