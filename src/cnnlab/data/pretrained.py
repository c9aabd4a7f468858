"""Fetches timm's ImageNet weights, by Ross Wightman and contributors."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file

from cnnlab.config.backbones import BACKBONES
from cnnlab.config.models import PretrainedModel
from cnnlab.data.downloads import checksum_of
from cnnlab.errors import DataError
from cnnlab.progress import Progress

_FILE = "model.safetensors"

Tensors = dict[str, NDArray[Any]]


def timm_tensors(model: PretrainedModel, progress: Progress) -> Tensors:
    path = model.weights or hub_weights(*BACKBONES[model.name].pin, progress)
    try:
        return load_file(path / _FILE if path.is_dir() else path)
    except (OSError, SafetensorError, TypeError) as error:
        raise DataError(f"Cannot read {path} as safetensors weights: {error}.") from None


def folded(
    tensors: Tensors, conv: str, norm: str | None, epsilon: float
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return a layer's kernel (as HWIO) and bias, with a BatchNorm or scale after it folded in."""
    weight = np.asarray(tensors[f"{conv}.weight"], np.float32)
    kernel = weight.reshape((*weight.shape, 1, 1, 1)[:4]).transpose(2, 3, 1, 0)
    if norm is None:
        return kernel, tensors[f"{conv}.bias"]
    if norm in tensors:
        return kernel * tensors[norm], tensors[f"{conv}.bias"] * tensors[norm]
    scale = tensors[f"{norm}.weight"] / np.sqrt(tensors[f"{norm}.running_var"] + epsilon)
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
        "--set model.weights=FILE, along with its model.name, or train from scratch with: "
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
