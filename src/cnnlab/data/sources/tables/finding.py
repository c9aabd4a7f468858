"""Finds the files that a table names without their extension, or in another folder."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from cnnlab.data.listing import TEST, TRAIN
from cnnlab.data.sources.tree import Folder, relative, scan
from cnnlab.data.sources.words import (
    UNLABELLED,
    is_annotations,
    is_surely_split,
    split_on_path,
)
from cnnlab.data.text import listed
from cnnlab.errors import DataError

_Matches = dict[str, list[str]]
"""The files that a name could mean, by the folder that the name leaves unsaid."""
_NEARLY = 0.9
exists: Callable[[str], bool] = os.path.isfile  # Unlike Path's, it accepts any text.


class Finder:
    """Looks under `root`, which it lists only if some path is not right as it is written."""

    def __init__(self, root: Path, tree: Folder | None = None) -> None:
        self.root, self._tree = root, tree

    def names_image(self, folder: Path, cell: str) -> bool:
        name = cell.replace("\\", "/")
        if exists(str(folder / name)):
            return True
        return any(_parts(spell(name))[-1] in self._by_name for spell in _SPELLINGS)

    def find(
        self, table: Path, names: list[str], labels: list[object], split: str
    ) -> tuple[list[str], list[str]]:
        """Return a file for each name, and notes. A name that is not found stays as written."""
        written = [str(table.parent / name) for name in names]
        files = {name: file for name, file in zip(names, written, strict=True) if exists(file)}
        if len(files) == len(set(names)):
            return written, []
        unique = list(dict.fromkeys(names))
        matches = self._best_matches(unique, split, may_shorten=not files)
        pairs = list(zip(names, labels, strict=True))
        by_label = [files.get(name) or _in_class_folder(matches[name], one) for name, one in pairs]
        if sum(map(bool, by_label)) > max(len(files), len(names) * _NEARLY):
            return [file or other for file, other in zip(by_label, written, strict=True)], []
        folders, rivals = _choose_folders(matches, split, table)
        for name in unique:
            found = [file for at, some in matches[name].items() if at in folders for file in some]
            if name not in files and found:
                files[name] = _only(found, name, table)
        _refuse_shared_files(files, table)
        notes = []
        if rivals:
            notes.append(
                f"{table.name} is taken to mean the images in {_shown(folders)}, not those of the "
                f"same names in {_shown(rivals)}."
            )
        return [files.get(name, file) for name, file in zip(names, written, strict=True)], notes

    def _best_matches(self, names: list[str], split: str, may_shorten: bool) -> dict[str, _Matches]:
        """Drop as few leading folders as will do, and as many from every path."""
        spellings = {tuple(map(spell, names)): None for spell in _SPELLINGS}
        parted = [[_parts(name) for name in spelling] for spelling in spellings]
        for dropped in range(max(map(len, parted[0])) if may_shorten else 1):
            tries = [[self._matches(parts, dropped, split) for parts in one] for one in parted]
            best = max(tries, key=lambda found: sum(map(bool, found)))
            if any(best):
                break
        return dict(zip(names, best, strict=True))

    def _matches(self, parts: list[str], dropped: int, split: str) -> _Matches:
        dropped = min(dropped, len(parts) - 1)
        folders, found = parts[dropped:-1], defaultdict(list)
        said = split_on_path(filter(is_surely_split, parts[:dropped])) if dropped else ""
        for above, file in self._by_name.get(parts[-1], ()):
            unsaid = above[: len(above) - len(folders)]
            if above[len(unsaid) :] == folders:
                lies_in = split_on_path(unsaid)
                # Contests number their test images from 0 again, and those have other classes.
                unlabelled = split == TRAIN and lies_in in (TEST, UNLABELLED)
                if not (unlabelled or (said and lies_in and said != lies_in)):
                    found["/".join(unsaid)].append(file)
        return found

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[list[str], str]]]:
        index = defaultdict(list)
        for folder in (self._tree or scan(self.root)).walk():
            names = relative(folder.images, self.root)
            above = _parts(names[0])[:-1] if names else []
            for name, file in zip(names, folder.images, strict=True):
                last = name.rpartition("/")[2].casefold()
                for key in {last, last.rpartition(".")[0] or last}:
                    index[key].append((above, file))
        return index


def _as_address(name: str) -> str:
    return unquote(name.partition("?d=")[2] or name.partition("?")[0]).replace("\\", "/")


def _without_upload_prefix(name: str) -> str:
    """Label Studio puts eight hexadecimal digits before the name of an uploaded file."""
    return re.sub(r"(?<=/)[0-9a-f]{8}-(?=[^/]+$)", "", _as_address(name))


_SPELLINGS: tuple[Callable[[str], str], ...] = (str, _as_address, _without_upload_prefix)


def _parts(name: str) -> list[str]:
    return [part for part in name.casefold().split("/") if part not in ("", ".")] or [""]


def _in_class_folder(matches: _Matches, label: object) -> str:
    name = str(label).casefold()
    found = [file for at, some in matches.items() if at.split("/")[-1] == name for file in some]
    return found[0] if len(found) == 1 else ""


def _choose_folders(
    matches: dict[str, _Matches], split: str, table: Path
) -> tuple[set[str], set[str]]:
    """Return the folders that share out the images, and those that only repeat their names."""
    names_in = defaultdict(set)
    for name, found in matches.items():
        for folder in found:
            names_in[folder].add(name)

    def rank(folder: str) -> tuple[bool, bool, bool]:
        lies_in, size = split_on_path(folder.split("/")), len(names_in[folder])
        is_own = lies_in == split if split else not folder
        plain = lies_in in ("", TRAIN) and not is_annotations(folder)
        return is_own and size > len(matches) / 2, size >= _NEARLY * most, plain

    most = max(map(len, names_in.values()), default=0)
    owners: dict[str, str] = {}
    rivals = set()
    for folder in sorted(names_in, key=lambda f: (rank(f), len(names_in[f])), reverse=True):
        names = names_in[folder]
        taken = Counter(owners[name] for name in names if name in owners)
        if taken.total() <= len(names) / 2:
            owners |= dict.fromkeys(names - owners.keys(), folder)
            continue
        rivals.add(folder)
        winner = taken.most_common(1)[0][0]
        if rank(winner) == rank(folder) and len(names) >= _NEARLY * len(names_in[winner]):
            raise DataError(
                f"The images of {table} could be those in {_shown({winner})} or in "
                f"{_shown({folder})}. Write the full paths, or move the table into its folder."
            )
    return names_in.keys() - rivals, rivals


def _only(files: list[str], name: str, table: Path) -> str:
    # Some sets hold each folder twice, in upper and in lower case.
    if len({file.casefold() for file in files}) > 1:
        raise DataError(f"{table}: '{name}' could be {listed(files)}. Write the full path.")
    return files[0]


def _refuse_shared_files(files: dict[str, str], table: Path) -> None:
    first: dict[str, str] = {}
    for name, file in files.items():
        other = first.setdefault(file, name)
        if other != name and not all(_common_folders(name, other)):
            raise DataError(f"{table}: '{other}' and '{name}' both lead to {file}. Mend the paths.")


def _common_folders(name: str, other: str) -> Iterator[bool]:
    folders = (reversed(_parts(_as_address(one))[:-1]) for one in (name, other))
    return (mine == theirs for mine, theirs in zip(*folders, strict=False))


def _shown(folders: set[str]) -> str:
    return listed((f"{folder or '.'}/" for folder in sorted(folders)), 3)
