import csv
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cnnlab.config.backbones import BACKBONES
from cnnlab.config.names import presets
from cnnlab.errors import RunError
from cnnlab.pipeline.experiment import read_target
from cnnlab.pipeline.models import load
from cnnlab.progress import SILENT
from cnnlab.runs.checkpoint import load_checkpoint, load_pretrained
from cnnlab.runs.history import COLUMNS, best_index
from cnnlab.training.devices.gpus import why_gpu_is_unused
from cnnlab.workflows.summary import summary
from cnnlab.workflows.train import train
from scripts.benchmarks.kill_and_resume import outcome
from tests.helpers import (
    Notes,
    dataset_of,
    fashion,
    preset,
    python,
    write_classes,
    write_images,
)

PLAIN_KERAS = """
import sys
sys.modules["cnnlab"] = None
import keras, numpy
model = keras.saving.load_model(sys.argv[1], safe_mode=True)
assert {layer.compute_dtype for layer in model.layers} == {"float32"}
numpy.save("out.npy", model(numpy.load("in.npy")))
"""


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("mnist_cnn", 242_062),
        ("fashion_mnist_cbapd", 422_026),
        ("cifar10_basic", 280_218),
        ("cifar10_sgd", 246_474),
        ("cifar10_improved", 325_418),
    ],
)
def test_the_reference_models_have_their_parameter_counts(name, parameters):
    assert sum(layer["parameters"] for layer in summary(name)) == parameters


@pytest.mark.parametrize("name", presets())
def test_every_preset_trains_on_the_sample(name, small_backbone):
    smoke = [
        "data.source=fashion_sample",
        "data.limit=40",
        "train.epochs=1",
        "train.grid={rows: 1}",
    ]
    run = train(name, smoke + (small_backbone if preset(name).model.name != "blocks" else []))
    assert run.metrics["count"] == 40 and np.isfinite(run.metrics["loss"])


def test_the_quickstart_learns_and_writes_the_whole_folder(quickstart):
    assert quickstart.metrics["accuracy"] >= 0.85
    assert quickstart.metrics["calibration_error"] < 0.05
    for name in ("curves", "predictions", "confusion", "samples"):
        assert Image.open(quickstart.folder / f"{name}.png").width > 500
    with (quickstart.folder / "history.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert tuple(rows[0]) == COLUMNS and all(all(row.values()) for row in rows)
    assert float(rows[-1]["learning_rate"]) < float(rows[1]["learning_rate"])
    right = [row["truth"] == row["label"] for row in quickstart.predictions]
    assert (len(right), np.mean(right)) == (1000, quickstart.metrics["accuracy"])


@pytest.mark.parametrize(
    "change",
    [
        ["train.epochs=1"],
        ["train.epochs=1", "train.batch_size=16"],
        ["train.batch_size=1000"],
        ["train.epochs=1", "model.blocks.2.filters=256", "model.activation=silu"],
        ["train.epochs=1", "data.size=48"],
    ],
)
def test_the_fast_recipe_still_learns_after_a_change(change):
    assert train("quickstart", change).record.score > 0.75


def test_the_keras_file_loads_without_cnnlab_and_matches_onnx():
    run = train("quickstart", ["data.limit=200", "train.epochs=1", "model.mirror_views=true"])
    images = fashion("test")[0][:50, :, :, None]
    np.save("in.npy", images.astype("f4"))
    assert python("-c", PLAIN_KERAS, run.folder / "model.keras").returncode == 0
    probabilities = load(run.folder).probabilities(images)
    assert np.allclose(np.load("out.npy"), probabilities, atol=1e-4)
    assert np.allclose(load(run.folder).probabilities(images[:, :, ::-1]), probabilities, atol=1e-5)
    with zipfile.ZipFile(run.folder / "model.keras") as file:
        assert json.loads(file.read("metadata.json"))["cnnlab"]["image"]["adapt"] == "product"


def test_the_saved_config_repeats_the_run_and_another_seed_does_not(tiny, tiny_config):
    again = train(str(tiny.folder / "config.yaml"))
    assert again.config == tiny.config and outcome(again.folder) == outcome(tiny.folder)
    other = train(tiny_config, ["seed=1"])
    assert other.folder.name == "tiny-2" and outcome(other.folder) != outcome(tiny.folder)


def test_plateau_and_early_stop_act_and_the_best_epoch_ships(tiny_config):
    settings = ["train.epochs=60", "train.plateau={patience: 1, factor: 0.5}"]
    run = train(
        tiny_config, [*settings, "train.early_stopping.patience=3", "train.learning_rate=0.05"]
    )
    history = run.record.history
    assert run.record.best_epoch == best_index(history, "val_accuracy") + 1 == len(history) - 3
    assert history[-1]["learning_rate"] <= 0.0251
    dataset = dataset_of(tiny_config)
    rows = dataset.rows["validation"]
    labels = load(run.folder).probabilities(dataset.pixels, rows).argmax(axis=1)
    best = history[run.record.best_epoch - 1]
    assert (labels == dataset.labels[rows]).mean() == pytest.approx(best["val_accuracy"])


def test_without_validation_the_last_epoch_is_the_model(tiny_config):
    settings = ["data.validation=0", "train.early_stopping.patience=1"]
    run = train(tiny_config, settings, progress=(notes := Notes()))
    assert run.record.best_epoch == 3 and "No validation" in notes.text
    assert not run.metrics["calibrated"]


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_sixteen_bit_training_learns(tiny_config, precision):
    run = train(tiny_config, [f"runtime.precision={precision}", "train.epochs=6"])
    assert run.record.precision == precision and run.metrics["accuracy"] > 0.3


def test_a_rare_class_gets_weights_and_picks_the_model(published_weights):
    for name in ("mobilenetv3_large", "efficientnetv2_s"):
        published_weights(name)
    write_images("d/train/common", 0, 490)
    write_images("d/train/rare", 3, 10)
    write_images("d/test/common", 0, 100, start=490)
    write_images("d/test/rare", 3, 50, start=10)
    run, plain = (train("d", [f"train.class_weights={weights}"]) for weights in ("auto", "none"))
    assert (run.config.train.class_weights, run.config.train.monitor) == (
        "balanced",
        "val_balanced_accuracy",
    )
    recall, without = (one.metrics["per_class"]["rare"]["recall"] for one in (run, plain))
    assert recall > 0.5 and recall >= without


def test_fewer_images_than_a_batch_train_and_validation_scores_say_so(tiny_config):
    write_classes("d/train", 5)
    write_classes("d/val", 5, start=5)
    run = train(tiny_config, ["data.source=d", "train.epochs=10", "augment={}"])
    assert (run.metrics["split"], run.metrics["top5_accuracy"]) == ("validation", None)
    assert run.metrics["accuracy"] >= 0.9


@pytest.mark.parametrize(
    ("settings", "moves"),
    [([], False), (["model.unfreeze=1", "model.unfreeze_rate=1e-3", "augment.shift=0.1"], True)],
)
def test_only_unfrozen_stages_move(small_backbone, settings, moves):
    write_classes("d")
    run = train("finetune", ["data.source=d", "train.epochs=2", *small_backbone, *settings])
    start, best = load_pretrained(run.folder), load_checkpoint(run.folder).best
    changed = {name for name in start.keys() & best.keys() if (start[name] != best[name]).any()}
    assert bool(changed) == moves and run.metrics["accuracy"] > 0.8
    assert all(name.startswith(("blocks_4", "blocks_5", "conv_head")) for name in changed)


def test_a_non_finite_loss_stops_at_once(tiny_config):
    with pytest.raises(RunError, match=r"step \d of epoch 1.*learning_rate"):
        train(tiny_config, ["train.optimizer=sgd", "train.learning_rate=1e30"])
    assert not Path("runs/tiny/model.onnx").exists()


@pytest.mark.parametrize(
    "choice", ["model.name=ResNet18", "model.name=efficientnet-b0", "model=resnet18"]
)
def test_a_backbone_can_be_chosen_for_small_images_in_any_spelling(choice):
    config, _ = read_target(str(write_classes("d")), [choice], SILENT)
    assert config.model.name in BACKBONES and config.train.optimizer.name != "muon"


def test_a_runs_config_trains_again_without_the_run_that_it_took_its_splits_from(tiny_config):
    settings = [f"data.source={write_classes('d')}", "data.limit=null", "train.epochs=1"]
    first = train(tiny_config, settings)
    write_classes("d", start=20)
    second = train(tiny_config, settings, progress=(notes := Notes()))
    assert "keep the split" in notes.text
    shutil.rmtree(first.folder)
    moved = Path(shutil.move(second.folder, "elsewhere"))
    assert dataset_of(moved / "config.yaml").fingerprint() == second.record.fingerprint


def test_an_unused_gpu_is_explained(tiny_config, monkeypatch):
    Path("nvidia-smi").touch(0o755)
    monkeypatch.setenv("PATH", str(Path.cwd()))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    train(tiny_config, ["train.epochs=1"], progress=(notes := Notes()))
    assert "The NVIDIA GPU is not used: CUDA_VISIBLE_DEVICES hides it." in notes.text
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    assert "tensorflow[and-cuda]" in why_gpu_is_unused("tensorflow")
