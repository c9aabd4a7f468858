"""What travels inside a model file, so that the file alone can classify a picture."""

import json
from dataclasses import asdict, dataclass
from typing import Self

from cnnlab.data.images.loading import ImageSpec
from cnnlab.errors import RunError

KEY = "cnnlab"
FORMAT = 2


@dataclass(frozen=True)
class Metadata:
    classes: tuple[str, ...]
    image: ImageSpec
    calibrated: bool

    def to_json(self) -> str:
        """The format is the lowest that can hold the content, so that more readers accept it."""
        values = asdict(self)
        if self.image.range is None:
            del values["image"]["range"]
        return json.dumps({"format": 2 if self.image.range else 1} | values)

    @classmethod
    def from_json(cls, text: str) -> Self:
        values = json.loads(text)
        if values["format"] > FORMAT:
            raise RunError("This model comes from a newer cnnlab. Upgrade cnnlab to use it.")
        return cls(tuple(values["classes"]), ImageSpec(**values["image"]), values["calibrated"])
