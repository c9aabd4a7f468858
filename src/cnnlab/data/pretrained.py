"""Fetches timm's ImageNet weights, by Ross Wightman and contributors."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file

from cnnlab.config.models import PretrainedModel
from cnnlab.errors import DataError
from cnnlab.progress import Progress

REPOSITORIES = {
    "resnet18": "timm/resnet18.a1_in1k",
    "resnet50": "timm/resnet50.a1_in1k",
    "mobilenetv3_small": "timm/mobilenetv3_small_100.lamb_in1k",
    "mobilenetv3_large": "timm/mobilenetv3_large_100.ra_in1k",
    "efficientnet_b0": "timm/efficientnet_b0.ra_in1k",
}
IMAGENET_MEAN = tuple(255 * value for value in (0.485, 0.456, 0.406))
IMAGENET_DEVIATION = tuple(255 * value for value in (0.229, 0.224, 0.225))
_FILE = "model.safetensors"
_NORM_EPSILON = 1e-5

Tensors = dict[str, NDArray[Any]]


def timm_tensors(model: PretrainedModel, progress: Progress) -> Tensors:
    path = model.weights or _download(REPOSITORIES[model.name], progress)
    try:
        return load_file(path / _FILE if path.is_dir() else path)
    except (OSError, SafetensorError, TypeError) as error:
        raise DataError(f"Cannot read {path} as safetensors weights: {error}.") from None


def folded(tensors: Tensors, conv: str, norm: str | None) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return a convolution's kernel (as HWIO) and bias, with the BatchNorm after it folded in."""
    kernel = tensors[f"{conv}.weight"].astype(np.float32).transpose(2, 3, 1, 0)
    if norm is None:
        return kernel, tensors[f"{conv}.bias"]
    scale = tensors[f"{norm}.weight"] / np.sqrt(tensors[f"{norm}.running_var"] + _NORM_EPSILON)
    return kernel * scale, tensors[f"{norm}.bias"] - tensors[f"{norm}.running_mean"] * scale


def _download(repository: str, progress: Progress) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(repository, _FILE), str):
        return Path(cached)
    progress.note(f"Downloading {repository} from Hugging Face.")
    try:
        return Path(hf_hub_download(repository, _FILE))
    except Exception as error:  # The hub's client passes on its HTTP library's own errors.
        raise DataError(
            f"Could not download {repository} ({type(error).__name__}). Fetch {_FILE} from "
            f"https://huggingface.co/{repository} and pass it as --set model.weights=FILE, or "
            "train from scratch with: cnnlab train scratch --set data.source=DATA"
        ) from None
