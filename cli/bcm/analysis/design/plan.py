"""What is asked of a simulated study: its true values and its sizes, as the user gave them."""

import itertools
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from bcm.analysis.design.layouts import Size
from bcm.analysis.prediction.scenario import Values
from bcm.analysis.prediction.values import parse_values
from bcm.errors import InputError
from bcm.model.binding.levels import number_in
from bcm.numerics.arrays import Array

_MOST_SIZES = 200


@dataclass(frozen=True)
class Plan:
    true: Mapping[str, Values] = field(default_factory=dict)
    rows: Values | None = None
    levels: Mapping[str, Values] = field(default_factory=dict)
    from_fit: bool = False
    """Parameters that are not `true` come from the model's fit, and not from its prior."""
    columns: Collection[str] = ()
    """Of a spec without data."""

    def sizes(self) -> list[Size]:
        rows = [None] if self.rows is None else _whole("--rows", self.rows)
        levels = {name: _whole(f"--levels {name}", values) for name, values in self.levels.items()}
        if len(rows) * np.prod([len(each) for each in levels.values()]) > _MOST_SIZES:
            raise InputError(f"at most {_MOST_SIZES} sizes can be tried at once")
        crossed = [dict(zip(levels, counts, strict=True)) for counts in itertools.product(*levels.values())]
        return [Size(count, groups) for groups in crossed for count in rows]

    def true_values(self) -> dict[str, Array]:
        return {name: _numbers(name, values) for name, values in self.true.items()}


def _numbers(name: str, values: Values) -> Array:
    """`0.5`, `-1,0,1` or `c(-1, 0, 1)`."""
    bare = values.strip().removeprefix("c(").removesuffix(")") if isinstance(values, str) else np.ravel(values)
    cells = parse_values(name, bare)
    numbers = np.array([number_in(x) for x in cells.tolist()] if cells.dtype.kind == "U" else cells, dtype=float)
    if not np.isfinite(numbers).all():
        raise InputError(f"{name} takes numbers, not {values}")
    return numbers


def _whole(option: str, values: Values) -> list[int]:
    numbers = _numbers(option, values)
    if (numbers < 1).any() or (np.abs(numbers - numbers.round()) > 0).any():
        raise InputError(f"{option} takes whole numbers of 1 or more, not {values}", "write them as in 50,100,2000.")
    return list(dict.fromkeys(map(int, numbers.tolist())))
