import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cnnlab.data.sources.builtin import SAMPLE
from cnnlab.errors import RunError
from cnnlab.runs.atomic import atomic
from cnnlab.runs.checkpoint import Checkpoint
from cnnlab.runs.folder import latest_run
from cnnlab.runs.writing import create_run, writing
from tests.helpers import dataset_of, invoke


def edit_record(folder, **values):
    path = Path(folder, "run.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | values))


def test_the_latest_run_passes_over_smoke_runs_and_unfinished_ones(tiny_copy):
    assert latest_run().folder == tiny_copy
    edit_record(shutil.copytree(tiny_copy, "runs/real"), limited=False, finished="2020")
    edit_record(shutil.copytree(tiny_copy, "runs/going"), limited=False, status="training")
    assert latest_run().folder.name == "real"
    assert "real (fashion_sample, test accuracy" in invoke("evaluate").stderr


def test_a_wrong_run_lists_the_runs(tiny_copy):
    result = invoke("evaluate", "runs/typo")
    assert result.exit_code == 1 and str(tiny_copy) in result.stderr


def test_a_newer_format_asks_for_an_upgrade(tiny_copy):
    edit_record(tiny_copy, format=3)
    assert "Upgrade cnnlab" in invoke("evaluate", tiny_copy).stderr


@pytest.mark.parametrize("content", [b"", b"[]", b'{"format": 1}', b"\xff\x00"])
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("run.json", ["evaluate"]),
        ("metrics.json", ["evaluate"]),
        ("model.onnx", ["predict", SAMPLE / "bag.png", "--run"]),
        ("checkpoint/state.safetensors", ["resume", "--epochs", "9"]),
    ],
)
def test_a_damaged_file_is_named(tiny_copy, name, words, content):
    (tiny_copy / name).write_bytes(content)
    result = invoke(*words, tiny_copy)
    assert result.exit_code == 1 and Path(name).name in result.stderr and "Restore" in result.stderr


def test_runs_that_start_at_once_get_different_folders(tiny, tiny_config):
    arguments = None, tiny.config, tiny.record, dataset_of(tiny_config), {}, Checkpoint()
    with ThreadPoolExecutor(6) as pool:
        names = {run.folder.name for run in pool.map(lambda _: create_run(*arguments), range(6))}
    assert (
        names
        == {"tiny", *(f"tiny-{n}" for n in range(2, 7))}
        == {p.name for p in Path("runs").iterdir()}
    )


def test_a_run_has_one_writer(tiny_copy):
    with writing(tiny_copy), pytest.raises(RunError, match="Another process"), writing(tiny_copy):
        pytest.fail("two writers")


def test_a_failed_write_leaves_the_old_file():
    Path("a.txt").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(Path("a.txt")) as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in Path().iterdir()] == ["old"]
