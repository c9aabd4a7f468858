"""Chooses the pretrained network and its input size, by trying them on training images."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cnnlab.analysis import ridge
from cnnlab.data.dataset import Dataset
from cnnlab.data.images.decoding import decode
from cnnlab.data.images.sizes import typical_shape
from cnnlab.data.listing import TRAIN, Listing
from cnnlab.data.splitting.sampling import Rows
from cnnlab.models.pretrained import feature_emphasis
from cnnlab.pipeline.defaults.candidates import HEAVY, LIGHT, USUAL, Candidate, affordable
from cnnlab.pipeline.experiment import Experiment
from cnnlab.pipeline.starting import build_model, choose_device
from cnnlab.progress import SILENT, Progress
from cnnlab.tasks.registry import TASKS
from cnnlab.training.folds import fold_key
from cnnlab.training.frozen.finetune import frozen_features
from cnnlab.training.frozen.ridge import ridge_problem
from cnnlab.training.preparing import load_first_weights, training_data

_SAMPLES, _FEWEST_FOR_LIGHT = (320, 1280), 200
_NEARLY_PERFECT, _HARD = 0.995, 0.9
_STANDARD_ERRORS = 2


@dataclass(frozen=True)
class _Evidence:
    errors: NDArray[Any]
    accuracy: float


def with_network_chosen(experiment: Experiment, progress: Progress) -> Experiment:
    """Under cross-validation, each fold is scored by the network chosen without it."""
    dataset = experiment.dataset
    if len(affordable(_listing(dataset))) < 2:
        progress.note(f"Using {LIGHT.name}, as the images are too many for a larger network.")
        return experiment
    trials, rows = _Trials(experiment, progress), dataset.rows[TRAIN]
    for size in _SAMPLES:
        folds = dataset.folds[trials.draw(size)]
        chosen, reason = trials.choice(folds >= 0)
        # A win on a small sample may be luck, so it must hold on a larger one.
        if chosen == USUAL or not trials.has_tried(USUAL) or size >= len(rows):
            break
    height, width = chosen.size(trials.shape)
    progress.note(f"Chose {chosen.name} at {height}x{width}: {reason}.")
    held_out = {}
    for fold in np.unique(dataset.folds[dataset.folds > 0]).tolist():
        if (own := trials.choice(folds != fold)[0]) != chosen:
            problem, inside = trials.network(own).problem(rows), dataset.folds[rows] == fold
            solution = ridge.solve(problem.only(~inside))
            held_out[fold_key(fold)] = solution.logits(problem.features, problem.rows[inside])
    network = trials.network(chosen)
    network.problem(rows)  # While it is built and traced, so that training finds the features.
    return replace(network.as_experiment(), held_out=held_out)


class _Trials:
    def __init__(self, experiment: Experiment, progress: Progress) -> None:
        self.experiment, self.progress = experiment, progress
        self.shape = typical_shape(_listing(experiment.dataset))
        self._networks: dict[Candidate, _Network] = {}

    def draw(self, size: int) -> Rows:
        """By content, so that a changed label does not change the images that need features."""
        rows, digests = self.experiment.dataset.rows[TRAIN], self.experiment.dataset.digests
        self.sample: Rows = np.sort(rows[np.argsort(digests[rows], kind="stable")[:size]])
        self._problems: dict[Candidate, ridge.Problem] = {}
        return self.sample

    def has_tried(self, candidate: Candidate) -> bool:
        return candidate in self._problems

    def network(self, candidate: Candidate) -> _Network:
        if candidate not in self._networks:
            size = candidate.size(self.shape)
            self._networks[candidate] = _Network(
                self.experiment, candidate.name, size, self.progress
            )
        return self._networks[candidate]

    def choice(self, used: NDArray[np.bool_]) -> tuple[Candidate, str]:
        """Choose by some of the sample. A change from the usual network needs clear evidence."""
        found = {LIGHT: self._evidence(LIGHT, used)}
        if used.sum() < _FEWEST_FOR_LIGHT or found[LIGHT].accuracy < _NEARLY_PERFECT:
            found[USUAL] = self._evidence(USUAL, used)
        if USUAL in found and found[USUAL].accuracy < _HARD:
            heavy = [one for one in affordable(_listing(self.experiment.dataset)) if one in HEAVY]
            found |= {one: self._evidence(one, used) for one in heavy}
        groups = np.unique(self.experiment.dataset.groups[self.sample[used]], return_inverse=True)[
            1
        ]
        best = USUAL if USUAL in found else LIGHT
        for candidate, evidence in found.items():
            gains = np.bincount(groups, found[best].errors - evidence.errors)
            if gains.mean() > _STANDARD_ERRORS * gains.std() / max(len(gains) - 1, 1) ** 0.5:
                best = candidate
        scores = ", ".join(f"{c.name} at {c.side} {e.accuracy:.1%}" for c, e in found.items())
        verdict = {
            USUAL: "no other is clearly better",
            LIGHT: "its errors are clearly smaller"
            if USUAL in found
            else "no larger one is needed",
        }.get(best, "its errors are clearly smaller")
        return best, f"{verdict} on {used.sum():,} training images ({scores})"

    def _evidence(self, candidate: Candidate, used: NDArray[np.bool_]) -> _Evidence:
        if candidate not in self._problems:
            self._problems[candidate] = self.network(candidate).problem(self.sample)
        problem, task = self._problems[candidate].only(used), TASKS[self.experiment.dataset.task]
        logits = ridge.solve(problem).left_out
        # Raw scores would favour a network that is near on easy images over one that is right.
        calibrated = task.calibrate(logits, problem.targets, None).applied(logits)
        probabilities = task.probabilities(calibrated)
        errors = problem.weights * ((probabilities - problem.targets) ** 2).sum(axis=1)
        return _Evidence(errors, task.history_scores(probabilities, problem.targets)["accuracy"])


class _Network:
    """A candidate, built once for any of the experiment's images."""

    def __init__(
        self, experiment: Experiment, name: str, size: tuple[int, int], progress: Progress
    ) -> None:
        config = experiment.config.changed("model", name=name).changed("data", size=size)
        spec = replace(experiment.dataset.spec, height=size[0], width=size[1])
        self.experiment, self.spec, self.progress = (
            replace(experiment, config=config),
            spec,
            progress,
        )
        device = choose_device(config, None, SILENT)
        blank = replace(self.experiment, dataset=replace(experiment.dataset, spec=spec))
        _, network, first_weights = build_model(blank, device, None, progress)
        load_first_weights(network, first_weights)
        self.network, self.features = network, frozen_features(config, network, device, progress)

    def problem(self, rows: Rows) -> ridge.Problem:
        dataset = self.experiment.dataset
        data = replace(
            training_data(dataset, self.experiment.config), train=rows, validation=rows[:0]
        )
        if self.spec != dataset.spec:
            decoded = decode(_listing(dataset).subset(rows.tolist()), self.spec, self.progress)
            data = replace(
                data,
                views=[decoded.pixels],
                digests=decoded.digests,
                labels=data.labels[rows],
                groups=data.groups[rows],
                train=np.arange(len(rows)),
            )
        return ridge_problem(self.features(data), feature_emphasis(self.network))

    def as_experiment(self) -> Experiment:
        dataset = self.experiment.dataset
        decoded = decode(_listing(dataset), self.spec, self.progress)
        resized = replace(dataset, spec=self.spec, pixels=decoded.pixels, digests=decoded.digests)
        return replace(self.experiment, dataset=resized)


def _listing(dataset: Dataset) -> Listing:
    return Listing(dataset.items, dataset.images)
