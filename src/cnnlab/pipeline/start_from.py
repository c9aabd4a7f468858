"""`model.start_from`: begins from the weights of one's own run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cnnlab.config.loading import load_as
from cnnlab.config.schema import Config
from cnnlab.data.dataset import Dataset
from cnnlab.data.listing import TRAIN, UNSPLIT, Listing
from cnnlab.data.text import counted
from cnnlab.errors import ConfigError, DataError, RunError
from cnnlab.pipeline.seen import seen_by
from cnnlab.progress import Progress
from cnnlab.runs.checkpoint import Arrays, load_checkpoint, load_pretrained
from cnnlab.runs.folder import CONFIG, Run, open_run

_KEY = "model.start_from="
_INPUT_KEYS = "size", "color", "fit", "adapt"


def config_like(overrides: Sequence[str]) -> Config | None:
    """If the overrides name a run to start from, return its config for their data."""
    paths = [text.removeprefix(_KEY) for text in overrides if text.startswith(_KEY)]
    if not paths or paths[-1] in ("", "null"):
        return None

    def for_other_data(values: dict[str, Any]) -> None:
        values["data"] = {key: values["data"][key] for key in _INPUT_KEYS}
        values["train"] |= {"class_weights": "auto", "monitor": "auto"}
        if "penalty" in values["train"]["optimizer"]:
            values["train"]["optimizer"]["penalty"], values["data"]["validation"] = None, 0

    run = open_run(Path(paths[-1]).expanduser())
    return load_as(Config, run.folder / CONFIG, overrides, for_other_data)


def teachers(config: Config) -> list[Run]:
    """Return the runs, as far as they are at hand, whose learning the new model inherits."""
    runs: list[Run] = []
    path = config.model.start_from
    while path and path not in (run.folder for run in runs) and (not runs or path.exists()):
        runs.append(open_run(path))
        path = runs[-1].config.model.start_from
    # An output layer that is solved anew keeps nothing of a frozen network's run.
    anew = config.train.optimizer.name == "ridge"
    return [run for run in runs if not (anew and run.config.caches_features)]


def without_taught(
    dataset: Dataset, listing: Listing, config: Config, progress: Progress
) -> Dataset:
    """Take the images that the starting weights were trained on out of the held-out splits."""
    for run in teachers(config):
        seen = seen_by(run, {TRAIN}, listing, config.data, progress)[0]
        rows = {split: own[~seen[own]] for split, own in dataset.rows.items() if split != TRAIN}
        taught = np.concatenate(
            [own[seen[own]] for split, own in dataset.rows.items() if split != TRAIN]
        )
        scored = dataset.rows[dataset.scored_split]
        if seen[scored].any() if dataset.folds.any() else seen[scored].all():
            raise DataError(
                f"{run.folder} was trained on {seen[scored].sum():,} of the {len(scored):,} images "
                "to score, so the score would be too high. Give test images that it has not seen, "
                "with data.folds=0, or train without model.start_from."
            )
        if len(taught):
            # The user's own held-out images are never trained on.
            free = [row for row in taught.tolist() if dataset.items[row].split in (TRAIN, UNSPLIT)]
            rows[TRAIN] = np.union1d(dataset.rows[TRAIN], np.array(free, np.intp))
            note = (
                f"Not held out, because {run.folder} was trained on them or their siblings: "
                f"{counted(len(taught), 'image')}."
            )
            dataset = replace(dataset, rows={**dataset.rows, **rows}, notes=(*dataset.notes, note))
    return dataset


def inherited_weights(parent: Run, classes: Sequence[str], fresh: Arrays) -> Arrays:
    """Return the parent's weights in place of `fresh` ones. Classes are matched by name."""
    best = load_checkpoint(parent.folder).best
    if not best:
        raise RunError(f"{parent.folder} has no checkpoint to start from.")
    theirs, known = load_pretrained(parent.folder) | best, parent.record.classes
    # The output layer is the last one, and so has the last kernel.
    output = [name for name in fresh if name.endswith("/kernel")][-1].removesuffix("kernel")
    shared = [at for at, name in enumerate(classes) if name in known]
    arrays = {}
    for name, ours in fresh.items():
        given = theirs.get(name)
        if name.startswith(output) and given is not None and given.shape[:-1] == ours.shape[:-1]:
            arrays[name] = ours.copy()
            arrays[name][..., shared] = given[..., [known.index(classes[at]) for at in shared]]
        elif given is not None and given.shape == ours.shape:
            arrays[name] = given
        else:
            raise ConfigError(
                f"The weights of {parent.folder} do not fit this model at '{name}'. Use that run's "
                f"model section and input size, as `cnnlab train DATA --set {_KEY}RUN` does."
            )
    return {k: v for k, v in arrays.items() if shared or not k.startswith(output)}
