"""Class folders, with or without split folders above them."""

import os
from collections.abc import Iterator
from pathlib import Path

from cnnlab.data.images.loading import SUFFIXES, native_shape
from cnnlab.data.listing import SPLIT_WORDS, TRAIN, UNSPLIT, Item, Listing
from cnnlab.data.text import canonical, listed, natural_key
from cnnlab.errors import DataError

_CLUTTER = frozenset({"__macosx", "__pycache__", "thumbs.db", "desktop.ini", "@eadir"})


def read_folders(root: Path) -> Listing:
    root = _unwrapped(root)
    items, paths, notes = [], [], []
    for split, folder in _split_folders(root):
        classes, loose = _contents(folder)
        if loose:
            notes.append(f"Left out of {folder}, being in no class folder: {_names(loose)}.")
        for class_folder in classes:
            files = list(image_files(class_folder))
            if not files:
                notes.append(f"Left out {class_folder}, which holds no images.")
            label, start = (canonical(class_folder.name),), len(str(root / "x")) - 1
            items += [Item(canonical(f[start:]).replace(os.sep, "/"), label, split) for f in files]
            paths += files
    if not items:
        tables = [path.name for path in root.glob("*.[ct]sv")]
        hint = f" If {tables[0]} holds the labels, pass that file." if tables else ""
        raise DataError(
            f"{root} has no class folders with images. Put the images of each class in a folder "
            f"named after it, such as cats/1.jpg and dogs/2.jpg.{hint}"
        )
    return Listing(items, paths, notes=tuple(notes))


def image_files(folder: Path, parents: frozenset[Path] = frozenset()) -> Iterator[str]:
    """Yield the images at any depth, in natural order."""
    if folder.resolve() in parents:  # A link that loops.
        return
    subfolders, files = _contents(folder)
    yield from files
    for subfolder in subfolders:
        yield from image_files(subfolder, parents | {folder.resolve()})


def _contents(folder: Path) -> tuple[list[Path], list[str]]:
    with os.scandir(folder) as found:
        entries = [e for e in found if e.name[0] != "." and e.name.lower() not in _CLUTTER]
    entries.sort(key=lambda entry: natural_key(canonical(entry.name)))
    folders = [Path(e.path) for e in entries if e.is_dir() and not _holds_runs(Path(e.path))]
    return folders, [entry.path for entry in entries if is_image(entry)]


def is_image(entry: os.DirEntry[str] | Path) -> bool:
    if "." + entry.name.rpartition(".")[2].lower() in SUFFIXES:
        # A broken link stays in, so that it is reported.
        return entry.is_file() or (entry.is_symlink() and not Path(entry).exists())
    return entry.is_file() and native_shape(os.fspath(entry)) is not None


def _holds_runs(folder: Path) -> bool:
    """cnnlab's own output has figures, which are no class."""
    if (folder / "run.json").exists() or (folder / "sweep.db").exists():
        return True
    inside = folder.glob("*/") if folder.name == "runs" else ()
    return any(inner.name == "figures" or _holds_runs(inner) for inner in inside)


def _unwrapped(root: Path) -> Path:
    folders, _ = _contents(root)
    if len(folders) == 1 and folders[0].name.lower() not in SPLIT_WORDS:
        inner, files = _contents(folders[0])
        if inner and len(files) <= len(inner):
            return _unwrapped(folders[0])
    return root


def _split_folders(root: Path) -> list[tuple[str, Path]]:
    folders, _ = _contents(root)
    named = [(SPLIT_WORDS[f.name.lower()], f) for f in folders if f.name.lower() in SPLIT_WORDS]
    # A folder named train that holds pictures of trains is a class.
    with_classes = [(split, folder) for split, folder in named if _contents(folder)[0]]
    others = [folder for folder in folders if folder.name.lower() not in SPLIT_WORDS]
    if not with_classes and (others or len(named) < 2):
        return [(UNSPLIT, root)]
    if len(named) == 1 and any(next(image_files(folder), None) for folder in others):
        if _contents(named[0][1])[1]:
            return [(UNSPLIT, root)]
        raise DataError(
            f"{named[0][1]} looks like a split, but {_names(others)} beside it may be classes. "
            "Pass the folder that holds the class folders, or rename the others to val or test."
        )
    return sorted(named, key=lambda pair: pair[0] != TRAIN)


def _names(paths: list[str] | list[Path]) -> str:
    return listed((Path(path).name for path in paths), most=3)
