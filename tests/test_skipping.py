import os
import shutil
from pathlib import Path

import pytest

from tests.helpers import ROOT, python

SKIPPING = """
import pytest
from tests.helpers import public_data

def test_data():
    public_data("absent")

def test_weights(published_weights):
    published_weights("resnet18")

@pytest.mark.skipif(True, reason="needs Chromium")
def test_browser(): ...

@pytest.mark.skipif(True, reason="needs Windows")
def test_platform(): ...
"""


@pytest.mark.parametrize(
    ("everything", "summary"), [("", "4 skipped"), ("1", "2 failed, 1 skipped, 1 error")]
)
def test_a_skip_for_lack_of_something_can_be_made_to_fail(everything, summary):
    shutil.copy(ROOT / "tests/conftest.py", ".")
    Path("test_skips.py").write_text(SKIPPING)
    settings = {"CNNLAB_TEST_EVERYTHING": everything, "HF_HUB_CACHE": "empty"}
    options = ["--quiet", "--override-ini", f"pythonpath='{ROOT.as_posix()}'", "--basetemp=temp"]
    result = python("-m", "pytest", *options, "test_skips.py", env=os.environ | settings)
    assert summary in result.stdout and result.returncode == int(bool(everything))
