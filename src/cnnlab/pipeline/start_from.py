"""`model.start_from`: begins from the weights of one's own run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cnnlab.config.loading import load_as
from cnnlab.config.schema import Config
from cnnlab.errors import ConfigError, RunError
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
