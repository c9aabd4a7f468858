"""A trained model, ready to classify pictures."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, tee
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from PIL import Image

from cnnlab import machine
from cnnlab.analysis.metrics import Marks
from cnnlab.data.images.arrays import is_one_picture
from cnnlab.data.images.loading import Picture, Pixels
from cnnlab.data.images.many import load_images
from cnnlab.errors import RunError
from cnnlab.inference.metadata import KEY, Metadata
from cnnlab.progress import SILENT, Progress
from cnnlab.tasks.registry import TASKS

Probabilities = NDArray[np.float32]
Top = tuple[tuple[str, float], ...]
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
            self.metadata = Metadata.from_json(
                self._session.get_modelmeta().custom_metadata_map[KEY]
            )
        except RunError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise RunError(
                f"{name} is damaged, or is no ONNX model of cnnlab's ({str(error)[:200]}). "
                "Restore it from a copy, or train again."
            ) from None
        self.classes, self.spec = self.metadata.classes, self.metadata.image
        self.task = TASKS[self.metadata.task]
        self._batch_size = math.ceil(_PIXELS_PER_BATCH / (self.spec.height * self.spec.width))

    def predict(self, pictures: Picture | Iterable[Picture], top_k: int = 3) -> list[Prediction]:
        """Classify paths, PIL images or arrays. One picture gives a list of one."""
        # Without their pixels, which for many pictures would fill the memory.
        return [
            replace(one, pixels=None)
            for one in self.stream(_as_many(pictures, self.spec.shape), top_k)
        ]

    def stream(self, pictures: Iterable[Picture], top_k: int) -> Iterator[Prediction]:
        """Yield predictions in order, holding only a few pictures in memory."""
        # What can be looked through is passed whole, so that its arrays get one scale.
        whole = isinstance(pictures, Sequence | np.ndarray)
        named, to_load = (pictures, pictures) if whole else tee(pictures)
        loaded = zip(named, load_images(to_load, self.spec), strict=True)
        while batch := list(islice(loaded, self._batch_size)):
            readable = [pixels for _, pixels in batch if not isinstance(pixels, str)]
            answers = self._answers(np.stack(readable), top_k) if readable else iter(())
            for picture, pixels in batch:
                path = str(picture) if isinstance(picture, str | Path) else None
                if isinstance(pixels, str):
                    yield Prediction(path, error=pixels)
                else:
                    top, labels, confidence = next(answers)
                    yield Prediction(path, top, None, labels, confidence, pixels)

    def probabilities(
        self, pixels: Pixels, rows: NDArray[np.intp] | None = None, progress: Progress = SILENT
    ) -> Probabilities:
        """Run the model on pixels that are in its own form already."""
        rows = np.arange(len(pixels)) if rows is None else rows
        results = np.empty((len(rows), len(self.classes)), np.float32)
        with progress.task("Scoring", len(rows)) as advance:
            for start in range(0, len(rows), self._batch_size):
                batch = np.asarray(pixels[rows[start : start + self._batch_size]], np.float32)
                results[start : start + len(batch)] = self._session.run(None, {"image": batch})[0]
                advance(len(batch))
        return results

    def decide(self, probabilities: Probabilities) -> Marks:
        return self.task.decide(probabilities, self.metadata.thresholds)

    def _answers(self, pixels: Pixels, top_k: int) -> Iterator[tuple[Top, tuple[str, ...], float]]:
        probabilities = self.probabilities(pixels)
        chosen = self.decide(probabilities)
        confidences = self.task.confidence(probabilities, chosen).tolist()
        for row, marks, confidence in zip(probabilities, chosen, confidences, strict=True):
            labels = tuple(self.classes[at] for at in marks.nonzero()[0].tolist())
            yield self._top(row, top_k), labels, confidence

    def _top(self, row: Probabilities, count: int) -> Top:
        count = min(max(count, 1), len(row))
        # Sorting a thousand classes would take longer than running a small model.
        best = np.flatnonzero(~(row < np.partition(row, -count)[-count]))
        order = best[np.argsort(-row[best], kind="stable")[:count]].tolist()
        return tuple((self.classes[index], float(row[index])) for index in order)


def _as_many(pictures: Any, input_shape: tuple[int, int, int]) -> Iterable[Picture]:
    if isinstance(pictures, np.ndarray):
        single = is_one_picture(pictures, input_shape)
    else:
        single = isinstance(pictures, str | Path | Image.Image)
    many: Iterable[Picture] = [pictures] if single else pictures
    return many
