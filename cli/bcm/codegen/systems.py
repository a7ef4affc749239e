"""A system in Stan: the function of its rates, and the loops that solve it.

A *stretch* runs from an initial time or a switch to the next. Within one the rates are smooth, and no solver can
step over a short dose. The loops hold no `if`, which would make the embedded engine twenty times as slow.
"""

from collections.abc import Callable

import numpy as np

from bcm.codegen.data_block import DataBlock
from bcm.codegen.naming import Namer, safe_comment
from bcm.codegen.tree import (
    Assign,
    Definition,
    Identifier,
    Loop,
    RowVector,
    StanExpr,
    StanType,
    StanVariable,
    Statement,
    Subscript,
    call,
)
from bcm.errors import listing
from bcm.model.binding.systems import systems_of_rows
from bcm.model.graph.expressions import ROWS, Apply, Expr, Literal, is_call
from bcm.model.graph.model import reach
from bcm.model.graph.notation import written
from bcm.model.graph.systems import Constant, Phase, Solution, State, Time
from bcm.numerics.arrays import Array
from bcm.numerics.timetable import timetable

MOST_STEPS = 2000
"""Between two times. Chosen far above what a solver that suits the system takes, and low enough to fail quickly."""

_REAL, _VECTOR = StanType("real"), StanType("vector")
_LOGIC = {"&": "*", "|": "fmax"}

Leaves = Callable[[Expr], StanExpr | None]


def lower_solution(
    solution: Solution, data: DataBlock, at_row: Callable[[Expr, StanExpr], StanExpr]
) -> tuple[Definition, list[Statement], StanExpr]:
    """The function, the statements, and then the value."""
    bound, namer = data.bound, data.namer
    time, start, initial, constants = solution.parts(solution.operands)
    switches = [bound.value(constants[at]) for at in solution.switches]
    plan = timetable(systems_of_rows(bound, solution), bound.value(time), bound.value(start), switches)
    owner = np.searchsorted(plan.last, plan.restarts)
    ends = np.minimum(np.append(plan.restarts, len(plan.times))[1:], plan.last[owner])

    def given(name: str, values: Array | float, comment: str = "", *sizes: Identifier) -> Identifier:
        return data.worked_out((solution, name), name, np.asarray(values), sizes, comment)

    s, path = namer(("loop", "s"), "s"), namer((solution, "path"), "path")
    systems, stretches = given("N_systems", len(plan.first)), given("N_stretches", len(owner))
    count = given("N_times", len(plan.times))
    times = given("times", plan.times, "of each system in turn, from its initial time", count)

    def of_system(name: str, values: Array, comment: str) -> StanExpr:
        return Subscript(given(name, values, comment, systems), [s])

    def of_stretch(name: str, values: Array, comment: str) -> StanExpr:
        return Subscript(given(name, values, comment, stretches), [s])

    def in_system(value: Expr) -> StanExpr:
        return at_row(value, of_system("system_row", plan.example + 1, "a row of each system") if value.dims else s)

    def in_stretch(value: Expr) -> StanExpr:
        rows = plan.example[owner] + 1
        return at_row(value, of_stretch("stretch_row", rows, "a row of its system") if value.dims else s)

    def outside(leaf: Expr) -> StanExpr | None:
        if isinstance(leaf, Constant):
            return in_stretch(constants[leaf.position])
        if isinstance(leaf, Phase):
            return of_stretch("phase", (plan.times[plan.restarts] + plan.times[ends]) / 2, "the middle of each stretch")
        return None

    origin = of_system("origin", plan.first + 1, "the place among them of each initial time")
    first = of_stretch("first", plan.restarts + 1, "the place at which each stretch between switches begins")
    places = call("range", call("+", first, 1), of_stretch("last", ends + 1, "and that at which it ends"))
    function, passed = _rates(solution, namer((solution, "rates"), "rates"), outside)
    # Stan solves for the derivatives by all that it is not told is data.
    is_known = not switches and all(value.is_data for value in initial)
    setting_out = call("'", RowVector(list(map(in_stretch, initial)))) if is_known else Subscript(path, [first])
    run = call(
        "ode_bdf_tol" if solution.solver.is_stiff else "ode_ckrk_tol",
        *(function.name, setting_out, Subscript(times, [first]), Subscript(times, [places])),
        given("relative_tolerance", solution.solver.relative),
        given("absolute_tolerance", solution.solver.absolute),
        *(MOST_STEPS, *passed),
    )
    starting = Assign(Subscript(path, [origin]), call("'", RowVector(list(map(in_system, initial)))))
    comment = safe_comment(f"{listing(solution.states)} at each time")
    statements: list[Statement] = [
        StanVariable(StanType("vector", [len(initial)], array=[count]), path, comment=comment),
        Loop(s, call("range", 1, systems), [starting]),
        Loop(s, call("range", 1, stretches), [Assign(Subscript(path, [places]), run)]),
    ]
    place = given("place", plan.place + 1, "of each row's time", data.size(ROWS))
    return function, statements, Subscript(call("stacked_rows", path), [place])


def _rates(solution: Solution, name: Identifier, outside: Leaves) -> tuple[Definition, list[StanExpr]]:
    """With what to pass it: all that is constant within a stretch. The embedded engine is slow at a branch inside."""
    namer, (time, _, _, constants) = Namer([name]), solution.parts(solution.operands)
    states = [namer(state, state) for state in solution.states]
    now, vector = namer(Time, written(time)), namer(State, "state")
    passed: dict[Identifier, StanExpr] = {}

    def inside(expr: Expr) -> StanExpr | None:
        if isinstance(expr, State | Time):
            return states[expr.position] if isinstance(expr, State) else now
        # A quotient stays inside, where its operands are real. Stan would round that of two integers.
        parts = reach({}, [expr], lambda _: False)
        stays = any(isinstance(part, State | Time) or is_call(part, "/") for part in parts)
        if stays or isinstance(expr, Literal) or is_call(expr, "negate"):
            return None
        if isinstance(expr, Constant):
            own = namer(expr.position, written(constants[expr.position]).partition("[")[0])
        else:
            own = namer(expr, "switched")
        passed[own] = _lowered(expr, outside)
        return own

    result = call("'", RowVector([_lowered(rate, inside) for rate in solution.rates]))
    arguments = [StanVariable(_REAL, now), StanVariable(_VECTOR, vector), *(StanVariable(_REAL, n) for n in passed)]
    body = [StanVariable(_REAL, state, Subscript(vector, [at])) for at, state in enumerate(states, start=1)]
    return Definition(_VECTOR, name, arguments, body, result), list(passed.values())


def _lowered(expr: Expr, leaves: Leaves) -> StanExpr:
    if (found := leaves(expr)) is not None:
        return found
    if isinstance(expr, Literal):
        return float(expr.value)
    assert isinstance(expr, Apply)
    name, (first, *rest) = expr.function.name, [_lowered(operand, leaves) for operand in expr.operands]
    if name == "!":
        return call("==", first, 0)
    if name == "ifelse":
        return call("?:", call("!=", first, 0), *rest)
    if name in _LOGIC:
        return call(_LOGIC[name], *(call("!=", each, 0) for each in (first, *rest)))
    return call(expr.function.stan or name, first, *rest)
