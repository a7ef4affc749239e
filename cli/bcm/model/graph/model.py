"""The model graph as a whole, and the walks over it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal as OneOf
from typing import NamedTuple

from bcm.language.source import Span
from bcm.model.graph.expressions import (
    Dim,
    Expr,
    Ref,
)
from bcm.model.graph.nodes import Data, Factor, Node, Parameter


class Extent(NamedTuple):
    """What decides a dimension's labels: an index, its order, a list, an axis, a length, a least, or two others."""

    by: OneOf["levels", "order", "labels", "axis", "length", "least", "pairs"]
    expr: Expr
    axis: int = -1


@dataclass(frozen=True, eq=False)
class Model:
    title: str
    nodes: Mapping[str, Node]
    """Each after those that it depends on."""
    factors: tuple[Factor, ...]
    extents: Mapping[Dim, tuple[Extent, ...]]
    filters: tuple[Expr, ...]
    reported: tuple[str, ...]
    """What is diagnosed and exported, in the spec's order."""
    notes: tuple[str, ...] = ()
    headline: tuple[str, ...] = ()
    """Those of them that the precis shows, if not all."""
    requirements: tuple[Expr, ...] = ()
    """What `stopifnot` asks of the rows that are fitted."""

    @property
    def parameters(self) -> list[Parameter]:
        return [node for node in self.nodes.values() if isinstance(node, Parameter)]

    @property
    def hidden(self) -> list[Parameter]:
        return [parameter for parameter in self.parameters if parameter.hidden]

    @property
    def likelihoods(self) -> list[Factor]:
        return [factor for factor in self.factors if factor.observed]

    @property
    def priors(self) -> dict[str, Factor]:
        return {factor.name: factor for factor in self.factors if not factor.observed}

    @property
    def inputs(self) -> list[Expr]:
        return [expr for factor in self.factors for expr in factor.inputs]

    @property
    def expressions(self) -> list[Expr]:
        return [expr for factor in self.factors for expr in factor.expressions]

    def shown(self, name: str) -> str:
        """The user's name for a node. Any other name, such as a joint outcome's, is the user's already."""
        return self.nodes[name].shown if name in self.nodes else name

    def is_made(self, name: str, kind: str) -> bool:
        """Whether it is a node whose origin is of this kind."""
        origin = self.nodes[name].origin if name in self.nodes else None
        return origin is not None and origin.kind == kind

    def companions(self, kind: OneOf["source", "frozen", "standard"]) -> dict[str, str]:
        """For each node that has one of this kind beside it, the key of that."""
        return {n.origin.of: n.name for n in self.nodes.values() if n.origin and n.origin.kind == kind}

    def ref(self, name: str) -> Ref:
        return reference(self.nodes[name], self.nodes[name].span)

    def definition(self, expr: Expr) -> Expr:
        return definition(self.nodes, expr)

    def reach(self, roots: Iterable[Expr], stop: Callable[[Expr], bool] = lambda _: False) -> Iterator[Expr]:
        return reach(self.nodes, roots, stop)

    def varying(self, roots: Iterable[Expr]) -> Iterator[Expr]:
        """All that depends on parameters, among the roots and what they are computed from."""
        return (expr for expr in self.reach(roots, stop=lambda expr: expr.is_data) if not expr.is_data)

    def parameters_of(self, *roots: Expr) -> set[str]:
        """The parameters that the expressions are computed from."""
        return {e.name for e in self.varying(roots) if isinstance(e, Ref) and isinstance(self.nodes[e.name], Parameter)}


def reference(node: Node, span: Span) -> Ref:
    ref = Ref(span, node.dims, node.name, is_data=isinstance(node, Data), origin=node.origin)
    if isinstance(node, Parameter):
        return ref
    return replace(ref, kind=node.expr.kind, depth=node.expr.depth + 1, terms=node.expr.terms)


def definition(nodes: Mapping[str, Node], expr: Expr) -> Expr:
    """What an expression stands for once names are looked through."""
    while isinstance(expr, Ref) and not isinstance(node := nodes[expr.name], Parameter):
        expr = node.expr
    return expr


def reach(nodes: Mapping[str, Node], roots: Iterable[Expr], stop: Callable[[Expr], bool]) -> Iterator[Expr]:
    """The roots and all that they are computed from, not looking inside what `stop` accepts."""
    pending = list(roots)[::-1]
    seen: set[Expr] = set()
    while pending:
        expr = pending.pop()
        if expr in seen:
            continue
        seen.add(expr)
        yield expr
        if not stop(expr):
            pending.extend(reversed(expr.operands))
            if isinstance(expr, Ref) and not isinstance(node := nodes[expr.name], Parameter):
                pending.append(node.expr)
