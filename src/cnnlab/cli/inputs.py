"""The files that a command reads, which `--force` must spare. Nothing is listed until asked for."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cnnlab.progress import Progress

if TYPE_CHECKING:
    from cnnlab.config.schema import Config
    from cnnlab.runs.folder import Run


def of_experiment(
    target: str, overrides: Sequence[str], progress: Progress
) -> Iterator[str | Path]:
    """`target` is a config, a preset or data."""
    from cnnlab.data.sources.builtin import BUILTINS
    from cnnlab.data.sources.reading import read_source
    from cnnlab.pipeline.experiment import config_file, config_of

    if path := config_file(target):
        yield path
    config = config_of(target, overrides)
    yield from _named_in(config)
    if config.data.source not in BUILTINS:
        # A table, or a link in a folder, may lead to images anywhere.
        images = read_source(config.data, progress).images
        yield from images if isinstance(images, list) else ()


def of_run(run: Run) -> Iterator[Path]:
    from cnnlab.runs.folder import RECORD

    # Files only: a user may keep exports in the run's folder or the data's, and replace them.
    yield run.folder / RECORD
    yield from filter(Path.is_file, _named_in(run.config))


def _named_in(config: Config) -> Iterator[Path]:
    from cnnlab.data.sources.builtin import BUILTINS

    if config.data.source not in BUILTINS:
        yield Path(config.data.source)
    for section in (config.data, config.model):
        yield from (value for _, value in section if isinstance(value, Path))
