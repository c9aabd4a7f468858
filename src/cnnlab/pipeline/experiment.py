"""From what the user names (a config, a preset or data) to a settled config and its data."""

from collections.abc import Sequence
from math import ceil
from pathlib import Path

import numpy as np

from cnnlab.config.feasibility import check_feasible
from cnnlab.config.loading import load_config
from cnnlab.config.messages import suggestion
from cnnlab.config.models import BlockModel, PretrainedModel
from cnnlab.config.names import BUILTIN_SETS, builtin_name, presets, refuse_if_also_path
from cnnlab.config.schema import Config
from cnnlab.data.dataset import Dataset, classes_of, load_dataset
from cnnlab.data.images.sizes import MAX_SCRATCH_SIDE, typical_shape, with_input_settled
from cnnlab.data.listing import TEST, TRAIN, UNSPLIT, VALIDATION, Listing
from cnnlab.data.pretrained import IMAGENET_DEVIATION, IMAGENET_MEAN, REPOSITORIES
from cnnlab.data.sources.reading import read_source
from cnnlab.errors import ConfigError
from cnnlab.progress import Progress
from cnnlab.runs.folder import RUNS, SPLITS, recorded_splits, runs_under

_UNBALANCED_RATIO = 3
_FEWEST_STEPS = 400
_STATISTICS_VALUES = 20_000_000


def config_file(target: str) -> Path | None:
    """Return the YAML file that `target` names, or None if it names data."""
    if target in presets():
        refuse_if_also_path(target, Path.cwd())
        return presets()[target]
    path = Path(target).expanduser()
    if path.suffix.lower() in (".yaml", ".yml") and path.is_file():
        return path
    if target and (path.exists() or builtin_name(target)):
        return None
    raise ConfigError(
        f"'{target}' is no file, folder, preset or built-in data set."
        f"{suggestion(path.stem, [*presets(), *BUILTIN_SETS])} `cnnlab init` lists the presets."
    )


def data_config(source: str, overrides: Sequence[str] = ()) -> Config:
    """Return a config whose data section reads `source`."""
    about_data = [text for text in overrides if text.startswith(("data.", "seed="))]
    return load_config(presets()["scratch"], [f"data.source={source}", *about_data])


def open_experiment(
    target: str, overrides: Sequence[str], progress: Progress
) -> tuple[Config, Listing]:
    if path := config_file(target):
        config = load_config(path, overrides)
        listing = read_source(config.data, progress)
    else:
        listing = read_source(data_config(target, overrides).data, progress)
        config = _default_config(target, listing, overrides, progress)
    config = with_input_settled(config, typical_shape(listing))
    batch_size = min(config.train.batch_size, len(listing.items))
    check_feasible(config, len(classes_of(listing)), batch_size)
    return config, listing


def _default_config(
    source: str, listing: Listing, overrides: Sequence[str], progress: Progress
) -> Config:
    height, width, _ = typical_shape(listing)
    chosen = {text.partition("=")[2] for text in overrides if text.startswith("model.name=")}
    tiny = max(height, width) <= MAX_SCRATCH_SIDE
    photos = bool(chosen & REPOSITORIES.keys()) or not (tiny or chosen)
    preset = "finetune" if photos else "scratch"
    name = builtin_name(source) or Path(source).resolve().name.lstrip(".").split(".")[0]
    name = "".join("_" if char in '<>:"/\\|?*' else char for char in name[:100]) or preset
    settings = [f"data.source={source}", f"name={name}"]
    # A small set needs smaller batches, and more passes, for enough updates.
    train = load_config(presets()[preset], settings).train
    count = sum(item.split in (TRAIN, UNSPLIT) for item in listing.items)
    batch_size = min(train.batch_size, max(count // 16, 16))
    epochs = max(train.epochs, min(ceil(_FEWEST_STEPS * batch_size / max(count, 1)), 60))
    settings += [f"train.batch_size={batch_size}", f"train.epochs={epochs}"]
    config = load_config(presets()[preset], [*settings, *overrides])
    plan = f"fine-tuning {config.model.name}" if photos else "training from scratch"
    progress.note(
        f"The images are about {height}x{width}: {plan} (the {preset} preset). To change "
        "anything, use --set, or edit a copy of the run's config.yaml."
    )
    return config


def prepare_data(
    config: Config, listing: Listing, out: Path | None, progress: Progress
) -> tuple[Config, Dataset]:
    """Decode and split the data, and settle what depends on it."""
    earlier = recorded_splits(config.data.splits) if config.data.splits else {}
    dataset = load_dataset(listing, config, earlier, progress)
    if not earlier and (recorded := _earlier_splits(config, dataset, out)):
        kept = load_dataset(listing, config, recorded_splits(recorded), progress)
        if kept.fingerprint() != dataset.fingerprint():
            progress.note(f"The data has changed. Images keep their split from {recorded.parent}.")
            config, dataset = config.changed("data", splits=recorded.resolve()), kept
    config = config.changed("data", range=dataset.spec.range)
    for note in dataset.notes:
        progress.note(note)
    counts = ", ".join(f"{len(dataset.rows[s]):,} {s}" for s in (TRAIN, VALIDATION, TEST))
    size = "x".join(map(str, dataset.spec.shape))
    progress.note(f"Data: {len(dataset.classes)} classes, {size}; {counts}.")
    return _with_training_settled(config, dataset, progress), dataset


def split_rule(config: Config) -> list[object]:
    data = config.data
    return [data.source, config.seed, data.validation, data.test, data.group, data.limit]


def _earlier_splits(config: Config, dataset: Dataset, out: Path | None) -> Path | None:
    """Find the latest run that split this source by the same rule, if the data differs now."""
    if config.data.limit or builtin_name(config.data.source):
        return None
    parents = {RUNS.resolve(), (out.parent if out else RUNS).resolve()}
    runs = [run for parent in parents for run in runs_under(parent)]
    alike = [run for run in runs if run.record.split_rule == split_rule(config)]
    latest = max(alike, key=lambda run: run.record.started, default=None)
    if latest is None or latest.record.fingerprint == dataset.fingerprint():
        return None
    return latest.folder / SPLITS


def _with_training_settled(config: Config, dataset: Dataset, progress: Progress) -> Config:
    counts, train = dataset.class_counts(TRAIN), config.train
    weights = train.class_weights
    if weights == "auto":
        ratio = counts.max() / counts[counts > 0].min()
        weights = "balanced" if ratio >= _UNBALANCED_RATIO else "none"
        if weights == "balanced":
            progress.note(f"The classes are unbalanced ({ratio:.0f} to 1): using class weights.")
    monitor = train.monitor
    if monitor == "auto":
        monitor = "val_balanced_accuracy" if weights == "balanced" else "val_accuracy"
    config = config.changed("train", class_weights=weights, monitor=monitor)
    if config.data.validation and len(dataset.rows[VALIDATION]):
        return config
    progress.note(
        "No validation: the last epoch is the model, with no early stop, plateau or calibration."
    )
    return config.changed("train", early_stopping=None, plateau=None)


def pixel_scaling(config: Config, dataset: Dataset) -> tuple[list[float], list[float]]:
    """Return what the model subtracts from each channel, and divides it by."""
    if isinstance(config.model, PretrainedModel):
        return list(IMAGENET_MEAN), list(IMAGENET_DEVIATION)
    if not (isinstance(config.model, BlockModel) and config.model.standardize):
        return [0.0], [255.0]
    rows = dataset.rows[TRAIN]
    step = len(rows) * dataset.pixels[0].size // _STATISTICS_VALUES + 1
    channels = np.moveaxis(dataset.pixels[rows[::step]], -1, 0)
    return [float(c.mean()) for c in channels], [max(float(c.std()), 1.0) for c in channels]
