"""Differential equations in the graph.

A row's states depend on that row's time and constants alone, so a `Solution` is a function of each row like any
other. That rows with the same constants share one run of a solver is the business of whoever computes it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

from bcm.model.graph.expressions import Apply, Expr, Ref, substitute
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Parameter

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False, repr=False)
class State(Expr):
    """With the next three, a leaf of the equations, which are single values and hold no name of the graph."""

    position: int


@dataclass(frozen=True, eq=False, repr=False)
class Constant(Expr):
    """Whatever depends on neither the states nor time."""

    position: int


class Time(Expr):
    """The time at which the solver asks."""


class Phase(Expr):
    """Time as a comparison sees it: some moment of the stretch between two switches that is being solved."""


class Solver(NamedTuple):
    """How Stan solves a system. These are Stan's own tolerances."""

    is_stiff: bool = False
    relative: float = 1e-6
    absolute: float = 1e-6


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Apply):
    """As (row, state). Its operands are the time, the initial time, each initial value, and the constants."""

    states: tuple[str, ...] = field(kw_only=True)
    rates: tuple[Expr, ...] = field(kw_only=True)
    switches: tuple[int, ...] = field(kw_only=True)
    """The constants that time is compared with."""
    series: Expr | None = field(kw_only=True)
    """What `by` names."""
    states_start: bool = field(kw_only=True)
    """False if the initial time is 0 for want of an `at`."""
    solver: Solver = field(default=Solver(), kw_only=True)

    def parts(self, values: Sequence[Value]) -> tuple[Value, Value, Sequence[Value], Sequence[Value]]:
        """Of the operands, or of anything that there is one of for each."""
        return values[0], values[1], values[2 : 2 + len(self.states)], values[2 + len(self.states) :]

    def rates_as_written(self) -> list[Expr]:
        """With names in place of the leaves, for showing."""
        time, _, _, constants = self.parts(self.operands)

        def named(leaf: Expr) -> Expr | None:
            if isinstance(leaf, State):
                return Ref(leaf.span, (), self.states[leaf.position])
            if isinstance(leaf, Constant):
                return constants[leaf.position]
            return replace(time, dims=()) if isinstance(leaf, Time | Phase) else None

        return [substitute(rate, named) for rate in self.rates]


def solutions_in(model: Model) -> list[Solution]:
    """Each is the whole definition of a node."""
    defined = (node.expr for node in model.nodes.values() if not isinstance(node, Parameter))
    return [expr for expr in defined if isinstance(expr, Solution)]
