"""What in a model runs along time."""

from collections.abc import Iterable

from bcm.model.graph.expressions import Expr, Previous
from bcm.model.graph.model import Model


def series_of(model: Model, roots: Iterable[Expr] | None = None) -> list[Previous]:
    """The orderings behind these expressions, or behind the whole density. With any, the model runs along time."""
    return [expr for expr in model.reach(model.expressions if roots is None else roots) if isinstance(expr, Previous)]
