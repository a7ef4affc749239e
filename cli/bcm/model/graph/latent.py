"""Letting data vary with the draws, as an imputed column does, or a mediator under an intervention."""

from collections.abc import Callable, Collection, Mapping, Sequence

from bcm.language.source import SpecError
from bcm.model.graph.editor import Editor, key_for
from bcm.model.graph.expressions import Apply, Codes, Expr, Origin, PerLevel, Ref, is_summary, substitute
from bcm.model.graph.model import Model, reference
from bcm.model.graph.nodes import Data, Node
from bcm.model.queries.dependence import Lineage


def let_vary(editor: Editor, replacements: Mapping[str, Node], stays: Callable[[Expr], bool] = is_summary) -> None:
    """Replaces some data nodes by ones that vary, and so lets all that derives from them vary too.

    What `stays` accepts is left as it was learnt. It reads each node's old definition from a frozen companion.
    """
    nodes, varying = editor.nodes, Lineage(editor.model, stop=stays).descendants(replacements)
    for node in list(nodes.values()):
        if isinstance(node, Data) and node.name in varying:
            origin = frozen_origin(node)
            editor.put(Data(key_for(origin), frozen(nodes, node.expr), node.span, origin))
    for dim, extents in editor.extents.items():
        editor.extents[dim] = tuple(extent._replace(expr=frozen(nodes, extent.expr)) for extent in extents)
    editor.filters = [frozen(nodes, condition) for condition in editor.filters]
    editor.substitute(lambda expr: frozen(nodes, expr) if stays(expr) else None)
    for name, node in replacements.items():
        editor.put(node._replace(origin=nodes[name].origin))


def frozen_origin(named: Ref | Node) -> Origin:
    return Origin("frozen", named.shown, of=named.name)


def frozen(nodes: Mapping[str, Node], expr: Expr) -> Expr:
    """The expression over the values that its names had before they were let vary."""

    def pinned(part: Expr) -> Expr | None:
        before = nodes.get(key_for(frozen_origin(part))) if isinstance(part, Ref) else None
        return before and reference(before, part.span)

    return substitute(expr, pinned)


def require_following(model: Model, discrete: Collection[str] = (), roots: Sequence[Expr] = ()) -> None:
    """Refuses what takes data alone, now that some varies. The `discrete` parameters may be indexes and be compared."""
    for expr in model.varying(roots or model.inputs):
        is_fixed = isinstance(expr, PerLevel) or (isinstance(expr, Apply) and expr.function.plain)
        if is_fixed or (isinstance(expr, Codes) and not model.parameters_of(expr) <= set(discrete)):
            raise cannot_follow(model, expr)


def cannot_follow(model: Model, expr: Expr) -> SpecError:
    sources = (e.name for e in model.reach([expr]) if isinstance(e, Ref) and e.name in model.companions("frozen"))
    name = model.shown(next(sources, "its argument"))
    return SpecError(f"this needs fixed values, so it cannot follow '{name}' from draw to draw", expr.span)
