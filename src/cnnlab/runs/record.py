"""The contents of `run.json`."""

from dataclasses import dataclass, field
from typing import Any, TypedDict

FORMAT = 2
TRAINING, FINISHED = "training", "finished"


class LayerRow(TypedDict):
    name: str
    kind: str
    shape: list[int]
    parameters: int
    flops: int


@dataclass(frozen=True, kw_only=True)
class Record:
    format: int = FORMAT
    status: str = TRAINING
    source: str
    limited: bool
    """Whether `data.limit` made this a smoke run."""
    split_rule: dict[str, Any]
    """Runs with the same rule share their splits."""
    fingerprint: str
    unused: list[str] | None
    """The listed images that are in no split, if they are known."""
    task: str
    classes: list[str]
    image: dict[str, Any]
    counts: dict[str, int]
    data_notes: list[str]
    pixel_mean: list[float]
    pixel_deviation: list[float]
    versions: dict[str, str]
    device: str
    precision: str
    threads: int
    started: str
    replicas: int = 1
    parent: str | None = None
    architecture: str | None = None
    """Keras's JSON of a custom model."""

    # Known once the run has finished.
    finished: str | None = None
    split: str | None = None
    score: float | None = None
    """The task's main score."""
    best_epoch: int | None = None
    calibration: dict[str, list[float]] | None = None
    timings: dict[str, float] = field(default_factory=dict)
    layers: list[LayerRow] = field(default_factory=list)
    history: list[dict[str, float]] = field(default_factory=list)
