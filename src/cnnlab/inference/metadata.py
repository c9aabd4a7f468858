"""What travels inside a model file, so that the file alone can classify a picture."""

import json
from dataclasses import asdict, dataclass
from typing import Self

from cnnlab.data.images.loading import ImageSpec
from cnnlab.errors import RunError
from cnnlab.runs.migrations import migrate_metadata

KEY, FAMILIARITY_KEY = "cnnlab", "cnnlab_familiarity"
FORMAT = 2


@dataclass(frozen=True)
class Metadata:
    classes: tuple[str, ...]
    image: ImageSpec
    calibrated: bool
    task: str
    thresholds: tuple[float, ...]
    identity: str
    """The same in every export of one run."""

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT} | asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        values = json.loads(text)
        if values["format"] > FORMAT:
            raise RunError("This model comes from a newer cnnlab. Upgrade cnnlab to use it.")
        migrate_metadata(values)
        return cls(
            tuple(values["classes"]),
            ImageSpec(**values["image"]),
            values["calibrated"],
            values["task"],
            tuple(values["thresholds"]),
            values["identity"],
        )
