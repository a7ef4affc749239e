"""Bounding a parameter whose sign follows from its use, as that of `sigma` does in `dnorm(mu, sigma * w)`.

The data's signs count, so this follows binding. A sign is held for each cell: 1 for at least 0, -1 for at most 0,
and 0 for exactly 0. NaN stands for unknown, or for no demand.
"""

import math
from collections.abc import Iterator
from typing import TypeVar

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.checker.support import tighter
from bcm.model.distributions.continuous import FLAT
from bcm.model.evaluation.operations import operate
from bcm.model.graph.editor import Editor
from bcm.model.graph.expressions import Apply, Broadcast, Codes, Expr, Gather, Literal, Ref, Stack, is_call
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Factor, Parameter
from bcm.model.queries.hierarchy import NEVER_NEGATIVE, location
from bcm.numerics.arrays import Array

_Limited = TypeVar("_Limited", Parameter, Factor)
_UNKNOWN, _ABOVE = np.array(np.nan), np.array(1.0)
_KEEP_THE_SIGN = ("expm1", "log1p", "tanh", "atan")
_NEED_NO_NEGATIVE = ("sqrt", "log", "log2", "log10")


def with_implied_signs(bound: Bound) -> Bound:
    """Each new bound can settle another, as that of `a` settles `b` in `dnorm(a * b, ...)`."""
    while signs := _implied(bound) or dict.fromkeys(_factors_of_scales(bound), 1.0):
        bound = bound.with_model(_bounded(bound.model, signs))
    return bound


def _demands(bound: Bound) -> Iterator[tuple[Expr, Array]]:
    """What must not be negative, and in which cells."""
    model = bound.model
    for factor in model.factors:
        for argument, expr in zip(factor.distribution.arguments, factor.arguments, strict=True):
            if argument.domain.lower == 0 and not argument.domain.structure:
                chosen = bound.value(factor.where) if factor.where and expr.dims == factor.where.dims else 1
                yield expr, np.where(chosen != 0, 1, np.nan)
            elif argument.name == "Sigma" and is_call(model.definition(expr), "*", "/"):
                yield expr, np.where(np.eye(bound.size(expr.dims[-1])), 1, np.nan)
    for call in (expr for expr in model.varying(model.inputs) if isinstance(expr, Apply)):
        for argument, operand in zip(call.function.arguments, call.operands, strict=True):
            if argument.domain.lower == 0 or call.function.name in _NEED_NO_NEGATIVE:
                yield operand, _ABOVE
        if (power := _power(bound, call)) is not None and power % 1:
            yield call.operands[0], _ABOVE


def _power(bound: Bound, call: Apply) -> float | None:
    is_fixed = call.function.name == "^" and call.operands[1].is_data and not call.operands[1].dims
    return float(bound.value(call.operands[1])) if is_fixed else None


def _implied(bound: Bound) -> dict[str, float]:
    signs = _Signs(bound)
    for expr, wanted in _demands(bound):
        signs.demand(expr, wanted)
    ordered = {parameter.name for parameter in bound.model.parameters if parameter.structure}
    whole = (key for key, cells in signs.demanded.items() if cells.all())
    return {name: sign for name, sign in whole if sign > 0 or name not in ordered}


class _Signs:
    def __init__(self, bound: Bound) -> None:
        self.bound, self.model = bound, bound.model
        self.open = {p.name for p in self.model.parameters if _can_be_bounded(bound, p)}
        self.demanded: dict[tuple[str, float], Array] = {}
        """The elements of a parameter that must have a sign."""
        self._known: dict[Expr, Array] = {}

    def of(self, expr: Expr) -> Array:
        if expr not in self._known:
            self._known[expr] = self._sign(self.model.definition(expr))
        return self._known[expr]

    def _sign(self, expr: Expr) -> Array:
        if expr.is_data:
            return np.sign(self.bound.value(expr))
        if isinstance(expr, Ref):
            parameter = self.model.nodes[expr.name]
            assert isinstance(parameter, Parameter)
            return np.array(_own_sign(self.bound, parameter))
        if _has_hidden_index(expr):
            signs = np.unique(self.of(expr.operands[0]))
            return signs.reshape(()) if signs.size == 1 else _UNKNOWN
        if not isinstance(expr, Apply):
            return self._moved(expr, [self.of(part) for part in _moving(expr)]) if _moving(expr) else _UNKNOWN
        name, power = expr.function.name, _power(self.bound, expr)
        if name in NEVER_NEGATIVE or (power is not None and power % 2 != 1):
            return _ABOVE
        if name in _KEEP_THE_SIGN or power is not None:
            return self.of(expr.operands[0])
        if name == "negate":
            return -self.of(expr.operands[0])
        if name not in ("*", "/", "+", "-", "^"):
            return _UNKNOWN
        left, right = map(self.of, expr.operands)
        if name == "^":
            return np.where(left >= 0, 1, np.nan)
        if name in "*/":
            return np.where((left == 0) | (right == 0), 0, left * right)
        right = right if name == "+" else -right
        return np.where(left * right >= 0, np.sign(left + right), np.nan)

    def demand(self, expr: Expr, wanted: Array) -> None:
        expr = self.model.definition(expr)
        if not self.open & self.model.parameters_of(expr) or np.isnan(wanted).all():
            return
        if isinstance(expr, Apply):
            self._demand_of_operands(expr, wanted)
            return
        if isinstance(expr, Ref):
            for sign in (1.0, -1.0):
                self.demanded[expr.name, sign] = self.demanded.get((expr.name, sign), False) | (wanted == sign)
            return
        if _has_hidden_index(expr):  # any element could be the one
            self.demand(expr.operands[0], wanted.flat[0] * np.ones(()) if np.ptp(wanted) == 0 else _UNKNOWN)
            return
        if not (shapes := [self.bound.shape(part.dims) for part in _moving(expr)]):
            return
        ends = np.cumsum([0, *map(math.prod, shapes)])
        numbered = [np.arange(a, b, 1.0).reshape(shape) for a, b, shape in zip(ends, ends[1:], shapes, strict=False)]
        sources, wanted = np.broadcast_arrays(self._moved(expr, numbered), wanted)
        cells, is_asked = np.full(ends[-1], np.nan), ~np.isnan(sources + wanted)
        if isinstance(expr, Gather) and all(code.dims for code in expr.operands[1:]) and np.ptp(wanted) == 0:
            cells[:] = wanted.flat[0]  # a level that no row has is like the rest
        cells[sources[is_asked].astype(int)] = wanted[is_asked]
        for part, own, shape in zip(_moving(expr), np.split(cells, ends[1:-1]), shapes, strict=True):
            self.demand(part, own.reshape(shape))

    def _demand_of_operands(self, call: Apply, wanted: Array) -> None:
        name, power, operands = call.function.name, _power(self.bound, call), call.operands
        needs: list[Array] = []
        if name in _KEEP_THE_SIGN or (power is not None and power % 2 == 1):
            needs = [wanted]
        elif name == "negate":
            needs = [-wanted]
        elif name in ("*", "/"):
            needs = [np.where(self.of(other) == 0, np.nan, wanted * self.of(other)) for other in operands[::-1]]
        elif name in ("+", "-"):  # as in s1 * d + s2 * (1 - d), each term alone counts where the other is 0
            left, right = (np.where(self.of(other) == 0, wanted, np.nan) for other in operands[::-1])
            needs = [left, right if name == "+" else -right]
        elif name == "ifelse" and operands[0].is_data:
            test = np.abs(self.of(operands[0]))
            needs = [_UNKNOWN, np.where(test == 1, wanted, np.nan), np.where(test == 0, wanted, np.nan)]
        elif name == "pmin":
            needs = [np.where(wanted == 1, 1, np.nan)] * 2
        for operand, need in zip(operands, needs, strict=False):
            if operand.dims:
                self.demand(operand, need)
            elif (distinct := np.unique(need[~np.isnan(need)])).size == 1:
                self.demand(operand, distinct.reshape(()))

    def _moved(self, expr: Expr, parts: list[Array]) -> Array:
        """The cells of an index, a repetition or a joining, given those of what it moves."""
        whole = [np.broadcast_to(a, self.bound.shape(e.dims)) for a, e in zip(parts, _moving(expr), strict=True)]
        codes = [self.bound.value(code) for code in expr.operands[len(parts) :]]
        return operate(expr, [each[..., None] for each in (*whole, *codes)], self.bound.size)[..., 0]


def _has_hidden_index(expr: Expr) -> bool:
    return isinstance(expr, Gather) and not all(code.is_data for code in expr.operands[1:])


def _moving(expr: Expr) -> tuple[Expr, ...]:
    if not isinstance(expr, Gather | Broadcast | Stack):
        return ()
    return expr.operands[:1] if isinstance(expr, Gather) else expr.operands


def _own_sign(bound: Bound, parameter: Parameter) -> float:
    if parameter.structure in ("simplex", "positive_ordered"):
        return 1.0
    for limit, sign in ((parameter.lower, 1.0), (parameter.upper, -1.0)):
        if limit and limit.is_data and (sign * bound.value(limit) >= 0).all():
            return sign
    return math.nan


def _can_be_bounded(bound: Bound, parameter: Parameter) -> bool:
    distribution = bound.model.priors[parameter.name].distribution
    has_fixed_limits = all(limit.is_data for limit in (parameter.lower, parameter.upper) if limit)
    can_be_truncated = bool(distribution.tail) or not distribution.proper
    is_unsigned = parameter.structure in (None, "ordered") and math.isnan(_own_sign(bound, parameter))
    return can_be_truncated and has_fixed_limits and is_unsigned


def _factors_of_scales(bound: Bound) -> set[str]:
    """In a scale such as `tau * lambda[j]`, two negatives would only repeat the model, so each is a scale too."""
    model, signs = bound.model, _Signs(bound)
    scales: dict[Expr, set[str]] = {}
    for product, _ in _demands(bound):
        parts = list(model.reach([product], stop=_ends_a_product))
        names = {part.name for part in parts if isinstance(part, Ref)} & signs.open
        others = (part for part in parts if _ends_a_product(part) and not isinstance(part, Codes))
        lean_upward = names and all(_leans_upward(model.priors[name]) for name in names)
        if lean_upward and all((signs.of(part) >= 0).all() for part in others):
            scales[product] = names
    outside = model.reach(model.inputs, stop=lambda expr: expr in scales or expr.is_data)
    elsewhere = {expr.name for expr in outside if isinstance(expr, Ref) and expr not in scales}
    return {name for names in scales.values() for name in names - elsewhere}


def _ends_a_product(expr: Expr) -> bool:
    return expr.is_data or (isinstance(expr, Apply) and not is_call(expr, "*", "/"))


def _leans_upward(prior: Factor) -> bool:
    centre = location(prior)
    return prior.distribution is FLAT or (isinstance(centre, Literal) and float(centre.value) >= 0)


def _bounded(model: Model, signs: dict[str, float]) -> Model:
    """The bound truncates the prior, so that its draws and its normaliser obey it too."""

    def limited(each: _Limited) -> _Limited:
        zero = Literal(each.span, (), 0.0)
        if isinstance(each, Parameter) and each.structure:
            return each._replace(structure="positive_ordered")
        if signs[each.name] > 0:
            return each._replace(lower=tighter("pmax", each.lower, zero))
        return each._replace(upper=tighter("pmin", each.upper, zero))

    editor = Editor(model)
    for parameter in (each for each in model.parameters if each.name in signs):
        editor.put(limited(parameter))
        editor.replace_prior(parameter.name, limited(model.priors[parameter.name]))
    return editor.finished()
