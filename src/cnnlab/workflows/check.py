"""Checks data without training on it."""

from collections.abc import Sequence

from cnnlab.config.loading import load_config
from cnnlab.data.audit import Audit, audit
from cnnlab.data.sources.reading import read_source
from cnnlab.pipeline.experiment import config_file, data_config
from cnnlab.progress import SILENT, Progress


def check(target: str, overrides: Sequence[str] = (), progress: Progress = SILENT) -> Audit:
    path = config_file(target)
    config = load_config(path, overrides) if path else data_config(target, overrides)
    return audit(read_source(config.data, progress), progress)
