"""Linear structure: what one step is linear in, and a whole linear model as a design times coefficients.

Whatever walks a sum or a product reads its steps here.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.checker.formula import formula
from bcm.model.functions.filling import FILLED
from bcm.model.graph.building import picked, times, total
from bcm.model.graph.nodes import ROWS, Apply, Broadcast, Expr, Gather, Model, Parameter, Ref, Stack, is_call
from bcm.model.graph.notation import written
from bcm.numerics.arrays import Array

_MOST_TERMS = 1000
"""A chosen budget, since multiplying sums out can double the terms at each step."""
_SIGNS = {"+": (1, 1), "-": (1, -1), "negate": (-1,)}
_LINEAR_MAPS = ("t", "cumulative_sum", "mean", "sum", "diag_matrix", FILLED.name)


def signed_terms(expr: Expr) -> list[tuple[int, Expr]]:
    """The operands of a sum, a difference or a negation, each with its sign. Empty for any other step."""
    return list(zip(_SIGNS.get(expr.function.name, ()), expr.operands, strict=False)) if isinstance(expr, Apply) else []


def is_product(expr: Expr) -> bool:
    """Of numbers or of matrices. A quotient is one too."""
    return is_call(expr, "*", "/", "%*%", "diag_pre_multiply")


def linear_groups(expr: Expr) -> list[tuple[Expr, ...]]:
    """The sets of operands in which this step is linear while the others are held: one for a sum, two for a product."""
    operands = expr.operands
    if signed_terms(expr) or isinstance(expr, Broadcast | Stack) or is_call(expr, *_LINEAR_MAPS):
        return [operands]
    if isinstance(expr, Gather) or is_call(expr, "/"):
        return [operands[:1]]
    if is_call(expr, "ifelse"):
        return [operands[1:]]
    return [(operand,) for operand in operands] if is_product(expr) else []


def terms_of(model: Model, expr: Expr, kept: str = "") -> Iterator[Expr]:
    """Of a whole sum, whatever their signs, looking through every name but `kept`."""
    return _chain(model, expr, tuple(_SIGNS), kept)


def factors_of(model: Model, expr: Expr, kept: str = "") -> Iterator[Expr]:
    """Of a whole product of numbers, divisors among them, looking through every name but `kept`."""
    return _chain(model, expr, ("*", "/", "negate"), kept)


def _chain(model: Model, expr: Expr, functions: tuple[str, ...], kept: str) -> Iterator[Expr]:
    while isinstance(expr, Ref) and expr.name != kept and not isinstance(node := model.nodes[expr.name], Parameter):
        expr = node.expr
    if is_call(expr, *functions):
        for operand in expr.operands:
            yield from _chain(model, operand, functions, kept)
    else:
        yield expr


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


def split(model: Model, expr: Expr) -> Affine:
    """A coefficient is whatever does not vary by row, so `exp(b) * x`, `(a + b * x) * z` and `tau * z[g]` split."""
    terms, rest = _Splitter(model).parts(expr)
    known = [term.weight for term in terms if term.weight and not term.coefficient]
    return Affine(total(known) if known else None, [term for term in terms if term.coefficient], rest)


_Parts = tuple[list[Term], list[Expr]]


class _Splitter:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.known: dict[Expr, _Parts] = {}

    def parts(self, expr: Expr) -> _Parts:
        if expr.is_data:
            return [Term(None, expr)], []
        if not expr.dims:
            return [Term(expr)], []
        source = self.model.definition(expr)
        if source not in self.known:
            found = None if isinstance(source, Ref) else self._parts(source)
            self.known[source] = found if found and len(found[0]) + len(found[1]) <= _MOST_TERMS else ([], [expr])
        return self.known[source]

    def _parts(self, expr: Expr) -> _Parts | None:
        if isinstance(expr, Broadcast):
            return self.parts(expr.operands[0])
        if isinstance(expr, Gather):
            return _indexed(expr)
        if not isinstance(expr, Apply):
            return None
        name, operands = expr.function.name, expr.operands
        if name == "%*%":
            is_design = operands[0].is_data and ROWS not in operands[1].dims
            return ([Term(operands[1], matrix=operands[0])], []) if is_design else None
        if any(argument.core for argument in expr.function.arguments):
            return None
        sides = [self.parts(operand) for operand in operands]
        if signed := signed_terms(expr):
            sides = [side if sign > 0 else _negated(side) for (sign, _), side in zip(signed, sides, strict=True)]
            return [term for terms, _ in sides for term in terms], [each for _, rest in sides for each in rest]
        if name == "/" and (operands[1].is_data or not operands[1].dims):
            name, sides[1] = "*", self.parts(formula("1 / x", x=operands[1]))
        return _product(*sides) if name == "*" else _by_level(expr, sides)


def _indexed(expr: Gather) -> _Parts | None:
    base, *codes = expr.operands
    by_row = [code for code in codes if code.dims]
    if ROWS in base.dims or len(by_row) != 1 or not by_row[0].is_data:  # an index may be imputed
        return None
    if len(codes) == 2:  # v[g, 1] is v[, 1][g]
        fixed = int(bool(codes[0].dims))
        base = replace(expr, dims=(base.dims[1 - fixed],), axes=(fixed,), operands=(base, codes[fixed]))
    return [Term(base, codes=by_row[0])], []


def _negated(parts: _Parts) -> _Parts:
    terms = [
        term._replace(weight=formula("-x", x=term.weight))
        if term.weight
        else term._replace(weight=formula("-1", x=term.coefficient))  # type: ignore[arg-type]
        for term in parts[0]
    ]
    return terms, [formula("-x", x=expr) for expr in parts[1]]


def _is_same_index(first: Expr, second: Expr) -> bool:
    return first is second or (
        written(first) == written(second) and vars(first).get("among") == vars(second).get("among")
    )


def _product(left: _Parts, right: _Parts) -> _Parts | None:
    if left[1] or right[1] or len(left[0]) * len(right[0]) > _MOST_TERMS:
        return None
    terms = []
    for a in left[0]:
        for b in right[0]:
            both_vectors = (a.codes or a.matrix) and (b.codes or b.matrix)
            if both_vectors and not (a.codes and b.codes and _is_same_index(a.codes, b.codes)):
                return None
            coefficient, weight = times(a.coefficient, b.coefficient), times(a.weight, b.weight)
            terms.append(Term(coefficient, weight, a.codes or b.codes, a.matrix or b.matrix))
    return terms, []


def _by_level(expr: Apply, sides: list[_Parts]) -> _Parts | None:
    """`exp(a[g] + b)` is `exp(a + b)[g]`."""
    codes = [term.codes for terms, _ in sides for term in terms if term.codes]
    operands = []
    for terms, rest in sides:
        if rest or any(term.matrix or (term.weight and term.weight.dims) for term in terms):
            return None
        if not codes or not all(_is_same_index(codes[0], other) for other in codes):
            return None
        operands.append(total([part for term in terms if (part := times(term.coefficient, term.weight))]))
    dims = next(operand.dims for operand in operands if operand.dims)
    return [Term(replace(expr, dims=dims, operands=tuple(operands)), codes=codes[0])], []
