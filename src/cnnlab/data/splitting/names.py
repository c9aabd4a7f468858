"""Groups that the names of the files give."""

import re
from collections.abc import Sequence

from cnnlab.data.listing import Item
from cnnlab.errors import ConfigError

_ROBOFLOW = re.compile(r"([^/]+?)(?:_(?:jpe?g|png|bmp|webp|tiff?))*[._]rf[._][0-9a-z]{16,}", re.I)


def originals(items: Sequence[Item]) -> list[str]:
    """Return the name of the picture that Roboflow made each file from, or an empty text."""
    found = (_ROBOFLOW.match(item.name.rpartition("/")[2]) for item in items)
    return [match[1] if match else "" for match in found]


def named_groups(items: Sequence[Item], rule: str) -> list[str]:
    """Return each item's group by a rule of `data.group`, or an empty text."""
    groups = [_group(item, rule) for item in items]
    if not any(groups):
        raise ConfigError(f"data.group '{rule}' matches no image, such as {items[0].name}.")
    return groups


def _group(item: Item, rule: str) -> str:
    parts = item.name.split("/")
    if rule == "subfolder":
        below = parts.index(item.label) + 1 if item.label in parts[:-1] else max(len(parts) - 2, 0)
        return f"{item.label}/{parts[below]}" if below < len(parts) - 1 else ""
    match = re.search(rule, parts[-1])
    return (match[1 if match.re.groups else 0] or "") if match else ""
