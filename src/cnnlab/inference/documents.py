"""A prediction as JSON, for `predict --json` and the server alike."""

from dataclasses import dataclass
from typing import Any

from cnnlab.inference.classifier import Prediction
from cnnlab.inference.flag import Flag
from cnnlab.inference.metadata import Metadata


@dataclass(frozen=True)
class Documents:
    metadata: Metadata
    min_confidence: float | None = None
    flag: Flag | None = None

    def of(self, one: Prediction) -> dict[str, Any]:
        if one.error:
            return {"path": one.path, "error": one.error}
        top = [{"label": label, "probability": probability} for label, probability in one.top]
        answer = {"path": one.path, "label": one.label, "confidence": one.confidence, "top": top}
        # A model with thresholds answers with a list, which may be empty.
        labels = {"labels": list(one.labels)} if self.metadata.thresholds else {}
        return answer | labels | self.marks(one)

    def marks(self, one: Prediction) -> dict[str, bool | None]:
        marks = {}
        if self.min_confidence is not None:
            marks["uncertain"] = one.confidence < self.min_confidence
        if self.flag:
            marks["flagged"] = one.probabilities is not None and self.flag.is_raised(
                one.probabilities
            )
        return marks | {"unfamiliar": one.unfamiliar}
