"""From what the user names (a config, a preset or data) to a resolved config and its data."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import ceil
from pathlib import Path

from cnnlab.config.feasibility import check_feasible
from cnnlab.config.loading import load_as, load_config
from cnnlab.config.messages import suggestion
from cnnlab.config.models import PretrainedModel
from cnnlab.config.names import BUILTIN_SETS, builtin_name, presets, refuse_if_also_path
from cnnlab.config.resolved import Resolved
from cnnlab.config.schema import Config
from cnnlab.data.dataset import Dataset, load_dataset
from cnnlab.data.images.sizes import MAX_SCRATCH_SIDE, input_spec, typical_shape
from cnnlab.data.labels import classes_of
from cnnlab.data.listing import TRAIN, UNSPLIT, Listing
from cnnlab.data.sources.reading import read_source
from cnnlab.errors import ConfigError
from cnnlab.pipeline.recorded_data import earlier_splits
from cnnlab.pipeline.resolving import resolve
from cnnlab.progress import Progress
from cnnlab.runs.folder import (
    is_stored_config,
    stored_config,
)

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
    earlier = earlier_splits(config.data, config_file(target), out)
    with progress.task("Preparing the data"):
        dataset = load_dataset(listing, config.data, spec, earlier, progress)
    for note in dataset.notes:
        progress.note(note)
    shape = "x".join(map(str, spec.shape))
    progress.note(f"Data: {len(dataset.classes)} classes, {shape}; {dataset.described()}.")
    return Experiment(resolve(config, dataset, progress), dataset, started)


def _default_config(
    source: str, listing: Listing, overrides: Sequence[str], progress: Progress
) -> Config:
    height, width, _ = typical_shape(listing)
    tiny = max(height, width) <= MAX_SCRATCH_SIDE
    preset = _preset_for(("scratch", "finetune") if tiny else ("finetune", "scratch"), overrides)
    photos = preset == "finetune"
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


def _preset_for(names: Sequence[str], overrides: Sequence[str]) -> str:
    """Return the first preset that takes the overrides, and keeps its kind of model under them."""
    for name in names:
        with suppress(ConfigError):
            models = (load_config(presets()[name], given).model for given in ((), overrides))
            if len({isinstance(model, PretrainedModel) for model in models}) == 1:
                return name
    return names[0]


def config_of(target: str, overrides: Sequence[str]) -> Config:
    """Return a config whose data section is right for `target`, without reading the data."""
    path = config_file(target)
    if path is None:
        return data_config(target, overrides)
    return (stored_config if is_stored_config(path) else load_as)(Config, path, overrides)
