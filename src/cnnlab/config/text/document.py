"""YAML as plain mappings, lists and text, with the line of every key.

Scalars stay as typed, so that the schema decides what `1e-3`, `no` and `007` mean.
"""

import re
from dataclasses import dataclass, field
from typing import Any

import yaml

from cnnlab.errors import ConfigError

MAX_BYTES = 256_000
MAX_DEPTH = 20
MAX_VALUES = 20_000

KeyPath = tuple[str | int, ...]


def dotted(path: KeyPath) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).lstrip(".")


@dataclass
class Document:
    """Settings on their way to the schema, and where each was written."""

    label: str
    values: Any = None
    origins: dict[KeyPath, str] = field(default_factory=dict)

    def origin(self, path: KeyPath) -> str:
        while path and path not in self.origins:
            path = path[:-1]
        return self.origins.get(path, self.label)


def parse(text: str, label: str) -> Document:
    reader = _Reader(Document(label))
    try:
        _check_depth(text, label)
        root = yaml.compose(text, Loader=yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = f" {_BACKSLASH_HINT}" if "double-quoted" in str(error.context) else ""
        if "'\\t'" in str(error.problem):
            hint = " Indent with spaces, not tabs."
        raise ConfigError(f"{label}, line {line}: not valid YAML: {error.problem}.{hint}") from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise ConfigError(f"{label}: not valid YAML: {str(error).splitlines()[0]}.") from None
    reader.document.values = None if root is None else reader.read(root, ())
    return reader.document


_BACKSLASH_HINT = (
    "In double quotes a backslash starts an escape: write a Windows path in single quotes "
    "or with forward slashes."
)


def _check_depth(text: str, label: str) -> None:
    # Counted on the event stream, because composing recurses.
    depth = 0
    for event in yaml.parse(text, Loader=yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise ConfigError(f"{label}: nested more than {MAX_DEPTH} levels deep.")


@dataclass
class _Reader:
    document: Document
    count: int = 0

    def read(self, node: yaml.Node, path: KeyPath, depth: int = 0) -> Any:
        self.count += 1
        if self.count > MAX_VALUES or depth > MAX_DEPTH:
            raise ConfigError(
                f"{self.document.label}: with its aliases expanded it holds more than "
                f"{MAX_VALUES:,} values or {MAX_DEPTH} levels."
            )
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path, depth + 1)
        if isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                self.document.origins[(*path, index)] = self._line(item)
            return [self.read(item, (*path, i), depth + 1) for i, item in enumerate(node.value)]
        if re.search(r"[\x00-\x1f\x85\u2028\u2029\ud800-\udfff]", node.value):
            raise ConfigError(
                f"{self._line(node)}: '{dotted(path)}' holds a control character. {_BACKSLASH_HINT}"
            )
        return None if node.tag.endswith(":null") else node.value

    def _mapping(self, node: yaml.MappingNode, path: KeyPath, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise ConfigError(f"{self._line(key)}: a key must be plain text.")
            if key.tag.endswith(":merge"):
                for parent in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(parent, yaml.MappingNode):
                        raise ConfigError(f"{self._line(key)}: << merges mappings only.")
                    merged = self.read(parent, path, depth) | merged
                continue
            here = (*path, key.value)
            if key.value in own:
                raise ConfigError(f"{self._line(key)}: '{dotted(here)}' is given twice.")
            self.document.origins[here] = self._line(key)
            own[key.value] = self.read(value, here, depth)
        return merged | own

    def _line(self, node: yaml.Node) -> str:
        return f"{self.document.label}, line {node.start_mark.line + 1}"
