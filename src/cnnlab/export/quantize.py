"""Which layers go to 8-bit integers, and an ONNX model so converted."""

import logging
import math
import tempfile
from collections.abc import Iterable, Mapping
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnxruntime import quantization

from cnnlab.data.images.loading import Pixels

# The first layers are the most sensitive to rounding, and hold almost none of the weights.
_FLOAT_SHARE = 0.005


def first_in_float(sizes: Mapping[str, int]) -> list[str]:
    """Given each layer's number of weights in order, return the layers to leave unquantised."""
    totals = list(accumulate(sizes.values()))
    return [
        name
        for name, so_far in zip(sizes, totals, strict=True)
        if so_far < _FLOAT_SHARE * totals[-1]
    ]


class _Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, images: Iterable[Pixels]) -> None:
        self.batches = ({"image": image[None].astype(np.float32)} for image in images)

    def get_next(self) -> dict[str, Any] | None:
        return next(self.batches, None)


def quantize_onnx(content: bytes, images: Pixels, out: Path) -> None:
    """`images` set the range of each feature map."""
    source = onnx.load_from_string(content)
    weights = {tensor.name: math.prod(tensor.dims) for tensor in source.graph.initializer}
    sizes = {
        node.name: sum(weights.get(name, 0) for name in node.input) for node in source.graph.node
    }
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)  # The quantizer gives advice through the root logger.
    try:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "float.onnx").write_bytes(content)
            quantization.quantize_static(
                Path(folder, "float.onnx"),
                out,
                _Calibration(images),
                op_types_to_quantize=["Conv", "MatMul", "Gemm", "Relu", "MaxPool"],
                nodes_to_exclude=first_in_float(sizes),
                per_channel=True,
                # Without VNNI, x86 processors overflow on full-range weights.
                reduce_range=True,
                activation_type=quantization.QuantType.QUInt8,
            )
    finally:
        logging.disable(level)
    model = onnx.load(out)
    onnx.helper.set_model_props(model, {entry.key: entry.value for entry in source.metadata_props})
    onnx.save(model, out)
