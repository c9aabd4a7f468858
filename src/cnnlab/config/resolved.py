"""A config in which nothing about the data is left open. Runs keep theirs in this form."""

from typing import Literal

from cnnlab.config.schema import Config, Data, Side
from cnnlab.config.training import Train


class ResolvedData(Data):
    size: tuple[Side, Side]
    color: Literal["gray", "rgb"]
    adapt: Literal["none", "digit", "product"]
    folds: int
    task: Literal["single_label", "multi_label"]


class ResolvedTrain(Train):
    class_weights: Literal["balanced", "none"]
    monitor: Literal["val_accuracy", "val_balanced_accuracy", "val_loss"]


class Resolved(Config):
    data: ResolvedData
    train: ResolvedTrain
