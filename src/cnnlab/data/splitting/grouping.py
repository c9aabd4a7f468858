"""Joins images into the groups that must stay on one side of a split."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cnnlab.data.images.decoding import Decoded, Digests, decode
from cnnlab.data.listing import Item, Listing
from cnnlab.data.splitting.likeness import THUMBNAIL
from cnnlab.data.splitting.names import named_groups, originals
from cnnlab.data.splitting.sampling import Pair, Rows, connected, members, pairs_sharing
from cnnlab.data.splitting.siblings import CLIP, LIKELY, SURE, sibling_links
from cnnlab.data.text import counted, listed
from cnnlab.progress import Progress

_LARGEST_GUESS = 30
_SMALL_GROUP = 12


@dataclass(frozen=True)
class Groups:
    """For each image, the lowest row that it is joined to. Each kind includes the one before."""

    copies: Rows
    """Surely the same picture."""
    sure: Rows
    """Also those that the user's names or columns join."""
    likely: Rows
    notes: tuple[str, ...] = ()


def find_groups(listing: Listing, decoded: Decoded, rule: str, progress: Progress) -> Groups:
    """`rule` is `data.group`. Identical pixels and a table's groups count under every rule."""
    items, count = listing.items, len(listing.items)
    identical = _identical(decoded.digests, decoded.unreadable)
    given = pairs_sharing(item.group for item in items)
    if rule not in ("auto", "none"):
        given += pairs_sharing(named_groups(items, rule))
    if rule == "none":
        sure = connected(count, identical + given)
        return Groups(connected(count, identical), sure, sure)

    thumbnails = decode(listing, replace(THUMBNAIL, range=decoded.spec.range), progress)
    same = _identical(thumbnails.digests, thumbnails.unreadable)
    distinct = np.setdiff1d(np.arange(count), [*thumbnails.unreadable, *(b for _, b in same)])
    with progress.task("Looking for siblings"):
        links = sibling_links(thumbnails, distinct)
    found = {kind: links["pair"][links["kind"] == kind].tolist() for kind in (SURE, CLIP, LIKELY)}
    # Two classes may each have a picture named 1.jpg.
    names = originals(items)
    labelled = (name and (name, item.label) for name, item in zip(names, items, strict=True))

    labels, known = [item.label for item in items], identical + given
    copies, refused = _unless_swallowing(labels, known, same + pairs_sharing(labelled), found[SURE])
    clips, also_refused = _unless_swallowing(labels, known + copies, found[CLIP])
    likely = _grown(
        connected(count, known + copies + clips), labels, pairs_sharing(names) + found[LIKELY]
    )
    notes = []
    if crowded := sorted(refused | also_refused):
        notes.append(
            f"Most images of {listed(crowded)} look so alike that siblings cannot be told from "
            "the rest. If they are shots of a few objects, the score will be too high: name the "
            "objects with data.group."
        )
    sure = connected(count, known + copies)
    return Groups(connected(count, identical + copies), sure, likely, tuple(notes))


def group_notes(items: Sequence[Item], groups: Groups) -> list[str]:
    notes = []
    if joined := members(groups.likely):
        largest = max(joined, key=len)
        notes.append(
            f"Siblings: {counted(sum(map(len, joined)), 'image')} form "
            f"{counted(len(joined), 'group')} that look like copies or shots of one object. "
            f"cnnlab's splits keep each group on one side. The largest has {len(largest):,}: "
            f"{listed((items[row].name for row in largest), 2)}."
        )
    if torn := [g for g in members(groups.copies) if len({items[row].label for row in g}) > 1]:
        example = {items[row].label: items[row].name for row in torn[0]}
        notes.append(
            f"Found {counted(len(torn), 'picture')} under two labels, such as "
            f"{listed((f'{name} ({label})' for label, name in example.items()), 2)}. "
            "`cnnlab check` lists them all."
        )
    return notes + list(groups.notes)


def _identical(digests: Digests, unreadable: dict[int, str]) -> list[Pair]:
    return pairs_sharing("" if row in unreadable else d for row, d in enumerate(digests.tolist()))


def _unless_swallowing(
    labels: Sequence[str], known: list[Pair], *kinds: list[Pair]
) -> tuple[list[Pair], set[str]]:
    """Return the pairs whose chains hold at most half of a class, and the classes of the rest."""
    kept: list[Pair] = []
    totals, swallowed = Counter(labels), set()
    for pairs in filter(None, kinds):
        roots = connected(len(labels), known + kept + pairs).tolist()
        shares = Counter(zip(roots, labels, strict=True))
        large = {r: c for (r, c), n in shares.items() if n > max(totals[c] / 2, _SMALL_GROUP)}
        kept += [pair for pair in pairs if roots[pair[0]] not in large]
        swallowed |= {large[roots[a]] for a, _ in pairs if roots[a] in large}
    return kept, swallowed


def _grown(roots: Rows, labels: Sequence[str], pairs: list[Pair]) -> Rows:
    """Join along the pairs, in their order, while a group stays a small part of its classes."""
    grown, totals = roots.tolist(), Counter(labels)
    rows = {group[0]: group for group in members(roots)}
    for first, second in pairs:
        low, high = sorted((grown[first], grown[second]))
        ours, theirs = rows.get(low, [low]), rows.get(high, [high])
        if low == high or len(ours) + len(theirs) > _LARGEST_GUESS:
            continue
        shares = Counter(labels[row] for row in ours + theirs)
        if all(count <= max(totals[label] / 3, 1) for label, count in shares.items()):
            rows[low] = ours + theirs
            for row in theirs:
                grown[row] = low
    return np.array(grown, np.intp)
