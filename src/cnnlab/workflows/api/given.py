"""Turns what a program holds, dictionaries and arrays, into what the command line takes."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from cnnlab.errors import ConfigError, DataError
from cnnlab.runs.atomic import atomic
from cnnlab.runs.folder import RUNS


@contextmanager
def as_target(
    config: Any, overrides: Mapping[str, Any] | Sequence[str], out: Path | None
) -> Iterator[tuple[str, list[str]]]:
    """Yield a config file or data, and the overrides for it."""
    parent = out.absolute().parent if out else RUNS

    def settings(values: Mapping[str, Any]) -> list[str]:
        return [f"{key}={_as_text(key, value, parent)}" for key, value in values.items()]

    later = settings(overrides) if isinstance(overrides, Mapping) else list(overrides)
    if not isinstance(config, Mapping) or _holds_arrays(config):
        source = config.absolute() if isinstance(config, Path) else config
        yield _as_text("data.source", source, parent), later
        return
    values = dict(_dotted(config))
    if "data.source" not in values:
        raise ConfigError("A config needs data.source, as in {'data': {'source': 'photos/'}}.")
    if "model" not in config:
        yield _as_text("data.source", values.pop("data.source"), parent), settings(values) + later
        return
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "run.yaml").write_text("{}")
        yield str(Path(folder, "run.yaml")), settings(values) + later


def _dotted(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        name = f"{prefix}{key}"
        if isinstance(value, Mapping) and value and name not in ("data.source", "sweep"):
            yield from _dotted(value, f"{name}.")
        else:
            yield name, value


def _holds_arrays(values: Mapping[str, Any]) -> bool:
    return any(isinstance(value, np.ndarray) for value in values.values())


def _as_text(key: str, value: Any, parent: Path) -> str:
    if isinstance(value, str | Path):
        return os.fspath(value)
    if key == "data.source":
        return str(_saved(value, parent))
    return json.dumps(value, default=str, ensure_ascii=False)


def _saved(given: Any, parent: Path) -> Path:
    """Keep the arrays beside the runs, since `resume` and `review` need them again."""
    try:
        named = given if isinstance(given, Mapping) else dict(zip("xy", given, strict=True))
        arrays: dict[str, Any] = {key: np.asarray(value) for key, value in named.items()}
    except TypeError, ValueError:
        raise DataError(
            "Arrays are given as (images, labels), or as a dictionary with x_train, y_train and so "
            "on. The images must all have one shape."
        ) from None
    digest = hashlib.sha256()
    for key, array in arrays.items():
        arrays[key] = array = array.astype(str) if array.dtype.hasobject else array
        digest.update(f"{key} {array.dtype} {array.shape}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    path = parent.absolute() / f"arrays.{digest.hexdigest()[:12]}.npz"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic(path) as partial:
            np.savez(partial, **arrays)
    return path
