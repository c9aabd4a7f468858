"""Folders that each release wrote. Those of format 1 come from version 0.1.0, unchanged."""

import json
import shutil
from pathlib import Path

import pytest

from cnnlab.data.sources.builtin import SAMPLE
from cnnlab.progress import SILENT
from cnnlab.runs.folder import open_run, read_splits
from cnnlab.workflows.evaluate import score_source
from cnnlab.workflows.resume import resume
from cnnlab.workflows.sweep import sweep
from cnnlab.workflows.train import train
from tests.helpers import ROOT, Notes, invoke, invoke_json

FINISHED = ["format1", "format2"]


def copy_of(name):
    return Path(shutil.copytree(ROOT / "tests/runs" / name, f"runs/{name}"))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def sides(folder):
    return {row["image"]: row["split"] for row in read_splits(folder / "splits.csv")}


@pytest.mark.parametrize("name", FINISHED)
def test_it_predicts_what_it_recorded(name):
    run = open_run(copy_of(name))
    now = {row[0]: row[2:] for row in score_source(run, "fashion_sample", SILENT).table}
    for row in run.predictions:
        assert now[row["image"]] == (
            row["label"],
            pytest.approx(float(row["confidence"]), abs=1e-4),
        )
    stored = json.loads(run.content("metrics.json"))
    assert invoke_json("evaluate")["accuracy"] == stored["accuracy"]


@pytest.mark.parametrize("name", FINISHED)
def test_every_command_reads_it_and_none_changes_it(name, tiny):
    folder, picture = copy_of(name), SAMPLE / "trouser.png"
    before = contents(folder)
    for words in (
        ("evaluate", folder),
        ("predict", picture, "--run", folder),
        ("explain", picture, "--run", folder),
        ("inspect", picture, "--run", folder),
        ("summary", folder),
        ("compare", folder, tiny.folder),
        ("export", folder, "--format", "keras"),
        ("export", folder, "--format", "onnx", "--int8"),
        ("resume", folder, "--epochs", 3),
    ):
        assert (result := invoke(*words)).exit_code == 0, (words, result.stderr)
    assert contents(folder) == before and invoke("report", folder).exit_code == 0


def test_an_interrupted_run_of_format_1_finishes_and_its_config_keeps_its_split():
    folder = copy_of("format1-interrupted")
    run = resume(open_run(folder))
    assert run.config.seed == 7 and len(open_run(folder).record.history) == 3
    again = train(str(folder / "config.yaml"))
    assert sides(again.folder) == sides(folder)
    assert again.record.fingerprint == run.record.fingerprint


def test_a_stopped_sweep_of_format_1_goes_on(tiny_config):
    folder = Path(shutil.copytree(ROOT / "tests/runs/format1-sweep", "runs/tiny-sweep"))
    space = "sweep={method: grid, space: {train.learning_rate: [0.02, 1e-6]}}"
    result = sweep(tiny_config, [space], notes := Notes())
    assert "1 of 2 trials done" in notes.text and result.winner.folder == folder / "trials/0"
