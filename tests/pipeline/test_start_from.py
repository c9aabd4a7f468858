import shutil

import pytest

from cnnlab.errors import ConfigError, DataError
from cnnlab.runs.checkpoint import load_checkpoint, load_pretrained
from cnnlab.runs.folder import read_splits
from cnnlab.workflows.resume import resume
from cnnlab.workflows.train import train
from tests.helpers import Notes, dataset_of, invoke, split_of, write_classes


def test_known_classes_keep_their_weights_and_the_new_run_stands_alone(quickstart):
    parent = shutil.copytree(quickstart.folder, "parent")
    write_classes("d", 30, names=("Trouser", "shoes", "Bag"), split="test")
    settings = [f"model.start_from={parent}", "train.epochs=1", "train.learning_rate=1e-4"]
    run = train("d", [*settings, "train.batch_size=16"])
    theirs, ours = load_checkpoint(quickstart.folder).best, load_pretrained(run.folder)
    for name in ("Trouser", "Bag"):
        before, after = quickstart.record.classes.index(name), run.record.classes.index(name)
        assert (theirs["logits/kernel"][:, before] == ours["logits/kernel"][:, after]).all()
        assert run.metrics["per_class"][name]["recall"] >= 0.75
    assert (theirs["block2_conv1/kernel"] == ours["block2_conv1/kernel"]).all()
    shutil.rmtree(parent)
    assert len(resume(run, epochs=2).record.history) == 2


def test_a_fine_tuned_network_is_passed_on_to_new_classes(small_backbone):
    settings = [f"data.source={write_classes('a')}", "train.epochs=1", *small_backbone]
    parent = train("finetune_deep", settings)
    source = str(write_classes("b", start=20, names=("x", "y", "z")))
    run = train(source, [f"model.start_from={parent.folder}"])
    tuned, first = load_checkpoint(parent.folder).best, load_pretrained(run.folder)
    assert (tuned["conv_head/kernel"] == first["conv_head/kernel"]).all()
    assert "logits/kernel" not in first and len(run.record.classes) == 3


def test_another_model_is_refused_and_a_run_is_no_data(tiny, quickstart):
    with pytest.raises(ConfigError, match="do not fit this model"):
        train("quickstart", [f"model.start_from={tiny.folder}"])
    assert "model.start_from" in invoke("train", tiny.folder).stderr


def test_what_the_starting_model_was_trained_on_is_never_scored(tiny_config):
    parent = train(tiny_config, [f"data.source={write_classes('old', 40)}", "train.epochs=1"])
    taught = {row["image"] for row in read_splits(parent.folder / "splits.csv", "train")}
    # In another folder and with another seed, the earlier splits do not carry over.
    settings = [f"model.start_from={parent.folder}", "data.split_seed=7"]
    write_classes("new", 80)
    plain, notes = split_of(dataset_of("new", "train.epochs=1", settings[1])), Notes()
    careful = split_of(dataset_of("new", *settings, progress=notes))
    assert "test" in {plain[name] for name in taught}
    assert {careful[name] for name in taught} == {"train"} and "test" in careful.values()
    assert "was trained on them" in notes.text
    with pytest.raises(DataError, match="the score would be too high"):
        dataset_of("new", *settings, "data.folds=5")
