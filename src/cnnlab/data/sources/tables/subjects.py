"""Groups from columns such as `patient` and `lesion_id`."""

from collections import Counter

from cnnlab.data.sources.tables.cells import is_blank
from cnnlab.data.text import counted

_UNKNOWN = frozenset({"-1", "-", "?", "na", "none", "unknown"})
_FEWEST = 3  # One for each split.


def subject_groups(
    subjects: list[dict[str, str]], labels: list[tuple[str, ...]]
) -> tuple[list[str], str]:
    """Return each image's group, and a note. `subjects` has each image's cells by header."""
    usable, refused = {}, []
    for header in dict.fromkeys(header for cells in subjects for header in cells):
        values = [_known(cells.get(header, "")) for cells in subjects]
        times = Counter(filter(None, values))
        if len(times) == times.total():
            continue
        pairs = {(value, label) for value, label in zip(values, labels, strict=True) if value}
        if len(times) < _FEWEST or len(pairs) == len(times) == len({label for _, label in pairs}):
            refused.append(header)
        else:
            usable[header] = values, times.total() - len(times)
    if not usable:
        why = f"The column '{refused[0]}' has too few values to split by" if refused else ""
        return [""] * len(labels), why and f"{why}, so its images are not kept together."
    # A patient holds lesions, so the column that joins the most images goes first.
    order = sorted(usable, key=lambda header: -usable[header][1])
    columns = [[value and f"{name}={value}" for value in usable[name][0]] for name in order]
    groups = [next(filter(None, cells), "") for cells in zip(*columns, strict=True)]
    return groups, (
        f"Images with the same '{order[0]}' stay on one side of a split "
        f"({counted(len(set(groups) - {''}), 'group')}). data.group=none turns this off."
    )


def _known(cell: str) -> str:
    return "" if is_blank(cell) or cell.casefold() in _UNKNOWN else cell
