import os
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from cnnlab.config.backbones import BACKBONES
from cnnlab.data.pretrained import cached_weights
from cnnlab.workflows.train import train
from tests.helpers import TINY, write_random_weights
from tests.offline import sitecustomize as offline

LACKING = re.compile("CNNLAB_TEST_DATA|weights|chromium|browser|could not import", re.IGNORECASE)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return failed_if_lacking((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return failed_if_lacking((yield))


def failed_if_lacking(report):
    """With CNNLAB_TEST_EVERYTHING set, no test may skip for lack of data, weights or a browser."""
    reason = report.longrepr[-1] if isinstance(report.longrepr, tuple) else ""
    if os.environ.get("CNNLAB_TEST_EVERYTHING") and LACKING.search(reason):
        report.outcome, report.longrepr = "failed", f"{reason}. CNNLAB_TEST_EVERYTHING forbids it."
    return report


@pytest.fixture(scope="session", autouse=True)
def outside_attempts(tmp_path_factory):
    """Keep this process and every Python that it starts off the network, and return their log."""
    log = tmp_path_factory.mktemp("offline") / "attempts"
    log.touch()
    os.environ[offline.LOG_VARIABLE] = str(log)
    search_path = [str(Path(offline.__file__).parent), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, search_path))
    # A proxy on this machine would pass for local.
    os.environ["NO_PROXY"] = os.environ["no_proxy"] = "*"
    return log


@pytest.fixture(autouse=True)
def reaches_for_no_outside_host(outside_attempts):
    """By the log, as a library may swallow the refusal."""
    yield
    attempts = outside_attempts.read_text().split()
    outside_attempts.write_text("")
    assert not attempts, f"The test reached for {', '.join(attempts)}"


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


@pytest.fixture(scope="session")
def published_weights():
    """Return a function that gives a backbone's real weights, which no test may download."""

    def path_of(name):
        missing = f"needs {name}'s weights: python scripts/fetch_weights.py"
        return cached_weights(*BACKBONES[name].pin) or pytest.skip(missing)

    return path_of


@pytest.fixture(params=[1100, 375], ids=["desktop", "phone"])
def page(request):
    """A Chromium page. Any script error or dialog fails the test, as does sideways scrolling."""
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        opened, faults = browser.new_page(viewport={"width": request.param, "height": 800}), []
        for kind in ("pageerror", "dialog"):
            opened.on(kind, lambda event: faults.append(repr(event)))
        yield opened
        assert opened.evaluate("document.documentElement.scrollWidth") <= request.param
    assert not faults
