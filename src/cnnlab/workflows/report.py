"""Writes a run's report again."""

from pathlib import Path

from cnnlab.pipeline.finish import write_report
from cnnlab.pipeline.models import choose_run
from cnnlab.progress import SILENT, Progress


def report(run: str | None, progress: Progress = SILENT) -> Path:
    return write_report(choose_run(run, progress))
