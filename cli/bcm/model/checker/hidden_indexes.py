"""Indexing by a hidden category."""

from collections.abc import Mapping

import numpy as np

from bcm.language.source import Span, SpecError
from bcm.model.arguments import Argument
from bcm.model.checker.levels import LevelChecker
from bcm.model.distributions.categorical import chosen as entry_of
from bcm.model.functions import FUNCTIONS
from bcm.model.functions.record import Function
from bcm.model.graph.expressions import ROWS, Apply, Dim, Expr, Gather, Literal, Ref
from bcm.model.graph.model import reach
from bcm.model.graph.nodes import Categories, Parameter

PICK = Function(
    "pick",
    (Argument("matrix", core="k"), Argument("column")),
    "from each row, the cell in that column",
    lambda matrix, column: entry_of(matrix, column * np.ones((len(matrix), 1))),
    batches=True,
)


def is_hidden(checker: LevelChecker, expr: Expr) -> bool:
    """Whether it depends on hidden categories, and on no other parameter."""
    parts = reach(checker.nodes, [expr], lambda part: isinstance(part, Ref) and part.name not in checker.nodes)
    nodes = (checker.nodes.get(part.name) for part in parts if isinstance(part, Ref) and not part.is_data)
    return not expr.is_data and all(node and (not isinstance(node, Parameter) or node.hidden) for node in nodes)


def categories_of(checker: LevelChecker, index: Expr) -> Categories | None:
    """If the index is a hidden category itself, as `z` and `z[site]` are and `z + 1` is not."""
    source = checker.definition(index)
    if isinstance(source, Gather):
        return categories_of(checker, source.operands[0])
    node = checker.nodes.get(source.name) if isinstance(source, Ref) else None
    return node.hidden if isinstance(node, Parameter) else None


def position_of(checker: LevelChecker, index: Expr, base: Expr, among: Dim) -> Expr:
    """A category has an element of its own, even if it is called 0. Anything computed from one counts from 1."""
    if len(index.dims) > 1 or index.kind != "number":
        hint = "for a condition, write ifelse(z == 1, a, b)."
        raise SpecError("an index that is computed from a hidden category must be a position", index.span, hint)
    if among == ROWS:
        raise SpecError(f"'{base.span.text}' already has one value per row", base.span, "remove the index.")
    if not (categories := categories_of(checker, index)):
        return index
    checker.shapes.require_same(among, categories.dim, base, index)
    one = Literal(index.span, (), 1.0)
    return index if categories.first else Apply(index.span, index.dims, FUNCTIONS["+"], operands=(index, one))


def indexed_by_category(checker: LevelChecker, base: Expr, chosen: Mapping[int, Expr], span: Span) -> Expr | None:
    """`M[i, z]` and `c(mu1, mu2)[z]`: the column that each row's own category names. None for all else."""
    (axis, index), *others = chosen.items()
    if not (base.dims or others or axis) and (categories := categories_of(checker, index)):
        checker.shapes.demand(base, (categories.dim,))
    if others or len(base.dims) != 2 or not is_hidden(checker, index) or not (axis or base.dims[0] == ROWS):
        return None
    if index.dims not in ((), base.dims[:1]):
        return None
    position = position_of(checker, index, base, base.dims[1])
    return Apply(span, base.dims[:1], PICK, operands=(base, position), kind=base.kind)
