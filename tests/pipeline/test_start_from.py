import shutil

import pytest

from cnnlab.errors import ConfigError
from cnnlab.runs.checkpoint import load_checkpoint, load_pretrained
from cnnlab.workflows.resume import resume
from cnnlab.workflows.train import train
from tests.helpers import invoke, write_classes


def test_known_classes_keep_their_weights_and_the_new_run_stands_alone(quickstart):
    parent = shutil.copytree(quickstart.folder, "parent")
    write_classes("d", 30, names=("Trouser", "shoes", "Bag"))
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
    source = str(write_classes("b", names=("x", "y", "z")))
    run = train(source, [f"model.start_from={parent.folder}"])
    tuned, first = load_checkpoint(parent.folder).best, load_pretrained(run.folder)
    assert (tuned["conv_head/kernel"] == first["conv_head/kernel"]).all()
    assert "logits/kernel" not in first and len(run.record.classes) == 3


def test_another_model_is_refused_and_a_run_is_no_data(tiny, quickstart):
    with pytest.raises(ConfigError, match="do not fit this model"):
        train("quickstart", [f"model.start_from={tiny.folder}"])
    assert "model.start_from" in invoke("train", tiny.folder).stderr
