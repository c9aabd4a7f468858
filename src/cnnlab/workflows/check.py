"""Checks data without training on it."""

from collections.abc import Sequence

from cnnlab.data.audit import Audit, audit
from cnnlab.data.sources.reading import read_source
from cnnlab.pipeline.experiment import config_file, config_of
from cnnlab.pipeline.recorded_data import earlier_splits
from cnnlab.progress import SILENT, Progress


def check(target: str, overrides: Sequence[str] = (), progress: Progress = SILENT) -> Audit:
    data = config_of(target, overrides).data
    earlier = earlier_splits(data, config_file(target), None)
    return audit(read_source(data, progress), data, earlier, progress)
