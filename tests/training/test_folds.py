import signal
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

from cnnlab.runs.checkpoint import load_checkpoint
from cnnlab.runs.folder import open_run, read_splits
from cnnlab.training import folds
from cnnlab.workflows.resume import resume
from cnnlab.workflows.train import train
from scripts.benchmarks.kill_and_resume import outcome
from tests.helpers import invoke, save, texture, write_classes


def copies_with_arbitrary_labels():
    rng = np.random.default_rng(0)
    for number in range(60):
        for copy in range(3):
            save(
                f"d/{number % 2}/{number}_{copy}.png", texture(number) + rng.normal(0, 2, (64, 64))
            )


def test_no_image_is_scored_by_a_model_that_saw_it_or_its_siblings(small_backbone):
    copies_with_arbitrary_labels()
    honest = train("frozen", ["data.source=d", *small_backbone])
    leaky = train("frozen", ["data.source=d", "data.group=none", *small_backbone])
    assert (honest.metrics["split"], honest.metrics["count"]) == ("cross-validation", 180)
    assert honest.metrics["accuracy"] < 0.7 < 0.85 < leaky.metrics["accuracy"]
    assert honest.record.counts == {"train": 180, "validation": 0, "test": 0}
    seen = defaultdict(set)
    for row in read_splits(honest.folder / "splits.csv"):
        seen[row["image"].split("_")[0]].add(row["fold"])
    assert {len(found) for found in seen.values()} == {1}
    assert "saw neither it nor its siblings" in invoke("evaluate", honest.folder).stdout
    assert "points" in invoke("compare", honest.folder, leaky.folder).stdout


def test_folds_of_a_network_trained_by_epochs_start_afresh(tiny_config):
    copies_with_arbitrary_labels()
    settings = [
        "data={source: d, folds: 2, size: 16}",
        "augment={}",
        "train.epochs=40",
        "train.learning_rate=0.003",
    ]
    run = train(tiny_config, [*settings, "model={standardize: true, blocks: [{filters: 16}]}"])
    assert run.record.history[-1]["accuracy"] > 0.95 and run.metrics["accuracy"] < 0.7


def test_a_run_that_stops_between_folds_resumes_to_the_same_result(tiny_config, monkeypatch):
    settings = [f"data.source={write_classes('d')}", "data.folds=2"]
    whole, key = train(tiny_config, settings), folds.fold_key

    def stopping(fold):
        if load_checkpoint(Path("stopped")).held_out:
            signal.default_int_handler(signal.SIGINT, None)
        return key(fold)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(folds, "fold_key", stopping)
        train(tiny_config, settings, Path("stopped"))
    assert list(load_checkpoint(Path("stopped")).held_out) == ["fold1"]
    assert outcome(resume(open_run(Path("stopped"))).folder) == outcome(whole.folder)


def test_the_users_held_out_images_turn_the_default_off_and_are_never_trained_on(small_backbone):
    write_classes("d/train")
    write_classes("d/test", 4, start=20)
    settings = ["data.source=d", *small_backbone]
    assert train("frozen", settings).metrics["split"] == "test"
    run = train("frozen", [*settings, "data.folds=3"])
    assert run.record.counts["train"] == run.metrics["count"] == 40
