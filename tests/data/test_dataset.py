import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cnnlab.errors import DataError
from cnnlab.workflows.train import train
from tests.helpers import Notes, dataset_of, split_of, texture, write_classes, write_images


def test_validation_is_a_seeded_stratified_share_of_training():
    dataset = dataset_of("quickstart")
    assert set(dataset.class_counts("validation")) == {60}
    assert {dataset.items[row].split for row in dataset.rows["validation"]} == {"train"}
    assert split_of(dataset) == split_of(dataset_of("quickstart", "seed=1"))
    assert split_of(dataset) != split_of(dataset_of("quickstart", "data.split_seed=1"))


def test_the_limit_caps_each_split_evenly():
    dataset = dataset_of("quickstart", "data.limit=200")
    assert set(dataset.class_counts("train")) == set(dataset.class_counts("test")) == {20}
    assert 10 <= len(dataset.rows["validation"]) <= 200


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


def test_splits_do_not_depend_on_the_folders_place_or_the_input_size():
    before = dataset_of(write_classes("d", 40))
    shutil.move("d", "elsewhere")
    assert dataset_of("elsewhere").fingerprint() == before.fingerprint()
    assert split_of(dataset_of("elsewhere", "data.size=20")) == split_of(before)
    assert Counter(split_of(before).values()) == {"train": 62, "validation": 6, "test": 12}


def test_renamed_files_keep_the_split_that_a_run_gave_them(tiny_config):
    settings = [f"data.source={write_classes('d', 40)}", "data.limit=null"]

    def by_content():
        dataset = dataset_of(tiny_config, *settings)
        return {split: set(dataset.digests[rows].tolist()) for split, rows in dataset.rows.items()}

    before = by_content()
    train(tiny_config, [*settings, "train.epochs=1"])
    for path in list(Path("d").rglob("*.png")):
        path.rename(path.with_name(f"new {path.name}"))
    assert by_content() == before
    shutil.rmtree("runs")
    assert by_content() != before


def test_the_range_of_deep_images_comes_from_the_training_images():
    for split, count, peak in (("train", 12, 1000), ("test", 12, 60_000)):
        for number in range(count):
            path = Path("d", split, "ab"[number % 2], f"{number}.png")
            path.parent.mkdir(parents=True, exist_ok=True)
            values = texture(number + peak) / 255 * peak
            Image.fromarray(values.astype(np.uint16)).save(path)
    assert dataset_of("d").spec.range == (0, 1023)


def test_the_input_follows_the_data_and_is_capped():
    for path in write_classes("d", 4).rglob("*.png"):
        Image.open(path).resize((300, 150)).convert("RGB").save(path)
    assert dataset_of("mnist_cnn", "data.source=d").spec.shape == (32, 64, 3)
    assert dataset_of("finetune", "data.source=d").spec.shape == (112, 224, 3)
    assert dataset_of("d").spec.shape == (128, 224, 3)
    assert dataset_of("d", "data.size=[40, 50]").spec.shape == (40, 50, 3)
