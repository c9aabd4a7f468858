from pathlib import Path

import numpy as np

from cnnlab.workflows.evaluate import evaluate
from cnnlab.workflows.train import train
from tests.helpers import dataset_of, save, split_of, texture, write_classes

UNLIMITED = ["data.source=d", "data.limit=null", "train.epochs=1"]


def test_added_photos_leave_earlier_splits_alone_and_are_new_to_evaluate(tiny_config):
    for number in range(200):
        if number == 100:
            run, before = (
                train(tiny_config, UNLIMITED),
                split_of(dataset_of(tiny_config, *UNLIMITED)),
            )
        save(f"d/{number % 2}/{number}.png", texture(number))
    after = split_of(dataset_of(tiny_config, *UNLIMITED))
    assert before.items() <= after.items() and list(after.values()).count("test") == 30
    scores, seen = evaluate(run, "d"), run.record.counts["train"] + run.record.counts["validation"]
    assert (scores["trained_on"], scores["count"]) == (seen, 200 - seen)


def test_copies_of_training_images_in_another_folder_are_left_out(tiny_config):
    for number in range(60):
        save(f"d/{number % 2}/{number}.png", texture(number))
        save(f"new/{number % 2}/copy{number}.jpg", np.fliplr(texture(number)))
        save(f"new/{number % 2}/other{number}.jpg", texture(100 + number))
    run = train(tiny_config, UNLIMITED)
    assert evaluate(run, "new")["count"] == 60 + run.record.counts["test"]


def test_other_data_is_read_by_the_runs_own_columns(tiny_config):
    for table, start in (("old.csv", 0), ("new.csv", 20)):
        paths = sorted(write_classes(table[:3], start=start).rglob("*.png"))
        rows = (f"{path},{path.parent.name},{at % 3}" for at, path in enumerate(paths))
        Path(table).write_text("\n".join(["path,garment,label", *rows]))
    run = train(tiny_config, ["data.source=old.csv", "data.columns.label=garment"])
    assert [row["count"] > 15 for row in evaluate(run, "new.csv")["per_class"].values()] == [
        True
    ] * 2
