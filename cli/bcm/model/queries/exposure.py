"""The time or the population to which the mean of a count is proportional."""

from bcm.model.graph.expressions import ROWS, Broadcast, Expr, is_call
from bcm.model.graph.model import Model


def offset_of(model: Model, mean: Expr) -> tuple[Expr, bool] | None:
    """The one column that multiplies the mean with no coefficient, and whether it is added to its logarithm."""
    found = _factors(model, mean)
    return found[0] if len(found) == 1 else None


def _factors(model: Model, expr: Expr) -> list[tuple[Expr, bool]]:
    if expr.is_data:
        return [(expr, False)] * _is_column(expr)
    source = model.definition(expr)
    if is_call(source, "*"):
        return [each for operand in source.operands for each in _factors(model, operand)]
    if is_call(source, "/"):
        return _factors(model, source.operands[0])
    return [(term, True) for term in _terms(model, source.operands[0])] if is_call(source, "exp") else []


def _terms(model: Model, expr: Expr) -> list[Expr]:
    if expr.is_data:
        return [expr] * _is_column(expr)
    source = model.definition(expr)
    added = source.operands if is_call(source, "+") else source.operands[:1] if is_call(source, "-") else ()
    return [term for operand in added for term in _terms(model, operand)]


def _is_column(expr: Expr) -> bool:
    return expr.dims == (ROWS,) and expr.kind == "number" and not isinstance(expr, Broadcast)
