import json
import math
import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from ai_edge_litert.interpreter import Interpreter

from cnnlab.data.sources.builtin import SAMPLE
from cnnlab.errors import RunError
from cnnlab.runs.folder import open_run
from cnnlab.workflows import export as exporting
from cnnlab.workflows.train import train
from tests.helpers import Notes, invoke, python, write_classes

SMALL_DEVICE = """
import sys
absent = "tensorflow keras tf2onnx onnx pydantic yaml matplotlib jinja2 filelock safetensors psutil"
sys.modules.update(dict.fromkeys(absent.split()))
from cnnlab.cli.main import cli
cli()
"""


def attached_metadata(path):
    if path.is_dir():
        return json.loads((path / "assets.extra/cnnlab.json").read_text())
    with zipfile.ZipFile(path) as file:
        if path.suffix == ".keras":
            return json.loads(file.read("metadata.json"))["cnnlab"]
        return json.loads(file.read("cnnlab.json"))


@pytest.mark.parametrize("kind", ["litert", "savedmodel", "keras"])
def test_a_float_export_agrees_and_carries_its_classes(quickstart, kind):
    done = exporting.export(
        quickstart, kind, False, exporting.default_path(quickstart, kind, False)
    )
    assert (done.images, list(Path().iterdir())) == (1000, [done.path]) and done.agreement >= 0.999
    assert attached_metadata(done.path)["classes"] == quickstart.record.classes


@pytest.mark.parametrize("kind", ["onnx", "litert"])
def test_int8_is_smaller_and_says_what_it_lost(quickstart, kind):
    done = exporting.export(quickstart, kind, True, exporting.default_path(quickstart, kind, True))
    assert done.size < 0.5 * (quickstart.folder / "model.onnx").stat().st_size
    assert done.agreement > 0.95
    assert sum(done.recall_changes.values()) / 10 == pytest.approx(done.score_change)


def test_a_silu_model_trains_on_two_devices_and_exports(tiny_config):
    settings = ["model.activation=silu", "runtime.strategy=mirrored", "runtime.devices=2"]
    words = [word for setting in settings for word in ("--set", setting)]
    result = python("-m", "cnnlab", "train", tiny_config, *words, "--out", "run")
    assert result.returncode == 0, result.stderr
    assert exporting.export(open_run(Path("run")), "litert", False, Path("m.tflite")).agreement == 1


def test_int8_leaves_the_first_layer_in_float_and_not_the_last(quickstart):
    for kind, out in (("onnx", "m.onnx"), ("litert", "m.tflite")):
        exporting.export(quickstart, kind, True, Path(out))
    kernels = [one for one in onnx.load("m.onnx").graph.initializer if len(one.dims) == 4]
    in_onnx = {math.prod(one.dims): one.data_type == onnx.TensorProto.INT8 for one in kernels}
    tensors = Interpreter(model_path="m.tflite").get_tensor_details()
    in_litert = {t["shape"].prod(): t["dtype"] == np.int8 for t in tensors if t["shape"].size == 4}
    for quantized in (in_onnx, in_litert):
        assert not quantized[2 * 2 * 8] and quantized[max(in_onnx)]


def test_one_onnx_file_predicts_with_only_the_small_packages(quickstart):
    assert (
        "Accuracy changes by"
        in invoke("export", quickstart.folder, "--format", "onnx", "--int8").stdout
    )
    result = python("-c", SMALL_DEVICE, "predict", SAMPLE / "bag.png", "--run", "run-int8.onnx")
    assert result.stdout.split()[1] == "Bag", result.stderr


def test_a_wrong_file_is_not_kept(quickstart, tiny, monkeypatch):
    write = exporting._write
    monkeypatch.setattr(exporting, "_write", lambda _, *rest: write(tiny, *rest))
    with pytest.raises(RunError, match="not kept"):
        exporting.export(quickstart, "onnx", False, Path("model.onnx"))
    assert not list(Path().iterdir())


def test_force_replaces_neither_a_folder_nor_a_runs_model(tiny_copy):
    for kind, out in (("savedmodel", "runs"), ("onnx", tiny_copy / "model.onnx")):
        assert invoke("export", "--format", kind, "--out", out, "--force").exit_code == 2


def test_force_replaces_an_earlier_savedmodel_only_while_it_holds_nothing_else(tiny_copy):
    words = "export", "--format", "savedmodel", "--out", "m", "--force"
    assert invoke(*words).exit_code == invoke(*words).exit_code == 0
    Path("m/variables/notes.txt").write_text("mine")
    assert invoke(*words).exit_code == 2 and Path("m/variables/notes.txt").exists()
    shutil.rmtree("m")
    Path("m").mkdir()
    Path("m/saved_model.pb").write_text("another program's")
    assert invoke(*words).exit_code == 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits")
def test_a_savedmodel_on_a_full_disk_is_an_error_that_leaves_nothing(tiny):
    import resource

    words = "-m", "cnnlab", "export", tiny.folder, "--format", "savedmodel"
    result = python(
        *words, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000,) * 2)
    )
    assert (
        result.returncode == 1 and "Traceback" not in result.stderr and not list(Path().iterdir())
    )


def test_a_run_exports_after_photos_are_added_and_after_its_data_is_gone(tiny_config):
    run = train(tiny_config, [f"data.source={write_classes('d', 60)}", "data.limit=null"])
    write_classes("d", 1, start=60)
    assert exporting.export(run, "onnx", True, Path("a.onnx")).images == run.metrics["count"]
    shutil.rmtree("d")
    done = exporting.export(run, "onnx", True, Path("b.onnx"), notes := Notes())
    assert done.images == run.metrics["count"] and "images that the run keeps" in notes.text
