"""Kill training at random moments, and check that every run resumes to the same result.

python scripts/kill_and_resume.py --kills 100
"""

import argparse
import csv
import hashlib
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from cnnlab.runs.checkpoint import load_checkpoint
from cnnlab.runs.folder import open_run
from cnnlab.workflows.resume import resume

CONFIG = """
data: {source: fashion_sample, limit: 600}
model:
  blocks: [{filters: 8, batch_norm: true, dropout: 0.1}, {filters: 16}]
augment: {flip: true, shift: 0.1, rotation: 10}
train: {epochs: 12, batch_size: 64, schedule: cosine, plateau: {patience: 1}, grid: {rows: 1}}
runtime: {threads: 1}
"""


def outcome(folder):
    """Return all that must not depend on interruptions."""
    state = load_checkpoint(Path(folder))
    digest = hashlib.sha256()
    for arrays in (state.last, state.best, state.optimizer):
        for name in sorted(arrays):
            digest.update(arrays[name].tobytes())
    with Path(folder, "history.csv").open() as file:
        history = [row | {"seconds": None} for row in csv.DictReader(file)]
    files = sorted(path.name for path in Path(folder).rglob("*") if path.name != ".lock")
    return digest.hexdigest(), history, Path(folder, "predictions.csv").read_text(), files


def stage(folder):
    marks = {
        "curves.png": "figures",
        "model.onnx": "scoring",
        "checkpoint/state.safetensors": "epochs and export",
        "run.json": "before the first checkpoint",
    }
    if folder.exists() and open_run(folder).is_finished:
        return "finished"
    return next((name for mark, name in marks.items() if (folder / mark).exists()), "start-up")


def train_for(config, out, seconds):
    command = [sys.executable, "-m", "cnnlab", "train", config, "--out", out]
    try:
        subprocess.run(command, capture_output=True, check=True, timeout=seconds)
    except subprocess.TimeoutExpired:  # On a time-out, `run` kills the process outright.
        return


def resumed(folder):
    return outcome(resume(open_run(folder)).folder)


def main(kills, seed):
    jobs, rng = min(os.cpu_count(), 8), random.Random(seed)
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(jobs) as threads:
        config = Path(name, "killed.yaml")
        config.write_text(CONFIG)
        # Timed under the same load as the runs that are killed.
        started, whole = time.perf_counter(), [Path(name, f"whole{n}") for n in range(jobs)]
        list(threads.map(train_for, [config] * jobs, whole, [None] * jobs))
        duration, expected = time.perf_counter() - started, outcome(whole[0])
        # One moment in each slice of the run, so that every stage is hit.
        moments = [(number + rng.random()) / kills * duration for number in range(kills)]
        folders = [Path(name, str(number)) for number in range(kills)]
        list(threads.map(train_for, [config] * kills, folders, moments))
        print(f"{kills} kills: {dict(Counter(map(stage, folders)))}", flush=True)
        begun = [folder for folder in folders if folder.exists()]
        with ProcessPoolExecutor(jobs, get_context("spawn")) as processes:
            for folder, result in zip(begun, processes.map(resumed, begun), strict=True):
                assert result == expected, f"killed after {moments[int(folder.name)]:.2f} s"
    print(f"All {len(begun)} run folders resumed to the same result.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    main(**vars(parser.parse_args()))
