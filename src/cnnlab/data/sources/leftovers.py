"""Counts what a source holds and its listing does not use."""

from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from cnnlab.data.sources.tree import TABLE_SUFFIXES, Folder, relative
from cnnlab.data.text import counted, listed

_FEW = 3


def leftover_notes(tree: Folder, used: Collection[str], why: str) -> list[str]:
    """`why` ends the sentence that counts the images which are not in `used`."""
    notes = [unused_images(tree, used, why), unread_files(tree, used)]
    if passed := {path: text for one in tree.walk() for path, text in one.passed_over.items()}:
        named = zip(relative(list(passed), tree.path), passed.values(), strict=True)
        notes.append(f"Passed over {listed(f'{name} ({reason})' for name, reason in named)}.")
    return [note for note in notes if note]


def unused_images(tree: Folder, used: Collection[str], why: str) -> str:
    places = dict(_unused(tree, used))
    if not places:
        return ""
    names = [name or "the top folder" for name in relative(list(places), tree.path)]
    shown = [
        name if count == 1 and not name.endswith("/") else f"{count:,} in {name}"
        for name, count in zip(names, places.values(), strict=True)
    ]
    return f"Left out {counted(sum(places.values()), 'image')} {why}: {listed(shown)}."


def unread_files(tree: Folder, used: Collection[str] = ()) -> str:
    files = [file for folder in tree.walk() for file in folder.others if file not in used]
    if not files:
        return ""
    if len(files) <= _FEW:
        shown = relative(files, tree.path)
    else:
        types = Counter(Path(file).suffix.lower() or "without a suffix" for file in files)
        shown = [f"{count:,} {suffix}" for suffix, count in types.most_common()]
    tables = all(file.lower().endswith(TABLE_SUFFIXES) for file in files)
    why = "not used for labels" if tables else "not read as images or labels"
    return f"Left out {counted(len(files), 'file')}, {why}: {listed(shown)}."


def _unused(folder: Folder, used: Collection[str]) -> Iterator[tuple[str, int]]:
    """Yield whole folders where none of their images is used, and single files where few."""
    loose = [image for image in folder.images if image not in used]
    below = [place for inner in folder.folders for place in _unused(inner, used)]
    total, place = len(loose) + sum(count for _, count in below), str(folder.path / "x")[:-1]
    if total and total == folder.count:
        yield place, total
    else:
        yield from [(place, len(loose))] if len(loose) > _FEW else ((image, 1) for image in loose)
        yield from below
