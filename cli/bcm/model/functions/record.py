"""What bcm knows of one function or operator."""

from collections.abc import Callable
from typing import NamedTuple

from bcm.model.arguments import Argument, Kind
from bcm.numerics.arrays import Array


class Refusal(Exception):
    """Raised by a function that cannot work on the values given. The binder adds the place."""


class Function(NamedTuple):
    name: str
    arguments: tuple[Argument, ...]
    meaning: str
    compute: Callable[..., Array] | None = None
    """On arrays with a draw axis, or without one where `plain` is set."""
    stan: str | None = None
    """The function or operator in Stan. Without one, it has no place in the density of parameters."""
    aliases: tuple[str, ...] = ()
    result: Kind | None = "number"
    """None for the kind of the operands that may be text."""
    core: str = ""
    """The result's trailing axes. A letter that no argument has is a new dimension."""
    batches: bool = False
    """Works row by row beside arguments that are taken whole. A new dimension is then a matrix's columns."""
    reduces: bool = False
    """Takes all elements of its first argument to one number."""
    plain: bool = False
    """Takes data alone, and no draw axis."""
    learn: Callable[..., tuple[Array, ...]] | None = None
    """What to freeze from the fitted rows. It comes first among the arguments of a plain `compute`."""
    extrapolates: Callable[..., Array] | None = None
    """From the arguments of `compute`, the rows that lie beyond what was learnt."""
    expansion: str | None = None
    """The spec text that the function is short for."""
    stan_by_row: str | None = None
    """The Stan form when the first operand is a matrix of the vectors that `stan` takes."""
    numpy_only: int = 0
    """How many operands, from the first, the Stan form leaves out."""
    vectorised: bool = True
    """Whether the Stan form takes vectors, or needs a loop."""
    on_data: Callable[..., Array] | None = None
    """In place of `compute` for data, where R's answer is worth more time than draws can spare."""
