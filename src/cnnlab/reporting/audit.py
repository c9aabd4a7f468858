"""The result of `cnnlab check`: as text, as JSON and as a contact sheet."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from cnnlab.data.audit import Audit, Group
from cnnlab.data.images.loading import ImageSpec, load_image
from cnnlab.data.text import counted, listed
from cnnlab.reporting.console import printable, table

_SHOWN, _DRAWN = 10, 32


def audit_json(audit: Audit) -> dict[str, Any]:
    items = audit.listing.items
    return {
        "images": len(items),
        "counts": audit.counts,
        "sizes": [{"height": h, "width": w, "count": n} for (h, w), n in audit.sizes.most_common()],
        "unreadable": [
            {"image": items[r].name, "error": why} for r, why in audit.unreadable.items()
        ],
        "duplicates": [_group_json(audit, one) for one in audit.copies],
        "siblings": [_group_json(audit, one) for one in audit.siblings],
        "notes": audit.notes,
        "plan": audit.plan,
    }


def _group_json(audit: Audit, group: Group) -> dict[str, Any]:
    items = [audit.listing.items[row] for row in group.rows]
    return {
        "images": [item.name for item in items],
        "labels": [item.label for item in items],
        "identical": group.identical,
        "across_splits": group.across_splits,
        "across_labels": group.across_labels,
    }


def audit_text(audit: Audit) -> str:
    items, splits = audit.listing.items, list(audit.totals)
    rows = [[name, *(f"{n:,}" for n in row.values())] for name, row in audit.counts.items()]
    totals = [f"{count:,}" for count in audit.totals.values()]
    unreadable = [f"{items[row].name}: {why}" for row, why in audit.unreadable.items()]
    sections = [_section("Unreadable files", unreadable)]
    for title in _TITLES:
        if title == _ACROSS_SPLITS and len(splits) == 1:
            continue
        groups = [one.rows for one in audit.copies if _title(one) == title]
        sections.append(_section(title, [listed((items[r].name for r in g), 3) for g in groups]))
    groups = [one.rows for one in audit.siblings]
    lines = [listed((items[row].name for row in group), 3) for group in groups]
    sections.append(_section("Groups of siblings (copies, and shots of one object)", lines))
    counts = table([["Class", *splits], *rows, ["Total", *totals]])
    return printable(
        "\n".join([counts, "", _sizes(audit), *audit.notes, *sections, "", *audit.plan])
    )


def draw_contact_sheet(path: Path, audit: Audit) -> None:
    from cnnlab.reporting.grids import Tile, draw_grid

    tiles, listing = [], audit.listing
    copied = {row for one in audit.copies for row in one.rows}
    doubtful = (one for one in audit.siblings if copied.isdisjoint(one.rows))
    # Only for a sure copy is another label a fault.
    drawn = audit.copies + [replace(one, across_labels=False) for one in doubtful]
    drawn.sort(key=lambda one: (not one.across_labels, not one.across_splits))
    for number, one in enumerate(drawn[:_DRAWN], start=1):
        for row in _telling_pair(audit, one):
            item, pixels = (
                listing.items[row],
                load_image(listing.images[row], ImageSpec(128, 128, 3, "pad")),
            )
            lines = [
                f"{'✗ ' * one.across_labels}{number}: {item.label}",
                item.split,
                Path(item.name).name,
            ]
            tiles.append(Tile(pixels, lines, False if one.across_labels else None))
    title = f"Copies and siblings, in pairs ({len(tiles) // 2} of {counted(len(drawn), 'group')})"
    draw_grid(path, title, tiles, columns=8)


_ACROSS_SPLITS = "Copies across splits"
_TITLES = (
    "One picture under two labels",
    _ACROSS_SPLITS,
    "Identical copies",
    "Near copies",
)


def _title(copies: Group) -> str:
    return _TITLES[[copies.across_labels, copies.across_splits, copies.identical, True].index(True)]


def _telling_pair(audit: Audit, copies: Group) -> tuple[int, int]:
    items, (first, *others) = audit.listing.items, copies.rows
    mine = items[first]
    return first, max(
        others,
        key=lambda r: (
            (items[r].label != mine.label) == copies.across_labels,
            items[r].split != mine.split,
        ),
    )


def _section(title: str, lines: list[str]) -> str:
    more = [f"and {len(lines) - _SHOWN:,} more; --json lists all"] if len(lines) > _SHOWN else []
    return "\n  ".join([f"{title}: {len(lines) or 'none'}", *lines[:_SHOWN], *more])


def _sizes(audit: Audit) -> str:
    by_area = [f"{h}x{w}" for h, w in sorted(audit.sizes, key=lambda size: size[0] * size[1])]
    if len(by_area) < 2:
        return f"Size: {''.join(by_area) or 'unknown'}"
    (height, width), count = audit.sizes.most_common(1)[0]
    return f"Sizes: {by_area[0]} to {by_area[-1]}; most often {height}x{width} ({count:,})"
