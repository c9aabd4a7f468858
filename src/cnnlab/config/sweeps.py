"""The `sweep` section."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from cnnlab.config.section import Count, Keyword, Section


class Axis(Section):
    values: tuple[Any, ...] = ()
    """The values to try. A bare list is short for this."""
    low: float | None = None
    """The start of a range, in place of `values`."""
    high: float | None = None
    """The end of the range."""
    log: bool = False
    """Draw from the range on a logarithmic scale."""
    whole: bool = False
    """Draw whole numbers."""

    @model_validator(mode="after")
    def _is_a_list_or_a_range(self) -> Self:
        if self.values and (self.low, self.high) == (None, None):
            return self
        if self.values or self.low is None or self.high is None or self.low >= self.high:
            raise ValueError("give a list of values, or low and high with low below high")
        if self.log and self.low <= 0:
            raise ValueError("a log range must lie above 0")
        return self


def _as_axis(value: Any) -> Any:
    return {"values": value} if isinstance(value, list) else value


class Sweep(Section):
    method: Annotated[Literal["tpe", "random", "grid"], Keyword] = "tpe"
    """`tpe` learns from earlier trials; `grid` tries every combination."""
    trials: Count = 20
    """Trials for `tpe` and `random`."""
    prune: bool = True
    """Stop a trial that is below the median of the finished ones at the same epoch."""
    space: dict[str, Annotated[Axis, BeforeValidator(_as_axis)]] = Field(default_factory=dict)
    """Dotted config keys and what to try for each. If empty, learning rates from a tenth to ten
    times the config's."""

    @model_validator(mode="after")
    def _grid_has_lists(self) -> Self:
        if self.method == "grid" and not (
            self.space and all(a.values for a in self.space.values())
        ):
            raise ValueError("a grid needs a list of values for each key of sweep.space")
        return self
