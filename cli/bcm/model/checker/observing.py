"""How an outcome was observed: `& censored(...)` and `& weights(w)`."""

from collections.abc import Callable

from bcm.language import syntax
from bcm.language.source import SpecError
from bcm.model.arguments import Argument, match_arguments
from bcm.model.checker.applying import Applier
from bcm.model.graph.expressions import Expr, Literal
from bcm.model.graph.nodes import Factor

DataReader = Callable[[syntax.Expression, str], Expr]
"""Checks an argument that must be data, given what it belongs to."""
_CENSORING = tuple(Argument(name, default=0) for name in ("right", "left", "interval", "upper"))


def censored(checker: Applier, factor: Factor, call: syntax.Call, read: DataReader) -> Factor:
    call, is_strict = checker.take_switch(call, "strict", default=False)
    nodes = match_arguments(call, _CENSORING)
    *conditions, upper = (read(node, "censored") for node in nodes)
    right, left, interval = (None if isinstance(e, Literal) and not e.value else e for e in conditions)
    if bool(interval) == (nodes[-1].span == call.span):  # as it is of an argument that was left out
        hint = "write censored(interval = kind == 2, upper = y_high); the outcome is then the lower end."
        raise SpecError("'interval' and 'upper' go together", call.span, hint)
    factor = factor._replace(at_least=right, at_most=left, is_strict=is_strict and factor.distribution.discrete)
    if not interval:
        return factor
    at_least = checker.expand("a | b", {"a": right, "b": interval}, right.span) if right else interval
    up_to = checker.expand("ifelse(within, upper, 0)", {"within": interval, "upper": upper}, upper.span)
    return factor._replace(at_least=at_least, within=interval, up_to=up_to)


def weighted(factor: Factor, call: syntax.Call, read: DataReader) -> Factor:
    if not factor.observed:
        hint = "weights say how much each row of an outcome counts. Is the column's name misspelt?"
        raise SpecError(f"'{factor.shown}' is a parameter, so it takes no weights", call.span, hint)
    if factor.weight:
        raise SpecError("this line has weights already", call.span, "multiply the two.")
    if factor.value.dims and not factor.dims:
        raise SpecError(f"'{factor.shown}' is one draw over all the rows, so it takes no weights", call.span)
    return factor._replace(weight=read(match_arguments(call, (Argument("w"),))[0], "weights"))
