"""Names that refer to their own past: definitions are closed into recursions, and priors are left as they are."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from bcm.language.source import SpecError
from bcm.model.graph.expressions import Expr, Ref, substitute
from bcm.model.graph.lags import Lag, Own, Recursion, reading_own
from bcm.model.graph.model import Model, reach
from bcm.model.graph.nodes import Deterministic, Node, Parameter
from bcm.model.queries.dependence import Lineage


def is_lag(expr: Expr) -> bool:
    return isinstance(expr, Lag)


def cycles(lineage: Lineage) -> list[set[str]]:
    """The largest sets of nodes of which each is among the causes of all."""
    found: list[set[str]] = []
    with suppress(CycleError):
        TopologicalSorter(lineage.parents).prepare()
        return found
    for name, parents in lineage.parents.items():
        if not any(name in cycle for cycle in found) and name in (above := lineage.ancestors(parents)):
            found.append(above & lineage.descendants([name]))
    return found


def step_order(model: Model, cycle: Collection[str]) -> list[str]:
    """The order in which one step takes the nodes of a cycle."""
    parents = Lineage(model, model.priors.values(), stop=is_lag).parents
    within = {name: [each for each in parents[name] if each in cycle] for name in model.nodes if name in cycle}
    try:
        return list(TopologicalSorter(within).static_order())
    except CycleError as error:
        node = model.nodes[error.args[1][0]]
        raise SpecError(f"'{node.shown}' is among its own causes", node.span) from None


def parents_first(model: Model) -> Mapping[str, list[str]]:
    """What must come before each node. A parameter that reads its own past follows all else that its cycle reads."""
    lineage = Lineage(model, model.priors.values())
    parents = dict(lineage.parents)
    for cycle in cycles(lineage):
        order = step_order(model, cycle)
        outside = [parent for name in order for parent in lineage.parents[name] if parent not in cycle]
        states = [name for name in order if isinstance(model.nodes[name], Parameter)]
        parents |= {name: outside + states[:at] for at, name in enumerate(states)}
    return parents


def closed(model: Model) -> dict[str, Node]:
    """The nodes, with each cycle of definitions as a recursion."""
    nodes = dict(model.nodes)
    for cycle in cycles(Lineage(model)):
        nodes |= _recursion(model, step_order(model, cycle))
    return nodes


def _recursion(model: Model, names: list[str]) -> dict[str, Node]:
    nodes = [node for name in names if not isinstance(node := model.nodes[name], Parameter)]
    if len(nodes) < len(names):
        node = model.nodes[names[0]]
        raise SpecError(f"the bounds of '{node.shown}' depend on its own past", node.span, "use a link, such as exp.")
    own = {node.name: Own(node.span, node.dims, node.name, node.shown, is_data=False) for node in nodes}

    def owned(expr: Expr) -> Expr | None:
        return replace(own[expr.name], span=expr.span) if isinstance(expr, Ref) and expr.name in own else None

    definitions = tuple(substitute(node.expr, owned) for node in nodes)
    moving = reading_own(definitions)
    lag = next(e for e in reach({}, definitions, lambda e: e not in moving) if e in moving and isinstance(e, Lag))
    whole = Recursion(lag.span, (), tuple(own.values()), 0, lag.along, operands=definitions)
    return {
        node.name: Deterministic(
            node.name, replace(whole, span=node.expr.span, dims=node.dims, position=at), node.span, node.origin
        )
        for at, node in enumerate(nodes)
    }
