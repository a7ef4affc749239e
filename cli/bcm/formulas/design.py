"""The columns of a design, as R's `model.matrix` makes them, each with the expression that gives it in a spec."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from bcm.errors import listing
from bcm.formulas.draft import Draft
from bcm.formulas.frame import Variable
from bcm.formulas.notation import code, quoted, renamed
from bcm.formulas.parsing import is_call
from bcm.formulas.terms import MAX_TERMS, Term, Terms
from bcm.language.expressions import parse_expression
from bcm.language.source import Source, Span, SpecError
from bcm.language.syntax import Expression, Name
from bcm.model.functions.categories import is_numeral
from bcm.numerics.arrays import Array

_ALIASED = 1e-7
"""The tolerance of R's `lm`: the share of a column's length that the earlier ones must leave unexplained."""

_BLOCK = 4096
"""Rows that are factorised at a time, chosen to fit the processor's cache."""
TOO_MANY = "for a category of many levels, write (1 | g); or write a spec, with an index such as a[g]."
_OF_STATED_WIDTH = ("poly", "bs", "ns")


class Column(NamedTuple):
    name: str
    factors: tuple[str, ...]
    values: Array
    span: Span
    matrix: str = ""
    """The one that it is a column of, if all of that can be taken as it stands."""

    def times(self, coefficient: str) -> str:
        return " * ".join([coefficient, *self.factors])

    def through(self, function: str) -> str:
        """As the argument of a call. Reading it and writing it again drops needless parentheses."""
        return code(parse_expression(Source(self.name, f"{function}({' * '.join(self.factors)})")))


def side_by_side(columns: Sequence[Column]) -> str:
    """The columns as one matrix."""
    parts = []
    for matrix, alike in itertools.groupby(columns, lambda column: column.matrix):
        parts += [matrix] if matrix else [" * ".join(column.factors) or "1" for column in alike]
    return parts[0] if len(parts) == 1 else f"cbind({', '.join(parts)})"


def design(terms: Terms, variable: Callable[[Expression], Variable], draft: Draft) -> list[Column]:
    """Without the intercept's column. The first variable of a term changes fastest."""
    columns: list[Column] = []
    spans_constant = terms.has_intercept
    for place, term in enumerate(terms.terms):
        parts = []
        for name in term:
            each = variable(terms.variables[name])
            by_contrasts = _has_margin(term, name, terms.terms[:place])
            if each.is_category and not spans_constant:  # the first category stands in for the intercept
                by_contrasts, spans_constant = False, True
            parts.append(_columns_of(each, by_contrasts, draft, terms.variables[name].span))
        if len(columns) + math.prod(map(len, parts)) > MAX_TERMS:
            raise SpecError(f"with this there are more than {MAX_TERMS} coefficients", parts[-1][0].span, TOO_MANY)
        columns += [_product(chosen[::-1]) for chosen in itertools.product(*parts[::-1])]
    counts = Counter(column.name for column in columns)
    if twin := next((column for column in columns if counts[column.name] > 1), None):
        raise SpecError(f"two coefficients would be called '{twin.name}'", twin.span, "rename a column or a level.")
    return columns


def _has_margin(term: Term, name: str, earlier: Sequence[Term]) -> bool:
    """A category is coded by contrasts if the rest of its term is in the model already."""
    rest = set(term) - {name}
    return not rest or any(rest <= set(other) for other in earlier)


def _columns_of(variable: Variable, by_contrasts: bool, draft: Draft, span: Span) -> list[Column]:
    name, values, levels = variable.label, variable.values, variable.levels
    if variable.is_category and (gaps := np.isnan(values)).any():
        hint = "filter those rows out. With cut(), widen the breaks or add include.lowest = TRUE."
        raise SpecError(f"this has no level{draft.frame.places(gaps)}", span, hint)
    if variable.is_category and len(levels) < 2:
        hint = "a category needs two levels or more. Remove it, or a filter."
        raise SpecError(f"{code(variable.node)} is '{levels[0]}' in every row that is fitted", span, hint)
    if variable.is_ordered and by_contrasts:
        matrix = draft.define(f"{name}_trends", f"poly_contrasts({code(variable.as_factor)})", span)
        draft.require(f"ncol({matrix}) == {len(levels) - 1}", span)
        trends = _polynomial_contrasts(len(levels))[values.astype(int)].T
        suffixes = [".L", ".Q", ".C", *(f"E{degree}" for degree in range(4, len(levels)))]
        return [Column(name + suffixes[j], (f"{matrix}[, {j + 1}]",), each, span) for j, each in enumerate(trends)]
    if variable.is_category:
        tests = list(enumerate(draft.tests(variable)))[by_contrasts:]
        return [Column(name + renamed(levels[j]), (f"({test})",), values == j, span) for j, test in tests]
    if values.ndim == 1:
        return [Column(name, (variable.code,), values, span)]
    matrix = variable.code if isinstance(variable.node, Name) else draft.define(name, code(variable.node), span)
    if not is_call(variable.node, *_OF_STATED_WIDTH):
        draft.require(f"ncol({matrix}) == {len(levels)}", span)
    places = [str(j + 1) if is_numeral(level) else quoted(level) for j, level in enumerate(levels)]
    whole = matrix * all(map(is_numeral, levels))
    return [
        Column(name + renamed(level) * (len(levels) > 1), (f"{matrix}[, {place}]",), each, span, whole)
        for level, place, each in zip(levels, places, values.T, strict=True)
    ]


def _polynomial_contrasts(count: int) -> Array:
    q, r = np.linalg.qr(np.polynomial.legendre.legvander(np.linspace(-1, 1, count), count - 1))
    return (q * np.sign(np.diag(r)))[:, 1:]


def _product(parts: Sequence[Column]) -> Column:
    if len(parts) == 1:
        return parts[0]
    first, last = min(part.span for part in parts), max(part.span for part in parts)
    is_adjacent = first.source.text[first.end : last.start].strip() in (":", "*", "/")
    return Column(
        ":".join(part.name for part in parts),
        tuple(factor for part in parts for factor in part.factors),
        math.prod((part.values for part in parts[1:]), start=parts[0].values),
        first.through(last) if is_adjacent else last,
    )


class Geometry:
    """How the columns lie to each other, and to a constant if there is one."""

    def __init__(self, columns: Sequence[Column], is_centred: bool) -> None:
        self.columns, count = columns, len(columns[0].values)
        means = np.array([column.values.mean() * is_centred for column in columns])
        triangle = np.empty((0, len(columns)))
        for start in range(0, count, _BLOCK):
            block = np.array([column.values[start : start + _BLOCK] for column in columns], dtype=float).T
            triangle = np.asarray(np.linalg.qr(np.vstack([triangle, block - means]), mode="r"))
        self.sizes = np.sqrt(np.sum(triangle**2, axis=0) / count + means**2)
        self.triangle = triangle / np.sqrt(count) / np.where(self.sizes, self.sizes, 1)

    def spreads(self) -> Array:
        """The root mean square of what the other columns leave unexplained in each."""
        precisions = np.sum(np.linalg.pinv(self.triangle, rcond=_ALIASED) ** 2, axis=1)
        return np.where(self.sizes * precisions, self.sizes, 1) / np.sqrt(np.where(precisions, precisions, 1))

    def redundancy(self, spared: Collection[str] = ()) -> tuple[Column, str] | None:
        """The first column that adds nothing to those before it, and why, leaving the spared ones aside."""
        chosen = [j for j, column in enumerate(self.columns) if column.name not in spared]
        tall = np.vstack([self.triangle[:, chosen], np.zeros((len(chosen), len(chosen)))])
        r = np.asarray(np.linalg.qr(tall, mode="r"))
        if not len(aliased := np.flatnonzero(np.abs(np.diag(r)) < _ALIASED)):
            return None
        column = self.columns[chosen[at := aliased[0]]]
        if not column.values.any():
            return column, f"the cell '{column.name}' is empty" if ":" in column.name else f"'{column.name}' is all 0"
        weights = np.linalg.solve(r[:at, :at], r[:at, at])
        others = [self.columns[j].name for j, w in zip(chosen, weights, strict=False) if abs(w) > np.sqrt(_ALIASED)]
        names = listing([f"'{name}'" for name in others]) if others else "the intercept"
        return column, f"the design is rank deficient: '{column.name}' cannot be told apart from {names}"
