"""A series in which a predictor is changed at one time only, so that all that came before stays as it was."""

from dataclasses import replace

from bcm.model.binding.bound import Bound
from bcm.model.binding.drawn import leaves_the_row
from bcm.model.graph.editor import changed
from bcm.model.graph.expressions import ROWS, Computed, Expr, Ref, substitute
from bcm.model.graph.lags import Lag, Own, Recursion
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Deterministic


def is_read_now(model: Model, name: str) -> bool:
    """Whether a line reads it in the same row, and not just through a lag or a summary."""
    return any(isinstance(expr, Ref) and expr.name == name for expr in model.reach(model.inputs, leaves_the_row))


def with_past_held(bound: Bound) -> Bound:
    """Each lag reads the fitted rows, whatever is set in them."""
    nodes = bound.model.nodes

    def as_fitted(expr: Expr) -> Expr | None:
        if not (isinstance(expr, Ref) and ROWS in expr.dims):
            return None
        if expr.is_data:
            return Computed(expr.span, expr.dims, expr.name, bound.value(expr), kind=expr.kind)
        return substitute(node.expr, as_fitted) if isinstance(node := nodes[expr.name], Deterministic) else expr

    def named(expr: Expr) -> Expr | None:
        return Ref(expr.span, expr.dims, expr.name, is_data=False) if isinstance(expr, Own) else None

    def held(expr: Expr) -> Expr | None:
        if isinstance(expr, Recursion) and expr.along == ROWS:  # one step of it, from the fitted step before
            return substitute(substitute(expr.operands[expr.position], named), held)
        if isinstance(expr, Lag) and expr.along == ROWS:
            return replace(expr, operands=tuple(substitute(each, as_fitted) for each in expr.operands))
        return None

    return bound.with_model(changed(bound.model, held))
