"""Building blocks of the schema."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


class Section(BaseModel):
    """Values arrive as the text that was typed, and each field's type reads that text."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )


def as_keyword(value: Any) -> Any:
    return value.strip().lower().replace("-", "_") if isinstance(value, str) else value


def tagged(default: str) -> BeforeValidator:
    """Read a union chosen by `name`, where `adam` is short for `{name: adam}`."""

    def with_tag(value: Any) -> Any:
        if isinstance(value, str):
            value = {"name": value}
        if isinstance(value, dict):
            return {**value, "name": as_keyword(value.get("name", default))}
        return value

    return BeforeValidator(with_tag)


Keyword = BeforeValidator(as_keyword)
Share = Annotated[float, Field(ge=0, lt=1)]
NonNegative = Annotated[float, Field(ge=0)]
Count = Annotated[int, Field(ge=1, le=10**9)]
Width = Annotated[int, Field(ge=1, le=65_536)]
