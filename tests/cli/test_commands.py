import csv
import shutil
from pathlib import Path

import pytest
from PIL import Image

from cnnlab.cli.main import cli
from cnnlab.config.names import presets
from cnnlab.data.sources.builtin import FASHION, SAMPLE
from tests.helpers import fashion, invoke, invoke_json, python

WITHOUT_TENSORFLOW = """
import sys
sys.modules["tensorflow"] = sys.modules["keras"] = None
from cnnlab.cli.main import cli
cli()
"""


def test_help_predict_and_evaluate_import_no_tensorflow(tiny_copy):
    rescore = ["evaluate", "--data", "fashion_sample"]
    for words in (["--help"], ["predict", SAMPLE / "bag.png"], ["evaluate"], rescore):
        result = python("-c", WITHOUT_TENSORFLOW, *words)
        assert result.returncode == 0 and result.stdout, result.stderr


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["quickstart", "--set", "train.epoch=1"], 2, "Did you mean 'train.epochs'"),
        (["quickstart", "--set", "data.size=4"], 2, "pools a 1x1 feature map"),
        (["quikstart"], 2, "Did you mean 'quickstart'"),
        (["missing.yaml"], 2, "is no file"),
        (["mnist_cnn", "--set", "data.path=nowhere"], 1, "does not exist"),
        (["quickstart", "--out", ".."], 2, "never overwrites"),
    ],
)
def test_bad_input_fails_before_tensorflow_and_leaves_nothing(words, status, message):
    result = python("-c", WITHOUT_TENSORFLOW, "train", *words)
    assert (result.returncode, result.stdout) == (status, "")
    assert result.stderr.startswith("Error: ") and message in result.stderr
    assert len(result.stderr.splitlines()) == 1 and not list(Path().iterdir())


@pytest.mark.parametrize("name", cli.commands)
def test_every_command_has_an_example_in_its_help(name):
    assert f"  cnnlab {name}" in invoke(name, "--help").stdout


def test_init_lists_presets_and_writes_one_with_its_comments():
    assert all(name in invoke("init").stdout for name in presets())
    assert invoke("init", "mnist_cnn").exit_code == 0
    assert Path("mnist_cnn.yaml").read_text() == presets()["mnist_cnn"].read_text()
    assert invoke("init", "mnist_cnn").exit_code == 2
    assert invoke_json("summary", "mnist_cnn.yaml")["parameters"] == 242_062


def test_predict_and_evaluate_agree_on_the_sets_own_images(quickstart):
    for number, (pixels, label) in enumerate(zip(*fashion("test"), strict=True)):
        Image.fromarray(pixels).save(f"{number}_{label}.png")
    found = invoke_json("predict", "*.png", "--run", quickstart.folder)
    assert [one["label"] for one in found] == [row["label"] for row in quickstart.predictions]
    right = sum(one["label"] == FASHION[int(one["path"][-5])] for one in found)
    assert right / 1000 == invoke_json("evaluate", quickstart.folder)["accuracy"]
    assert "95% interval" in invoke("evaluate", quickstart.folder).stdout


def test_predict_finishes_the_readable_files_and_then_fails(quickstart):
    shutil.copytree(SAMPLE, "my pictures é")
    Path("my pictures é/broken.png").touch()
    words = ["predict", "my pictures é", "--run", quickstart.folder / "model.onnx", "--top-k", 2]
    found = invoke_json(*words)
    assert [one.get("label") for one in found] == ["Ankle boot", "Bag", None, "Trouser"]
    assert set(found[2]) == {"path", "error"} and len(found[0]["top"]) == 2
    files = ["--csv", "out.csv", "--grid", "out.png", "--min-confidence", 1]
    assert invoke(*words, *files).exit_code == 1
    with Path("out.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [(row["uncertain"], row["error"]) for row in rows[1:3]] == [
        ("True", ""),
        ("", "the file is empty"),
    ]
    assert Image.open("out.png").width > 300
    assert "add --force" in invoke(*words, *files).stderr
    assert "Wrote 4 rows" in invoke(*words, *files, "--force").stderr
