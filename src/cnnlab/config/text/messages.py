"""Turns pydantic's findings into messages that name the line and the fix."""

from difflib import get_close_matches

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from cnnlab.config.text.document import Document, KeyPath, dotted
from cnnlab.config.text.keys import all_keys, sections_at, tags, variant_at


def explain(error: ValidationError, document: Document) -> str:
    # A misspelt key also shows as a missing one, and the misspelling is the cause.
    finding = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    path, tag = _without_tags(finding["loc"])
    if finding["type"] == "union_tag_invalid":
        path = (*path, "name")
    return f"{document.origin(path)}: {_describe(finding, path, tag)}"


def suggestion(word: str, choices: list[str]) -> str:
    close = get_close_matches(word, choices, n=1)
    return f" Did you mean '{close[0]}'?" if close else ""


def _without_tags(location: KeyPath) -> tuple[KeyPath, str | None]:
    """Pydantic puts the chosen variant into the path, where users do not write it."""
    path: KeyPath = ()
    tag, tagged_path = None, None
    for key in location:
        if path != tagged_path and variant_at(path, key):
            tag, tagged_path = str(key), path
        else:
            path = (*path, key)
    return path, tag


def _describe(finding: ErrorDetails, path: KeyPath, tag: str | None) -> str:
    key, given = dotted(path), finding["input"]
    match finding["type"]:
        case "extra_forbidden":
            return _unknown_key(path, tag)
        case "missing":
            return f"'{key}' is required."
        case "union_tag_invalid":
            names = [name for section in sections_at(path[:-1]) for name in tags(section)]
            hint = suggestion(str(given["name"]), names)
            return f"'{key}' cannot be '{given['name']}'. Choose from {', '.join(names)}.{hint}"
        case "value_error":
            return f"'{key}': {finding['ctx']['error']}.".removeprefix("'': ")
        case "model_type" | "model_attributes_type":
            expected = "should be a section of keys and values"
        case "tuple_type" | "too_short":
            expected = "should be a list with at least one item"
        case _:
            expected = finding["msg"].removeprefix("Input ").removeprefix("String ")
    shown = "empty" if given is None else f"{given!r:.60}"
    return f"'{key}' {expected.split(', unable')[0]}, but is {shown}."


def _unknown_key(path: KeyPath, tag: str | None) -> str:
    parent, name = path[:-1], str(path[-1])
    sections = sections_at(parent)
    valid = list((variant_at(parent, tag) or sections[0]).model_fields)
    if any(name in section.model_fields for section in sections):
        return (
            f"'{dotted(path)}' has no effect when {dotted(parent)}.name is {tag}, "
            f"whose keys are: {', '.join(valid)}."
        )
    candidates = [(*parent, near) for near in get_close_matches(name, valid, n=1)]
    candidates += [key for key in all_keys() if key[-1] == name]
    if candidates:
        return f"unknown key '{dotted(path)}'. Did you mean '{dotted(candidates[0])}'?"
    return f"unknown key '{dotted(path)}'. Valid keys here: {', '.join(valid)}."
