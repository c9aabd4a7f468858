import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from cnnlab.workflows.train import train
from tests.helpers import TINY, write_random_weights

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["CNNLAB_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def tiny_config(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "tiny.yaml"
    path.write_text(TINY)
    return str(path)


@pytest.fixture(scope="session")
def quickstart(tmp_path_factory):
    return train("quickstart", out=tmp_path_factory.mktemp("quickstart") / "run")


@pytest.fixture(scope="session")
def tiny(tmp_path_factory, tiny_config):
    return train(tiny_config, out=tmp_path_factory.mktemp("tiny") / "run")


@pytest.fixture
def tiny_copy(tiny):
    return Path(shutil.copytree(tiny.folder, "runs/tiny"))


@pytest.fixture(scope="session")
def small_backbone(tmp_path_factory):
    """Overrides that make a fine-tuning preset quick, and independent of the network."""
    path = tmp_path_factory.mktemp("weights") / "model.safetensors"
    write_random_weights("mobilenetv3_small", path)
    return ["model.name=mobilenetv3_small", f"model.weights={path}", "data.size=32"]
