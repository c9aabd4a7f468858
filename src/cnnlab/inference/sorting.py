"""`predict --sort`: copies pictures into a folder for each answer."""

import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path

from cnnlab.data.text import listed
from cnnlab.errors import ConfigError
from cnnlab.inference.classifier import Prediction
from cnnlab.inference.documents import Documents
from cnnlab.progress import Progress
from cnnlab.runs.folder import free_path

DOUBTFUL_BELOW = 0.7
_APART = {"unfamiliar": "_unfamiliar", "flagged": "_flagged", "uncertain": "_doubtful"}
_NO_LABEL = "_no_label"
_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ConfigError(f"{folder} exists. --sort needs a new or empty folder.")


def sorted_into(
    folder: Path, predictions: Iterable[Prediction], documents: Documents, progress: Progress
) -> Iterator[Prediction]:
    """Copy each picture as its prediction passes by."""
    names, counts = _folder_names(documents.metadata.classes), Counter[str]()
    for one in predictions:
        if one.path and not one.error:
            marks = {"uncertain": one.confidence < DOUBTFUL_BELOW} | documents.marks(one)
            apart = [name for mark, name in _APART.items() if marks.get(mark)]
            for name in apart[:1] or [names[label] for label in one.labels] or [_NO_LABEL]:
                _copy(Path(one.path), folder / name)
                counts[name] += 1
        yield one
    totals = listed((f"{name} {number:,}" for name, number in counts.most_common()), 20)
    progress.note(f"Copied into {folder}: {totals or 'nothing'}.")


def _folder_names(classes: Iterable[str]) -> dict[str, str]:
    """A class may be named anything, such as `../x`, or differ from another only by its case."""
    names, taken = {}, {*_APART.values(), _NO_LABEL}
    for label in classes:
        plain = re.sub(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$', "_", label[:60]) or "_"
        plain = f"_{plain}" if _RESERVED_ON_WINDOWS.fullmatch(plain) else plain
        numbered = (plain + f"-{number}" * (number > 1) for number in count(1))
        names[label] = next(name for name in numbered if name.casefold() not in taken)
        taken.add(names[label].casefold())
    return names


def _copy(source: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    target = free_path(folder / source.name)
    try:
        shutil.copy2(source, target)
    except BaseException:
        target.unlink(missing_ok=True)
        raise
