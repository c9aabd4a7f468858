import re
import sys
from pathlib import Path

from cnnlab.cli.main import cli
from cnnlab.config.loading import load_config
from scripts import config_reference
from tests.helpers import ROOT


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.S)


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
