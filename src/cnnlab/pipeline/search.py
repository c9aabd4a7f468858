"""The Optuna side of a sweep: which settings to try next, and what has been tried."""

import json
import sqlite3
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, NoReturn

import optuna
import sqlalchemy
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy.engine import ExceptionContext

from cnnlab.config.sweeps import Axis, Sweep
from cnnlab.errors import RunError

ERROR = "error"


def choices(axis: Axis) -> list[str]:
    """Return the values, or the ends of the range, as `--set` takes them."""
    values = axis.values or (axis.low, axis.high)
    return [value if isinstance(value, str) else json.dumps(value) for value in values]


class Search:
    def __init__(self, path: Path, sweep: Sweep, seed: int, minimise: bool) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.sweep, self.seed = sweep, seed
        self.space = {key: _distribution(axis) for key, axis in sweep.space.items()}
        median = optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=2)
        self.study = optuna.create_study(
            storage=_storage(path.resolve()),
            study_name="sweep",
            direction="minimize" if minimise else "maximize",
            pruner=median if sweep.prune else optuna.pruners.NopPruner(),
            load_if_exists=True,
        )
        for trial in self.study.get_trials(states=[TrialState.RUNNING]):
            self.study.tell(trial.number, state=TrialState.FAIL)  # Its process was stopped.

    @property
    def total(self) -> int:
        sizes = [
            len(set(choices(axis))) if axis.values else 10**9 for axis in self.sweep.space.values()
        ]
        return prod(sizes) if self.sweep.method == "grid" else min(prod(sizes), self.sweep.trials)

    @property
    def ended(self) -> list[FrozenTrial]:
        """The trials that ran their course, failures included; a stopped one did not."""
        good = TrialState.COMPLETE, TrialState.PRUNED
        return [t for t in self.study.trials if t.state in good or ERROR in t.user_attrs]

    @property
    def ranked(self) -> list[FrozenTrial]:
        """The complete trials, best first; ties go to the lower validation loss."""
        sign = 1 if self.study.direction == optuna.study.StudyDirection.MINIMIZE else -1
        complete = self.study.get_trials(states=[TrialState.COMPLETE])
        return sorted(complete, key=lambda t: (sign * (t.value or 0), t.user_attrs["val_loss"]))

    def next_trial(self) -> optuna.Trial:
        tried = [trial.params for trial in self.ended]
        if self.sweep.method != "grid":
            # Seeded by the trial's number, so that a restart does not draw the first values again.
            seed = (self.seed + len(self.study.trials)) % 2**32
            tpe = optuna.samplers.TPESampler(seed=seed, n_startup_trials=5)
            self.study.sampler = (
                tpe if self.sweep.method == "tpe" else optuna.samplers.RandomSampler(seed)
            )
            trial = self.study.ask(self.space)
            if trial.params not in tried or not all(a.values for a in self.sweep.space.values()):
                return trial
            self.study.tell(trial, state=TrialState.FAIL)  # A repeat would give the same result.
        self.study.enqueue_trial(next(one for one in self._grid() if one not in tried))
        return self.study.ask(self.space)

    def _grid(self) -> Any:
        combinations = product(*map(choices, self.sweep.space.values()))
        return (dict(zip(self.space, values, strict=True)) for values in combinations)


def _storage(path: Path) -> optuna.storages.RDBStorage:
    """Open a database whose failures, in any later call to Optuna too, are a `RunError`."""

    def explain(error: BaseException | None) -> NoReturn:
        raise RunError(
            f"Cannot use {path}: {error}. Free some space and check that the folder is writable, "
            "then run the sweep again. If the file is damaged, move its folder away."
        ) from None

    def on_error(context: ExceptionContext) -> None:
        # Optuna expects some others, such as a study that exists already.
        if type(context.original_exception) in (sqlite3.OperationalError, sqlite3.DatabaseError):
            explain(context.original_exception)

    # The path stays out of the URL, in which SQLAlchemy's versions read % and ? differently.
    connection = {"creator": lambda: sqlite3.connect(path, check_same_thread=False)}
    try:
        storage = optuna.storages.RDBStorage("sqlite:///unused", engine_kwargs=connection)
    except (sqlalchemy.exc.DBAPIError, optuna.exceptions.StorageInternalError) as error:
        explain(getattr(error, "orig", error))
    sqlalchemy.event.listen(storage.engine, "handle_error", on_error)
    return storage


def _distribution(axis: Axis) -> BaseDistribution:
    if axis.low is None or axis.high is None:
        return CategoricalDistribution(choices(axis))
    if axis.whole:
        return IntDistribution(int(axis.low), int(axis.high), log=axis.log)
    return FloatDistribution(axis.low, axis.high, log=axis.log)
