"""What a prediction is asked for: its rows, its settings, and how it takes the unknowns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from numbers import Integral
from typing import Any, NamedTuple

from bcm.errors import InputError
from bcm.model.checker.names import folded
from bcm.model.graph.model import Model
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
    """Over the fitted rows or `newdata`, for each setting. `weight_by` and `by` imply it."""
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
    ahead: int = 0
    """Steps by which to continue each series. `at` and `newdata` then give the later rows' predictors."""
    grid: bool = False
    """Asks for a grid, and not for the fitted rows, even if nothing is set."""
    mixes: bool = False
    """A category that is not given takes only its first level, and is left for the caller to mix."""
    spares_named: bool = False
    """`population` and `marginal` leave alone the effects of a level that is named, or is in `newdata`."""
    columns: Mapping[str, Array] = field(default_factory=dict)
    """Those of `columns_lacking`, each with a cell for every row of the source table."""

    def __post_init__(self) -> None:
        for (one, first), (other, second) in combinations(
            {"at": self.at, "do": self.do, "between": self.between}.items(), 2
        ):
            if twice := first.keys() & second.keys():
                raise InputError(f"'{min(twice)}' is given twice, by --{one} and by --{other}")
        if not isinstance(self.ahead, Integral) or self.ahead < 0:
            raise InputError(f"--ahead is a whole number of steps, from 1 up, not {self.ahead}")
        beside = ("do", "between", "average", "by", "weight_by", "population", "marginal", "new_levels", "carry")
        if self.ahead and (other := next((name for name in beside if getattr(self, name)), None)):
            raise InputError(f"--{other.replace('_', '-')} does not go with --ahead", "it takes --at and --newdata.")
        if self.rename and self.newdata is None:
            raise InputError("--rename renames columns of --newdata, which is not given")
        if self.new_levels not in (None, "draw", "mean"):
            raise InputError(f"--new-levels is draw or mean, not '{self.new_levels}'")
        if self.population and self.marginal:
            hint = "the first is a typical level, and the second the mean over levels."
            raise InputError("give only one of --population and --marginal", hint)
        if self.by or self.weight_by:
            object.__setattr__(self, "average", True)

    def check_rows(self) -> None:
        """Asked once it is known whether the rows are averaged, which a summary such as `mean(p)` implies."""
        if self.newdata is not None and self.settings and not self.average:
            raise InputError(
                f"--newdata gives every predictor, so it goes with --{'at' if self.at else 'do'} only under --average"
            )
        if both := {folded(name) for name in self.settings} & set(map(folded, self.by)):
            raise InputError(f"'{both.pop()}' is set, so it cannot also part the rows with --by")

    @property
    def settings(self) -> dict[str, Values]:
        """Each combination of these is a row of the result."""
        return {**self.do, **self.at}

    @property
    def set_names(self) -> set[str]:
        """Without regard to case or dots."""
        return {folded(name) for name in (*self.settings, *self.between)}

    def names(self) -> set[str]:
        """Those that are set, and the columns of `newdata`."""
        columns = [self.rename.get(name, name) for name in self.newdata.names] if self.newdata is not None else []
        return self.set_names | set(map(folded, columns))

    @property
    def is_new(self) -> bool:
        """Whether the rows are other units than the fitted ones."""
        return self.newdata is not None or (bool(self.set_names or self.grid or self.ahead) and not self.average)

    @property
    def at_fitted_rows(self) -> bool:
        """Whether the result has a row for each of them."""
        return not (self.is_new or self.average)

    def columns_lacking(self, model: Model) -> list[str]:
        """Those that the fitted rows are grouped or weighted by, and that are no name in the spec."""
        named = [] if self.newdata is not None else [*self.by, *filter(None, [self.weight_by])]
        return [name for name in named if name not in model.nodes]
