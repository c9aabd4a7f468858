from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cnnlab.config.backbones import BACKBONES
from cnnlab.errors import ConfigError
from cnnlab.pipeline.experiment import read_target
from cnnlab.progress import SILENT
from cnnlab.runs.checkpoint import load_checkpoint
from cnnlab.workflows.train import train
from tests.helpers import Notes, preset, save, texture, write_classes


def photos(folder, count):
    for path in list(write_classes(folder, count).rglob("*.png")):
        Image.open(path).resize((96, 96)).convert("RGB").save(path)
    return folder


def recipe_for(source, *settings):
    config = read_target(source, settings, SILENT)[0]
    return config.model.name, config.train.optimizer.name


def test_simple_small_pictures_train_from_scratch_and_others_do_not():
    for number in range(80):
        save(f"hard/{number % 2}/{number}.png", texture(number, 32))
    assert recipe_for(str(write_classes("simple"))) == ("blocks", "muon")
    assert recipe_for("hard") == recipe_for(photos("large", 5)) == ("efficientnetv2_s", "ridge")


def test_settings_for_training_by_epochs_get_a_recipe_that_uses_them():
    source = photos("d", 5)
    for setting in (
        "train.epochs=10",
        "augment.flip=true",
        "model.unfreeze=1",
        "model.dropout=0.3",
    ):
        assert recipe_for(source, setting) == ("mobilenetv3_large", "adamw")
    assert recipe_for(source, "model.name=resnet18") == ("resnet18", "ridge")
    with pytest.raises(ConfigError, match=r"train\.learning_rate has no effect"):
        preset("frozen", "train.learning_rate=0.1")


def test_the_default_chooses_from_the_data_and_its_config_repeats_the_model(published_weights):
    for name in ("mobilenetv3_large", "efficientnetv2_s"):
        published_weights(name)
    run = train(photos("d", 110), progress=(notes := Notes()))
    assert "Chose mobilenetv3_large at 224x224: no larger one is needed" in notes.text
    assert run.metrics["accuracy"] > 0.98 and run.config.train.optimizer.penalty
    again = train(str(run.folder / "config.yaml"))
    kernels = (load_checkpoint(one.folder).best["logits/kernel"] for one in (run, again))
    assert np.array_equal(*kernels) and run.config.model.name in BACKBONES


def test_a_second_run_computes_features_only_for_new_images(small_backbone):
    class Counting(Notes):
        images = 0

        def task(self, title, total=0):
            self.images += total * (title == "Computing features")
            return super().task(title, total)

    settings = [f"data.source={write_classes('d', 30, start=200)}", *small_backbone]
    train("frozen", settings)
    Path("d/trouser/1_200.png").rename("d/sneaker/1_200.png")
    write_classes("d", 4, start=230)
    train("frozen", settings, progress=(counting := Counting()))
    assert counting.images == 8
