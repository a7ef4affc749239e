"""Solving a system in NumPy, for all rows and draws together."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from bcm.model.graph.expressions import Apply, Expr, Literal
from bcm.model.graph.systems import Constant, Phase, Solution, State, Time
from bcm.numerics.arrays import Array
from bcm.numerics.integrators import integrate, starting
from bcm.numerics.timetable import alike_rows, timetable

_CELLS_AT_ONCE = 2**14
"""Lanes times states: so few that the stages of a step stay in the processor's cache."""

_Term = Callable[[Sequence[Array], Array, Array, Array], Array]


class Solved(NamedTuple):
    states: Array
    """As (row, state, draw), and NaN from where the solver failed."""
    is_stiff: bool


_latest: WeakKeyDictionary[Solution, tuple[int, Solved]] = WeakKeyDictionary()


def solve(solution: Solution, operands: Sequence[Array]) -> Solved:
    """The latest answer is kept, since each state and outcome of a table asks for the same."""
    asked = hash(tuple((each.shape, hash(each.tobytes())) for each in operands))
    if (latest := _latest.get(solution)) is None or latest[0] != asked:
        latest = _latest[solution] = asked, _solved(solution, operands)
    return latest[1]


def _solved(solution: Solution, operands: Sequence[Array]) -> Solved:
    time, start, initial, constants = solution.parts(operands)
    system = alike_rows([each for each in operands[1:] if each.ndim == 2], len(time))
    switches = [constants[at][..., 0] for at in solution.switches]
    plan = timetable(system, np.maximum(time, start)[:, 0], start[..., 0], switches)
    draws, size = max(each.shape[-1] for each in operands), len(initial)
    given = np.empty((size + len(constants), len(plan.example), draws))
    for at, each in enumerate([*initial, *constants]):
        given[at] = each[plan.example] if each.ndim == 2 else each
    path = np.full((len(plan.times), size, draws), np.nan)
    path[plan.first] = given[:size].swapaxes(0, 1)
    rates, is_stiff = partial(_rates, [_compiled(rate) for rate in solution.rates]), False
    lanes = np.arange(len(plan.example) * draws)
    for some in np.array_split(lanes, 1 + len(lanes) * size // _CELLS_AT_ONCE):
        own, draw = np.divmod(some, draws)
        values = np.split(given[:, own, draw], [size])
        under_way = starting(plan.times, draw, plan.first[own], plan.last[own], *values)
        is_stiff |= integrate(rates, plan.times, under_way, path)
    states = path[plan.place]
    states[~(time >= start)[:, 0]] = np.nan
    return Solved(states, is_stiff)


def _rates(terms: Sequence[_Term], constants: Sequence[Array], phase: Array, time: Array, states: Array) -> Array:
    rates = np.empty_like(states)
    for at, term in enumerate(terms):
        rates[at] = term(constants, phase, time, states)
    return rates


def _compiled(expr: Expr) -> _Term:
    """Closures, since a solver asks thousands of times."""
    match expr:
        case Constant(position=at):
            return lambda constants, phase, time, states: constants[at]
        case State(position=at):
            return lambda constants, phase, time, states: states[at]
        case Phase():
            return lambda constants, phase, time, states: phase
        case Time():
            return lambda constants, phase, time, states: time
        case Literal():
            value = np.asarray(expr.value)
            return lambda *_: value
    assert isinstance(expr, Apply)
    compute, terms = expr.function.compute, list(map(_compiled, expr.operands))
    assert compute
    return lambda *point: compute(*[term(*point) for term in terms])
