"""What a prediction is asked for: its rows, its settings, and how it takes the unknowns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from bcm.errors import InputError
from bcm.model.checker.names import folded
from bcm.numerics.arrays import Array
from bcm.tables.table import Table


class AsFitted(NamedTuple):
    """Values that are already in the form of the fitted column, where a date is a number."""

    values: Array


Values = str | float | Sequence[Any] | Array | AsFitted
"""As typed after `--at x=`, or the values themselves."""


@dataclass(frozen=True)
class Scenario:
    """With nothing set, the fitted rows as they were fitted."""

    at: Mapping[str, Values] = field(default_factory=dict)
    """Set, with modelled mediators held."""
    do: Mapping[str, Values] = field(default_factory=dict)
    """Set, with modelled mediators following."""
    between: Mapping[str, Values] = field(default_factory=dict)
    """Two values of each: the first minus the second, and with several, the difference of those differences."""
    newdata: Table | None = None
    rename: Mapping[str, str] = field(default_factory=dict)
    average: bool = False
    """Over the fitted rows or `newdata`, for each setting."""
    weight_by: str | None = None
    by: Sequence[str] = ()
    """Columns within whose values the average is taken."""
    population: bool = False
    """Pooled effects are at their prior's mean."""
    marginal: bool = False
    """Pooled effects are integrated over new levels."""
    new_levels: str | None = None
    carry: Sequence[str] = ()
    """Predictors to simulate from their own lines."""

    def names(self) -> set[str]:
        """Of all that is given, without regard to case or dots."""
        columns = [self.rename.get(name, name) for name in self.newdata.names] if self.newdata is not None else []
        return {folded(name) for name in (*self.at, *self.do, *self.between, *columns)}

    @property
    def is_new(self) -> bool:
        """Whether the rows are other units than the fitted ones."""
        return bool(self.at or self.newdata is not None) and not self.average

    def __post_init__(self) -> None:
        if self.newdata is not None and (self.at or self.average):
            raise InputError("--newdata gives every predictor, so it goes with neither --at nor --average")
        if self.rename and self.newdata is None:
            raise InputError("--rename renames columns of --newdata, which is not given")
        if self.new_levels not in (None, "draw", "mean"):
            raise InputError(f"--new-levels is draw or mean, not '{self.new_levels}'")
