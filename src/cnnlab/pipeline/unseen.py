"""What a finished run answers for images that the answering model was not trained on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cnnlab.data.dataset import Dataset
from cnnlab.data.listing import TRAIN
from cnnlab.inference.classifier import Classifier
from cnnlab.pipeline.models import calibration_of, classifier_of
from cnnlab.pipeline.scoring import score_split
from cnnlab.progress import Progress
from cnnlab.runs import folder as files
from cnnlab.runs.checkpoint import LEFT_OUT, load_checkpoint
from cnnlab.runs.folder import Run
from cnnlab.tasks.registry import TASKS
from cnnlab.tasks.task import Floats


@dataclass
class Answers:
    """Reads what the run has kept, and runs its model only for the rest."""

    run: Run
    dataset: Dataset
    progress: Progress

    def __post_init__(self) -> None:
        self._computed: dict[str, tuple[Floats, Floats]] = {}

    def unseen(self, split: str) -> Floats | None:
        """Return probabilities, or None for training images that only one model has seen."""
        if split == self.dataset.scored_split and (kept := self._kept(files.PROBABILITIES)):
            return kept[0]
        if split != TRAIN:
            return self._outputs(split)[0]
        logits, record = load_checkpoint(self.run.folder).held_out.get(LEFT_OUT), self.run.record
        if logits is None:
            return None
        return TASKS[record.task].probabilities(calibration_of(record).applied(logits))

    def places(self, split: str) -> Floats:
        """Return a short vector for each image, which is near to those of similar images."""
        names = {self.dataset.scored_split: files.SCORED_PLACES, TRAIN: files.TRAINING_PLACES}
        kept = self._kept(names[split]) if split in names else []
        return kept[0] if kept else self._outputs(split)[1]

    def _kept(self, name: str) -> list[Floats]:
        if not (self.run.folder / name).exists():
            return []
        with files.reading(self.run.folder / name) as path:
            return [np.load(path).astype(np.float32)]

    @cached_property
    def _classifier(self) -> Classifier:
        return classifier_of(self.run, self.progress)

    def _outputs(self, split: str) -> tuple[Floats, Floats]:
        if split not in self._computed:
            scored = score_split(self._classifier, self.dataset, split, self.progress)
            assert scored.places is not None
            self._computed[split] = scored.probabilities, scored.places
        return self._computed[split]
