"""A trained model, ready to classify pictures."""

import io
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, tee
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from PIL import Image

from cnnlab import machine
from cnnlab.analysis.familiarity import Summary
from cnnlab.analysis.metrics import Marks
from cnnlab.data.images.arrays import is_one_picture
from cnnlab.data.images.loading import Picture, Pixels
from cnnlab.data.images.many import load_images
from cnnlab.errors import DataError, RunError
from cnnlab.inference.metadata import FAMILIARITY_KEY, KEY, Metadata
from cnnlab.progress import SILENT, Progress
from cnnlab.tasks.registry import TASKS

Probabilities = NDArray[np.float32]
Features = NDArray[np.float32]
Top = tuple[tuple[str, float], ...]
_Answer = tuple[Top, None, tuple[str, ...], float, bool | None, Probabilities]
_ONE_PICTURE = str, Path, bytes, bytearray, memoryview, Image.Image
# Small enough for the feature maps to stay in the processor's cache.
_PIXELS_PER_BATCH = 32 * 32 * 32


@dataclass(frozen=True)
class Prediction:
    """If the picture could not be read, `error` says why and `top` is empty."""

    path: str | None
    top: Top = ()
    error: str | None = None
    labels: tuple[str, ...] = ()
    """The one class, or each label that reaches its threshold."""
    confidence: float = 0.0
    unfamiliar: bool | None = None
    """Whether the picture is unlike the training images; None if the model cannot tell."""
    probabilities: Probabilities | None = field(default=None, repr=False, compare=False)
    """Of every class; only `stream` keeps them."""
    pixels: Pixels | None = field(default=None, repr=False, compare=False)
    """What the model saw; only `stream` keeps it."""

    @property
    def label(self) -> str | None:
        return None if self.error else "; ".join(self.labels)


class Classifier:
    def __init__(self, content: bytes, name: str = "The model") -> None:
        """`content` is an ONNX file that cnnlab wrote."""
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        if (cores := machine.cores()) < (os.cpu_count() or 1):
            # Its default, a thread for each physical core, sees neither a quota nor affinity.
            options.intra_op_num_threads = cores
        # A spinning thread would take the core that decodes the next images.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
            properties = self._session.get_modelmeta().custom_metadata_map
            self.metadata = Metadata.from_json(properties[KEY])
            summary = properties.get(FAMILIARITY_KEY)
            self.summary = Summary.from_json(summary) if summary else None
        except RunError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise RunError(
                f"{name} is damaged, or is no ONNX model of cnnlab's ({str(error)[:200]}). "
                "Restore it from a copy, or train again."
            ) from None
        self.classes, self.spec = self.metadata.classes, self.metadata.image
        self.has_features = len(self._session.get_outputs()) > 1
        self.task = TASKS[self.metadata.task]
        self._batch_size = math.ceil(_PIXELS_PER_BATCH / (self.spec.height * self.spec.width))

    def predict(self, pictures: Any, top_k: int = 3) -> list[Prediction]:
        """Classify paths, bytes, open files, PIL images or arrays. One gives a list of one."""
        # Without their arrays, which for many pictures would fill the memory.
        return [
            replace(one, pixels=None, probabilities=None)
            for one in self.stream(_as_many(pictures, self.spec.shape), top_k)
        ]

    def embed(self, pictures: Any) -> Features:
        """Return a row for each picture: the features that the output layer reads."""
        if not self.has_features:
            raise RunError("This model has no output for its features. Train it again.")
        found = []
        for batch in self._batches(_as_many(pictures, self.spec.shape)):
            for path, pixels in batch:
                if isinstance(pixels, str):
                    raise DataError(f"Cannot read {path or 'a picture'}: {pixels}.")
            found.append(self._run(np.stack([pixels for _, pixels in batch]))[1])
        return np.concatenate(found) if found else np.empty((0, 0), np.float32)

    def stream(self, pictures: Iterable[Picture], top_k: int) -> Iterator[Prediction]:
        """Yield predictions in order, holding only a few pictures in memory."""
        for batch in self._batches(pictures):
            readable = [pixels for _, pixels in batch if not isinstance(pixels, str)]
            answers = self._answers(np.stack(readable), top_k) if readable else iter(())
            for path, pixels in batch:
                if isinstance(pixels, str):
                    yield Prediction(path, error=pixels)
                else:
                    yield Prediction(path, *next(answers), pixels)

    def probabilities(
        self, pixels: Pixels, rows: NDArray[np.intp] | None = None, progress: Progress = SILENT
    ) -> Probabilities:
        """Run the model on pixels that are in its own form already."""
        return self.outputs(pixels, rows, lambda features: features[:, :0], progress)[0]

    def outputs(
        self,
        pixels: Pixels,
        rows: NDArray[np.intp] | None,
        kept: Callable[[Features], NDArray[Any]],
        progress: Progress = SILENT,
    ) -> tuple[Probabilities, Features]:
        """Return the probabilities, and what is `kept` of each batch's features."""
        rows, found = np.arange(len(pixels)) if rows is None else rows, []
        with progress.task("Scoring", len(rows)) as advance:
            for start in range(0, len(rows), self._batch_size):
                probabilities, features = self._run(pixels[rows[start : start + self._batch_size]])
                found.append((probabilities, kept(features)))
                advance(len(features))
        probabilities, features = map(np.concatenate, zip(*found, strict=True))
        return probabilities, features

    def decide(self, probabilities: Probabilities) -> Marks:
        return self.task.decide(probabilities, self.metadata.thresholds)

    def _run(self, pixels: Pixels) -> tuple[Probabilities, Features]:
        """A model without an output for its features gives its probabilities in their place."""
        outputs = self._session.run(None, {"image": np.asarray(pixels, np.float32)})
        return outputs[0], outputs[-1]

    def _batches(self, pictures: Iterable[Picture]) -> Iterator[list[tuple[str | None, Any]]]:
        """Yield paths, each with its pixels or the reason that it cannot be read."""
        # What can be looked through is passed whole, so that its arrays get one scale.
        whole = isinstance(pictures, Sequence | np.ndarray)
        named, to_load = (pictures, pictures) if whole else tee(pictures)
        paths = (str(one) if isinstance(one, str | Path) else None for one in named)
        loaded = zip(paths, load_images(to_load, self.spec), strict=True)
        while batch := list(islice(loaded, self._batch_size)):
            yield batch

    def _answers(self, pixels: Pixels, top_k: int) -> Iterator[_Answer]:
        probabilities, features = self._run(pixels)
        chosen, summary = self.decide(probabilities), self.summary
        confidences = self.task.confidence(probabilities, chosen).tolist()
        foreign = (summary.distances(features) > summary.limit).tolist() if summary else None
        for at, row in enumerate(probabilities):
            labels = tuple(self.classes[index] for index in chosen[at].nonzero()[0].tolist())
            unfamiliar = foreign[at] if foreign else None
            yield self._top(row, top_k), None, labels, confidences[at], unfamiliar, row

    def _top(self, row: Probabilities, count: int) -> Top:
        count = min(max(count, 1), len(row))
        # Sorting a thousand classes would take longer than running a small model.
        best = np.flatnonzero(~(row < np.partition(row, -count)[-count]))
        order = best[np.argsort(-row[best], kind="stable")[:count]].tolist()
        return tuple((self.classes[index], float(row[index])) for index in order)


def _as_many(pictures: Any, input_shape: tuple[int, int, int]) -> Iterable[Picture]:
    if isinstance(pictures, np.ndarray):
        return [pictures] if is_one_picture(pictures, input_shape) else pictures
    if hasattr(pictures, "read") or isinstance(pictures, _ONE_PICTURE):
        return [_as_picture(pictures)]
    many = map(_as_picture, pictures)
    # Open files are read only when their turn comes.
    whole = isinstance(pictures, Sequence) and not any(hasattr(one, "read") for one in pictures)
    return list(many) if whole else many


def _as_picture(given: Any) -> Picture:
    if hasattr(given, "read"):
        if isinstance(given, io.TextIOBase):
            raise DataError("A picture's file must be opened in binary mode, as 'rb'.")
        given = given.read()
    picture: Picture = bytes(given) if isinstance(given, bytearray | memoryview) else given
    return picture
