"""A linear model as a design of data times coefficients."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.checker.formula import formula
from bcm.model.graph.building import picked, times, total
from bcm.model.graph.expressions import ROWS, Apply, Expr, Gather, Literal, is_call
from bcm.model.graph.notation import written
from bcm.model.queries.linear_form import Chain, LinearForm, LinearReader, Part, Step, sliced
from bcm.numerics.arrays import Array

_MOST_TERMS = 1000
"""A chosen budget, since multiplying sums out can double the terms at each step."""


class Term(NamedTuple):
    """`weight` times one of: the scalar `coefficient`, `coefficient[codes]` and `matrix %*% coefficient`.

    `weight`, `codes` and `matrix` are data. A missing weight or coefficient is 1.
    """

    coefficient: Expr | None
    weight: Expr | None = None
    codes: Expr | None = None
    matrix: Expr | None = None

    def expression(self) -> Expr:
        assert self.coefficient
        value = picked(self.coefficient, self.codes) if self.codes else self.coefficient
        value = formula("x %*% b", x=self.matrix, b=value) if self.matrix else value
        return times(value, self.weight) or value

    def width(self, bound: Bound) -> int:
        """Its number of columns in the design."""
        return bound.size(self.coefficient.dims[0]) if self.coefficient and self.coefficient.dims else 1

    def weights(self, bound: Bound) -> Array:
        return np.broadcast_to(bound.value(self.weight) if self.weight else 1.0, bound.size(ROWS))

    def columns(self, bound: Bound, rows: slice = slice(None)) -> Array:
        """Its dense part of the design."""
        weights = self.weights(bound)[rows, None]
        if self.codes:
            return weights * (bound.value(self.codes)[rows, None] == np.arange(1, self.width(bound) + 1))
        return weights * bound.value(self.matrix)[rows] if self.matrix else weights


class Affine(NamedTuple):
    offset: Expr | None
    """Data."""
    terms: list[Term]
    """Each with a coefficient."""
    rest: list[Expr]
    """Summands that are not of that form, such as a parameter with one value per row."""


def split(bound: Bound, expr: Expr) -> Affine:
    """A coefficient is whatever does not vary by row, so `exp(b) * x`, `(a + b * x) * z` and `tau * z[g]` split."""
    offset, chains, rest = _DesignReader(bound).read(expr)
    return Affine(offset, [_term(chain) for chain in chains], rest)


def _term(chain: Chain) -> Term:
    term = Term(sliced(chain.unknown, chain.part) if chain.part else chain.unknown)
    for kind, by in chain.steps:
        if kind != "scale":
            term = term._replace(codes=by) if kind == "gather" else term._replace(matrix=by)
        elif term.weight and isinstance(by, Literal) and by.value == -1:
            term = term._replace(weight=formula("-x", x=term.weight))
        else:
            term = term._replace(weight=times(term.weight, by))
    return term


def _chain(term: Term) -> Chain:
    assert term.coefficient
    steps = (("gather", term.codes), ("product", term.matrix), ("scale", term.weight))
    return Chain(term.coefficient, steps=tuple(Step(kind, by) for kind, by in steps if by))  # type: ignore[arg-type]


class _DesignReader(LinearReader):
    """Any function of coefficients is a coefficient, so it also gets past steps that are not linear in them."""

    def __init__(self, bound: Bound) -> None:
        super().__init__(bound, lambda expr: expr.is_data, lambda expr: ROWS not in expr.dims)

    def last_step(self, expr: Expr, part: Part | None) -> LinearForm | None:
        is_map = isinstance(expr, Gather) or is_call(expr, "%*%")
        if is_map and any(ROWS in each.dims and not each.is_data for each in expr.operands):
            return None  # a term has one map, and that comes first
        form = super().last_step(expr, part) or self._with_new_coefficients(expr)
        return form if form and len(form.chains) + len(form.rest) <= _MOST_TERMS else None

    def _with_new_coefficients(self, expr: Expr) -> LinearForm | None:
        if not isinstance(expr, Apply) or any(argument.core for argument in expr.function.arguments):
            return None
        is_product, operands = is_call(expr, "*"), expr.operands
        if is_call(expr, "/") and not operands[1].dims:
            is_product, operands = True, (operands[0], formula("1 / x", x=operands[1]))
        forms = [self.read(operand) for operand in operands]
        if any(form.rest for form in forms):
            return None
        sides = [[Term(None, offset)] * bool(offset) + list(map(_term, chains)) for offset, chains, _ in forms]
        terms = _product(*sides) if is_product else _by_level(expr, sides)
        offset = next((term.weight for term in terms if not term.coefficient), None)
        return LinearForm(offset, [_chain(term) for term in terms if term.coefficient], []) if terms else None


def _is_same_index(first: Expr, second: Expr) -> bool:
    return first is second or (
        written(first) == written(second) and vars(first).get("among") == vars(second).get("among")
    )


def _product(left: list[Term], right: list[Term]) -> list[Term]:
    """Empty if it is not a sum of terms."""
    if len(left) * len(right) > _MOST_TERMS:
        return []
    terms = []
    for a in left:
        for b in right:
            both_vectors = (a.codes or a.matrix) and (b.codes or b.matrix)
            if both_vectors and not (a.codes and b.codes and _is_same_index(a.codes, b.codes)):
                return []
            coefficient, weight = times(a.coefficient, b.coefficient), times(a.weight, b.weight)
            terms.append(Term(coefficient, weight, a.codes or b.codes, a.matrix or b.matrix))
    return terms


def _by_level(expr: Apply, sides: list[list[Term]]) -> list[Term]:
    """`exp(a[g] + b)` is `exp(a + b)[g]`. Empty unless all that varies by row is one index."""
    codes = [term.codes for terms in sides for term in terms if term.codes]
    if not codes or not all(_is_same_index(codes[0], other) for other in codes):
        return []
    if any(term.matrix or (term.weight and term.weight.dims) for terms in sides for term in terms):
        return []
    operands = [total([part for term in terms if (part := times(term.coefficient, term.weight))]) for terms in sides]
    dims = next(operand.dims for operand in operands if operand.dims)
    return [Term(replace(expr, dims=dims, operands=tuple(operands)), codes=codes[0])]
