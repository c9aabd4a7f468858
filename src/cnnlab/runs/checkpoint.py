"""The state of training after an epoch, in one file so that its parts always belong together."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from cnnlab.errors import RunError
from cnnlab.runs.atomic import atomic
from cnnlab.runs.history import History

Arrays = dict[str, NDArray[Any]]
LEFT_OUT = "left_out"
"""The key in `held_out` of logits from fits that each leave one group out."""
_STATE = "checkpoint/state.safetensors"
_PRETRAINED = "checkpoint/pretrained.safetensors"
_PARTS = ("last", "best", "optimizer", "held_out")


@dataclass(frozen=True)
class Checkpoint:
    history: History = ()
    last: Arrays = field(default_factory=dict)
    best: Arrays = field(default_factory=dict)
    optimizer: Arrays = field(default_factory=dict)
    held_out: Arrays = field(default_factory=dict)
    """Logits of training images from models that did not see them, such as each fold's."""
    extended_at: int = 0

    @property
    def recent_history(self) -> History:
        """The epochs that count for patience: extending a run starts it afresh."""
        return self.history[self.extended_at :]


def save_checkpoint(folder: Path, state: Checkpoint) -> None:
    arrays = {f"{p}/{name}": array for p in _PARTS for name, array in getattr(state, p).items()}
    progress = json.dumps({"history": state.history, "extended_at": state.extended_at})
    _write(folder / _STATE, arrays, {"progress": progress})


def load_checkpoint(folder: Path) -> Checkpoint:
    """Return an empty state if no epoch has finished."""
    if not (folder / _STATE).exists():
        return Checkpoint()
    with _opened(folder / _STATE) as file:
        progress = json.loads(file.metadata()["progress"])
        parts = {part: _arrays(file, f"{part}/") for part in _PARTS}
        return Checkpoint(tuple(progress["history"]), extended_at=progress["extended_at"], **parts)


def save_pretrained(folder: Path, arrays: Arrays) -> None:
    """The weights that fine-tuning starts from are written once, not at every epoch."""
    if arrays:
        _write(folder / _PRETRAINED, arrays, {})


def load_pretrained(folder: Path) -> Arrays:
    if not (folder / _PRETRAINED).exists():
        return {}
    with _opened(folder / _PRETRAINED) as file:
        return _arrays(file, "")


def _write(path: Path, arrays: Arrays, metadata: dict[str, str]) -> None:
    path.parent.mkdir(exist_ok=True)
    with atomic(path) as partial:
        # safetensors writes an array's memory as it lies, whatever its strides.
        partial.write_bytes(save({name: a.copy(order="C") for name, a in arrays.items()}, metadata))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, "numpy") as file:
            yield file
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise RunError(
            f"{path} is damaged ({error}). Restore it from a copy, or train again from the "
            "run's config.yaml."
        ) from None


def _arrays(file: Any, prefix: str) -> Arrays:
    names = [name for name in file.keys() if name.startswith(prefix)]  # noqa: SIM118
    return {name.removeprefix(prefix): file.get_tensor(name) for name in names}
