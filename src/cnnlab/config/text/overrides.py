"""`--set KEY=VALUE`."""

import re
from collections.abc import Sequence
from typing import Any

from cnnlab.config.section import as_keyword
from cnnlab.config.text.document import Document, KeyPath, dotted, parse
from cnnlab.config.text.keys import sections_at, variant_at
from cnnlab.errors import ConfigError

PATH_KEYS = (
    ("data", "source"),
    ("data", "path"),
    ("data", "splits"),
    ("data", "corrections"),
    ("model", "weights"),
    ("model", "start_from"),
)
# A path or a pattern may hold brackets, colons and #, which YAML would read as syntax.
_VERBATIM_KEYS = (*PATH_KEYS, ("data", "group"), ("data", "label"), ("name",))


def apply_overrides(document: Document, overrides: Sequence[str]) -> None:
    changes = [_parse(override) for override in overrides]
    # Choices go first: they drop keys of the file, and must not drop other overrides.
    changes.sort(key=lambda change: change[0][-1] not in ("name", "source"))
    for path, value, origin in changes:
        parent = _container(document.values, path, origin)
        _drop_outdated(parent, path, value)
        parent[path[-1]] = value
        kept = {key: at for key, at in document.origins.items() if key[: len(path)] != path}
        parents = {path[:length]: origin for length in range(1, len(path))}
        document.origins = parents | kept | {path: origin}


def _parse(override: str) -> tuple[KeyPath, Any, str]:
    key, equals, text = override.partition("=")
    parts = re.findall(r"[^.\[\]\s]+", key)
    if not equals or not parts:
        raise ConfigError(f"--set takes KEY=VALUE, such as train.epochs=5, but got '{override}'.")
    path = tuple(int(part) if re.fullmatch(r"[0-9]{1,6}", part) else part for part in parts)
    origin = f"--set {override}"
    verbatim = path in _VERBATIM_KEYS and text not in ("null", "")
    return path, text if verbatim else parse(text, origin).values, origin


def _container(node: Any, path: KeyPath, origin: str) -> Any:
    """Return the mapping or list that holds the last key, adding missing sections."""
    for depth, key in enumerate(path):
        if isinstance(key, int) and not (isinstance(node, list) and key < len(node)):
            raise ConfigError(f"{origin}: '{dotted(path[:depth])}' has no item {key}.")
        if isinstance(key, str) and not isinstance(node, dict):
            raise ConfigError(f"{origin}: '{dotted(path[:depth])}' has no key '{key}'.")
        if depth == len(path) - 1:
            break
        child = node[key] if isinstance(key, int) else node.get(key)
        if isinstance(child, str) and len(sections_at(path[: depth + 1])) > 1:
            child = {"name": child}
        node[key] = node = {} if child is None else child
    return node


def _drop_outdated(parent: Any, path: KeyPath, value: Any) -> None:
    if path == ("data", "source") and value != parent.get("source"):
        parent.pop("path", None)
        parent.pop("splits", None)
        parent.pop("corrections", None)
    variants = sections_at(path[:-1])
    if path[-1] == "name" and len(variants) > 1:
        old = variant_at(path[:-1], as_keyword(parent.get("name"))) or variants[0]
        if old is not variant_at(path[:-1], as_keyword(value)):
            parent.clear()
