"""Cross-validation: each image is predicted by a model that was trained without its fold."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cnnlab.data.splitting.sampling import Rows
from cnnlab.models import weights
from cnnlab.progress import Progress
from cnnlab.runs.checkpoint import Arrays, Checkpoint
from cnnlab.training.trainer import Trainer


def cross_validate(
    trainer: Trainer,
    folds: Rows,
    state: Checkpoint,
    save: Callable[[Checkpoint], None],
    progress: Progress,
) -> Checkpoint:
    """Add the logits of each fold that `state` lacks. `folds` has those of the training rows."""
    missing = [fold for fold in np.unique(folds[folds > 0]) if fold_key(fold) not in state.held_out]
    if not missing:
        return state
    variables, rows = weights.model_variables(trainer.network), trainer.data.train
    first = weights.read(variables)
    with progress.task("Cross-validating", len(missing)) as advance:
        for fold in missing:
            # With no validation images, nothing is chosen by the fold that is scored.
            inner = replace(trainer, data=replace(trainer.data, train=rows[folds != fold]))
            logits = inner.logits(inner.fit(Checkpoint()).best, rows[folds == fold])
            weights.write(variables, first)
            save(state := replace(state, held_out=state.held_out | {fold_key(fold): logits}))
            advance(1)
    return state


def fold_key(fold: int) -> str:
    return f"fold{fold}"


def out_of_fold(held_out: Arrays, folds: Rows) -> NDArray[np.float32]:
    by_fold = np.concatenate([held_out[fold_key(fold)] for fold in np.unique(folds)])
    return by_fold[np.argsort(np.argsort(folds, kind="stable"))]
