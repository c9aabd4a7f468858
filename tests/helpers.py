import json
import os
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from cnnlab import backend
from cnnlab.cli.main import cli
from cnnlab.config.loading import load_config
from cnnlab.config.names import presets
from cnnlab.data.sources.builtin import SAMPLE
from cnnlab.pipeline.experiment import open_experiment
from cnnlab.progress import SILENT, Progress
from cnnlab.tasks.registry import TASKS

ROOT = Path(__file__).parent.parent
TINY = """
data: {source: fashion_sample, limit: 120}
model:
  blocks: [{filters: 8, batch_norm: true, dropout: 0.1}, {filters: 8}]
  head: {dropout: 0.2}
augment: {flip: true, shift: 0.1, rotation: 10, cutout: 0.2}
train: {epochs: 3, batch_size: 32, learning_rate: 0.01, grid: {rows: 1, columns: 2}}
"""


class Notes(Progress):
    def __init__(self):
        self.text = ""

    def note(self, message):
        self.text += message + "\n"


def public_data(name):
    """Return a path in the folder of public test data, which the repository does not hold."""
    path = Path(os.environ.get("CNNLAB_TEST_DATA", "missing"), name)
    if not path.exists():
        pytest.skip(f"needs {name} in CNNLAB_TEST_DATA")
    return path


@cache
def fashion(split="train"):
    with np.load(SAMPLE / "fashion.npz") as sample:
        return sample[f"x_{split}"], sample[f"y_{split}"]


def write_images(folder, label, count, start=0, split="train"):
    """Write real images of one Fashion-MNIST class, and return their paths."""
    images, labels = fashion(split)
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{label}_{number}.png" for number in range(start, start + count)]
    for path, pixels in zip(paths, images[labels == label][start:], strict=False):
        Image.fromarray(pixels).save(path)
    return paths


def write_classes(folder, count=20, start=0, names=("trouser", "sneaker"), split="train"):
    for label, name in zip((1, 7, 8, 0, 9), names, strict=False):
        write_images(Path(folder, name), label, count, start, split)
    return Path(folder)


def preset(name, *overrides):
    return load_config(presets()[name], overrides)


def dataset_of(source, *overrides, progress=SILENT):
    return open_experiment(str(source), ["data.folds=0", *overrides], None, progress).dataset


def split_of(dataset):
    return {dataset.items[row].name: split for split, rows in dataset.rows.items() for row in rows}


def invoke(*words):
    return CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)


def invoke_json(*words):
    return json.loads(invoke(*words, "--json").stdout)


def python(*words, **options):
    arguments = [sys.executable, *map(str, words)]
    return subprocess.run(arguments, capture_output=True, text=True, timeout=300, **options)


def write_random_weights(name, path):
    """Write a file in timm's layout, with seeded weights that keep the signal alive."""
    backend.start()
    from safetensors.numpy import save_file

    from cnnlab.config.models import PretrainedModel
    from cnnlab.models.pretrained import build_pretrained, pretrained_layers
    from cnnlab.models.spec import ModelSpec

    built = build_pretrained(PretrainedModel(name=name), ModelSpec((32, 32, 3), 2))
    rng, tensors = np.random.default_rng(0), {}
    for layer in sorted(pretrained_layers(built), key=lambda layer: layer.name):
        conv, norm = layer.timm_names
        if "Normalization" in type(layer).__name__:
            tensors[f"{conv}.weight"] = rng.uniform(0.8, 1.2, layer.gamma.shape)
            tensors[f"{conv}.bias"] = rng.normal(0, 0.1, layer.gamma.shape)
            continue
        height, width, inputs, outputs = (1, 1, *layer.kernel.shape)[-4:]
        if "Depthwise" in type(layer).__name__:
            inputs, outputs = 1, inputs
        deviation = (1.5 / (inputs * height * width)) ** 0.5
        shape = (outputs, inputs, height, width)[: len(layer.kernel.shape)]
        tensors[f"{conv}.weight"] = rng.normal(0, deviation, shape)
        if norm and norm.endswith("gamma"):
            tensors[norm], norm = rng.uniform(0.1, 0.5, outputs), None
        tensors[f"{norm or conv}.bias"] = rng.normal(0, 0.1, outputs)
        if norm:
            tensors[f"{norm}.running_mean"] = rng.normal(0, 0.1, outputs)
            for part in ("weight", "running_var"):
                tensors[f"{norm}.{part}"] = rng.uniform(0.8, 1.2, outputs)
    save_file({key: value.astype(np.float32) for key, value in tensors.items()}, path)
    return path


def scores_of(task_name, probabilities, truth, classes, groups=None, thresholds=()):
    """`truth` is class numbers, or a column of marks for each class."""
    task, truth = TASKS[task_name], np.asarray(truth)
    marks = truth if truth.ndim == 2 else truth[:, None] == np.arange(len(classes))
    groups = np.arange(len(truth)) if groups is None else groups
    chosen = task.decide(probabilities, thresholds)
    about = {"task": task_name, "split": "test", "count": len(truth), "calibrated": True}
    left_out = {"skipped": 0, "trained_on": 0, "corrected": 0}
    return about | left_out | task.scores(probabilities, chosen, marks, groups, classes)


def texture(seed, side=64):
    """A grey picture with structure at every scale, like no other seed's."""
    rng = np.random.default_rng(seed)
    layers = (
        Image.fromarray(rng.normal(0, 22, (cells, cells)).astype("f4")).resize((side, side), 3)
        for cells in (4, 9, 17)
    )
    return (128 + sum(map(np.asarray, layers))).clip(0, 255).astype(np.uint8)


def save(path, pixels, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.asarray(pixels).clip(0, 255).astype(np.uint8)).save(path, **options)


@contextmanager
def serving(*words):
    """Yield the address of `cnnlab serve`, in a process that cannot import TensorFlow."""
    start = "import sys; sys.modules['tensorflow'] = None; from cnnlab.cli.main import run; run()"
    command = [sys.executable, "-c", start, "serve", *map(str, words), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield (
                next(line for line in process.stderr if line.startswith("Serving"))
                .split()[2]
                .rstrip("/")
            )
        finally:
            process.terminate()
        assert "Traceback" not in process.stderr.read()
