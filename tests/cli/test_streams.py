import os
import subprocess
import sys
from pathlib import Path

import pytest

from cnnlab.data.sources.builtin import SAMPLE
from cnnlab.runs.folder import open_run
from tests.helpers import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs a shell and /dev/full")
PREDICT = ["predict", "--json", "--run", ROOT / "tests/runs/format1", *[SAMPLE / "bag.png"] * 200]
FULL = "Error: Cannot write to standard output: No space left on device.\n"


def redirected(how, *words):
    """Unless `how` says otherwise, standard output is a pipe whose reader has gone."""
    reader, writer = os.pipe()
    os.close(reader)
    command = ["sh", "-c", f'exec "$@" {how}', "sh", sys.executable, "-m", "cnnlab", *words]
    with os.fdopen(writer) as pipe:
        done = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, text=True, timeout=300)
    return done.returncode, done.stderr


@pytest.mark.parametrize(
    ("how", "status", "error"),
    [(">&-", 0, ""), ("", 1, ""), (">/dev/full", 1, FULL)],
    ids=["closed", "broken", "full"],
)
def test_without_standard_output_the_files_are_still_written(how, status, error):
    assert redirected(how, "--help") == (status, error)
    wrote = "Wrote 200 rows to a.csv.\n"
    assert redirected(how, *PREDICT, "--csv", "a.csv") == (status, wrote + error)
    assert len(Path("a.csv").read_text().splitlines()) == 201


@pytest.mark.parametrize("how", ["2>&-", "2>/dev/full"])
def test_without_standard_error_the_output_and_the_status_stand(how):
    assert redirected(f">out {how}", *PREDICT, "missing.png")[0] == 1
    assert Path("out").read_text().count('"path"') == 201
    assert redirected(f">out {how}", "init", "nothing")[0] == 2 and not Path("out").read_text()


def test_predict_stops_when_nobody_reads():
    assert redirected("", *PREDICT, "never_reached.png") == (1, "")


def test_training_finishes_with_no_stream_to_write_to(tiny_config):
    words = ["train", tiny_config, "--set", "train.epochs=1", "--out", "run"]
    assert redirected("<&- >&- 2>/dev/full", *words)[0] == 0
    assert open_run(Path("run")).is_finished
