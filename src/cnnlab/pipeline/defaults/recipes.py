"""Picks the preset for bare data, before any network has run."""

from collections.abc import Sequence
from contextlib import suppress
from math import ceil
from pathlib import Path

from cnnlab.config.loading import load_config
from cnnlab.config.models import PretrainedModel
from cnnlab.config.names import builtin_name, presets
from cnnlab.config.schema import Config
from cnnlab.data.images.sizes import MAX_SCRATCH_SIDE, typical_shape
from cnnlab.data.listing import TRAIN, UNSPLIT, Listing
from cnnlab.errors import ConfigError
from cnnlab.pipeline.defaults.candidates import affordable, leaves_the_choice
from cnnlab.pipeline.defaults.simplicity import pixel_skill
from cnnlab.pipeline.start_from import config_like
from cnnlab.progress import Progress

_FEWEST_STEPS = 400
_SIMPLE = 0.6


def default_config(
    source: str, listing: Listing, overrides: Sequence[str], by_epochs: bool, progress: Progress
) -> Config:
    name = builtin_name(source) or Path(source).resolve().name.lstrip(".").split(".")[0]
    name = "".join("_" if char in '<>:"/\\|?*' else char for char in name[:100]) or "run"
    settings = [f"data.source={source}", f"name={name}"]
    if config := config_like([*settings, *overrides]):
        progress.note(f"Using the model and the recipe of {config.model.start_from}.")
        return config
    height, width, _ = shape = typical_shape(listing)
    order, reason = ["frozen", "finetune", "scratch"], f"The images are about {height}x{width}"
    if max(height, width) <= MAX_SCRATCH_SIDE:
        order = ["frozen", "scratch", "finetune"]
        if why := _why_from_scratch(listing, progress):
            order, reason = ["scratch", "frozen", "finetune"], f"{reason}, and {why}"
    preset = _preset_for([one for one in order if one != "frozen" or not by_epochs], overrides)
    if preset != "frozen":
        settings += _pace(preset, listing)
    elif leaves_the_choice(overrides):
        settings += affordable(listing)[0].settings(shape)
    config = load_config(presets()[preset], [*settings, *overrides])
    plan = "training from scratch" if preset == "scratch" else "using a pretrained network"
    progress.note(
        f"{reason}: {plan} (the {preset} preset). To change anything, use --set, or edit a copy "
        "of the run's config.yaml."
    )
    return config


def _why_from_scratch(listing: Listing, progress: Progress) -> str | None:
    if not affordable(listing)[0].is_strong:
        return "too many to enlarge for a pretrained network"
    if (skill := pixel_skill(listing, progress)) >= _SIMPLE:
        return f"so simple that their raw pixels avoid {skill:.0%} of a guess's mistakes"
    return None


def _preset_for(names: Sequence[str], overrides: Sequence[str]) -> str:
    """Return the first preset that takes the overrides, and keeps its kind of model under them."""
    for name in names:
        with suppress(ConfigError):
            plain, changed = (load_config(presets()[name], given) for given in ((), overrides))
            pretrained = {isinstance(one.model, PretrainedModel) for one in (plain, changed)}
            if len(pretrained) == 1 and (
                name != "frozen" or changed.train.optimizer.name == "ridge"
            ):
                return name
    return next(name for name in names if name != "frozen")


def _pace(preset: str, listing: Listing) -> list[str]:
    """A small set needs smaller batches, and more passes, for enough updates."""
    train = load_config(presets()[preset]).train
    count = sum(item.split in (TRAIN, UNSPLIT) for item in listing.items)
    batch_size = min(train.batch_size, max(count // 16, 16))
    epochs = max(train.epochs, min(ceil(_FEWEST_STEPS * batch_size / max(count, 1)), 60))
    return [f"train.batch_size={batch_size}", f"train.epochs={epochs}"]
