"""Describes a model without training it."""

from collections.abc import Sequence
from pathlib import Path

from cnnlab import backend
from cnnlab.config.feasibility import check_feasible
from cnnlab.config.names import presets
from cnnlab.data.images.sizes import input_spec, typical_shape
from cnnlab.data.labels import classes_of
from cnnlab.data.sources.builtin import BUILTINS
from cnnlab.errors import ConfigError
from cnnlab.pipeline.experiment import config_file, config_of, read_target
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
    config = config_of(target, overrides) if path else None
    if config and (builtin := BUILTINS.get(config.data.source)):
        typical, classes = builtin.shape, builtin.classes
    else:
        config, listing = read_target(target, overrides, progress)
        typical, classes = typical_shape(listing), len(classes_of(listing))
    shape = input_spec(config, typical).shape
    check_feasible(config, shape, classes, batch_size=1)
    if config.model.name == "custom":
        raise ConfigError("Only `train` runs a custom builder. Summarise the finished run.")
    backend.start(progress=progress)

    from cnnlab.models.describe import describe
    from cnnlab.models.networks import build_network
    from cnnlab.models.spec import ModelSpec

    return describe(build_network(config.model, ModelSpec(shape, classes)))
