"""Writes a run's report from its folder alone."""

from pathlib import Path

from cnnlab.analysis.findings import confident_mistakes, findings
from cnnlab.data.pretrained import REPOSITORIES
from cnnlab.runs.atomic import write_text
from cnnlab.runs.folder import REPORT, Run


def write_report(run: Run) -> Path:
    from cnnlab.reporting.page import render

    run.require_finished()
    found = findings(
        run.record.history, run.metrics, pretrained=run.config.model.name in REPOSITORIES
    )
    mistakes = [row for _, row in confident_mistakes(run.predictions)]
    write_text(run.folder / REPORT, render(run, found, mistakes))
    return run.folder / REPORT
