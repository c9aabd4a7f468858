"""A folder for each class, with split folders above them, inside them, or not at all."""

from collections import Counter
from collections.abc import Collection

from cnnlab.data.listing import TRAIN, UNSPLIT, Item, Listing
from cnnlab.data.sources.file_names import pattern_hint
from cnnlab.data.sources.layout import (
    TOP_FOLDER_PATTERN,
    holds_splits,
    images_in,
    split_folders,
    split_notes,
    subfolders,
    unwrapped,
    with_splits,
)
from cnnlab.data.sources.tree import Folder, relative
from cnnlab.data.sources.words import (
    are_numbered,
    is_generic,
    is_surely_split,
    name_no_classes,
    split_in,
)
from cnnlab.data.text import listed
from cnnlab.errors import DataError

_Parts = list[tuple[str, str, Folder]]
"""Folders of images, each with its split and its class."""
_SECOND_FOLDER_PATTERN = "^[^/]+/([^/]+)/"


def read_class_folders(top: Folder, known: Collection[str], grouped: bool) -> Listing:
    """`grouped` says that the user expects subfolders, for objects, inside the classes."""
    splits = split_folders(top, known)
    parts: _Parts = []
    classes, notes = set(known), split_notes(splits)
    for split, folder in splits:
        folder = unwrapped(folder, classes) if split else folder
        found = _class_folders(folder, classes)
        if split in (TRAIN, UNSPLIT):
            if not found:
                raise _no_classes(folder)
            if not any(one.name in known for one in found):
                notes += _doubts(found, may_be_splits=not (split or grouped))
            classes.update(one.name for one in found)
        notes += [
            f"Left out {f.path}, which holds no images." for f in folder.folders if _is_bare(f)
        ]
        if not split and _have_splits_inside(found):
            notes.append("The folders inside each class are its splits.")
            parts += [(s, one.name, f) for one in found for s, f in with_splits(subfolders(one))]
        else:
            parts += [(split, one.name, one) for one in found]
    if not parts:
        raise _no_classes(top)
    items, paths = [], []
    for split, name, folder in parts:
        files, labels = images_in(folder), (name,)
        items += [Item(file, labels, split) for file in relative(files, top.path)]
        paths += files
    return Listing(items, paths, notes=tuple(notes))


def _class_folders(folder: Folder, classes: Collection[str]) -> list[Folder]:
    found = subfolders(folder)
    if any(one.name in classes for one in found):
        return found
    found = [one for one in found if one.name.lower() not in ("unlabeled", "unlabelled")]
    below = [inner for one in found for inner in subfolders(one)]
    if below and all(inner.name in classes for inner in below):
        return below
    if len(found) == 1 and not below:
        # Keras and torchvision make people put unlabelled images into one dummy class.
        only = found[0]
        dummy = split_in(only.name) or only.name.lower() in ("unknown", folder.name.lower())
        if dummy or (not classes and pattern_hint(only.images)):
            return []
    return [] if not below and name_no_classes([one.name for one in found]) else found


def _is_bare(folder: Folder) -> bool:
    return not folder.count and not any(inner.others for inner in folder.walk())


def _have_splits_inside(classes: list[Folder]) -> bool:
    inside = [inner for one in classes for inner in subfolders(one)]
    return (
        any(map(holds_splits, classes))
        and all(split_in(inner.name) for inner in inside)
        and all(subfolders(one) and len(one.images) < one.count / 2 for one in classes)
        and all(len(subfolders(inner)) < 2 for inner in inside)
    )


def _doubts(classes: list[Folder], may_be_splits: bool) -> list[str]:
    """Stop if the folders may well be no classes, and say so if they merely look odd."""
    names = [one.name for one in classes]
    if _have_splits_inside(classes):
        return []
    for one in classes:
        if may_be_splits and holds_splits(unwrapped(one)):
            raise DataError(
                f"{one.path} has splits of its own, and lies among {listed(names, 3)}. Pass that "
                f"folder alone. If all are classes, use --set 'data.label={TOP_FOLDER_PATTERN}'."
            )
    if shared := _shared_subfolders(classes):
        same = f"{listed(names, 3)} hold the same subfolders ({listed(shared, 3)})"
        if may_be_splits and (are_numbered(names) or not are_numbered(shared)):
            raise DataError(
                f"In {classes[0].path.parent}, {same}, so either could be the classes. If the top "
                "folders are splits, rename them to train, val and test. Otherwise use --set "
                f"'data.label={TOP_FOLDER_PATTERN}' to make them the classes, or --set "
                f"'data.label={_SECOND_FOLDER_PATTERN}' for the subfolders."
            )
        return [f"The classes {same}. To take other folders as the classes, set data.label."]
    if name_no_classes(names):
        raise _no_classes(Folder(classes[0].path.parent, classes))
    if like_splits := [one for one in classes if is_surely_split(one.name)]:
        if len(like_splits) > 1 and any(pattern_hint(one.images) for one in like_splits):
            raise _no_classes(Folder(classes[0].path.parent, like_splits))
        return [f"Took {listed(one.name for one in like_splits)} for a class, not for a split."]
    return []


def _shared_subfolders(classes: list[Folder]) -> list[str]:
    inside = [inner for one in classes for inner in subfolders(unwrapped(one))]
    times = Counter(inner.name for inner in inside if not is_generic(inner.name))
    shared = {name for name, count in times.items() if count > max(1, len(classes) / 2)}
    images = sum(inner.count for inner in inside if inner.name in shared)
    most = images > sum(one.count for one in classes) / 2
    return [name for name in times if name in shared] if len(shared) > 1 and most else []


def _no_classes(folder: Folder) -> DataError:
    trained = [inner for inner in folder.folders if split_in(inner.name) == TRAIN]
    fix = pattern_hint(images_in(trained[0] if trained else folder)) or (
        "Put the images of each class in a folder named after it, such as cats/1.jpg and "
        "dogs/2.jpg, or add a table of paths and labels. If the names of the files or folders hold "
        f"the classes, set data.label to a pattern: '{TOP_FOLDER_PATTERN}' takes the top folders."
    )
    return DataError(f"{folder.path} has no class folders with images. {fix}")
