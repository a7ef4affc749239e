"""What in a model runs along time."""

from collections.abc import Collection, Iterable

from bcm.model.functions.series import HAS_PAST
from bcm.model.graph.cycles import cycles, step_order
from bcm.model.graph.expressions import Apply, Expr, Literal, Previous, Ref, is_call
from bcm.model.graph.lags import Lag, Recursion, reading_own
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Factor, Parameter
from bcm.model.queries.dependence import Lineage, references


def series_of(model: Model, roots: Iterable[Expr] | None = None) -> list[Previous]:
    """The orderings behind these expressions, or behind the whole density. With any, the model runs along time."""
    return [expr for expr in model.reach(model.expressions if roots is None else roots) if isinstance(expr, Previous)]


def lags_of(model: Model, roots: Iterable[Expr] | None = None) -> list[Lag]:
    return [expr for expr in model.reach(model.expressions if roots is None else roots) if isinstance(expr, Lag)]


def walks(model: Model) -> list[list[str]]:
    """The sets of parameters whose priors read each other's past, each in the order of one step."""
    found = (step_order(model, cycle) for cycle in cycles(Lineage(model, model.priors.values())))
    return [[name for name in order if isinstance(model.nodes[name], Parameter)] for order in found]


def carrying_over(model: Model) -> list[str]:
    """The parameters that multiply a walk's past in its own prior. Beyond 1, they make it explode."""
    found = []
    for walk in walks(model):
        for expr in following(model, [expr for name in walk for expr in model.priors[name].inputs], walk):
            factors = map(model.definition, expr.operands) if is_call(expr, "*") else ()
            found += [each.name for each in factors if isinstance(each, Ref) and each.name not in walk]
    return [name for name in dict.fromkeys(found) if isinstance(model.nodes[name], Parameter)]


def has_recursion(model: Model) -> bool:
    """Whether its parameters go through one, which explodes at some of their values."""
    return any(isinstance(expr, Recursion) for expr in model.varying(model.inputs))


def read_back(model: Model, roots: Iterable[Expr]) -> set[str]:
    """The nodes whose earlier cells the expressions read, but for summaries of them."""
    lagged = [e.operands[0] if isinstance(e, Lag) else e for e in model.reach(roots) if isinstance(e, Lag | Recursion)]
    return {each.name for each in model.reach(lagged, stop=lambda e: not e.dims) if isinstance(each, Ref)}


def following(model: Model, roots: Iterable[Expr], names: Collection[str]) -> list[Expr]:
    """All that is computed from these nodes, among the roots and what they are computed from."""
    later = Lineage(model).descendants(names)
    found = [e for e in model.varying(roots) if any(ref.name in later for ref in references([e]))]
    steps = (reading_own(each.operands) for each in found if isinstance(each, Recursion))
    return list(dict.fromkeys([*found, *(expr for each in steps for expr in each)]))


def is_cellwise(model: Model, walk: Collection[str]) -> bool:
    """Whether each cell's prior reads the walk through nothing but lags and functions of single numbers."""
    moving = following(model, [expr for name in walk for expr in model.priors[name].inputs], walk)
    calls = (expr for expr in moving if not isinstance(expr, Lag | Ref))
    is_one_shape = len({expr.dims for expr in moving}) == 1
    return is_one_shape and all(isinstance(e, Apply) and not any(a.core for a in e.function.arguments) for e in calls)


def is_polynomial_recursion(model: Model) -> bool:
    """Whether it has a recursion, and its parameters go through nothing but arithmetic and each line's link."""
    arguments = [model.definition(expr) for expr in model.inputs]
    inner = [e.operands[0] if is_call(e, "sqrt", "exp", "inv_logit") else e for e in arguments]
    steps = list(model.varying(inner))
    is_arithmetic = all(
        is_call(e, "+", "-", "*", "negate", "square", "%*%") or _is_square(e) for e in steps if isinstance(e, Apply)
    )
    return (
        is_arithmetic
        and any(isinstance(e, Recursion) for e in steps)
        and all(f.distribution.proper for f in model.likelihoods)
    )


def _is_square(expr: Apply) -> bool:
    return expr.function.name == "^" and isinstance(power := expr.operands[1], Literal) and power.value == 2


def conditioning(line: Factor) -> Expr | None:
    """The part of a line's condition that leaves out the cells with no past."""
    where = line.where
    while where and is_call(where, "&"):
        where = where.operands[0]
    return where if where and is_call(where, HAS_PAST.name) else None
