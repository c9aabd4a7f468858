import hashlib
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cnnlab.data.splitting import neighbours, siblings
from cnnlab.workflows.train import train
from tests.helpers import (
    Notes,
    dataset_of,
    fashion,
    invoke,
    invoke_json,
    save,
    split_of,
    texture,
    write_classes,
)

RNG = np.random.default_rng(0)
CHANGES = {
    "resized": lambda pixels: Image.fromarray(pixels).resize((47, 47)),
    "mirrored": np.fliplr,
    "turned": np.rot90,
    "shifted": lambda pixels: np.pad(pixels, ((3, 0), (2, 0)), "edge")[:64, :64],
    "exposed": lambda pixels: 0.4 * pixels + RNG.normal(0, 1, pixels.shape),
}


def sides_by_object(dataset):
    sides = defaultdict(set)
    for name, split in split_of(dataset).items():
        sides[Path(name).name.split("_")[0]].add(split)
    return sides


def group_sizes(dataset):
    return np.unique(dataset.groups, return_counts=True)[1]


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_copy_stays_with_its_original_and_nothing_else(change):
    for number in range(80):
        save(f"d/{number % 2}/{number}_a.png", pixels := texture(number))
        save(f"d/{number % 2}/{number}_b.jpg", CHANGES[change](pixels), quality=80)
    dataset = dataset_of("d", progress=(notes := Notes()))
    assert all(len(sides) == 1 for sides in sides_by_object(dataset).values())
    assert group_sizes(dataset).max() <= 4 and "160 images form" in notes.text


@pytest.mark.parametrize("frames", [6, 40])
def test_the_frames_of_a_still_clip_stay_together(frames):
    for clip in range(24):
        for frame in range(frames):
            save(f"d/{clip % 2}/{clip}_{frame}.png", texture(clip) + RNG.normal(0, 2, (64, 64)))
    assert set(group_sizes(dataset_of("d"))) == {frames}
    assert any(
        len(sides) > 1 for sides in sides_by_object(dataset_of("d", "data.group=none")).values()
    )


def test_roboflows_copies_are_grouped_by_name_however_they_look():
    for number in range(120):
        token = hashlib.md5(bytes([number])).hexdigest()
        save(f"d/{number % 2}/shot{number % 40}_jpg.rf.{token}.jpg", texture(number))
    assert set(group_sizes(dataset_of("d"))) == {3}


def test_a_chain_of_look_alikes_does_not_swallow_its_class():
    for number in range(100):
        blend = number / 99
        save(f"d/chain/{number}.png", (1 - blend) * texture(0) + blend * texture(1))
        save(f"d/other/{number}.png", texture(10 + number))
    dataset = dataset_of("d", progress=(notes := Notes()))
    assert dataset.class_counts("test").min() >= 5 and group_sizes(dataset).max() <= 50
    assert "look so alike" in notes.text


def test_look_alikes_mostly_stay_apart():
    sizes = group_sizes(dataset_of(write_classes("d", 150)))
    assert (sizes == 1).sum() > 0.9 * 300 and sizes.max() <= 30


def test_across_the_users_own_splits_a_sure_sibling_is_left_out_and_a_doubtful_one_is_noted():
    for number in range(60):
        save(f"d/{'train' if number < 50 else 'test'}/{number % 2}/{number}.png", texture(number))
    save("d/train/0/sure.jpg", np.fliplr(texture(50)), quality=90)
    save("d/train/0/doubtful.png", 0.55 * texture(52) + 0.45 * texture(99))
    used = split_of(dataset_of("d", "data.validation=0", progress=(notes := Notes())))
    assert "train/0/sure.jpg" not in used and "train/0/doubtful.png" in used
    assert "Left out 1 image" in notes.text and "1 of the 10 test images may show" in notes.text


def test_train_check_and_the_report_say_and_draw_what_was_grouped(tiny_config):
    for number in range(60):
        save(f"d/{number % 2}/{number}_a.png", texture(number))
        save(f"d/{number % 2}/{number}_b.jpg", texture(number))
    shutil.copy("d/0/0_a.png", "d/1/0_c.png")
    text = invoke("check", "d", "--set", "data.folds=0").stdout
    run = train(tiny_config, ["data.source=d", "data.limit=null"], progress=(notes := Notes()))
    counts = ", ".join(f"{count} {split}" for split, count in run.record.counts.items())
    assert f"would use these images: {counts}." in text and "Copies across splits" not in text
    assert len(invoke_json("check", "d")["siblings"]) == 60
    page = (run.folder / "report.html").read_text("utf-8")
    for said in (text, notes.text, page):
        assert "121 images form 60 groups" in said and "1 picture under two labels" in said
    assert 'alt="Groups of siblings"' in page
    lines = (run.folder / "splits.csv").read_text().splitlines()
    assert (
        lines[0].endswith(",group,fold") and len({line.split(",")[-2] for line in lines[1:]}) == 60
    )


def test_a_group_column_added_after_a_first_run_gives_a_fresh_split(tiny_config):
    paths = sorted(write_classes("d", 60).rglob("*.png"))
    rows = (f"{path},{path.parent.name},{at // 3}" for at, path in enumerate(paths))
    Path("t.csv").write_text("\n".join(["path,label,batch", *rows]))
    settings = ["data.source=t.csv", "data.limit=null", "train.epochs=1"]
    fresh = split_of(dataset_of(tiny_config, *settings, "data.columns.group=batch"))
    train(tiny_config, settings)
    again = dataset_of(
        tiny_config, *settings, "data.columns.group=batch", progress=(notes := Notes())
    )
    assert split_of(again) == fresh and "runs" not in notes.text


def test_the_search_is_cached(monkeypatch):
    before = dataset_of(write_classes("d"))
    monkeypatch.delattr(siblings, "find_links")
    assert dataset_of("d", "data.size=20").groups.tolist() == before.groups.tolist()


def test_the_trees_find_most_nearest_neighbours_with_a_fraction_of_the_pairs(monkeypatch):
    vectors = fashion()[0].reshape(6000, -1).astype("f4")
    vectors -= vectors.mean(axis=0)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    leaves, sizes = neighbours._leaves, []

    def counted(projections, rows, depth=0):
        sizes.extend([len(rows)] * (len(rows) <= 256))
        return leaves(projections, rows, depth)

    monkeypatch.setattr(neighbours, "_leaves", counted)
    found = neighbours.nearest(vectors, 5, 12)[0][:500, 0]
    exact = np.argsort(-vectors[:500] @ vectors.T, axis=1)[:, 1]
    assert (found == exact).mean() > 0.9 and max(sizes) <= 256 and sum(sizes) == 12 * 6000
