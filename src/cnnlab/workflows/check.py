"""Checks data without training on it."""

from collections.abc import Sequence

from cnnlab.data.audit import Audit, audit
from cnnlab.data.sources.reading import read_source
from cnnlab.pipeline.experiment import config_of
from cnnlab.progress import SILENT, Progress


def check(target: str, overrides: Sequence[str] = (), progress: Progress = SILENT) -> Audit:
    return audit(read_source(config_of(target, overrides).data, progress), progress)
