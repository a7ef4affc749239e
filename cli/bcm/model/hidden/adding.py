"""Adding up the cells of each row or level, with as little as possible left for Stan to do."""

from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np

from bcm.model.arguments import CATEGORY, Argument
from bcm.model.checker.formula import formula
from bcm.model.functions.matrices import LOG_OF_SUM
from bcm.model.functions.record import Function
from bcm.model.graph.building import computed
from bcm.model.graph.expressions import Apply, Dims, Expr, Literal, Stack
from bcm.model.graph.nodes import Factor
from bcm.model.hidden.cell_densities import Piece
from bcm.model.hidden.fixing import Workings, unspread
from bcm.numerics.arrays import Array

_NEVER = -1e300
"""The log of 0, as a number that Stan's data can hold."""


def _group_sums(values: Array, members: Array, count: Array) -> Array:
    padded = np.concatenate([values, np.zeros_like(values[:1])])
    return np.asarray(padded[members.reshape(-1, int(count.item())).astype(np.intp) - 1].sum(axis=0))


_GROUP_SUMS = Function(
    "group_sums",
    (Argument("x", core="n"), Argument("members", CATEGORY, core="m"), Argument("groups", CATEGORY)),
    "",
    _group_sums,
    "group_sums",
    core="g",
)


def by_unit(draft: Workings, prior: Factor, pieces: Iterable[Piece]) -> Expr:
    """The total for each element of the prior's category, which the pieces' `cells` here are positions in."""
    dims = prior.value.dims
    size = draft.bound.size(*dims) if dims else 1
    known, singles, vectors = np.zeros(size), list[Expr](), list[Expr]()
    for units, weights, term in pieces:
        if term and term.is_data:
            weights, term = weights * draft.bound.value(term), None
        if term is None:
            known += np.bincount(units, np.fmax(weights, _NEVER / len(weights)), size)
        elif not unspread(term).dims:
            counted = _times(prior, np.bincount(units, weights, size), unspread(term), dims)
            (vectors if counted.dims else singles).append(counted)
        else:
            vectors.append(_grouped(draft, prior, _times(prior, weights, term, term.dims), units, dims))
    if known.any() or not (singles or vectors):
        (singles if np.ptp(known) == 0 else vectors).insert(0, _data(prior, "known_term", known, dims))
    return reduce(_plus, singles + vectors)


def ruled_out(draft: Workings, size: int, pieces: Iterable[Piece]) -> Array:
    """The elements for which the data alone makes some piece impossible."""
    found = np.zeros(size, bool)
    for units, weights, term in pieces:
        if term is None or term.is_data:
            found[units[np.isneginf(weights * (draft.bound.value(term) if term else 1))]] = True
    return found


def log_of_sum(draft: Workings, prior: Factor, terms: Sequence[Expr]) -> Expr:
    """log(exp(a) + exp(b) + ...), cell by cell."""
    if len(terms) > 2 and not any(term.dims for term in terms):
        joined = Stack(prior.span, (draft.dim("terms", len(terms), prior),), operands=tuple(terms))
        return log_of_elements(joined)
    if not (half := len(terms) // 2):
        return terms[0]
    return formula(
        "log_sum_exp(a, b)", a=log_of_sum(draft, prior, terms[:half]), b=log_of_sum(draft, prior, terms[half:])
    )


def log_of_elements(vector: Expr) -> Expr:
    return Apply(vector.span, (), LOG_OF_SUM, operands=(vector,))


def _plus(first: Expr, second: Expr) -> Expr:
    return formula("a + b", a=first, b=second)


def _data(line: Factor, name: str, values: Array, dims: Dims) -> Expr:
    return Literal(line.span, (), float(values[0])) if np.ptp(values) == 0 else computed(line, name, dims, values)


def _times(line: Factor, weights: Array, term: Expr, dims: Dims) -> Expr:
    if np.ptp(weights) == 0 and abs(weights[0]) == 1:
        return term if weights[0] > 0 else formula("-term", term=term)
    return formula("weight * term", weight=_data(line, "times", weights, dims), term=term)


def _grouped(draft: Workings, line: Factor, term: Expr, units: Array, dims: Dims) -> Expr:
    if not dims:
        return formula("sum(x)", x=term)
    size = draft.bound.size(*dims)
    if term.dims == dims and np.array_equal(units, np.arange(size)):
        return term
    order, counts = np.argsort(units, kind="stable"), np.bincount(units, minlength=size)
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(units)) - np.repeat(np.cumsum(counts) - counts, counts)
    # Groups are padded to one length, so a few long ones are first added up in parts.
    if counts.max() > 2 * (longest := 2 + 2 * len(units) // size):
        parts, within = np.unique(ranks // longest * size + units, return_inverse=True)
        term = _grouped(draft, line, term, within, (draft.dim("parts", len(parts), line),))
        return _grouped(draft, line, term, parts % size, dims)
    members = np.full((counts.max(), size), len(units) + 1.0)
    members[ranks, units] = np.arange(1, len(units) + 1)
    listed = computed(line, "members", (draft.dim("members", members.size, line),), members.ravel(), "of each group")
    return Apply(line.span, dims, _GROUP_SUMS, operands=(term, listed, Literal(line.span, (), float(size))))
