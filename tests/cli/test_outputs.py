import os
import shutil
from pathlib import Path

import pytest

from cnnlab.cli.main import cli
from cnnlab.errors import ConfigError
from cnnlab.runs.outputs import require_writable
from tests.helpers import ROOT, invoke, write_classes

PICTURE = "d/trouser/1_0.png"
ONTO_AN_INPUT = [
    f"predict {PICTURE} --grid {PICTURE}",
    f"predict d --csv {PICTURE}",
    f"predict d/*/*.png --grid d/sneaker/../../{PICTURE}",
    f"predict link.png --grid {PICTURE}",
    "predict d --grid link.png",
    "predict d --grid linked/trouser/1_0.png",
    "predict d --run alone.onnx --csv alone.onnx",
    f"explain d/trouser --out {PICTURE}",
    f"inspect {PICTURE} --out {PICTURE}",
    f"check d --out {PICTURE}",
    f"check labels.csv --out {PICTURE}",
    f"compare old --data labels.csv --out {PICTURE}",
    f"find-lr quickstart --set data.source=d --out {PICTURE}",
    "export old --format savedmodel --out runs",
]
ONTO_A_RUN = [
    "predict d --csv runs/old/predictions.csv",
    "predict d --run alone.onnx --csv runs/old/model.onnx",
    "predict d --csv runs/old/checkpoint/state.safetensors",
    "predict d --csv scores.json",
    "predict d --grid runs/old/curves.png",
    "predict d --grid runs/old/Curves.PNG",
    "explain link.png --out runs/old/samples.png",
    "inspect link.png --out runs/old/mistakes.png",
    "check d --out runs/old/confusion.png",
    "compare old --out runs/old/curves.png",
    "find-lr quickstart --out runs/old/curves.png",
    "review old --out runs/old/report.html",
    "threshold old --class Bag --recall 0.5 --out runs/old/metrics.json",
    "init quickstart --out runs/old/config.yaml",
    "init quickstart --out runs/sweep/best.yaml",
    "predict d --csv runs/sweep/sweep.db",
    "export old --format keras --out runs/old/model.keras",
    "export old --format savedmodel --out runs/old/checkpoint",
]


@pytest.fixture(autouse=True)
def belongings(in_empty_folder):
    write_classes("d", 2)
    Path("labels.csv").write_text(f"path,label\n{PICTURE},trouser\nd/sneaker/7_0.png,sneaker\n")
    shutil.copytree(ROOT / "tests/runs/format1", "runs/old")
    shutil.copy("runs/old/model.onnx", "alone.onnx")
    Path("runs/sweep").mkdir()
    Path("runs/sweep/sweep.db").touch()
    Path("link.png").symlink_to(Path(PICTURE))
    Path("scores.json").symlink_to(Path("runs/old/metrics.json"))
    Path("linked").symlink_to("d", target_is_directory=True)


def refusal(line):
    """Return the message, having checked that no file was changed or added."""

    def contents():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    before, result = contents(), invoke(*line.split(), "--force")
    assert result.exit_code == 2 and contents() == before, result.stderr
    return result.stderr


@pytest.mark.parametrize("line", ONTO_AN_INPUT)
def test_force_spares_every_input(line):
    assert "would change the input" in refusal(line)


@pytest.mark.parametrize("line", ONTO_A_RUN)
def test_force_neither_replaces_nor_makes_a_runs_own_file(line):
    assert "belongs to" in refusal(line)


def test_every_command_with_force_is_tried():
    forcing = {n for n, c in cli.commands.items() if any(p.name == "force" for p in c.params)}
    assert forcing == {line.split()[0] for line in ONTO_A_RUN}


def test_all_that_training_writes_is_reserved(tiny):
    for path in tiny.folder.rglob("*"):
        with pytest.raises(ConfigError, match="belongs to"):
            require_writable(path, force=True, inputs=())


def test_init_spares_the_presets(monkeypatch):
    Path("a.yaml").write_text("# A preset\n")
    monkeypatch.setattr("cnnlab.config.names.presets", lambda: {"a": Path("a.yaml").absolute()})
    assert "would change the input" in refusal("init a")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict d --csv d/out.png --grid linked/out.png", "are one file"),
        ("predict d --csv runs", "is a folder"),
        ("predict d --grid out.txt", "should end in .png"),
    ],
)
def test_an_output_needs_a_file_of_its_own(line, message):
    assert message in refusal(line)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="Windows has no named pipes in folders")
def test_a_pipe_is_not_replaced_by_a_file():
    os.mkfifo("pipe")
    assert "a device or a pipe" in refusal("predict d --csv pipe")


@pytest.mark.parametrize("out", ["d/results.csv", "runs/old/mine.csv", "predictions.csv"])
def test_force_replaces_an_earlier_output_beside_the_inputs(out):
    Path(out).write_text("earlier")
    assert invoke("predict", "d", "--run", "runs/old", "--csv", out, "--force").exit_code == 0
    assert Path(out).read_text().startswith("path,label")
