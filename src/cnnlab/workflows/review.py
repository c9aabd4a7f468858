"""Ranks a run's images by how likely their label is wrong."""

import numpy as np

from cnnlab.analysis import ridge
from cnnlab.data.corrections import read_corrections
from cnnlab.data.dataset import Dataset
from cnnlab.data.listing import TRAIN
from cnnlab.pipeline.models import calibration_of
from cnnlab.pipeline.recorded_data import recorded_dataset
from cnnlab.pipeline.unseen import Answers
from cnnlab.progress import SILENT, Progress
from cnnlab.reporting.pages.review import Review
from cnnlab.runs.folder import Run
from cnnlab.tasks.registry import TASKS
from cnnlab.tasks.task import Floats

_ODDS_TO_OVERRULE = 10


def review(run: Run, progress: Progress = SILENT) -> Review:
    run.require_finished()
    dataset, task = recorded_dataset(run, progress), TASKS[run.record.task]
    answers = Answers(run, dataset, progress)
    splits = [split for split, rows in dataset.rows.items() if len(rows)]
    places, found = [answers.places(split) for split in splits], []
    for split, own in zip(splits, places, strict=True):
        if (unseen := answers.unseen(split)) is None:
            progress.note(
                "This network has learnt its training labels, wrong ones too, so some will be "
                "missed. A run with data.folds, or of the frozen preset, finds more."
            )
            with progress.task("Judging each label by the other images"):
                unseen = _from_the_others(dataset, own)
        found.append(unseen)
    rows, probabilities = np.concatenate([dataset.rows[s] for s in splits]), np.concatenate(found)
    given, answer = (
        dataset.targets(rows),
        task.decide(probabilities, calibration_of(run.record).thresholds),
    )
    belief = task.confidence(probabilities, given)
    order = np.argsort(belief, kind="stable")
    # A label is evidence too. Overruling it lightly would teach the model its own mistakes.
    overruled = task.confidence(probabilities, answer) > _ODDS_TO_OVERRULE * belief
    chosen = np.where(overruled[:, None], answer, given)[order]
    corrections = run.config.data.corrections
    return Review(
        dataset,
        rows[order],
        belief[order],
        [tuple(dataset.classes[at] for at in marks.nonzero()[0].tolist()) for marks in chosen],
        np.concatenate(places)[order],
        read_corrections(corrections) if corrections else {},
    )


def _from_the_others(dataset: Dataset, places: Floats) -> Floats:
    """Predict each training image by an output layer that is fitted without its group."""
    rows, task = dataset.rows[TRAIN], TASKS[dataset.task]
    truth, each = dataset.targets(rows), np.arange(len(rows))
    evenly = np.ones(len(rows)), dataset.groups[rows], np.ones(places.shape[1])
    logits = ridge.solve(ridge.Problem(places, each, truth, *evenly)).left_out
    return task.probabilities(task.calibrate(logits, truth, None).applied(logits))
