"""Adds the summary of the training features to an ONNX file."""

import onnx

from cnnlab.analysis.familiarity import Summary
from cnnlab.inference.metadata import FAMILIARITY_KEY


def with_summary(content: bytes, summary: Summary) -> bytes:
    entry = onnx.StringStringEntryProto(key=FAMILIARITY_KEY, value=summary.to_json())
    # Protocol buffers merge when they are joined, which spares parsing the weights.
    return content + bytes(onnx.ModelProto(metadata_props=[entry]).SerializeToString())
