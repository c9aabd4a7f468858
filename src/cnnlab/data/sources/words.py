"""What the name of a folder or a table says about the images in it."""

import re
from collections.abc import Iterable
from functools import lru_cache

from cnnlab.data.listing import TEST, TRAIN, UNSPLIT, VALIDATION

EVALUATION = "evaluation"
"""The test split, or the validation split beside one that is named test."""
UNLABELLED = "unlabelled"
_FILLER = (
    "(?:set|data|dataset|split|part|batch|fold|folder|dir|list|file|sample|all|v|"
    "image|img|photo|picture|pic|jpg|jpeg|png|jpegimage|upload)s?"
)
_SPLITS = {
    split: re.compile(f"(?:{_FILLER})?(?:{stems})(?:{_FILLER})?")
    for split, stems in {
        TRAIN: "train|training|trainval|trn",
        VALIDATION: "val|valid|validation|validate|validating|dev",
        TEST: "test|testing|tst|holdout|heldout|unseen",
        EVALUATION: "eval|evaluation|evaluate",
        UNLABELLED: "pred|predict|predictions?|inference|unlabell?ed",
    }.items()
}
_ANNOTATION = re.compile("(?:mask|label|annotation|segmentation|gt|ground|truth|groundtruth)s?")


def words(name: str) -> list[str]:
    """`TrainingData_2` has the words `training` and `data`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=h[oe]ld)[\W_]out", "out", spaced))


@lru_cache(maxsize=4096)
def split_in(name: str) -> str:
    """Return the split that a name mentions, as `seg_train` and `train_station` both do."""
    found = {split for word in words(name) for split in _SPLITS if _SPLITS[split].fullmatch(word)}
    if UNLABELLED in found:
        return UNLABELLED
    if found == {TRAIN, VALIDATION}:
        return TRAIN
    return found.pop() if len(found) == 1 else UNSPLIT


def split_on_path(folders: Iterable[str]) -> str:
    """Return the split of the last folder that names one."""
    return next(filter(None, map(split_in, reversed(list(folders)))), UNSPLIT)


def settled(split: str, present: Iterable[str]) -> str:
    if split != EVALUATION:
        return split
    return VALIDATION if {TEST, VALIDATION}.intersection(present) == {TEST} else TEST


def is_surely_split(name: str) -> bool:
    return bool(split_in(name)) and is_generic(name)


def is_generic(name: str) -> bool:
    """Tell whether a name, such as `images_part_1` or `test1`, says nothing of what is shown."""
    return bool(words(name)) and all(_is_filler(word) or split_in(word) for word in words(name))


def is_annotations(name: str) -> bool:
    """Tell whether a folder, such as `train_masks`, has drawings of other images."""
    return any(_ANNOTATION.fullmatch(word) for word in words(name))


def are_numbered(names: Iterable[str]) -> bool:
    """Tell whether names are like `day1` and `day2`. Those like `c1` and `class_2` are classes."""
    stems = {re.sub(r"\d+", "", name.casefold()) for name in names}
    classy = r"class|label|categor|type|grade|stage|level|^[\W_]?\w?_?$"
    return len(stems) == 1 and not re.search(classy, stems.pop())


def name_no_classes(names: list[str]) -> bool:
    if all(map(is_generic, names)):
        return True
    return len(names) > 1 and are_numbered(names) and any(map(_is_filler, words(names[0])))


def _is_filler(word: str) -> bool:
    return bool(re.fullmatch(_FILLER, word))
