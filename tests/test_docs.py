import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import requests

from cnnlab.cli.main import cli
from cnnlab.config.loading import load_config
from cnnlab.data.sources.builtin import SAMPLE
from scripts import config_reference
from tests.helpers import ROOT, invoke, serving, write_classes

PAGES = ["../README.md", *sorted(page.name for page in (ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.S)


def commands(page):
    """Multi-worker training needs a cluster; tests/workflows/test_scaling.py starts one."""
    lines = "".join(blocks(page, "sh")).splitlines()
    ours = [line for line in lines if line.startswith("cnnlab ") and "multi_worker" not in line]
    return [shlex.split(line, comments=True)[1:] for line in ours]


def shrunk(words, small_backbone):
    """Keep a command that trains short, and off the network."""
    if words[0] not in ("train", "sweep", "find-lr"):
        return words
    settings = ["train.epochs=1", "data.limit=300", "train.batch_size=16"]
    settings += small_backbone if "finetune" in words[1] else []
    settings += [] if "photos" in " ".join(words) else ["data.source=fashion_sample"]
    return [*words, *(word for setting in settings for word in ("--set", setting))]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_a_pages_commands_run_in_order(page, tiny_copy, small_backbone):
    write_classes("photos")
    shutil.copytree(ROOT / "configs", "configs")
    shutil.copytree(SAMPLE, "src/cnnlab/data/sample")
    shutil.copy(SAMPLE / "bag.png", "image.png")
    shutil.copy(tiny_copy / "model.onnx", ".")
    Path("corrections.csv").write_text("image,label\ntrouser/1_0.png,sneaker\n")
    for words in commands(page):
        if words[0] == "serve":
            with serving(*words[1:]) as address:
                assert requests.post(f"{address}/predict", data=Path("image.png").read_bytes()).ok
            continue
        result = invoke(*shrunk(words, small_backbone))
        assert result.exit_code == 0, (words, result.stderr)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files_and_headings(page):
    source = ROOT / "docs" / page
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", source.read_text("utf-8")):
        target = source.parent / file if file else source
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]


def test_the_config_reference_is_current():
    assert config_reference.PAGE.read_text("utf-8") == config_reference.page()


def test_every_command_is_in_the_manual():
    page = (ROOT / "docs/commands.md").read_text("utf-8")
    assert all(f"| `{name} " in page for name in cli.commands)


def test_the_yaml_examples_load():
    Path("a.yaml").write_text(
        blocks("configuration.md", "yaml")[0] + blocks("commands.md", "yaml")[0]
    )
    assert load_config(Path("a.yaml")).sweep.space["seed"].values == ("1", "2")


def test_the_python_examples_run():
    names = {}
    for block in blocks("python.md", "python"):
        if file := re.match(r"# (\w+\.py)", block):
            Path(file[1]).write_text(block)
        else:
            exec(block, names)
    del sys.modules["my_models"]
    assert names["run"].metrics["accuracy"] > 0.7
