"""Writes a run's report again."""

from pathlib import Path

from cnnlab.pipeline.models import choose_run
from cnnlab.pipeline.report import write_report
from cnnlab.progress import SILENT, Progress


def report(run: str | None, progress: Progress = SILENT) -> Path:
    return write_report(choose_run(run, progress))
