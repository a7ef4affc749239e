"""A vector for each level and hidden category, as in a rater's `simplex[3]:theta[rater, z]`.

A value has at most two dimensions, so the pairs make one, which is labelled as tables would show the two.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bcm.language.source import Span
from bcm.model.arguments import Argument
from bcm.model.checker.hidden_indexes import position_of
from bcm.model.checker.levels import LevelChecker
from bcm.model.functions import FUNCTIONS
from bcm.model.functions.record import Function, Refusal
from bcm.model.graph.expressions import Apply, Broadcast, Codes, Dim, Dims, Expr, Gather, Literal
from bcm.model.graph.model import Extent
from bcm.model.graph.nodes import Factor
from bcm.numerics.arrays import Array


def _pairs_before(level: Array, categories: Array, pairs: Array) -> Array:
    if (level * len(categories) > len(pairs)).any():
        raise Refusal("a new level has no vector of its own for each category")
    return (level - 1) * len(categories)


_ALONG = (Argument("categories", core="k"), Argument("pairs", core="n"))
_PAIRS_BEFORE = Function("pairs_before", (Argument("level"), *_ALONG), "", _pairs_before, plain=True, batches=True)
_CATEGORY_OF_PAIR = Function(
    "category", _ALONG, "", lambda k, n: np.arange(len(n)) % len(k) + 1.0, plain=True, core="n"
)


def _ones(span: Span, dims: Dims) -> Expr:
    return Broadcast.of(Literal(span, (), 1.0), dims)


def for_each_level(checker: LevelChecker, prior: Factor, levels: Dim) -> Factor:
    """From the prior of `theta[z]`, that of `theta[level, z]`."""
    span, (categories, core) = prior.value.span, prior.value.dims
    pairs = Dim("subset", f"{levels.name} and {categories.name}", span.start)
    checker.shapes.measure(pairs, Extent("pairs", _ones(span, (levels, categories))))
    codes = Apply(span, (pairs,), _CATEGORY_OF_PAIR, operands=(_ones(span, (categories,)), _ones(span, (pairs,))))

    def repeated(expr: Expr) -> Expr:
        if expr is prior.value:
            return replace(expr, dims=(pairs, core))
        return Gather(expr.span, (pairs, core), (0,), operands=(expr, codes)) if len(expr.dims) == 2 else expr

    return prior.mapped(repeated)


def indexed_by_pair(checker: LevelChecker, base: Expr, chosen: Mapping[int, Expr], span: Span) -> Expr | None:
    """None unless the base has such pairs, and both of their indexes are given."""
    extents = checker.shapes.extents.get(base.dims[0], ()) if base.dims and list(chosen) == [0, 1] else ()
    if not (crossed := next((each.expr.dims for each in extents if each.by == "pairs"), None)):
        return None
    (levels, categories), level, category = crossed, checker.as_index(chosen[0]), chosen[1]
    if level.dims:
        checker.shapes.merge(checker.levels_of(chosen[0]), levels)
    if category.is_data:
        position: Expr = Codes(span, category.dims, categories, operands=(checker.as_index(category),))
    else:
        position = position_of(checker, category, base, categories)
    if level.dims and position.dims:
        checker.shapes.require_same(position.dims[0], level.dims[0], category, level)
    sizes = _ones(span, (categories,)), _ones(span, base.dims[:1])
    before = Apply(
        span, level.dims, _PAIRS_BEFORE, operands=(Codes(span, level.dims, levels, operands=(level,)), *sizes)
    )
    code = Apply(span, level.dims or position.dims, FUNCTIONS["+"], operands=(before, position))
    return Gather(span, code.dims + base.dims[1:], (0,), operands=(base, code))
