"""What in a model runs along time."""

from collections.abc import Iterable

from bcm.model.functions.series import HAS_PAST
from bcm.model.graph.cycles import cycles, step_order
from bcm.model.graph.expressions import Expr, Previous, is_call
from bcm.model.graph.lags import Lag
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Factor, Parameter
from bcm.model.queries.dependence import Lineage


def series_of(model: Model, roots: Iterable[Expr] | None = None) -> list[Previous]:
    """The orderings behind these expressions, or behind the whole density. With any, the model runs along time."""
    return [expr for expr in model.reach(model.expressions if roots is None else roots) if isinstance(expr, Previous)]


def lags_of(model: Model, roots: Iterable[Expr] | None = None) -> list[Lag]:
    return [expr for expr in model.reach(model.expressions if roots is None else roots) if isinstance(expr, Lag)]


def walks(model: Model) -> list[list[str]]:
    """The sets of parameters whose priors read each other's past, each in the order of one step."""
    found = (step_order(model, cycle) for cycle in cycles(Lineage(model, model.priors.values())))
    return [[name for name in order if isinstance(model.nodes[name], Parameter)] for order in found]


def conditioning(line: Factor) -> Expr | None:
    """The part of a line's condition that leaves out the cells with no past."""
    where = line.where
    while where and is_call(where, "&"):
        where = where.operands[0]
    return where if where and is_call(where, HAS_PAST.name) else None
