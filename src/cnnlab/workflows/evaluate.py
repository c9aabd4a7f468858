"""Gives a run's scores, on its own held-out images or on other data."""

from contextlib import suppress
from dataclasses import replace

from cnnlab.analysis.metrics import Metrics
from cnnlab.config.schema import Data
from cnnlab.data.dataset import decode_source, unsplit
from cnnlab.data.images.loading import ImageSpec
from cnnlab.data.listing import TEST, TRAIN, UNSPLIT, VALIDATION, Listing
from cnnlab.data.sources.reading import read_source
from cnnlab.errors import CnnlabError, DataError
from cnnlab.pipeline.experiment import data_config
from cnnlab.pipeline.models import classifier_of
from cnnlab.pipeline.recorded_data import recorded_dataset
from cnnlab.pipeline.scoring import Scored, score_split
from cnnlab.pipeline.seen import seen_by
from cnnlab.progress import SILENT, Progress
from cnnlab.runs.folder import Run


def evaluate(run: Run, data: str | None = None, progress: Progress = SILENT) -> Metrics:
    if data is not None:
        return score_source(run, data, progress).metrics
    if run.is_finished:
        # The test set is scored once, by the file that ships.
        return run.metrics
    if run.config.data.folds:
        run.require_finished()  # Its model has seen every image.
    dataset = recorded_dataset(run, progress)
    return score_split(
        classifier_of(run, progress), dataset, dataset.scored_split, progress
    ).metrics


def score_source(run: Run, source: str, progress: Progress) -> Scored:
    """Score the source's test images, or else its validation images, or else all of it."""
    data, whole = _read(run, source, progress)
    given = {item.split for item in whole.items}
    split = TEST if TEST in given else VALIDATION if VALIDATION in given else "all"
    rows = [row for row, item in enumerate(whole.items) if split in (item.split, "all")]
    listing = whole.subset(rows)
    # Where validation images are all that both have to score, the result says that it used them.
    learnt = {TRAIN} if split == run.record.split == VALIDATION else {TRAIN, VALIDATION}
    own = whole if data == run.config.data else None
    seen, groups = seen_by(run, learnt, listing, data, progress, own)
    decoded = decode_source(listing, data, ImageSpec(**run.record.image), progress)
    dataset = unsplit(listing, tuple(run.record.classes), decoded, groups)
    for row, reason in dataset.unreadable.items():
        progress.note(f"Skipped {listing.items[row].name}: {reason}.")
    readable = dataset.rows[UNSPLIT]
    if not len(fresh := readable[~seen[readable]]):
        raise DataError(f"Every image of {source} is unreadable or was trained on: none to score.")
    dataset = replace(dataset, rows={split: fresh}, task=run.record.task)
    scored = score_split(classifier_of(run, progress), dataset, split, progress)
    return replace(scored, skipped=len(dataset.unreadable), trained_on=len(readable) - len(fresh))


def _read(run: Run, source: str, progress: Progress) -> tuple[Data, Listing]:
    """Other data is read by the run's own columns and pattern, if it has them."""
    own, classes = run.config.data, run.record.classes
    data = data_config(source, [f"data.task={own.task}"]).data
    if data.source == own.source:
        return own, read_source(own, progress, classes)
    data = data.model_copy(update={"group": "none" if own.group == "none" else "auto"})
    like_own = data.model_copy(update={"columns": own.columns, "label": own.label})
    if like_own != data:
        with suppress(CnnlabError):
            return data, read_source(like_own, progress, classes)
    return data, read_source(data, progress, classes)
