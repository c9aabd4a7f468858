"""The columns of a table of labels."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from cnnlab.config.section import Section


def _as_list(headers: Any) -> Any:
    return (headers,) if isinstance(headers, str) else headers


Headers = Annotated[tuple[str, ...], Field(min_length=1), BeforeValidator(_as_list)]


class Columns(Section):
    path: str | None = None
    """Header of the column of image paths."""
    label: Headers | None = None
    """Header of the column of class names, or a list of the headers of 0/1 columns, one for each
    class."""
    split: str | None = None
    """Header of the column that says train, validation or test."""
    group: str | None = None
    """Header of the column whose equal values stay on one side of a split."""
