"""Runs cnnlab or a peer as a whole process, on the same images."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from measuring import CNNLAB, measure

from cnnlab.pipeline.experiment import open_experiment
from cnnlab.progress import SILENT
from cnnlab.runs.folder import open_run

PEERS = Path(__file__).resolve().parent / "peers"
# Keeps glibc from handing PyTorch's large buffers back to the system at every step.
TORCH_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "8000000000"}


def peer(name, command, **environment):
    result = measure(name, command, **environment)
    return replace(result, **json.loads(result.last_line))


def plain_keras(name, preset, arrays, epochs, model):
    # TensorFlow leaves oneDNN off on older processors, where Keras is faster with it too.
    command = [sys.executable, PEERS / "plain_keras.py", preset, arrays, epochs, model]
    return peer(name, command, TF_ENABLE_ONEDNN_OPTS="1")


def ours(name, out, target, overrides, **environment):
    settings = [word for override in overrides for word in ("--set", override)]
    result = measure(name, [*CNNLAB, "train", target, *settings, "--out", out], **environment)
    record = open_run(out).record
    return replace(result, accuracy=record.score, epoch=record.history[-1]["seconds"])


def save_arrays(preset, overrides, path):
    """Give the peer the same images, decoded, as keras.datasets would. This warms our cache too."""
    experiment = open_experiment(preset, overrides, None, SILENT)
    config, dataset = experiment.config, experiment.dataset
    shuffled = np.random.default_rng(0).permutation
    training = shuffled(np.concatenate([dataset.rows["train"], dataset.rows["validation"]]))
    arrays = {}
    for split, rows in (("train", training), ("test", dataset.rows["test"])):
        arrays |= {f"x_{split}": dataset.pixels[rows], f"y_{split}": dataset.labels[rows]}
    np.savez(path, **arrays)
    return config.train.epochs
