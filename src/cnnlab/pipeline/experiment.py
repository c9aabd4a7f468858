"""From what the user names (a config, a preset or data) to a resolved config and its data."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cnnlab.config.feasibility import check_feasible
from cnnlab.config.loading import load_as, load_config
from cnnlab.config.names import BUILTIN_SETS, builtin_name, presets, refuse_if_also_path
from cnnlab.config.resolved import Resolved
from cnnlab.config.schema import Config
from cnnlab.config.text.messages import suggestion
from cnnlab.data.dataset import Dataset, capped, load_dataset
from cnnlab.data.images.sizes import input_spec, typical_shape
from cnnlab.data.labels import classes_of
from cnnlab.data.listing import Listing
from cnnlab.data.sources.reading import read_source
from cnnlab.errors import ConfigError
from cnnlab.pipeline.defaults.recipes import default_config
from cnnlab.pipeline.recorded_data import earlier_splits
from cnnlab.pipeline.resolving import resolve, with_folds_decided
from cnnlab.pipeline.start_from import without_taught
from cnnlab.progress import Progress
from cnnlab.runs.checkpoint import Arrays
from cnnlab.runs.folder import (
    CONFIG,
    RECORD,
    is_stored_config,
    stored_config,
)


@dataclass(frozen=True)
class Experiment:
    config: Resolved
    dataset: Dataset
    started: float
    """When the command began, by `time.perf_counter`."""
    held_out: Arrays = field(default_factory=dict)
    """The logits of folds that were scored while the model was chosen."""


def config_file(target: str) -> Path | None:
    """Return the YAML file that `target` names, or None if it names data."""
    if target in presets():
        refuse_if_also_path(target, Path.cwd())
        return presets()[target]
    path = Path(target).expanduser()
    if path.suffix.lower() in (".yaml", ".yml") and path.is_file():
        return path
    if (path / RECORD).is_file() and (path / CONFIG).is_file():
        raise ConfigError(
            f"{path} is a run. To continue it, use `cnnlab resume`; to repeat it, name its "
            f"{CONFIG}; to begin from its weights, name data and add --set model.start_from={path}."
        )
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
    target: str, overrides: Sequence[str], progress: Progress, by_epochs: bool = False
) -> tuple[Config, Listing]:
    """For bare data, `by_epochs` rules out the recipe that is solved in one step."""
    config = config_of(target, overrides)
    listing = read_source(config.data, progress)
    if not config_file(target):
        config = default_config(target, listing, overrides, by_epochs, progress)
    return config, listing


def open_experiment(
    target: str,
    overrides: Sequence[str],
    out: Path | None,
    progress: Progress,
    by_epochs: bool = False,
) -> Experiment:
    started = time.perf_counter()
    config, listing = read_target(target, overrides, progress, by_epochs)
    config = with_folds_decided(config, listing)
    earlier = earlier_splits(config.data, config_file(target), out)
    spec = input_spec(config, typical_shape(listing))
    batch_size = min(config.train.batch_size, len(listing.items))
    check_feasible(config, spec.shape, len(classes_of(listing)), batch_size)
    with progress.task("Preparing the data"):
        dataset = load_dataset(listing, config.data, spec, earlier, progress)
        dataset = without_taught(dataset, capped(listing, config.data), config, progress)
    for note in dataset.notes:
        progress.note(note)
    shape = "x".join(map(str, dataset.spec.shape))
    progress.note(f"Data: {len(dataset.classes)} classes, {shape}; {dataset.described()}.")
    return Experiment(resolve(config, dataset, progress), dataset, started)


def config_of(target: str, overrides: Sequence[str]) -> Config:
    """Return a config whose data section is right for `target`, without reading the data."""
    path = config_file(target)
    if path is None:
        return data_config(target, overrides)
    return (stored_config if is_stored_config(path) else load_as)(Config, path, overrides)
