"""Explains why training runs on the CPU of a machine that has a GPU."""

import os
import shutil
import sys
from importlib.metadata import distributions


def why_gpu_is_unused(backend: str) -> str | None:
    """Return None if no NVIDIA driver is installed."""
    if shutil.which("nvidia-smi") is None:
        return None
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return "CUDA_VISIBLE_DEVICES hides it."
    if sys.platform == "win32":
        return f"{backend} supports it on Windows only inside WSL2."
    if not any(str(package.name).startswith("nvidia-cudnn") for package in distributions()):
        extra = "jax[cuda12]" if backend == "jax" else "tensorflow[and-cuda]"
        return f"the CUDA libraries are missing. Install them with: pip install '{extra}'"
    return "its libraries did not load. Check that `nvidia-smi` works and the driver is current."
