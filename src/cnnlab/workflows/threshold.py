"""Chooses an operating point without the test images, and measures it on other images."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cnnlab.analysis.operating import Flags, Scores, outcome, threshold_for
from cnnlab.data.listing import TRAIN, VALIDATION
from cnnlab.errors import DataError
from cnnlab.inference.flag import Flag
from cnnlab.pipeline.models import class_index, classifier_of
from cnnlab.pipeline.recorded_data import recorded_dataset
from cnnlab.pipeline.unseen import Answers
from cnnlab.progress import SILENT, Progress
from cnnlab.runs.folder import Run


@dataclass(frozen=True)
class OperatingPoint:
    values: dict[str, Any]
    scores: Scores
    """Like `wanted`, of the images that it was measured on."""
    wanted: Flags


def threshold(
    run: Run, name: str, normal: bool, goal: str, level: float, progress: Progress = SILENT
) -> OperatingPoint:
    run.require_finished()
    flag, dataset = Flag(class_index(run, name), normal), recorded_dataset(run, progress)
    answers, scored = Answers(run, dataset, progress), dataset.scored_split

    def evidence(split: str) -> tuple[Scores, Flags, Any] | None:
        rows = dataset.rows[split]
        if not len(rows) or (probabilities := answers.unseen(split)) is None:
            return None
        return (
            flag.scores(probabilities),
            flag.scores(dataset.targets(rows)) > 0,
            dataset.groups[rows],
        )

    source = TRAIN if evidence(TRAIN) else VALIDATION
    if not (choosing := evidence(source)) or not (measured := evidence(scored)):
        raise DataError(
            f"{run.folder} has no images to choose a threshold on but its test images. Train "
            "with data.validation or data.folds."
        )
    chosen, (scores, wanted, groups) = threshold_for(goal, level, *choosing), measured
    limits, folds = np.full(len(scores), chosen), dataset.folds[dataset.rows[scored]]
    for fold in np.unique(folds[folds > 0]):
        others = tuple(part[folds != fold] for part in measured)
        try:  # Each fold is measured at the threshold that the others give.
            limits[folds == fold] = threshold_for(goal, level, *others)
        except DataError:  # They are too few, so take the most cautious one that they allow.
            lowest = others[0][others[1]].min(initial=1)
            limits[folds == fold] = (
                lowest if goal == "recall" else others[0][~others[1]].max(initial=0)
            )
    values = {
        "model": classifier_of(run, progress).metadata.identity,
        "class": dataset.classes[flag.index],
        "normal": normal,
        "goal": {goal: level},
        "threshold": chosen,
        "chosen_on": source,
        "measured_on": run.record.split,
    }
    return OperatingPoint(values | outcome(scores >= limits, wanted, groups), scores, wanted)
