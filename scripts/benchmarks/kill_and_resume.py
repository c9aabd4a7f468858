"""Kill training at random moments, and check that every run resumes to the same result.

python scripts/benchmarks/kill_and_resume.py --kills 100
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
from functools import partial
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


def train_until(config, out, seconds=None, from_start=False):
    """Kill outright, `seconds` after the start or after the folder appears; time both stages."""
    command = [sys.executable, "-m", "cnnlab", "train", config, "--out", out]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while not (from_start or out.exists()) and process.poll() is None:
            time.sleep(0.01)
        appeared = time.perf_counter()
        try:
            assert process.wait(seconds) == 0
        except subprocess.TimeoutExpired:
            process.kill()
    return appeared - started, time.perf_counter() - appeared


def moments(count, duration, rng):
    """One moment in each slice of the duration, so that every stage is hit."""
    return [(number + rng.random()) / count * duration for number in range(count)]


def resumed(folder):
    return outcome(resume(open_run(folder)).folder)


def main(kills, seed):
    jobs, rng = min(os.cpu_count(), 8), random.Random(seed)
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(jobs) as threads:
        config = Path(name, "killed.yaml")
        config.write_text(CONFIG)
        # Timed under the same load as the runs that are killed.
        whole = [Path(name, f"whole{number}") for number in range(jobs)]
        (start_up, rest), *_ = threads.map(partial(train_until, config), whole)
        expected, early = outcome(whole[0]), kills // 10
        # Start-up is half of a short run, but writes nothing until its last moment.
        delays = moments(early, start_up, rng) + moments(kills - early, rest, rng)
        folders = [Path(name, str(number)) for number in range(kills)]
        from_start = [number < early for number in range(kills)]
        list(threads.map(partial(train_until, config), folders, delays, from_start))
        print(f"{kills} kills: {dict(Counter(map(stage, folders)))}", flush=True)
        begun = [folder for folder in folders if folder.exists()]
        with ProcessPoolExecutor(jobs, get_context("spawn")) as processes:
            for folder, result in zip(begun, processes.map(resumed, begun), strict=True):
                assert result == expected, f"kill {folder.name} changed the result"
    print(f"All {len(begun)} run folders resumed to the same result.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    main(**vars(parser.parse_args()))
