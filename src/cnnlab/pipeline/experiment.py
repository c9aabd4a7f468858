"""From what the user names (a config, a preset or data) to a resolved config and its data."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path

from cnnlab.config.backbones import BACKBONES
from cnnlab.config.feasibility import check_feasible
from cnnlab.config.loading import load_config
from cnnlab.config.messages import suggestion
from cnnlab.config.names import BUILTIN_SETS, builtin_name, presets, refuse_if_also_path
from cnnlab.config.resolved import Resolved
from cnnlab.config.schema import Config
from cnnlab.data.dataset import Dataset, classes_of, load_dataset
from cnnlab.data.images.sizes import MAX_SCRATCH_SIDE, input_spec, typical_shape
from cnnlab.data.listing import TEST, TRAIN, UNSPLIT, VALIDATION, Listing
from cnnlab.data.sources.reading import read_source
from cnnlab.errors import ConfigError
from cnnlab.pipeline.resolving import resolve
from cnnlab.progress import Progress
from cnnlab.runs.folder import RUNS, SPLITS, recorded_splits, runs_under

_FEWEST_STEPS = 400


@dataclass(frozen=True)
class Experiment:
    config: Resolved
    dataset: Dataset
    started: float
    """When the command began, by `time.perf_counter`."""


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


def read_target(
    target: str, overrides: Sequence[str], progress: Progress
) -> tuple[Config, Listing]:
    config = config_of(target, overrides)
    listing = read_source(config.data, progress)
    if not config_file(target):
        config = _default_config(target, listing, overrides, progress)
    return config, listing


def open_experiment(
    target: str, overrides: Sequence[str], out: Path | None, progress: Progress
) -> Experiment:
    started = time.perf_counter()
    config, listing = read_target(target, overrides, progress)
    spec = input_spec(config, typical_shape(listing))
    batch_size = min(config.train.batch_size, len(listing.items))
    check_feasible(config.model, spec.shape, len(classes_of(listing)), batch_size)
    earlier = recorded_splits(config.data.splits) if config.data.splits else {}
    with progress.task("Preparing the data"):
        dataset = load_dataset(listing, config, spec, earlier, progress)
    if not earlier and (recorded := _earlier_splits(config, dataset, out)):
        kept = load_dataset(listing, config, spec, recorded_splits(recorded), progress)
        if kept.fingerprint() != dataset.fingerprint():
            progress.note(f"The data has changed. Images keep their split from {recorded.parent}.")
            config, dataset = config.changed("data", splits=recorded.resolve()), kept
    for note in dataset.notes:
        progress.note(note)
    counts = ", ".join(f"{len(dataset.rows[s]):,} {s}" for s in (TRAIN, VALIDATION, TEST))
    progress.note(
        f"Data: {len(dataset.classes)} classes, {'x'.join(map(str, spec.shape))}; {counts}."
    )
    return Experiment(resolve(config, dataset, progress), dataset, started)


def _default_config(
    source: str, listing: Listing, overrides: Sequence[str], progress: Progress
) -> Config:
    height, width, _ = typical_shape(listing)
    chosen = {text.partition("=")[2] for text in overrides if text.startswith("model.name=")}
    tiny = max(height, width) <= MAX_SCRATCH_SIDE
    photos = bool(chosen & BACKBONES.keys()) or not (tiny or chosen)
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


def config_of(target: str, overrides: Sequence[str]) -> Config:
    """Return a config whose data section is right for `target`, without reading the data."""
    path = config_file(target)
    return load_config(path, overrides) if path else data_config(target, overrides)
