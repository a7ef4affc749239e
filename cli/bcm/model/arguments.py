"""The arguments of distributions and functions: their names, shapes and allowed values."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from bcm.errors import closest, counted
from bcm.language import syntax
from bcm.language.source import SpecError
from bcm.numerics.arrays import Array

Kind = Literal["number", "logical", "text"]
Structure = Literal["ordered", "positive_ordered", "simplex", "corr_matrix", "cholesky_factor_corr"]
CORE_RANKS: dict[Structure | None, int] = {
    None: 0,
    "simplex": 1,
    "ordered": 1,
    "positive_ordered": 1,
    "corr_matrix": 2,
    "cholesky_factor_corr": 2,
}
"""How many trailing dimensions one such structure spans."""


class Domain(NamedTuple):
    """A set of allowed values. `words` completes "must be ..."."""

    words: str
    lower: float = -math.inf
    upper: float = math.inf
    open: bool = False
    integer: bool = False
    structure: Structure | None = None

    def holds(self, values: Array) -> Array:
        """Elementwise; a structure is not looked at."""
        if self.open:
            return (values > self.lower) & (values < self.upper)
        inside = (values >= self.lower) & (values <= self.upper)
        return inside & (values == np.floor(values)) if self.integer else inside


def has_structure(domain: Domain, values: Array) -> Array:
    """For each vector or matrix of values with a draw axis, to Stan's CONSTRAINT_TOLERANCE of 1e-8."""
    match domain.structure:
        case "simplex":
            return np.abs(values.sum(axis=-2) - 1) <= 1e-8
        case "ordered":
            return np.asarray((np.diff(values, axis=-2) > 0).all(axis=-2))
        case "corr_matrix":
            return np.asarray((np.abs(np.einsum("kks->ks", values) - 1) <= 1e-8).all(axis=0))
    return np.ones((), bool)


REAL = Domain("a finite number", open=True)
POSITIVE = Domain("above 0", 0, open=True)
NON_NEGATIVE = Domain("0 or more", 0)
PROBABILITY = Domain("from 0 to 1", 0, 1)
PROPORTION = Domain("above 0 and below 1", 0, 1, open=True)
COUNT = Domain("a whole number from 0 to 2,147,483,647", 0, 2**31 - 1, integer=True)
BINARY = Domain("0 or 1", 0, 1, integer=True)
CATEGORY = Domain("a whole number from 1 up", 1, 2**31 - 1, integer=True)


class Argument(NamedTuple):
    name: str
    domain: Domain = REAL
    aliases: tuple[str, ...] = ()
    core: str = ""
    """One letter for each trailing axis that is consumed whole. Equal letters are one dimension."""
    scalar_fills: bool = False
    """A scalar stands for itself repeated along the core axes. Otherwise a parameter takes their shape."""
    takes: Literal["number", "text", "any"] = "number"
    default: float | str | None = None
    setting: bool = False
    """Says how the function works, and so is one constant."""


def usage(function: str, arguments: Sequence[Argument]) -> str:
    if function in ("max", "min"):
        return f"write {function}(x) for one of all cells, or p{function}(x, y) cell by cell."
    return f"write {function}({', '.join(argument.name for argument in arguments)})."


def match_arguments(call: syntax.Call, arguments: Sequence[Argument]) -> list[syntax.Expression]:
    """What the call passes for each argument. As in R, names are matched first and then positions."""
    function = call.function.name
    how = usage(function, arguments)
    by_name = {name: argument for argument in arguments for name in (argument.name, *argument.aliases)}
    given: dict[str, syntax.Expression] = {}
    for keyword, value in call.arguments:
        if keyword is None:
            continue
        if keyword.name not in by_name:
            likely = closest(keyword.name, by_name)
            hint = f"did you mean '{likely}'?" if likely else how
            raise SpecError(f"{function} has no argument '{keyword.name}'", keyword.span, hint)
        if (name := by_name[keyword.name].name) in given:
            raise SpecError(f"'{name}' is given twice", keyword.span, how)
        given[name] = value
    unnamed = [value for keyword, value in call.arguments if keyword is None]
    remaining = [argument for argument in arguments if argument.name not in given]
    if len(unnamed) > len(remaining):
        message = f"{function} takes {counted(len(arguments), 'argument')}, not {len(call.arguments)}"
        raise SpecError(message, unnamed[len(remaining)].span, how)
    given.update((argument.name, value) for argument, value in zip(remaining, unnamed, strict=False))
    for argument in remaining[len(unnamed) :]:
        if argument.default is None:
            raise SpecError(f"{function} needs its argument '{argument.name}'", call.span, how)
        if isinstance(argument.default, str):
            given[argument.name] = syntax.Text(argument.default, call.span)
        else:
            given[argument.name] = syntax.Number(float(argument.default), call.span)
    return [given[argument.name] for argument in arguments]
