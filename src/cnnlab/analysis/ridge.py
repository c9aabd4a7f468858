"""Ridge regression from frozen features to class scores.

It is as accurate as a logistic regression here, is solved in one step, and gives exactly what it
would have answered for each image if that image's group had been left out.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Rows = NDArray[np.intp]
Design = Callable[[Rows], Floats]

PENALTIES = (0.1, 0.3, 1.0, 3.0, 10.0)
LOGIT_SCALE = 10  # Brings the scores near to logits, before any calibration.
_ROUNDING = 0.03  # What 16-bit arithmetic may change a feature by; it must not be learnt.
_PENALTY_SAMPLE, _STATISTICS_SAMPLE, _CHUNK = 800, 10_000, 2048


@dataclass(frozen=True)
class Problem:
    features: Floats
    """May be a memory map, of which only `rows` are used."""
    rows: Rows
    targets: NDArray[np.bool_]
    """Like `weights` and `groups`, it has an entry for each of `rows`."""
    weights: Floats
    groups: Rows
    emphasis: Floats
    """Multiplies each standardised feature, and so eases its penalty."""

    def only(self, kept: NDArray[Any] | slice) -> Self:
        names = "rows", "targets", "weights", "groups"
        return replace(self, **{name: getattr(self, name)[kept] for name in names})


@dataclass(frozen=True)
class Solution:
    mean: Floats
    scale: Floats
    coefficients: Floats
    """Of the scaled features. The last row is the bias."""
    penalty: float
    left_out: Floats
    """Each image's logits from a fit without its group."""

    def logits(self, features: Floats, rows: Rows) -> Floats:
        return logits(features, rows, self.mean, self.scale, self.coefficients)


def logits(features: Floats, rows: Rows, mean: Floats, scale: Floats, layer: Floats) -> Floats:
    parts = np.array_split(rows, len(rows) // _CHUNK + 1)
    return np.concatenate([_scaled(features[part], mean, scale) @ layer for part in parts])


def solve(problem: Problem, penalty: float | None = None) -> Solution:
    if penalty is None:
        sample = problem.only(slice(None, None, len(problem.rows) // _PENALTY_SAMPLE + 1))
        tried = list(_solutions(sample, PENALTIES))
        best = min(tried, key=lambda one: _errors(sample, one.left_out).sum())
        if len(sample.rows) == len(problem.rows):
            return best
        penalty = best.penalty
    return next(_solutions(problem, (penalty,)))


def _errors(problem: Problem, scores: Floats) -> Floats:
    """Return each image's squared error, after the rescaling that calibration could make."""
    weights = problem.weights[:, None]
    truth, given = (one - np.average(one, 0, problem.weights) for one in (problem.targets, scores))
    slope = max((weights * truth * given).sum(), 0) / ((weights * given**2).sum() + 1e-9)
    return np.asarray((weights * (truth - slope * given) ** 2).sum(axis=1))


def standardisation(features: Floats, rows: Rows) -> tuple[Floats, Floats]:
    """Return the mean and the variance. A nearly constant feature must not be blown up."""
    sample = np.asarray(features[rows[:: len(rows) // _STATISTICS_SAMPLE + 1]], np.float32)
    mean, variance = sample.mean(axis=0), sample.var(axis=0)
    rounding = _ROUNDING**2 * (mean**2 + np.median(mean**2))
    return mean, variance + 0.01 * np.median(variance) + rounding


def _solutions(problem: Problem, penalties: tuple[float, ...]) -> Iterator[Solution]:
    mean, variance = standardisation(problem.features, problem.rows)
    # Rows have a length of about 1, so a penalty means the same for every network.
    emphasis = np.asarray(problem.emphasis / np.linalg.norm(problem.emphasis), np.float32)
    scale = emphasis / np.sqrt(variance + 1e-8)
    roots = np.sqrt(problem.weights, dtype=np.float32)[:, None]
    targets = LOGIT_SCALE * (problem.targets.astype(np.float32) - 0.5)
    centre = targets.mean()

    def design(places: Rows) -> Floats:
        return roots[places] * _scaled(problem.features[problem.rows[places]], mean, scale)

    solver = _by_images if len(problem.rows) <= len(mean) else _by_features
    solved = solver(design, roots * (targets - centre), problem.groups, penalties)
    for penalty, (coefficients, residuals) in zip(penalties, solved, strict=True):
        coefficients[-1] += centre
        yield Solution(mean, scale, coefficients, penalty, targets - residuals / roots)


def _by_images(
    design: Design, targets: Floats, groups: Rows, penalties: tuple[float, ...]
) -> Iterator[tuple[Floats, Floats]]:
    """Yield the coefficients, and each group's residuals had it been left out."""
    inputs = design(np.arange(len(groups)))
    products = inputs @ inputs.T
    for penalty in penalties:
        inverse = _inverse(products, penalty)
        duals = inverse @ targets
        yield inputs.T @ duals, _within_groups(inverse, duals, groups)


def _by_features(
    design: Design, targets: Floats, groups: Rows, penalties: tuple[float, ...]
) -> Iterator[tuple[Floats, Floats]]:
    """The same, for more images than features. It holds only a chunk of them at a time."""
    order = np.argsort(groups, kind="stable")
    # Chunks end with a group, unless it is longer than a chunk.
    ends = np.arange(_CHUNK, len(order), _CHUNK)
    starts = np.searchsorted(groups[order], groups[order][ends])
    chunks = np.split(order, np.where(ends - starts < _CHUNK, starts, ends))
    products: Any = 0
    moments: Any = 0
    for chunk in chunks:
        inputs = design(chunk)
        products, moments = products + inputs.T @ inputs, moments + inputs.T @ targets[chunk]
    for penalty in penalties:
        inverse, residuals = _inverse(products, penalty), np.empty_like(targets)
        coefficients = inverse @ moments
        for chunk in chunks:
            inputs = design(chunk)
            unexplained = np.eye(len(chunk), dtype=np.float32) - inputs @ inverse @ inputs.T
            misfit = targets[chunk] - inputs @ coefficients
            residuals[chunk] = _within_groups(unexplained, misfit, groups[chunk])
        yield coefficients, residuals


def _within_groups(matrix: Floats, values: Floats, groups: Rows) -> Floats:
    """Solve with only the blocks of the matrix that lie within a group."""
    solved = values / matrix.diagonal()[:, None]
    names, sizes = np.unique(groups, return_counts=True)
    for name in names[sizes > 1]:
        rows = np.flatnonzero(groups == name)
        solved[rows] = np.linalg.solve(matrix[np.ix_(rows, rows)], values[rows])
    return solved


def _inverse(products: Floats, penalty: float) -> Floats:
    return np.linalg.inv(products + np.float32(penalty) * np.eye(len(products), dtype=np.float32))


def _scaled(features: Floats, mean: Floats, scale: Floats) -> Floats:
    return np.hstack([(features - mean) * scale, np.ones((len(features), 1), np.float32)])
