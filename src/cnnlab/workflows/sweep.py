"""Searches settings on validation data, and scores only the winner on test data."""

import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import TrialState

from cnnlab import backend
from cnnlab.config.loading import dump_config
from cnnlab.config.resolved import Resolved
from cnnlab.config.schema import Config
from cnnlab.config.sweeps import Axis, Sweep
from cnnlab.config.text.document import dotted
from cnnlab.config.text.keys import all_keys
from cnnlab.config.text.messages import suggestion
from cnnlab.data.listing import VALIDATION
from cnnlab.errors import CnnlabError, ConfigError, RunError
from cnnlab.pipeline.experiment import config_of, open_experiment
from cnnlab.pipeline.search import ERROR, Search
from cnnlab.pipeline.training import train_run
from cnnlab.progress import SILENT, Progress
from cnnlab.runs.atomic import write_text
from cnnlab.runs.checkpoint import load_checkpoint
from cnnlab.runs.folder import (
    BEST_CONFIG,
    CONFIG,
    RUNS,
    SPLIT_COLUMNS,
    SPLITS,
    Run,
    open_run,
    stored_config,
)
from cnnlab.runs.history import best_index
from cnnlab.runs.writing import split_rows, write_csv, writing
from cnnlab.workflows.resume import resume


@dataclass(frozen=True)
class SweepResult:
    winner: Run
    config: Path
    monitor: str
    trials: list[dict[str, Any]]


def sweep(target: str, overrides: Sequence[str] = (), progress: Progress = SILENT) -> SweepResult:
    # Trials are ranked on validation images, so cross-validation is not the default here.
    folds = [] if config_of(target, overrides).data.folds else ["data.folds=0"]
    experiment = open_experiment(target, [*overrides, *folds], None, progress, by_epochs=True)
    config, dataset = experiment.config, experiment.dataset
    if (config.runtime.backend, config.runtime.strategy) != ("tensorflow", "none"):
        raise ConfigError("A sweep runs on one device, on the tensorflow backend.")
    plan = _plan(config)
    if not (config.data.validation and len(dataset.rows[VALIDATION])):
        raise ConfigError(
            "A sweep ranks by validation data. Set data.validation above 0, and no data.folds."
        )
    monitor = config.train.monitor
    folder = _folder_for(config.model_copy(update={"sweep": plan}), dataset.fingerprint())
    backend.start(progress=progress)
    with writing(folder):
        if not (folder / SPLITS).exists():
            write_csv(folder / SPLITS, SPLIT_COLUMNS, split_rows(dataset))
        search = Search(folder / "sweep.db", plan, config.seed, minimise=monitor == "val_loss")
        progress.note(f"Sweep {folder}: {len(search.ended)} of {search.total} trials done.")
        _drop_losers(folder, search)
        while len(search.ended) < search.total:
            _run_trial(folder, search, monitor, progress)
            _drop_losers(folder, search)
        if not search.ranked:
            raise RunError(
                f"Every trial failed. The last: {search.ended[-1].user_attrs.get(ERROR)}"
            )
        winner = open_run(folder / "trials" / str(search.ranked[0].number))
        winner = winner if winner.is_finished else resume(winner, progress=progress)
        write_text(folder / BEST_CONFIG, dump_config(winner.config))
    others = [trial for trial in search.ended if trial.state != TrialState.COMPLETE]
    trials = [
        {"number": t.number, "state": t.state.name.lower(), "score": t.value, "settings": t.params}
        for t in search.ranked + others
    ]
    return SweepResult(winner, folder / BEST_CONFIG, monitor, trials)


def _plan(config: Config) -> Sweep:
    plan, rate = config.sweep or Sweep(), config.train.learning_rate
    known = [dotted(key) for key in all_keys()]
    for key in plan.space:
        if re.sub(r"\[\d+\]|\.\d+", "", key) not in known:
            raise ConfigError(f"sweep.space has the unknown key '{key}'.{suggestion(key, known)}")
    default = {"train.learning_rate": Axis(low=rate / 10, high=rate * 10, log=True)}
    return plan.model_copy(update={"space": plan.space or default})


def _folder_for(config: Config, fingerprint: str) -> Path:
    """Return the folder of this same sweep if it was begun before, or else a new one."""
    text = f"# Data: {fingerprint}\n{dump_config(config)}"
    for number in count(1):
        folder = RUNS / f"{config.name}-sweep{f'-{number}' if number > 1 else ''}"
        if not folder.exists() or not any(folder.glob("[!.]*")):
            folder.mkdir(parents=True, exist_ok=True)
            write_text(folder / CONFIG, text)
        if _is_same_sweep(folder / CONFIG, config, fingerprint):
            break
    return folder


def _is_same_sweep(path: Path, config: Config, fingerprint: str) -> bool:
    with suppress(CnnlabError):
        if stored_config(Resolved, path) == config:
            begun_on = path.read_text("utf-8").split()[2]
            # Its own splits may differ from those that a new sweep would draw.
            return begun_on == fingerprint or (
                begun_on == open_experiment(str(path), (), None, SILENT).dataset.fingerprint()
            )
    return False


def _run_trial(folder: Path, search: Search, monitor: str, progress: Progress) -> None:
    from cnnlab.training.devices.device import OUT_OF_MEMORY

    trial = search.next_trial()
    settings = [f"{key}={value}" for key, value in trial.params.items()]
    progress.note(f"Trial {trial.number}: {' '.join(settings)}")
    if any(key.startswith("data.") for key in trial.params):
        settings.append(f"data.splits={folder / SPLITS}")  # All are ranked on the same images.
    failures: tuple[type[Exception], ...] = (CnnlabError, *OUT_OF_MEMORY)
    pruning = _Pruning(trial, monitor, progress)
    try:
        out = folder / "trials" / str(trial.number)
        with progress.task("Setting up the trial"):
            experiment = open_experiment(str(folder / CONFIG), settings, out, SILENT)
        history = load_checkpoint(
            train_run(experiment, pruning, out=out, finish=False).folder
        ).history
    except optuna.TrialPruned:
        search.study.tell(trial, state=TrialState.PRUNED)
    except failures as error:
        progress.note(f"Trial {trial.number} failed: {error}")
        trial.set_user_attr(ERROR, str(error))
        search.study.tell(trial, state=TrialState.FAIL)
    else:
        best = history[best_index(history, monitor)]
        trial.set_user_attr("val_loss", best["val_loss"])
        search.study.tell(trial, best[monitor])


def _drop_losers(folder: Path, search: Search) -> None:
    leader = [str(trial.number) for trial in search.ranked[:1]]
    for checkpoint in folder.glob("trials/*/checkpoint"):
        if checkpoint.parent.name not in leader:
            shutil.rmtree(checkpoint)


class _Pruning(Progress):
    def __init__(self, trial: optuna.Trial, monitor: str, outer: Progress) -> None:
        self.trial, self.monitor, self.outer = trial, monitor, outer

    def task(self, title: str, total: int = 0) -> Any:
        return self.outer.task(title, total)

    def epoch(self, row: Mapping[str, float], epochs: int) -> None:
        self.outer.epoch(row, epochs)
        if self.monitor not in row:
            raise ConfigError(f"These settings give no {self.monitor} to rank the trial by.")
        self.trial.report(row[self.monitor], int(row["epoch"]))
        if row["epoch"] < epochs and self.trial.should_prune():
            raise optuna.TrialPruned
