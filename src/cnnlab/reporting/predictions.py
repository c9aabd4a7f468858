"""Writes predictions as they arrive, so that memory stays flat."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from rich.cells import cell_len

from cnnlab.data.text import counted, write_rows
from cnnlab.inference.classifier import Prediction
from cnnlab.inference.documents import Documents
from cnnlab.progress import Progress
from cnnlab.reporting.console import padded, printable
from cnnlab.runs.atomic import atomic

GRID_PICTURES = 100


@dataclass
class PredictionReport:
    paths: Sequence[str]
    documents: Documents
    top_k: int
    progress: Progress
    _first: list[Prediction] = field(default_factory=list)
    _failures: int = 0

    def write(
        self, predictions: Iterable[Prediction], as_json: bool, csv: Path | None, grid: Path | None
    ) -> bool:
        """Return whether every picture could be read."""
        stream = self._watched(predictions)
        if as_json:
            stream = self._as_json(stream)
        elif csv is None:
            stream = self._as_table(stream)
        if csv is None:
            for _ in stream:
                pass
        else:
            with atomic(csv) as partial:
                write_rows(partial, self._csv_header, map(self._csv_row, stream))
            self.progress.note(f"Wrote {counted(len(self.paths), 'row')} to {csv}.")
        if grid and self._first:
            self._draw(grid)
        return not self._failures

    def _watched(self, predictions: Iterable[Prediction]) -> Iterator[Prediction]:
        with self.progress.task("Predicting", len(self.paths)) as advance:
            for one in predictions:
                if one.error:
                    self._failures += 1
                    self.progress.note(f"Cannot read {one.path}: {one.error}.")
                elif len(self._first) < GRID_PICTURES:
                    self._first.append(one)
                advance(1)
                yield one

    @property
    def _lists_labels(self) -> bool:
        return bool(self.documents.metadata.thresholds)

    def _raised(self, one: Prediction) -> list[str]:
        return [name for name, raised in self.documents.marks(one).items() if raised]

    def _as_table(self, predictions: Iterable[Prediction]) -> Iterator[Prediction]:
        path_width, label_width = (
            max(map(cell_len, self.paths)),
            max(map(cell_len, self.documents.metadata.classes)),
        )
        for one in predictions:
            if one.top:
                guesses = [f"{padded(label, label_width)} {p:6.1%}" for label, p in one.top]
                answer = [f"=> {one.label or 'no label'}"] * self._lists_labels
                cells = padded(str(one.path), path_width), *guesses, *answer, *self._raised(one)
                print(printable("   ".join(cells)))
            yield one

    def _as_json(self, predictions: Iterable[Prediction]) -> Iterator[Prediction]:
        for index, one in enumerate(predictions):
            sys.stdout.write(f"{',' if index else '['}\n  {json.dumps(self.documents.of(one))}")
            yield one
        sys.stdout.write("\n]\n")

    @cached_property
    def _csv_header(self) -> list[str]:
        ranks = range(2, min(self.top_k, len(self.documents.metadata.classes)) + 1)
        others = [f"{column}_{rank}" for rank in ranks for column in ("label", "confidence")]
        marks = list(self.documents.marks(Prediction(None)))
        before = marks[: "uncertain" in marks]
        after = ["labels"] * self._lists_labels + marks[len(before) :]
        return ["path", "label", "confidence", *others, *before, "error", *after]

    def _csv_row(self, one: Prediction) -> list[object]:
        guesses = [cell for label, p in one.top for cell in (label, round(p, 6))]
        cells: dict[str, object] = {"path": one.path, "error": one.error, "labels": one.label}
        if not one.error:
            cells |= dict(zip(self._csv_header[1:], guesses, strict=False)) | self.documents.marks(
                one
            )
        return [cells.get(column) for column in self._csv_header]

    def _draw(self, path: Path) -> None:
        from cnnlab.reporting.grids import Tile, draw_grid

        tiles = []
        for one in self._first:
            assert one.pixels is not None
            sure = ", ".join([f"{one.confidence:.0%}", *self._raised(one)])
            tiles.append(
                Tile(one.pixels, [one.label or "no label", sure, Path(str(one.path)).name])
            )
        draw_grid(path, "What the model saw", tiles, 6 if len(tiles) <= 36 else 10)
        self.progress.note(f"Drew {len(tiles)} of {counted(len(self.paths), 'image')} in {path}.")
