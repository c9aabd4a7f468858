"""Fetches timm's ImageNet weights, by Ross Wightman and contributors."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file

from cnnlab.config.models import PretrainedModel
from cnnlab.data.downloads import checksum_of
from cnnlab.errors import DataError
from cnnlab.progress import Progress

WEIGHTS = {
    "resnet18": (
        "timm/resnet18.a1_in1k",
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    ),
    "resnet50": (
        "timm/resnet50.a1_in1k",
        "767268603ca0cb0bfe326fa87277f19c419566ef",
        "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
    ),
    "mobilenetv3_small": (
        "timm/mobilenetv3_small_100.lamb_in1k",
        "76b303ec28c466e9df37f4745dfb7aef20ab87ae",
        "46d2c063b18125884c48937afa4c49e18128869e52e8db96df48bf0a4d7ff697",
    ),
    "mobilenetv3_large": (
        "timm/mobilenetv3_large_100.ra_in1k",
        "96f46a1c52932f27492dff66c72378eb99b443a7",
        "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85",
    ),
    "efficientnet_b0": (
        "timm/efficientnet_b0.ra_in1k",
        "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a",
        "d569899762ea9b1384ee07f4af64805cf8caa1c55f9253ebb1080dc40e87a2cd",
    ),
}
"""Each backbone's repository, revision and SHA-256."""
REPOSITORIES = {name: repository for name, (repository, _, _) in WEIGHTS.items()}
IMAGENET_MEAN = tuple(255 * value for value in (0.485, 0.456, 0.406))
IMAGENET_DEVIATION = tuple(255 * value for value in (0.229, 0.224, 0.225))
_FILE = "model.safetensors"
_NORM_EPSILON = 1e-5

Tensors = dict[str, NDArray[Any]]


def timm_tensors(model: PretrainedModel, progress: Progress) -> Tensors:
    path = model.weights or hub_weights(*WEIGHTS[model.name], progress)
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


def hub_weights(repository: str, revision: str, checksum: str, progress: Progress) -> Path:
    """Return the repository's weights with that SHA-256, from the cache or else the hub."""
    if path := cached_weights(repository, revision, checksum):
        return path
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    progress.note(f"Downloading {repository} from Hugging Face.")
    problems = []
    for candidate in _revisions(revision):
        damaged = isinstance(try_to_load_from_cache(repository, _FILE, revision=candidate), str)
        try:
            file = hf_hub_download(repository, _FILE, revision=candidate, force_download=damaged)
        except Exception as error:  # The hub's client passes on its HTTP library's own errors.
            problems.append(type(error).__name__)
            continue
        if checksum_of(Path(file)) == checksum:
            return Path(file)
        problems.append(f"what arrived does not have the SHA-256 {checksum}")
    raise DataError(
        f"Could not download {repository} ({'; '.join(dict.fromkeys(problems))}). Fetch "
        f"https://huggingface.co/{repository}/resolve/{revision}/{_FILE} and pass it as "
        "--set model.weights=FILE, or train from scratch with: "
        "cnnlab train scratch --set data.source=DATA"
    )


def cached_weights(repository: str, revision: str, checksum: str) -> Path | None:
    """Look in Hugging Face's cache, without using the network."""
    from huggingface_hub import try_to_load_from_cache

    for candidate in _revisions(revision):
        file = try_to_load_from_cache(repository, _FILE, revision=candidate)
        if isinstance(file, str) and checksum_of(Path(file)) == checksum:
            return Path(file)
    return None


def _revisions(pinned: str) -> tuple[str, str]:
    """A mirror, or a cache that timm filled, may have only main. Its file serves if it matches."""
    return pinned, "main"
