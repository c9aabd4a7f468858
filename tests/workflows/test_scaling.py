import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from cnnlab import backend
from cnnlab.runs.checkpoint import load_checkpoint
from cnnlab.runs.folder import open_run
from cnnlab.workflows.train import train
from tests.helpers import ROOT, python

# Runs the command line, and prints a hash of each local replica's weights after training.
WITH_WEIGHTS = """
import hashlib, sys
from cnnlab import backend
backend.start()
import cnnlab.training.callbacks as callbacks
def report(self, logs=None):
    local = self.model.distribute_strategy.experimental_local_results
    copies = [local(weight.value) for weight in self.model.weights]
    for replica in zip(*copies):
        print("weights", hashlib.sha256(b"".join(w.numpy().tobytes() for w in replica)).hexdigest())
callbacks.Recorder.on_train_end = report
from cnnlab.cli.main import run
run()
"""
SMALL = ["--set", "data.limit=300", "--set", "data.validation=0.3", "--set", "train.epochs=8"]


def weight_hashes(*outputs):
    return [line for text in outputs for line in text.splitlines() if line.startswith("weights")]


@contextmanager
def two_workers(*words):
    with (
        socket.create_server(("127.0.0.1", 0)) as first,
        socket.create_server(("127.0.0.1", 0)) as second,
    ):
        cluster = {"worker": [f"127.0.0.1:{one.getsockname()[1]}" for one in (first, second)]}
    with ExitStack() as stack:
        workers = []
        for index in range(2):
            config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            process = subprocess.Popen(
                [sys.executable, "-c", WITH_WEIGHTS, *words],
                env=os.environ | {"TF_CONFIG": config, "no_proxy": "127.0.0.1"},
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )
            workers.append(stack.enter_context(process))
            stack.callback(process.kill)
        yield workers


@pytest.mark.parametrize("skipped", [0, 0.3])
def test_two_logical_devices_train_one_model(skipped, tiny_config):
    settings = ["--set", "runtime={strategy: mirrored, devices: 2}"]
    settings += ["--set", f"train.skip_easy={skipped}"]
    result = python("-c", WITH_WEIGHTS, "train", tiny_config, *SMALL, *settings)
    assert result.returncode == 0, result.stderr
    first, second = weight_hashes(result.stdout)
    assert first == second and open_run(Path("runs/tiny")).metrics["accuracy"] > 0.5


@pytest.mark.skipif(sys.platform != "linux", reason="multi-worker training is for Linux clusters")
def test_a_killed_worker_stops_the_other_and_both_resume(tiny_config):
    settings = ["--set", "runtime.strategy=multi_worker", "--set", "train.epochs=20"]
    with two_workers("train", tiny_config, *SMALL, *settings) as (chief, worker):
        assert any(line.startswith("Epoch  2") for line in chief.stderr)
        worker.kill()
        killed = time.perf_counter()
        assert chief.wait(150) == 1 and time.perf_counter() - killed < 130
        assert "cnnlab resume runs/tiny" in chief.stderr.read()
    with two_workers("resume", "runs/tiny") as workers:
        outputs = [one.communicate(timeout=200) for one in workers]
    assert [one.returncode for one in workers] == [0, 0], outputs
    first, second = weight_hashes(*(out for out, _ in outputs))
    run = open_run(Path("runs/tiny"))
    assert first == second and run.metrics["accuracy"] > 0.5 and len(run.record.history) == 20
    assert list(Path("runs").iterdir()) == [run.folder]


def test_jax_trains_the_quickstart_as_well_and_writes_the_same_folder(quickstart):
    result = python("-m", "cnnlab", "train", "quickstart", "--set", "runtime.backend=jax")
    assert result.returncode == 0, result.stderr
    run = open_run(Path("runs/quickstart"))
    low, high = quickstart.metrics["accuracy_interval"]
    assert "jax" in run.record.versions and low <= run.record.score <= high
    for ours, theirs in zip(run.record.history, quickstart.record.history, strict=True):
        assert ours["loss"] == pytest.approx(theirs["loss"], rel=0.02)
    assert {p.name for p in run.folder.iterdir()} == {p.name for p in quickstart.folder.iterdir()}


def test_jax_remembers_which_images_are_easy(tiny_config):
    settings = ["--set", "runtime.backend=jax", "--set", "train.skip_easy=0.3"]
    result = python("-m", "cnnlab", "train", tiny_config, *SMALL, *settings)
    assert result.returncode == 0, result.stderr
    run = open_run(Path("runs/tiny"))
    losses = load_checkpoint(run.folder).optimizer["difficulty/last_losses"]
    assert run.metrics["accuracy"] > 0.5 and 0 <= losses.min() < 0.3


def test_the_gpu_path_compiles_with_xla(tiny_config, monkeypatch):
    backend.start()
    from cnnlab.training.devices.device import Device

    monkeypatch.setattr(Device, "uses_xla", True)
    settings = ["augment.cutmix=1", "train.optimizer=muon", "train.skip_easy=0.2"]
    history = train(tiny_config, [*settings, "runtime.precision=float32"]).record.history
    assert history[-1]["loss"] < history[0]["loss"]


def test_the_training_benchmark_runs_on_jax_without_tensorflow(tiny_config):
    script = "import sys; sys.modules['tensorflow'] = None\n"
    script += "from scripts.benchmarks.train_only import main; main(*sys.argv[1:])"
    result = python("-c", script, tiny_config, "runtime.backend=jax", cwd=ROOT)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["accuracy"] > 0.2
