"""From a YAML file and overrides to a checked config, and back to YAML."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from cnnlab.config.names import absolute, builtin_name, resolve_source
from cnnlab.config.schema import Config
from cnnlab.config.text.document import MAX_BYTES, Document, parse
from cnnlab.config.text.messages import explain
from cnnlab.config.text.overrides import PATH_KEYS, apply_overrides
from cnnlab.errors import ConfigError


def load_config(path: Path, overrides: Sequence[str] = ()) -> Config:
    return load_as(Config, path, overrides)


def load_as[Kind: Config](
    kind: type[Kind],
    path: Path,
    overrides: Sequence[str] = (),
    prepare: Callable[[dict[str, Any]], None] = lambda _: None,
) -> Kind:
    """`prepare` may change the file's values, before the overrides are laid over them."""
    document = parse(_read(path), str(path))
    if not isinstance(document.values, dict):
        raise ConfigError(
            f"{path} should hold sections such as 'data:' and 'model:'. "
            "`cnnlab init quickstart` writes an example."
        )
    document.values.setdefault("name", path.stem.lstrip("."))
    prepare(document.values)
    apply_overrides(document, overrides)
    _make_paths_absolute(document, path.parent)
    try:
        return kind.model_validate(document.values)
    except ValidationError as error:
        raise ConfigError(explain(error, document)) from None


def dump_config(config: Config) -> str:
    values = config.model_dump(mode="json", exclude=set() if config.sweep else {"sweep"})
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True)


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ConfigError(f"{path} is over {MAX_BYTES // 1000} kB, too large for a config.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _make_paths_absolute(document: Document, file_folder: Path) -> None:
    for section_name, key in PATH_KEYS:
        section = document.values.get(section_name)
        text = section.get(key) if isinstance(section, dict) else None
        if not text or not isinstance(text, str):
            continue
        overridden = document.origin((section_name, key)).startswith("--set ")
        folder = Path.cwd() if overridden else file_folder
        if key != "source":
            section[key] = absolute(text, folder)
        elif section.get("path") and builtin_name(text):
            # Only a built-in set has a local copy, which may well be named like it.
            section[key] = builtin_name(text)
        else:
            section[key] = resolve_source(text, folder)
