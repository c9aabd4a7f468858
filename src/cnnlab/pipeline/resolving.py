"""Fills in what a config leaves to the data."""

import numpy as np

from cnnlab.config.backbones import BACKBONES
from cnnlab.config.models import BlockModel
from cnnlab.config.resolved import Resolved
from cnnlab.config.schema import Config
from cnnlab.data.dataset import Dataset
from cnnlab.data.listing import TRAIN, UNSPLIT, VALIDATION, Listing
from cnnlab.errors import ConfigError
from cnnlab.pipeline.start_from import teachers
from cnnlab.progress import Progress
from cnnlab.tasks.registry import TASKS

_FOLDS, _FEWEST_SCORED = 5, 300
_STATISTICS_VALUES = 20_000_000


def with_folds_decided(config: Config, listing: Listing) -> Config:
    data, items = config.data, listing.items
    if data.folds is not None:
        return config
    # A share that the user has set asks for a split.
    shares = (getattr(data, key) for key in data.model_fields_set & {"test", "validation"})
    asked = data.splits or any(shares)
    few = data.test * min(len(items), data.limit or len(items)) < _FEWEST_SCORED
    unsplit = all(item.split in (TRAIN, UNSPLIT) for item in items)
    wanted = config.caches_features and few and unsplit and not (asked or teachers(config))
    return config.changed("data", folds=_FOLDS if wanted else 0)


def resolve(config: Config, dataset: Dataset, progress: Progress) -> Resolved:
    values, spec, counts = config.model_dump(), dataset.spec, dataset.class_counts(TRAIN)
    data, train = values["data"], values["train"]
    color = "gray" if spec.channels == 1 else "rgb"
    data |= {"size": spec.shape[:2], "color": color, "adapt": spec.adapt, "range": spec.range}
    data["task"], task = dataset.task, TASKS[dataset.task]
    if train["class_weights"] == "auto":
        train["class_weights"] = "balanced" if task.wants_weights(counts) else "none"
        if task.wants_weights(counts):
            ratio = counts.max() / counts[counts > 0].min()
            progress.note(f"The classes are unbalanced ({ratio:.0f} to 1): using class weights.")
    if train["monitor"] == "auto":
        train["monitor"] = task.monitor(train["class_weights"] == "balanced")
    elif train["monitor"] == "val_balanced_accuracy" != task.monitor(weighted=True):
        raise ConfigError(
            f"{task.name} data has no balanced accuracy. Leave train.monitor as auto."
        )
    if not (config.data.validation and len(dataset.rows[VALIDATION])):
        if not (config.data.folds or config.train.optimizer.name == "ridge"):
            progress.note(
                "No validation: the last epoch is the model, with no early stop, plateau or "
                "calibration."
            )
        elif len(dataset.rows[VALIDATION]) and dataset.scored_split != VALIDATION:
            progress.note(
                "The validation images are not used: this recipe checks itself on each training "
                "image, left out in turn."
            )
        train |= {"early_stopping": None, "plateau": None}
    if config.model.name == "custom":  # Its layers have the precision that its builder gave them.
        values["runtime"]["precision"] = "float32"
    return Resolved.model_validate(values)


def pixel_scaling(config: Config, dataset: Dataset) -> tuple[list[float], list[float]]:
    """Return what the model subtracts from each channel, and divides it by."""
    if backbone := BACKBONES.get(config.model.name):
        return [255 * value for value in backbone.mean], [255 * v for v in backbone.deviation]
    if not (isinstance(config.model, BlockModel) and config.model.standardize):
        return [0.0], [255.0]
    rows = dataset.rows[TRAIN]
    step = len(rows) * dataset.pixels[0].size // _STATISTICS_VALUES + 1
    channels = np.moveaxis(dataset.pixels[rows[::step]], -1, 0)
    return [float(c.mean()) for c in channels], [max(float(c.std()), 1.0) for c in channels]
