import subprocess
import sys
from pathlib import Path

import pytest

from cnnlab.config.loading import load_config
from cnnlab.config.sweeps import Sweep
from cnnlab.errors import ConfigError
from cnnlab.pipeline.search import Search
from cnnlab.runs.folder import latest_run
from cnnlab.workflows.find_lr import find_lr
from cnnlab.workflows.sweep import sweep
from tests.helpers import Notes

POOR = ["train.learning_rate=1e-6", "data.validation=0.4", "augment={}"]


def test_a_killed_sweep_repeats_no_finished_trial_and_beats_a_poor_start(tiny_config):
    settings = [*POOR, "sweep={method: grid, space: {train.learning_rate: [1e-6, 1e30, 0.02]}}"]
    words = [sys.executable, "-m", "cnnlab", "sweep", tiny_config]
    words += [word for setting in settings for word in ("--set", setting)]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("Trial 1") for line in process.stderr)
        process.kill()

    result = sweep(tiny_config, settings, notes := Notes())

    assert "1 of 3 trials done" in notes.text and "=1e-6" not in notes.text
    tried = [(one["settings"]["train.learning_rate"], one["state"]) for one in result.trials]
    assert tried == [("0.02", "complete"), ("1e-6", "complete"), ("1e30", "fail")]
    assert result.trials[0]["score"] > result.trials[1]["score"] + 0.15
    assert load_config(result.config).train.learning_rate == 0.02
    for name in ("checkpoint", "metrics.json"):
        assert [path.parent for path in Path("runs").rglob(name)] == [result.winner.folder]
    assert latest_run().folder == result.winner.folder


@pytest.mark.parametrize("method", ["tpe", "random"])
def test_a_restarted_search_draws_new_values_and_prunes_a_laggard(method):
    plan = Sweep(
        method=method, space={"seed": [1, 2], "rate": {"low": 1e-3, "high": 1, "log": True}}
    )
    for _ in range(7):
        search = Search(Path("sweep.db"), plan, 0, minimise=False)
        trial = search.next_trial()
        trial.report(0.9, 2)
        search.study.tell(trial, 0.9)
    assert len({trial.params["rate"] for trial in search.ended}) == 7
    (laggard := search.next_trial()).report(0.1, 2)
    assert laggard.should_prune()


def test_a_misspelt_key_fails_before_any_trial(tiny_config):
    with pytest.raises(ConfigError, match=r"Did you mean 'train\.epochs'"):
        sweep(tiny_config, ["sweep.space={train.epoch: [1, 2]}"])
    assert not Path("runs").exists()


def test_the_range_test_suggests_a_rate_that_suits_adam(tiny_config):
    assert 1e-3 <= find_lr(tiny_config, POOR).suggestion <= 0.1
