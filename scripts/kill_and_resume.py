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
from concurrent.futures import ThreadPoolExecutor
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


def main(kills, seed):
    jobs = os.cpu_count()
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(jobs) as pool:
        config, rng = Path(name, "killed.yaml"), random.Random(seed)
        config.write_text(CONFIG)
        started = time.perf_counter()
        train_for(config, Path(name, "whole"), None)
        duration, expected = time.perf_counter() - started, outcome(Path(name, "whole"))
        # One moment in each slice of the run, so that every stage is hit.
        moments = [(number + rng.random()) / kills * duration for number in range(kills)]
        folders = [Path(name, str(number)) for number in range(kills)]
        list(pool.map(train_for, [config] * kills, folders, moments))
        stages = Counter(map(stage, folders))
        for folder, moment in zip(folders, moments, strict=True):
            if folder.exists():
                resume(open_run(folder))
                assert outcome(folder) == expected, f"killed after {moment:.2f} s"
    print(f"{kills} kills, and every run folder resumed to the same result: {dict(stages)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    main(**vars(parser.parse_args()))
