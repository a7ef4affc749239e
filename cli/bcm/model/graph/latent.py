"""Letting data vary with the draws, as an imputed column does, or a mediator under an intervention."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from bcm.language.source import SpecError
from bcm.model.graph.editor import key_for
from bcm.model.graph.nodes import (
    Apply,
    Codes,
    Data,
    Deterministic,
    Expr,
    Model,
    Node,
    Origin,
    Parameter,
    PerLevel,
    Ref,
    is_summary,
    reference,
    substitute,
)

Change = Callable[[Expr], Expr | None]


def changed(model: Model, change: Change, replacements: Mapping[str, Node] | None = None) -> Model:
    """The model with `change` substituted throughout. Each name is then data or not as its definition is."""
    nodes: dict[str, Node] = {}

    def retyped(expr: Expr) -> Expr | None:
        if isinstance(expr, Ref) and expr.name in nodes and expr.is_data != isinstance(nodes[expr.name], Data):
            return replace(expr, is_data=not expr.is_data)
        return None

    def apply(expr: Expr) -> Expr:
        return substitute(substitute(expr, change), retyped)

    for name, node in model.nodes.items():
        if replacements and name in replacements:
            nodes[name] = replacements[name]._replace(origin=node.origin)
        elif isinstance(node, Parameter):
            nodes[name] = node._replace(lower=node.lower and apply(node.lower), upper=node.upper and apply(node.upper))
        else:
            expr = apply(node.expr)
            nodes[name] = (Data if expr.is_data else Deterministic)(name, expr, node.span, node.origin)
    return replace(model, nodes=nodes, factors=tuple(factor.mapped(apply) for factor in model.factors))


def with_varying(model: Model, replacements: Mapping[str, Node], stays: Callable[[Expr], bool] = is_summary) -> Model:
    """The model with some data nodes replaced by ones that vary, and all that derives from them varying too.

    What `stays` accepts is left as it was learnt. It reads each node's old definition from a frozen companion.
    """
    nodes: dict[str, Node] = {}
    for name, node in model.nodes.items():
        if isinstance(node, Data):
            parents = (e for e in model.reach([node.expr], lambda e: isinstance(e, Ref) or stays(e)))
            if name in replacements or any(isinstance(e, Ref) and key_for(frozen_origin(e)) in nodes for e in parents):
                origin = frozen_origin(node)
                nodes[key_for(origin)] = Data(key_for(origin), frozen(nodes, node.expr), node.span, origin)
        nodes[name] = node
    extents = {
        dim: tuple(extent._replace(expr=frozen(nodes, extent.expr)) for extent in each)
        for dim, each in model.extents.items()
    }
    extended = replace(model, nodes=nodes, extents=extents, filters=tuple(frozen(nodes, e) for e in model.filters))
    return changed(extended, lambda expr: frozen(nodes, expr) if stays(expr) else None, replacements)


def frozen_origin(named: Ref | Node) -> Origin:
    return Origin("frozen", named.shown, of=named.name)


def frozen(nodes: Mapping[str, Node], expr: Expr) -> Expr:
    """The expression over the values that its names had before they were let vary."""

    def pinned(part: Expr) -> Expr | None:
        before = nodes.get(key_for(frozen_origin(part))) if isinstance(part, Ref) else None
        return before and reference(before, part.span)

    return substitute(expr, pinned)


def require_following(model: Model, discrete: Collection[str] = ()) -> None:
    """Refuses what takes data alone, now that some varies. The `discrete` parameters may be indexes and be compared."""
    for expr in model.reach([e for factor in model.factors for e in factor.inputs], stop=lambda expr: expr.is_data):
        if expr.is_data:
            continue
        is_fixed = isinstance(expr, PerLevel) or (isinstance(expr, Apply) and expr.function.plain)
        if is_fixed or (isinstance(expr, Codes) and not model.parameters_of(expr) <= set(discrete)):
            raise cannot_follow(model, expr)


def cannot_follow(model: Model, expr: Expr) -> SpecError:
    sources = (e.name for e in model.reach([expr]) if isinstance(e, Ref) and e.name in model.companions("frozen"))
    name = model.shown(next(sources, "its argument"))
    return SpecError(f"this needs fixed values, so it cannot follow '{name}' from draw to draw", expr.span)


def in_dependency_order(model: Model) -> Model:
    priors, nodes = model.priors, {}

    def place(name: str, above: tuple[str, ...]) -> None:
        node = model.nodes[name]
        if name in above:
            raise SpecError(f"'{model.shown(name)}' is among its own causes", node.span)
        if name not in nodes:
            roots = priors[name].inputs if isinstance(node, Parameter) else (node.expr,)
            for expr in model.reach(roots, stop=lambda expr: isinstance(expr, Ref)):
                if isinstance(expr, Ref):
                    place(expr.name, (*above, name))
            nodes[name] = node

    for name in model.nodes:
        place(name, ())
    return replace(model, nodes=nodes)
