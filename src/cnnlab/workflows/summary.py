"""Describes a model without training it."""

from collections.abc import Sequence
from pathlib import Path

from cnnlab import backend
from cnnlab.config.feasibility import check_feasible
from cnnlab.config.loading import load_config
from cnnlab.config.names import presets
from cnnlab.data.dataset import classes_of
from cnnlab.data.images.sizes import image_spec, with_input_settled
from cnnlab.data.sources.builtin import BUILTINS
from cnnlab.errors import ConfigError
from cnnlab.pipeline.experiment import config_file, open_experiment
from cnnlab.progress import SILENT, Progress
from cnnlab.runs.folder import CONFIG, RECORD, RUNS, find_run
from cnnlab.runs.record import LayerRow


def summary(
    target: str, overrides: Sequence[str] = (), progress: Progress = SILENT
) -> list[LayerRow]:
    named_run = target not in presets() and (RUNS / target / RECORD).exists()
    if (Path(target) / RECORD).exists() or named_run:
        run = find_run(target)
        if run.is_finished and not overrides:
            return run.record.layers
        target = str(run.folder / CONFIG)
    path = config_file(target)
    config = load_config(path, overrides) if path else None
    if config and (builtin := BUILTINS.get(config.data.source)):
        config, classes = with_input_settled(config, builtin.shape), builtin.classes
        check_feasible(config, classes, batch_size=1)
    else:
        config, listing = open_experiment(target, overrides, progress)
        classes = len(classes_of(listing))
    if config.model.name == "custom":
        raise ConfigError("Only `train` runs a custom builder. Summarise the finished run.")
    backend.start(progress=progress)

    from cnnlab.models.blueprint import Blueprint
    from cnnlab.models.describe import describe
    from cnnlab.models.networks import build_network

    return describe(build_network(config.model, Blueprint(image_spec(config.data).shape, classes)))
