"""Commands about data."""

from pathlib import Path

import click

from cnnlab.cli import inputs, shared


@click.command()
@click.argument("target", type=shared.TARGET, metavar="DATA|CONFIG")
@shared.overrides_option
@shared.json_option
@shared.figure_option
@shared.force_option
def check(
    target: str, overrides: tuple[str, ...], as_json: bool, out: Path | None, force: bool
) -> None:
    """Count the images, and find unreadable files, copies, siblings and label conflicts.

    \b
      cnnlab check photos/
    """
    from cnnlab.reporting.audit import audit_json, audit_text, draw_contact_sheet
    from cnnlab.runs.folder import figure_path
    from cnnlab.runs.outputs import require_writable
    from cnnlab.workflows.check import check

    progress = shared.console()
    require_writable(out, force=force, inputs=inputs.of_experiment(target, overrides, progress))
    audit = check(target, overrides, progress)
    if as_json:
        shared.echo_json(audit_json(audit))
    else:
        shared.echo(audit_text(audit))
    if audit.siblings:
        out = out or figure_path("check")
        draw_contact_sheet(out, audit)
        progress.note(f"The copies and siblings are drawn in {out}.")


@click.command()
@click.option("--clear", is_flag=True, help="Delete it all; it is rebuilt when needed.")
def cache(clear: bool) -> None:
    """Show or clear the cache of downloads and decoded images.

    CNNLAB_CACHE sets its folder, and CNNLAB_CACHE_LIMIT_GB its size.

    \b
      cnnlab cache --clear
    """
    from cnnlab.data import cache
    from cnnlab.reporting.console import table

    entries = cache.entries()
    if clear:
        freed = sum(entry.size for entry in entries if cache.remove(entry))
        shared.echo(f"Freed {freed / 1e6:,.0f} MB in {cache.cache_folder()}.")
        return
    rows = [["Kind", "Entries", "MB"]]
    for kind in sorted({entry.kind for entry in entries}):
        sizes = [entry.size for entry in entries if entry.kind == kind]
        rows.append([kind, str(len(sizes)), f"{sum(sizes) / 1e6:,.1f}"])
    shared.echo(f"{cache.cache_folder()} (limit {cache.cache_limit() / 1e9:g} GB)")
    shared.echo(table(rows) if entries else "The cache is empty.")


COMMANDS = (check, cache)
