"""The headers that people give to a table's columns."""

import re

from cnnlab.config.columns import Columns

# For each role, the sure headers, then those that are taken if none of them is there.
_HEADERS = {
    "path": (
        "path filepath file filename image imagepath imagefile imagename img imgpath fname",
        "paths filepaths files filenames images imagepaths imagefiles imagenames imagefilename "
        "imgname imgfile imageindex",
        "id imageid imgid name",
    ),
    "label": (
        "label labels class classname category truth",
        "target classid species y",
        "classes classlabel labelname categories groundtruth targets choice choices tags dx "
        "diagnosis breed",
    ),
    "split": ("split", "set subset partition"),
    "group": ("group groupid",),
}
_SUBJECT = re.compile(
    "(?:anon|anonymous)?"
    "(?:lesion|patient|subject|subj|participant|person|individual|animal|donor|case|study|exam|"
    "series|specimen|slide|video|clip|session)(?:id|uid|instanceuid|no|nr|num|number|code|name)?"
)


def word(header: str) -> str:
    return re.sub(r"[\W_]", "", header.casefold())


def chosen(columns: Columns, role: str) -> tuple[str, ...]:
    names = getattr(columns, role) or ()
    return (names,) if isinstance(names, str) else names


def places(header: list[str], columns: Columns, role: str) -> list[int]:
    """Return where the headers are that the user chose for a role, or else the best usual ones."""
    words = [word(cell) for cell in header]
    if names := chosen(columns, role):
        # Letter case and signs count only where they tell columns apart, as in C and C++.
        exact = set(names) <= set(header)
        texts, wanted = (header, names) if exact else (words, tuple(map(word, names)))
        return [at for at, text in enumerate(texts) if text in wanted]
    taken = {word(name) for other in _HEADERS for name in chosen(columns, other)}
    tiers = (set(tier.split()) - taken for tier in _HEADERS[role])
    matches = ([at for at, text in enumerate(words) if text in tier] for tier in tiers)
    return next(filter(None, matches), [])


def is_subject(header: str) -> bool:
    return bool(_SUBJECT.fullmatch(word(header)))
