"""Lists a folder once, so that every later question about its layout is cheap."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from cnnlab.data.images.loading import SUFFIXES, native_shape
from cnnlab.data.text import canonical, natural_key

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".json")
_CLUTTER = frozenset({"__macosx", "__pycache__", "thumbs.db", "desktop.ini", "@eadir"})
_SYSTEM_FOLDERS = frozenset({"lost+found", "$recycle.bin", "system volume information"})
_DOCUMENT = re.compile(r"readme|licen[cs]e|citation|copying", re.I)


@dataclass(eq=False)
class Folder:
    path: Path
    folders: list[Folder] = field(default_factory=list)
    images: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    """Files that are no images, without system clutter, read-me files and licences."""
    passed_over: dict[str, str] = field(default_factory=dict)
    """Links and folders that were not entered, each with the reason."""
    count: int = 0
    """The images at any depth."""

    @property
    def name(self) -> str:
        return canonical(self.path.name)

    def walk(self) -> Iterator[Folder]:
        yield self
        for folder in self.folders:
            yield from folder.walk()

    def all_images(self) -> list[str]:
        return [image for folder in self.walk() for image in folder.images]


def scan(path: Path, deep: bool = True) -> Folder:
    """List everything in natural order. Unless `deep`, subfolders are not looked at."""
    return _scan(path, (path.resolve(),), deep)


def image_files(path: Path) -> Iterator[str]:
    return iter(scan(path).all_images())


def is_image(entry: os.DirEntry[str] | Path) -> bool:
    if has_image_suffix(entry.name):
        # A broken link stays in, so that it is reported.
        return entry.is_file() or (entry.is_symlink() and not Path(entry).exists())
    if entry.name.lower().endswith((*TABLE_SUFFIXES, ".xml")):  # There may be one for each image.
        return False
    return entry.is_file() and native_shape(os.fspath(entry)) is not None


def has_image_suffix(name: str) -> bool:
    return name[name.rfind(".") :].lower() in SUFFIXES


def relative(files: list[str], root: Path) -> list[str]:
    """Return the names that items and messages give to files under `root`."""
    start = os.path.join(root, "")  # noqa: PTH118  Path drops the last separator.
    return [canonical(file.removeprefix(start)).replace(os.sep, "/") for file in files]


def _scan(path: Path, chain: tuple[Path, ...], deep: bool) -> Folder:
    """`chain` holds the real paths of the folders from the top one to this one."""
    with os.scandir(path) as found:
        entries = [e for e in found if e.name[0] != "." and e.name.lower() not in _CLUTTER]
    entries.sort(key=lambda entry: natural_key(canonical(entry.name)))
    folder = Folder(path)
    for entry in entries:
        try:
            if entry.is_dir():
                if deep:
                    _enter(Path(entry.path), folder, chain)
            elif is_image(entry):
                folder.images.append(entry.path)
            elif entry.is_symlink() and not Path(entry).exists():
                folder.passed_over[entry.path] = "a broken link"
            elif not _DOCUMENT.match(entry.name):
                folder.others.append(entry.path)
        except OSError as error:
            reason = "a broken link" if entry.is_symlink() else str(error.strerror).lower()
            folder.passed_over[entry.path] = reason
    folder.count = len(folder.images) + sum(inner.count for inner in folder.folders)
    return folder


def _enter(path: Path, parent: Folder, chain: tuple[Path, ...]) -> None:
    real = path.resolve()
    if path.name.lower() in _SYSTEM_FOLDERS:
        parent.passed_over[str(path)] = "a system folder"
    elif any(above.is_relative_to(real) for above in chain):
        parent.passed_over[str(path)] = "a link to a folder that holds it"
    elif path.is_symlink() and real.parent in chain[:-1] and not real.name.startswith("."):
        parent.passed_over[str(path)] = f"a link to {real.name}, which is listed by itself"
    elif not _holds_runs(path):
        parent.folders.append(_scan(path, (*chain, real), deep=True))


def _holds_runs(folder: Path) -> bool:
    """cnnlab's own output has figures, which are no class."""
    if (folder / "run.json").exists() or (folder / "sweep.db").exists():
        return True
    inside = folder.glob("*/") if folder.name == "runs" else ()
    return any(inner.name == "figures" or _holds_runs(inner) for inner in inside)
