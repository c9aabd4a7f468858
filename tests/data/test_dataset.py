import shutil
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from cnnlab.config.schema import Data
from cnnlab.data.listing import Item
from cnnlab.data.splitting.assignment import assign_splits
from cnnlab.errors import DataError
from tests.helpers import Notes, dataset_of, split_of, write_classes, write_images


def test_validation_is_a_seeded_stratified_share_of_training():
    dataset = dataset_of("quickstart")
    assert set(dataset.class_counts("validation")) == {60}
    assert {dataset.items[row].split for row in dataset.rows["validation"]} == {"train"}
    assert split_of(dataset) == split_of(dataset_of("quickstart"))
    assert split_of(dataset) != split_of(dataset_of("quickstart", "seed=1"))


def test_the_limit_caps_each_split_evenly():
    dataset = dataset_of("quickstart", "data.limit=200")
    assert set(dataset.class_counts("train")) == set(dataset.class_counts("test")) == {20}
    assert 10 <= len(dataset.rows["validation"]) <= 200


@given(
    st.lists(
        st.tuples(st.integers(0, 3), st.integers(0, 60), st.sampled_from("abc      ")), min_size=1
    ),
    st.integers(0, 2**32 - 1),
)
def test_copies_and_groups_never_straddle_and_every_class_trains(rows, seed):
    items = [
        Item(str(at), (str(label),), "", group.strip()) for at, (label, _, group) in enumerate(rows)
    ]
    labels, digests = np.array([r[0] for r in rows]), np.array([r[1] for r in rows], np.uint64)
    splits = assign_splits(items, labels, digests, Data(source="x"), seed, {}, True)
    sides = defaultdict(set)
    for (_, digest, group), split in zip(rows, splits, strict=True):
        sides[digest].add(split)
        sides[group.strip() or digest].add(split)
    assert all(len(found) == 1 for found in sides.values())
    assert set(labels[np.array(splits) == "train"]) == set(labels)


def test_a_copy_of_a_test_image_is_left_out_of_training():
    write_classes("d/train")
    write_classes("d/test", 3, start=20)
    Image.open("d/test/trouser/1_20.png").save("d/train/sneaker/copy.bmp")
    splits = split_of(dataset_of("d", progress=(notes := Notes())))
    assert "train/sneaker/copy.bmp" not in splits and "test/trouser/1_20.png" in splits
    assert "Left out 1 image" in notes.text and Path("d/train/sneaker/copy.bmp").exists()


@pytest.mark.parametrize("rule", ["data.group=subfolder", r"data.group=^(\d+-\d+)_", "column"])
def test_shots_of_one_object_stay_together(rule):
    lines = ["path,label,group"]
    for label in (1, 7):
        for thing in range(10):
            for shot, path in enumerate(write_images(f"d/{label}/{thing}", label, 3, 3 * thing)):
                moved = path.rename(path.with_name(f"{label}-{thing}_{shot}.png"))
                lines.append(f"{moved},{label},{label}-{thing}")
    Path("labels.csv").write_text("\n".join(lines))
    splits = split_of(dataset_of("labels.csv") if rule == "column" else dataset_of("d", rule))
    assert len({(Path(name).parent, split) for name, split in splits.items()}) == 20
    assert set(splits.values()) == {"train", "validation", "test"}


def test_a_few_unreadable_files_are_skipped_and_many_stop_training():
    write_classes("d")
    for number in range(3):
        Path(f"d/trouser/bad{number}.jpg").touch()
    assert len(split_of(dataset_of("d", progress=(notes := Notes())))) == 40
    assert "Skipped 3 unreadable files: trouser/bad0.jpg (the file is empty)" in notes.text
    Path("d/trouser/bad3.jpg").touch()
    with pytest.raises(DataError, match="4 of the 24 images of 'trouser' cannot be read"):
        dataset_of("d")


def test_splits_do_not_depend_on_names_or_place():
    before = dataset_of(write_classes("d", 40))
    shutil.move("d", "elsewhere")
    assert dataset_of("elsewhere").fingerprint() == before.fingerprint()
    assert Counter(split_of(before).values()) == {"train": 62, "validation": 6, "test": 12}


def test_the_input_follows_the_data_and_is_capped():
    for path in write_classes("d", 4).rglob("*.png"):
        Image.open(path).resize((300, 150)).convert("RGB").save(path)
    assert dataset_of("mnist_cnn", "data.source=d").spec.shape == (32, 64, 3)
    assert dataset_of("d").spec.shape == (112, 224, 3)
    assert dataset_of("d", "data.size=[40, 50]").spec.shape == (40, 50, 3)
