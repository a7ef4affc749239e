"""Letting data vary with the draws, as a mediator does under an intervention."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeGuard

from bcm.language.source import SpecError
from bcm.model.graph import (
    Apply,
    Codes,
    Data,
    Deterministic,
    Expr,
    Model,
    Node,
    Parameter,
    PerLevel,
    Ref,
    is_summary,
    substitute,
)
from bcm.model.notation import shown_name

FROZEN = "`frozen"


def with_varying(model: Model, replacements: Mapping[str, Node]) -> Model:
    """The model with some data nodes replaced by ones that vary, and all that derives from them varying too.

    Summaries stay as they were learnt. They read each replaced node's old definition under its name plus FROZEN.
    """
    varying: set[str] = set()
    nodes: dict[str, Node] = {}

    def pinned(expr: Expr) -> Expr | None:
        return replace(expr, name=expr.name + FROZEN) if _is_among(expr, varying) else None

    def change(expr: Expr) -> Expr | None:
        if is_summary(expr):
            return substitute(expr, pinned)
        return replace(expr, is_data=False) if _is_among(expr, varying) else None

    for name, node in model.nodes.items():
        if isinstance(node, Parameter):
            nodes[name] = node
            continue
        expr = substitute(node.expr, change)
        if isinstance(node, Data) and (name in replacements or not expr.is_data):
            frozen = name + FROZEN
            nodes[frozen] = Data(frozen, substitute(node.expr, pinned), node.span)
            varying.add(name)
        nodes[name] = replacements.get(name) or (Data if expr.is_data else Deterministic)(name, expr, node.span)
    factors = tuple(factor.mapped(lambda expr: substitute(expr, change)) for factor in model.factors)
    extents = {
        dim: tuple(extent._replace(expr=substitute(extent.expr, pinned)) for extent in each)
        for dim, each in model.extents.items()
    }
    changed = replace(model, nodes=nodes, factors=factors, extents=extents)
    for expr in changed.reach([e for factor in factors for e in factor.inputs], stop=lambda expr: expr.is_data):
        needs_data = isinstance(expr, Codes | PerLevel) or (isinstance(expr, Apply) and expr.function.plain)
        if needs_data and not expr.is_data:
            names = ", ".join(map(shown_name, replacements))
            raise SpecError(f"this needs fixed values, so it cannot follow {names} from draw to draw", expr.span)
    return changed


def _is_among(expr: Expr, names: set[str]) -> TypeGuard[Ref]:
    return isinstance(expr, Ref) and expr.name in names
