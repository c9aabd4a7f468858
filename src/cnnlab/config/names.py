"""Names that stand for something built in: data sets and presets."""

import re
from pathlib import Path

from cnnlab.errors import ConfigError

BUILTIN_SETS = ("mnist", "fashion_mnist", "cifar10", "cifar100", "fashion_sample")


def builtin_name(text: str) -> str | None:
    """Return the built-in set that `text` spells, such as cifar10 for CIFAR-10."""
    spelled = re.sub(r"[-_ ]", "", text.lower())
    return next((name for name in BUILTIN_SETS if name.replace("_", "") == spelled), None)


def presets() -> dict[str, Path]:
    shipped = Path(__file__).with_name("shipped")
    # A wheel holds a copy of configs/; a checkout has the folder itself.
    folder = shipped if shipped.is_dir() else Path(__file__).parents[3] / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def refuse_if_also_path(name: str, folder: Path) -> None:
    if (folder / name).exists():
        raise ConfigError(
            f"'{name}' is both built in and a path here. Write ./{name} for the path, or rename "
            "it to use the built-in one."
        )


def resolve_source(text: str, folder: Path) -> str:
    """Return a built-in set's name, or an absolute path."""
    if name := builtin_name(text):
        refuse_if_also_path(text, folder)
        return name
    return absolute(text, folder)


def absolute(text: str, folder: Path) -> str:
    try:
        return str((folder / Path(text).expanduser()).resolve())
    except (RuntimeError, ValueError) as error:
        raise ConfigError(f"'{text}' is not a usable path: {error}") from None
