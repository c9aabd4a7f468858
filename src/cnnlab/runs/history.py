"""The history of a run, and the decisions that follow from it alone."""

from cnnlab.config.training import Plateau, Train

Row = dict[str, float]
History = tuple[Row, ...]

COLUMNS = (
    "epoch",
    "loss",
    "accuracy",
    "val_loss",
    "val_accuracy",
    "top5_accuracy",
    "val_top5_accuracy",
    "learning_rate",
    "seconds",
)


def best_index(history: History, monitor: str) -> int:
    """Ties go to the lower loss. Without validation, the last epoch is the model."""
    if "val_loss" not in history[-1]:
        return len(history) - 1
    sign = -1 if monitor == "val_loss" else 1
    ranks = [(sign * row[monitor], -row["val_loss"]) for row in history]
    return ranks.index(max(ranks))


def should_stop(history: History, train: Train) -> bool:
    if train.early_stopping is None or not history:
        return False
    return len(history) - 1 - best_index(history, train.monitor) >= train.early_stopping.patience


def plateau_factor(history: History, plateau: Plateau | None) -> float:
    """Return the product of the cuts that the validation losses so far call for."""
    factor, lowest, waited = 1.0, float("inf"), 0
    for loss in (row["val_loss"] for row in history if "val_loss" in row):
        waited = 0 if loss < lowest else waited + 1
        lowest = min(lowest, loss)
        if plateau and waited >= plateau.patience:
            factor, waited = factor * plateau.factor, 0
    return factor
