"""Calls that the checker works out itself."""

from collections.abc import Callable
from typing import Any, NamedTuple

from bcm.language.syntax import Call
from bcm.model.graph.expressions import Expr


class SpecialForm(NamedTuple):
    """A call whose meaning is not a function of its arguments' values, or that takes any number of them."""

    arguments: str
    meaning: str
    check: Callable[[Any, Call], Expr | None]
    """Given the checker. With None, the call is left to the function's record."""
