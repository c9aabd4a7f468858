import shutil
import unicodedata
from collections import Counter
from pathlib import Path

import pytest

from cnnlab.data.sources.folders import read_folders
from cnnlab.errors import DataError
from tests.helpers import Notes, dataset_of, write_classes, write_images


def tally(folder):
    return Counter((item.split, item.label) for item in read_folders(Path(folder)).items)


@pytest.mark.parametrize("held_out", ["val", "Valid", "VALIDATION", "Test"])
def test_splits_are_found_in_any_case_inside_a_wrapping_folder(held_out):
    write_classes("d/wrap/Train", 3)
    write_classes(f"d/wrap/{held_out}", 2, start=3)
    write_images("d/wrap/Train/trouser/blue", 1, 1, start=9)
    split = "test" if held_out == "Test" else "validation"
    expected = {("train", "trouser"): 4, ("train", "sneaker"): 3}
    assert tally("d") == expected | {(split, "trouser"): 2, (split, "sneaker"): 2}


def test_clutter_is_never_a_class_or_an_image(tiny):
    write_classes("d", 2)
    for folder in ("__MACOSX/trouser", ".ipynb_checkpoints", "trouser/.ipynb_checkpoints"):
        write_images(f"d/{folder}", 1, 1)
    for name in (
        ".DS_Store",
        "README.md",
        "trouser/Thumbs.db",
        "trouser/._x.jpg",
        "trouser/README",
    ):
        Path("d", name).write_text("clutter")
    shutil.copytree(tiny.folder, "d/runs/tiny")
    shutil.copytree(tiny.folder, "d/my_model")
    assert tally("d") == {("", "trouser"): 2, ("", "sneaker"): 2}


def test_an_image_without_an_extension_is_found():
    write_classes("d", 2)
    Path("d/trouser/1_0.png").rename("d/trouser/picture")
    assert tally("d")["", "trouser"] == 2


def test_a_class_may_be_named_train():
    write_classes("d", 2, names=("train", "car", "test"))
    assert tally("d") == {("", "train"): 2, ("", "car"): 2, ("", "test"): 2}


def test_classes_keep_their_text_in_natural_order_and_match_by_name():
    write_classes("d/train", 4, names=("10", "2", "1", "é $5", "猫"))
    write_images("d/test/" + unicodedata.normalize("NFD", "é $5"), 0, 2, start=10)
    dataset = dataset_of("d")
    assert dataset.classes == ("1", "2", "10", "é $5", "猫")
    assert dataset.labels[dataset.rows["test"]].tolist() == [3, 3]


def test_an_unknown_class_in_a_split_is_named():
    write_classes("d/train", 4)
    write_images("d/test/Bag", 8, 1)
    with pytest.raises(DataError, match="Unknown class 'Bag'"):
        dataset_of("d")


def test_an_empty_class_is_left_out_and_a_class_of_one_trains():
    write_classes("d", 6)
    write_images("d/bag", 8, 1)
    Path("d/hat").mkdir()
    dataset = dataset_of("d", progress=(notes := Notes()))
    assert dataset.classes == ("bag", "sneaker", "trouser")
    assert dataset.class_counts("train")[0] == 1 and "hat, which holds no images" in notes.text


@pytest.mark.parametrize(
    ("folders", "count", "message"),
    [
        (["d/cat"], 5, "only the class 'cat'"),
        (["d"], 5, "no class folders"),
        (["d/a", "d/b"], 1, "none can be held out"),
        (["d/test/a", "d/test/b"], 3, "no training images"),
        (["d/train/a", "d/train/b", "d/extra"], 3, "looks like a split"),
    ],
)
def test_data_that_cannot_train_says_why(folders, count, message):
    for label, folder in enumerate(folders):
        write_images(folder, label, count)
    with pytest.raises(DataError, match=message):
        dataset_of("d")
