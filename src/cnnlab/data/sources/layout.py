"""Finds the wrapping folders and the split folders above the images."""

from collections.abc import Collection

from cnnlab.data.listing import SPLIT_WORDS, SPLITS, TRAIN, UNSPLIT
from cnnlab.data.sources.tree import Folder
from cnnlab.data.sources.words import (
    UNLABELLED,
    is_annotations,
    is_surely_split,
    settled,
    split_in,
    words,
)
from cnnlab.data.text import listed
from cnnlab.errors import DataError

Splits = list[tuple[str, Folder]]
TOP_FOLDER_PATTERN = "^([^/]+)/"


def subfolders(folder: Folder) -> list[Folder]:
    """Return those that hold images, without masks that lie beside a folder named for images."""
    found = [inner for inner in folder.folders if inner.count]
    plain = [inner for inner in found if not is_annotations(inner.name)]
    beside_images = any({"images", "image", "imgs", "img"} & {*words(f.name)} for f in plain)
    return plain if beside_images else found


def images_in(folder: Folder) -> list[str]:
    return folder.images + [image for inner in subfolders(folder) for image in images_in(inner)]


def unwrapped(folder: Folder, classes: Collection[str] = ()) -> Folder:
    inner = _wrapped_in(folder)
    return unwrapped(inner, classes) if inner and inner.name not in classes else folder


def top_folder(folder: Folder, classes: Collection[str]) -> Folder:
    """As `unwrapped`, but a lone `train` or `test` keeps its meaning."""
    inner = _wrapped_in(folder)
    if inner is None or inner.name in classes:
        return folder
    if inner.name.lower() in SPLIT_WORDS and not holds_splits(inner):
        return folder
    return top_folder(inner, classes)


def holds_splits(folder: Folder) -> bool:
    found = {_split_of(inner) for inner in subfolders(folder)} - {UNSPLIT}
    return TRAIN in found and len(found) > 1


def split_folders(top: Folder, classes: Collection[str] = ()) -> Splits:
    """Return each split with its folder, training first, or else `top` as unsplit."""
    folders = subfolders(top)
    named = _named_like_splits(folders)
    others = [folder for folder in folders if folder not in named]
    if all(folder.name in classes for folder in folders):
        return [(UNSPLIT, top)]
    # A folder named train that holds pictures of trains is a class.
    if not any(map(subfolders, named)) and (others or len({*map(_split_of, named)}) < 2):
        return [(UNSPLIT, top)]
    if len(named) == 1 and others:
        if named[0].images:
            return [(UNSPLIT, top)]
        raise DataError(
            f"{named[0].path} looks like a split, but {listed((f.name for f in others), 3)} beside "
            "it may be classes. Pass the folder that holds the class folders, or rename the others "
            f"to val or test. If all are classes, use --set 'data.label={TOP_FOLDER_PATTERN}'."
        )
    return with_splits(named)


def with_splits(folders: list[Folder]) -> Splits:
    present = [_split_of(folder) for folder in folders]
    # Beside train, a folder such as train_old is not more of the same.
    sure = {_split_of(folder) for folder in folders if is_surely_split(folder.name)}
    pairs = [
        (settled(split, present), folder)
        for split, folder in zip(present, folders, strict=True)
        if split != UNLABELLED and (split not in sure or is_surely_split(folder.name))
    ]
    return sorted((pair for pair in pairs if pair[0] in SPLITS), key=lambda pair: pair[0] != TRAIN)


def split_notes(splits: Splits) -> list[str]:
    if all(not split or folder.name.lower() in SPLIT_WORDS for split, folder in splits):
        return []
    return [f"Splits: {listed((f'{folder.name} is {split}' for split, folder in splits), 8)}."]


def _wrapped_in(folder: Folder) -> Folder | None:
    """An empty folder may be a class without images, but one of text files is none."""
    inside = subfolders(folder) + [
        f for f in folder.folders if not (f.others or f.folders or f.count)
    ]
    if len(inside) == 1 and 0 < len(inside[0].folders) >= len(inside[0].images):
        return inside[0]
    return None


def _split_of(folder: Folder) -> str:
    return split_in(folder.name)


def _named_like_splits(folders: list[Folder]) -> list[Folder]:
    """`seg_train` is a split beside `seg_test`, but `train_station` is a class among others."""
    named = [folder for folder in folders if _split_of(folder)]
    others = [folder for folder in folders if not _split_of(folder)]
    paired = len({*map(_split_of, named)}) > 1 and len(others) <= len(named) + 1
    stands_out = len(named) == 1 and len(others) <= 2 and not any(map(subfolders, others))
    return named if paired or stands_out else [f for f in named if is_surely_split(f.name)]
