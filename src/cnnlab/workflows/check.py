"""Checks data without training on it."""

from collections.abc import Sequence
from contextlib import suppress

from cnnlab.data.audit import Audit, audit
from cnnlab.data.sources.reading import read_source
from cnnlab.errors import DataError
from cnnlab.pipeline.defaults.recipes import default_config
from cnnlab.pipeline.experiment import config_file, config_of
from cnnlab.pipeline.recorded_data import earlier_splits
from cnnlab.pipeline.resolving import with_folds_decided
from cnnlab.progress import SILENT, Progress


def check(target: str, overrides: Sequence[str] = (), progress: Progress = SILENT) -> Audit:
    config = config_of(target, overrides)
    listing = read_source(config.data, progress)
    if not config_file(target):
        with suppress(DataError):  # The audit says why training would stop.
            config = default_config(target, listing, overrides, False, SILENT)
    data = with_folds_decided(config, listing).data
    return audit(listing, data, earlier_splits(data, config_file(target), None), progress)
