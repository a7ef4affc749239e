"""From the states' equations to their solutions.

While the equations are typed, each state stands as a parameter of each row, so that definitions may use it.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from bcm.errors import listing
from bcm.language import syntax
from bcm.language.source import SpecError
from bcm.model.arguments import Argument
from bcm.model.checker.equations import Equation, equation_in
from bcm.model.checker.names import Scope
from bcm.model.functions.record import Function
from bcm.model.graph.editor import Editor, key_for
from bcm.model.graph.expressions import ROWS, Apply, Dim, Expr, Literal, Origin, Ref, is_call, is_summary, signature
from bcm.model.graph.model import Extent, Model, reach, reference
from bcm.model.graph.nodes import Deterministic, Parameter
from bcm.model.graph.systems import Constant, Phase, Solution, State, Time, solutions_in

_ORDERS = ("<", "<=", ">", ">=")
_SWITCH_HINT = "a rate may switch at a known time, as in ifelse({} < 30, a, b). Otherwise use inv_logit(...) or pmax."


class _Typed(NamedTuple):
    state: syntax.Name
    rate: Expr
    time: Ref
    initial: Expr
    at: Expr
    by: Expr | None
    states_at: bool


def define_states(scope: Scope) -> None:
    """This comes before any other name is defined. The nodes are left for `in_order` to arrange."""
    equations = {e.target.names[0]: found for e in scope.roles.assigned.values() if (found := equation_in(e.value))}
    scope.nodes.update((state.name, Parameter(state.name, (ROWS,), state.span)) for state in equations)
    typed = {state.name: _typed(scope, state, equation) for state, equation in equations.items()}
    systems: list[set[str]] = []
    for name, each in typed.items():
        for given in (each.initial, each.at, each.time):
            if used := _names_behind(scope, given) & typed.keys():
                hint = "write it from parameters and data, as that state's own initial value is."
                raise SpecError(f"this cannot depend on the state '{min(used)}'", given.span, hint)
        linked = {name} | _names_behind(scope, each.rate) & typed.keys()
        systems = [*(old for old in systems if not old & linked), linked.union(*(s for s in systems if s & linked))]
    for solution in [_solution(scope, [typed[name] for name in typed if name in own]) for own in systems]:
        origin = Origin("added", "_".join(solution.states))
        node = scope.nodes[key_for(origin)] = Deterministic(key_for(origin), solution, solution.span, origin)
        for position, name in enumerate(solution.states, start=1):
            span = typed[name].state.span
            column = scope.gather(reference(node, span), {1: Literal(span, (), float(position))}, span)
            scope.nodes[name] = Deterministic(name, column, span)


def in_order(model: Model) -> Model:
    """A definition that a rate uses was made before the states in it."""
    return Editor(model).finished() if solutions_in(model) else model


def _typed(scope: Scope, state: syntax.Name, equation: Equation) -> _Typed:
    if state.name in scope.roles.sampled:
        hint = f"give the state another name, and measure it: {state.name} ~ dnorm(true_{state.name}, sigma)."
        raise SpecError(f"'{state.name}' is a state, and has a line with '~' too", state.span, hint)
    time = scope.require_number(scope.check(equation.time))
    if not (isinstance(time, Ref) and time.is_data and time.dims == (ROWS,)):
        raise SpecError("this must name the column of times", time.span, "one can be made first, as in t <- day / 7.")
    rate, initial, at = (scope.require_number(scope.check(e)) for e in (equation.rate, equation.initial, equation.at))
    if not at.is_data:
        raise SpecError("the initial time must be known", at.span, "estimate the value at a known time instead.")
    by = scope.codes_of(scope.check(equation.by), equation.by.span) if equation.by else None
    states_at = not (isinstance(equation.at, syntax.Number) and equation.at.span.text.startswith("initial"))
    return _Typed(state, rate, time, _of_one_row(initial), _of_one_row(at), by and _of_one_row(by), states_at)


def _of_one_row(expr: Expr) -> Expr:
    if expr.dims not in ((), (ROWS,)):
        dim = expr.dims[-1]
        hint = f"did you mean {expr.span.text}[{dim.name}]?" if dim.kind == "levels" else "choose one element."
        raise SpecError(f"a system takes single values, and this has one per {dim}", expr.span, hint)
    return expr


def _names_behind(scope: Scope, expr: Expr) -> set[str]:
    return {each.name for each in reach(scope.nodes, [expr], is_summary) if isinstance(each, Ref)}


def _solution(scope: Scope, equations: Sequence[_Typed]) -> Solution:
    first, states = equations[0], tuple(each.state.name for each in equations)
    for each in equations:
        for what, own, shared in (("time", each.time, first.time), ("initial time", each.at, first.at)):
            if signature(own) != signature(shared):
                hint = f"line {shared.span.line} has {signature(shared).strip('`').removesuffix('.0')}."
                raise SpecError(f"{listing(states)} are one system, so they have one {what}", own.span, hint)
    lifter = _Lifter(scope, states, first.time.name)
    rates = tuple(lifter.lift(each.rate) for each in equations)
    operands = (first.time, first.at, *(each.initial for each in equations), *lifter.constants.values())
    dim, span = Dim("subset", f"the states {listing(states)}"), first.state.span
    scope.shapes.measure(dim, Extent("length", Literal(span, (), float(len(states)))))
    arguments = tuple(Argument(f"x{at}") for at in range(len(operands)))
    return Solution(
        span,
        (ROWS, dim),
        Function(f"solve_{'_'.join(states)}", arguments, "a system's solution", stan="ode", core="k", batches=True),
        operands=operands,
        states=states,
        rates=rates,
        switches=tuple(lifter.switches),
        states_start=any(each.states_at for each in equations),
        series=next((each.by for each in equations if each.by), None),
    )


class _Lifter:
    """Restates an expression of rows as one of a single system at any time."""

    def __init__(self, scope: Scope, states: Sequence[str], time: str) -> None:
        self.scope, self.states, self.time = scope, states, time
        self.constants: dict[str, Expr] = {}
        self.switches: list[int] = []

    def lift(self, expr: Expr) -> Expr:
        if isinstance(expr, Literal):
            return expr
        if is_call(expr, "negate"):  # so that `-k` and `k` are one constant, and Stan solves for one derivative less
            return replace(expr, dims=(), operands=(self.lift(expr.operands[0]),))
        if not self._moves(expr):
            return self._constant(expr)
        if isinstance(expr, Ref):
            if expr.name in self.states:
                return State(expr.span, (), self.states.index(expr.name), is_data=False)
            return Time(expr.span, ()) if expr.name == self.time else self.lift(self.scope.nodes[expr.name].expr)  # type: ignore[union-attr]
        if is_call(expr, *_ORDERS):
            return self._switch(expr)
        if not isinstance(expr, Apply) or not _is_by_cell(expr):
            hint = f"a rate takes arithmetic and functions such as exp and sin of the states and of {self.time}."
            raise SpecError("this cannot be computed between the rows' times", expr.span, hint)
        tests = expr.operands if is_call(expr, "&", "|", "!") else expr.operands[: is_call(expr, "ifelse")]
        if (not tests and expr.function.stan is None) or any(self._moves(e) and e.kind != "logical" for e in tests):
            message = f"the solver cannot follow the jumps of '{expr.function.name}'"
            raise SpecError(message, expr.span, _SWITCH_HINT.format(self.time))
        return replace(expr, dims=(), operands=tuple(map(self.lift, expr.operands)))

    def _moves(self, expr: Expr) -> bool:
        return not _names_behind(self.scope, expr).isdisjoint((*self.states, self.time))

    def _constant(self, expr: Expr) -> Constant:
        key = signature(_of_one_row(expr))
        self.constants.setdefault(key, expr)
        return Constant(expr.span, (), list(self.constants).index(key), is_data=expr.is_data)

    def _switch(self, comparison: Apply) -> Expr:
        operands: list[Expr] = []
        for side, other in (comparison.operands, comparison.operands[::-1]):
            if isinstance(side, Ref) and side.name == self.time and not self._moves(other):
                operands.append(Phase(side.span, ()))
            elif side.is_data and not self._moves(side):
                operands.append(moment := self._constant(side))
                self.switches.append(moment.position)
            else:
                message = f"a rate can compare only {self.time} itself with a known time"
                raise SpecError(message, comparison.span, _SWITCH_HINT.format(self.time))
        return replace(comparison, dims=(), operands=tuple(operands))


def _is_by_cell(call: Apply) -> bool:
    function = call.function
    return call.dims == (ROWS,) and not (function.plain or function.learn or any(a.core for a in function.arguments))
