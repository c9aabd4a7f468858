"""Writes predictions as they arrive, so that memory stays flat."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rich.cells import cell_len

from cnnlab.data.text import counted, write_rows
from cnnlab.inference.classifier import Prediction
from cnnlab.inference.metadata import Metadata
from cnnlab.progress import Progress
from cnnlab.reporting.console import padded, printable
from cnnlab.runs.atomic import atomic

GRID_PICTURES = 100


@dataclass
class PredictionReport:
    paths: Sequence[str]
    metadata: Metadata
    top_k: int
    min_confidence: float | None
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
                write_rows(partial, self._csv_header(), map(self._csv_row, stream))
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

    def _label_list(self, one: Prediction) -> dict[str, list[str]]:
        """A model with thresholds answers with a list, which may be empty."""
        return {"labels": list(one.labels)} if self.metadata.thresholds else {}

    def _uncertain(self, one: Prediction) -> bool:
        return one.confidence < (self.min_confidence or 0)

    def _as_table(self, predictions: Iterable[Prediction]) -> Iterator[Prediction]:
        path_width, label_width = (
            max(map(cell_len, self.paths)),
            max(map(cell_len, self.metadata.classes)),
        )
        for one in predictions:
            if one.top:
                guesses = [f"{padded(label, label_width)} {p:6.1%}" for label, p in one.top]
                doubt = ["uncertain"] * self._uncertain(one)
                answer = [f"=> {one.label or 'no label'}" for _ in self._label_list(one)]
                cells = padded(str(one.path), path_width), *guesses, *answer, *doubt
                print(printable("   ".join(cells)))
            yield one

    def _as_json(self, predictions: Iterable[Prediction]) -> Iterator[Prediction]:
        for index, one in enumerate(predictions):
            sys.stdout.write(f"{',' if index else '['}\n  {json.dumps(self._document(one))}")
            yield one
        sys.stdout.write("\n]\n")

    def _document(self, one: Prediction) -> dict[str, Any]:
        if one.error:
            return {"path": one.path, "error": one.error}
        top = [{"label": label, "probability": probability} for label, probability in one.top]
        doubt = {} if self.min_confidence is None else {"uncertain": self._uncertain(one)}
        return (
            {
                "path": one.path,
                "label": one.label,
                "confidence": one.confidence,
                "top": top,
            }
            | self._label_list(one)
            | doubt
        )

    def _csv_header(self) -> list[str]:
        ranks = range(2, min(self.top_k, len(self.metadata.classes)) + 1)
        others = [f"{column}_{rank}" for rank in ranks for column in ("label", "confidence")]
        doubt = [] if self.min_confidence is None else ["uncertain"]
        answer = ["labels"] * bool(self.metadata.thresholds)
        return ["path", "label", "confidence", *others, *answer, *doubt, "error"]

    def _csv_row(self, one: Prediction) -> list[object]:
        if one.error:
            return [one.path, *[""] * (len(self._csv_header()) - 2), one.error]
        guesses = [cell for label, p in one.top for cell in (label, round(p, 6))]
        doubt = [] if self.min_confidence is None else [self._uncertain(one)]
        return [one.path, *guesses, *(one.label for _ in self._label_list(one)), *doubt, ""]

    def _draw(self, path: Path) -> None:
        from cnnlab.reporting.grids import Tile, draw_grid

        tiles = []
        for one in self._first:
            assert one.pixels is not None
            sure = f"{one.confidence:.0%}{', uncertain' if self._uncertain(one) else ' sure'}"
            tiles.append(
                Tile(one.pixels, [one.label or "no label", sure, Path(str(one.path)).name])
            )
        draw_grid(path, "What the model saw", tiles, 6 if len(tiles) <= 36 else 10)
        self.progress.note(f"Drew {len(tiles)} of {counted(len(self.paths), 'image')} in {path}.")
