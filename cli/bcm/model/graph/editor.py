"""Making one model from another. Only this makes keys, orders nodes, and says anew which of them are data."""

from collections.abc import Callable, Collection, Container, Iterable
from dataclasses import replace

from bcm.language.source import Span
from bcm.model.graph.cycles import closed, parents_first
from bcm.model.graph.expressions import Dim, Dims, Expr, Literal, Origin, Ref, substitute
from bcm.model.graph.model import Extent, Model, reference
from bcm.model.graph.nodes import Data, Deterministic, Factor, Node, Parameter
from bcm.model.queries.dependence import Lineage, references

Change = Callable[[Expr], Expr | None]


def key_for(origin: Origin, taken: Container[str] = ()) -> str:
    """No name in a spec can hold a backtick. The keys of sources are in `signature`, and so in the saved format."""
    key = f"{origin.of or origin.shown}`{origin.kind}"
    while key in taken:
        key += "'"
    return key


class Editor:
    """Edits can come in any order, and need make sense only by the time that it is `finished`."""

    def __init__(self, model: Model) -> None:
        self.original = model
        self.nodes = dict(model.nodes)
        self.factors = list(model.factors)
        self.extents = dict(model.extents)
        self.filters = list(model.filters)
        self.reported = list(model.reported)

    @property
    def model(self) -> Model:
        """As it stands."""
        return replace(
            self.original,
            nodes=dict(self.nodes),
            factors=tuple(self.factors),
            extents=dict(self.extents),
            filters=tuple(self.filters),
            reported=tuple(name for name in self.reported if name in self.nodes),
        )

    def put(self, node: Node) -> Ref:
        self.nodes[node.name] = node
        return reference(node, node.span)

    def add(self, origin: Origin, node: Node) -> Ref:
        """The node under a key of its own."""
        return self.put(node._replace(name=key_for(origin, self.nodes), origin=origin))

    def add_parameter(self, shown: str, dims: Dims, span: Span) -> Ref:
        return self.add(Origin("added", shown), Parameter("", dims, span))

    def named(self, shown: str, expr: Expr) -> Expr:
        """With a name, so that it is computed once. It is never written out again, so it counts as one term."""
        if expr.is_data or isinstance(expr, Ref):
            return expr
        return replace(self.add(Origin("added", shown), Deterministic("", expr, expr.span)), depth=1, terms=1)

    def add_dim(self, name: str, size: int, span: Span) -> Dim:
        dim = Dim("subset", name, len(self.extents))
        self.extents[dim] = (Extent("length", Literal(span, (), float(size))),)
        return dim

    def define(self, name: str, value: Expr, *priors: Factor) -> None:
        """The node becomes this value. If it had a prior, these take its place."""
        self._assign(self.nodes[name], value)
        self.replace_prior(name, *priors)

    def replace_prior(self, name: str, *priors: Factor) -> None:
        self.factors = [new for old in self.factors for new in ((old,) if old.observed or old.name != name else priors)]

    def replace_factor(self, factor: Factor, *factors: Factor) -> None:
        self.factors = [new for old in self.factors for new in (factors if old is factor else (old,))]

    def substitute(self, change: Change) -> None:
        """In every definition, bound and factor."""
        self._map(lambda expr: substitute(expr, change))

    def remove(self, names: Collection[str]) -> None:
        """These nodes and their priors."""
        self.nodes = {name: node for name, node in self.nodes.items() if name not in names}
        self.factors = [factor for factor in self.factors if factor.observed or factor.name not in names]

    def remove_with_dependents(self, names: Iterable[str]) -> None:
        self.remove(Lineage(self.model).descendants(names))

    def remove_unused(self, names: Iterable[str]) -> None:
        """Those of these that no factor needs, and what is computed from them."""
        used = references(self.model.expressions)
        self.remove_with_dependents(set(names) - Lineage(self.model).ancestors(ref.name for ref in used))

    def finished(self) -> Model:
        """Each node comes after its parents and otherwise keeps its place. A name is data if its definition is."""
        self.nodes = closed(self.model)
        self.nodes = _in_order(self.model)

        def retyped(expr: Expr) -> Expr | None:
            is_stale = isinstance(expr, Ref) and expr.is_data != isinstance(self.nodes[expr.name], Data)
            return replace(expr, is_data=not expr.is_data) if is_stale else None

        self._map(lambda e: substitute(e, retyped) if any(map(retyped, references([e]))) else e)
        return self.model

    def _map(self, change: Callable[[Expr], Expr]) -> None:
        for node in list(self.nodes.values()):
            if isinstance(node, Parameter):
                self.put(
                    node._replace(lower=node.lower and change(node.lower), upper=node.upper and change(node.upper))
                )
            elif (value := change(node.expr)) is not node.expr:
                self._assign(node, value)
        self.factors = [factor.mapped(change) for factor in self.factors]

    def _assign(self, node: Node, value: Expr) -> None:
        self.put((Data if value.is_data else Deterministic)(node.name, value, node.span, node.origin))


def changed(model: Model, change: Change) -> Model:
    editor = Editor(model)
    editor.substitute(change)
    return editor.finished()


def _in_order(model: Model) -> dict[str, Node]:
    parents, nodes = parents_first(model), {}

    def place(name: str) -> None:
        if name not in nodes:
            for parent in parents[name]:
                place(parent)
            nodes[name] = model.nodes[name]

    for name in model.nodes:
        place(name)
    return nodes
