import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest

from cnnlab.data.sources.builtin import SAMPLE
from cnnlab.errors import DataError, RunError
from cnnlab.progress import Progress
from cnnlab.runs.checkpoint import load_checkpoint
from cnnlab.runs.folder import open_run
from cnnlab.workflows.resume import resume
from cnnlab.workflows.train import train
from scripts.benchmarks.kill_and_resume import outcome
from tests.helpers import ROOT, invoke, invoke_json, python, write_classes, write_images

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


class After(Progress):
    """Calls `action` once the given epoch has been saved."""

    def __init__(self, number, action):
        self.number, self.action = number, action

    def epoch(self, row, epochs):
        if row["epoch"] == self.number:
            self.action()


def interrupted(target, settings=(), epoch=1):
    with pytest.raises(KeyboardInterrupt):
        stop = After(epoch, lambda: signal.default_int_handler(signal.SIGINT, None))
        train(target, settings, Path("stopped"), stop)
    return open_run(Path("stopped"))


@pytest.mark.parametrize("recipe", ["blocks", "muon", "finetune"])
def test_a_resumed_run_is_bit_identical(recipe, tiny_config, small_backbone):
    target, settings = {
        "blocks": (
            tiny_config,
            ["train.plateau.patience=1", "train.learning_rate=0.3", "augment.mixup=1"],
        ),
        "muon": (
            "quickstart",
            ["data.limit=200", "train.skip_easy=0.5", "train.scales=[0.75,0.75,1]"],
        ),
        "finetune": ("finetune_deep", [f"data.source={write_classes('d')}", *small_backbone]),
    }[recipe]
    settings = [*settings, "train.epochs=6"]
    whole = train(target, settings)
    assert outcome(resume(interrupted(target, settings, epoch=3)).folder) == outcome(whole.folder)


def test_runs_killed_at_random_moments_resume_to_the_same_result():
    result = python(ROOT / "scripts/benchmarks/kill_and_resume.py", "--kills", 4)
    assert result.returncode == 0, result.stderr


@posix_only
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_within_seconds_and_prints_the_resume_command(tiny_config, stop):
    words = [sys.executable, "-m", "cnnlab", "train", tiny_config, "--set", "train.epochs=999"]
    # A shell that started the tests in the background has told them to ignore Ctrl-C.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True, preexec_fn=listen) as process:
        lines = [process.stderr.readline() for _ in range(3)]
        process.send_signal(stop)
        started = time.perf_counter()
        rest = process.stderr.read()
    assert [line.split()[0] for line in lines] == ["Data:", "Training", "Epoch"]
    assert time.perf_counter() - started < 10 and process.returncode == 130
    assert rest.endswith("cnnlab resume runs/tiny\n") and "Traceback" not in rest


def test_an_unfinished_run_answers_from_its_best_checkpoint(tiny_config):
    run = interrupted(tiny_config)
    before = sorted(run.folder.rglob("*"))
    result = invoke("predict", SAMPLE / "bag.png", "--run", run.folder)
    assert result.exit_code == 0 and "best checkpoint, of epoch 1" in result.stderr
    assert invoke_json("evaluate", run.folder)["count"] == 120
    assert sorted(run.folder.rglob("*")) == before


def test_changed_data_is_refused_with_what_changed(tiny_config):
    run = interrupted(tiny_config, [f"data.source={write_classes('d')}"])
    Path("d/sneaker/7_0.png").replace("d/sneaker/7_1.png")
    with pytest.raises(DataError) as error:
        resume(run)
    for words in (
        "removed (sneaker/7_0.png)",
        "altered (sneaker/7_1.png)",
    ):
        assert words in str(error.value)


def test_added_photos_do_not_change_a_resumed_run(tiny_config):
    settings = [f"data.source={write_classes('d')}", "data.limit=null"]
    Path("d/sneaker/0.png").touch()
    whole, run = train(tiny_config, settings), interrupted(tiny_config, settings)
    write_images("d/sneaker", 7, 5, start=100)
    assert outcome(resume(run).folder) == outcome(whole.folder)


def test_extending_makes_a_new_run_that_names_its_parent(tiny, tiny_copy):
    child = resume(open_run(tiny_copy), epochs=5)
    assert (child.folder.name, child.record.parent) == ("tiny-2", str(tiny_copy.resolve()))
    assert child.record.history[:3] == tiny.record.history and len(child.record.history) == 5
    assert outcome(tiny_copy) == outcome(tiny.folder)
    assert invoke("resume", tiny_copy, "--epochs", 3).exit_code == 2


@posix_only
def test_a_file_size_limit_in_mid_run_loses_only_that_epoch(tiny, tiny_config):
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    limit = After(2, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, hard)))
    try:
        with pytest.raises(RunError, match="Free some space, then continue with: cnnlab resume"):
            train(tiny_config, progress=limit)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))
    assert len(load_checkpoint(Path("runs/tiny")).history) == 2
    assert outcome(resume(open_run(Path("runs/tiny"))).folder) == outcome(tiny.folder)


def test_a_history_file_that_a_spreadsheet_holds_does_not_end_the_run(tiny_config, monkeypatch):
    replace = Path.replace

    def refuse_history(source, target):
        if target.name == "history.csv" and target.exists():
            raise PermissionError(13, "in use by another process")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", refuse_history)
    assert len(train(tiny_config).record.history) == 3
