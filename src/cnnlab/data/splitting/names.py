"""Groups that the names of the files give."""

import re

from cnnlab.data.listing import Item


def _group(item: Item, rule: str) -> str:
    parts = item.name.split("/")
    if rule == "subfolder":
        below = parts.index(item.label) + 1 if item.label in parts[:-1] else max(len(parts) - 2, 0)
        return f"{item.label}/{parts[below]}" if below < len(parts) - 1 else ""
    match = re.search(rule, parts[-1])
    return (match[1 if match.re.groups else 0] or "") if match else ""
