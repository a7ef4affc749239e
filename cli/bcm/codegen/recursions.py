"""Lags as indexing, and recursions as loops that compute only what depends on the step before."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bcm.codegen.tree import Assign, Identifier, Loop, StanExpr, StanVariable, Statement, Subscript, call
from bcm.model.binding.series import waves
from bcm.model.graph.expressions import Apply, Computed, Expr
from bcm.model.graph.lags import Lag, Own, Recursion, reading_own
from bcm.model.graph.nodes import Deterministic
from bcm.model.graph.notation import written


def lag_as_index(lowering: Any, lag: Lag) -> StanExpr:
    """`first` is appended to the cells, so that one index reads both. Without it a cell stands in for its past."""
    value, first = lowering.whole(lag.operands[0]), lag.first
    source = lowering.bound.value(lag.source)
    own = np.arange(1.0, len(source) + 1)
    if first:
        value = call(("append_row", "append_col")[lag.axis], value, lowering.whole(first))
        own = len(source) + (own if first.dims else np.ones_like(own))
    cells = Computed(lag.span, (lag.along,), "earlier", np.where(source > 0, source, own), f"for {written(lag)}")
    return Subscript(value, [call("all")] * lag.axis + [lowering.whole(cells, integer=True)])


def recursion_member(lowering: Any, recursion: Recursion) -> Identifier:
    """All the members are defined when the first is asked for."""

    def name_of(own: Own) -> Identifier:
        node = lowering.bound.model.nodes.get(own.name)
        is_own_node = isinstance(node, Deterministic) and node.expr.operands == recursion.operands
        key = (own.name, False) if is_own_node else (own.name, recursion.operands)
        return Identifier(lowering.namer(key, own.shown))

    names = {own.name: name_of(own) for own in recursion.members}
    name = names[recursion.members[recursion.position].name]
    if name not in lowering.defined:
        _define(lowering, recursion, names)
        lowering.defined.update(names.values())
    return name


def _define(lowering: Any, recursion: Recursion, names: Mapping[str, Identifier]) -> None:
    data, along, dims = lowering.data, recursion.along, recursion.dims
    moving, step = reading_own(recursion.operands), lowering.namer(("loop", "t"), "t")
    other = lowering.namer(("loop", "j"), "j")

    def indices(at: StanExpr) -> list[StanExpr]:
        return [at if dim == along else other for dim in dims]

    def cell(expr: Expr, at: StanExpr) -> StanExpr:
        if isinstance(expr, Own):
            return Subscript(names[expr.name], indices(at))
        if expr not in moving:  # computed once, before the loop
            if not expr.dims:
                return lowering.whole(expr) if expr.is_data else lowering.named(expr)
            return Subscript(lowering.named(expr), indices(at))
        if isinstance(expr, Lag):
            earlier = Subscript(data.variable(expr.source, integer=True), [at])
            return call(
                "?:", call(">", earlier, 0), cell(expr.operands[0], earlier), cell(expr.first, at) if expr.first else 0
            )
        assert isinstance(expr, Apply)
        assert expr.function.stan
        pairs = list(zip(expr.function.arguments, expr.operands, strict=True))[expr.function.numpy_only :]
        first, *rest = (
            _whole_number(lowering, each, indices(at)) if a.domain.integer else cell(each, at) for a, each in pairs
        )
        return call(expr.function.stan, call("!=", first, 0) if expr.function.stan == "?:" else first, *rest)

    pairs = zip(names.values(), recursion.operands, strict=True)
    body: list[Statement] = [Assign(Subscript(name, indices(step)), cell(expr, step)) for name, expr in pairs]
    for dim in dims:
        body = body if dim == along else [Loop(other, call("range", 1, data.size(dim)), body)]
    order = np.concatenate(waves(lowering.bound, [e.series for e in moving if isinstance(e, Lag)], along)) + 1.0
    in_order = Computed(recursion.span, (along,), "in_order", order, "each cell comes after those that it reads")
    lowering.statements += [StanVariable(data.real_type(dims), name) for name in names.values()]
    lowering.statements.append(Loop(step, lowering.whole(in_order, integer=True), body))


def _whole_number(lowering: Any, expr: Expr, indices: list[StanExpr]) -> StanExpr:
    whole: StanExpr = lowering.whole(expr, integer=True)
    return Subscript(whole, indices) if expr.dims else whole
