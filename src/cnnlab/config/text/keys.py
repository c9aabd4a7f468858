"""Questions about the schema's keys, for overrides, error messages and the reference page."""

from typing import Any, get_args

from cnnlab.config.schema import Config
from cnnlab.config.section import Section
from cnnlab.config.text.document import KeyPath


def sections_in(annotation: Any) -> list[type[Section]]:
    """Return the sections that a field's type mentions."""
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return [annotation]
    return [section for part in get_args(annotation) for section in sections_in(part)]


def sections_at(path: KeyPath) -> list[type[Section]]:
    """Return the sections that may stand at `path`: several for a tagged union."""
    sections: list[type[Section]] = [Config]
    for key in path:
        if isinstance(key, str):
            fields = [one.model_fields[key] for one in sections if key in one.model_fields]
            sections = [inner for field in fields for inner in sections_in(field.annotation)]
    return sections


def tags(section: type[Section]) -> tuple[str, ...]:
    name = section.model_fields.get("name")
    return get_args(name.annotation) if name else ()


def variant_at(path: KeyPath, tag: object) -> type[Section] | None:
    return next((section for section in sections_at(path) if tag in tags(section)), None)


def all_keys(path: KeyPath = ()) -> list[KeyPath]:
    names = dict.fromkeys(name for section in sections_at(path) for name in section.model_fields)
    return [key for name in names for key in [(*path, name), *all_keys((*path, name))]]
