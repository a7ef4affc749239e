"""Sufficient statistics of a Gaussian likelihood, so that its cost no longer depends on the rows.

With the design X = QR, |y - Xb|^2 = |Q'y - Rb|^2 + rss. So N rows become one pseudo-row for each
coefficient, and the residual sum of squares. An index with many levels is projected out level by level,
which keeps R sparse, and the dense rest goes through QR in blocks.
"""

from typing import Any, NamedTuple

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.binding.draft import Applied, Draft, Skipped
from bcm.model.checker.formula import formula
from bcm.model.graph.building import computed, total
from bcm.model.graph.expressions import ROWS, Expr, Literal
from bcm.model.graph.nodes import Factor
from bcm.model.graph.notation import written
from bcm.model.queries.design import Affine, Term, split
from bcm.numerics.arrays import Array
from bcm.rewrites.likelihoods import (
    FEWEST_CELLS,
    Replacement,
    coefficients_of,
    constant_factor,
    each_likelihood,
    row_weights,
)

_FEWEST_ROWS = 50
"""Chosen: fewer are fitted at once anyway."""
_LEAST_GAIN = 1.5
"""Chosen: the speed-up that is worth a less readable program."""
_MOST_DENSE_LEVELS = 24
"""Chosen: up to here an index costs little as dense columns."""
_MOST_COLUMNS = 1000
"""A chosen budget, since QR takes the rows times the square of this."""
_BLOCK_CELLS = 400_000
"""A chosen budget: 3 MB at a time."""
_COST_OF_AN_OPERATION = 4
"""Per element, as a multiple of one cell of a matrix product."""


def sufficient_statistics(bound: Bound) -> Applied | Skipped:
    return each_likelihood(bound, _reduce, takes_weights=True)


def _reduce(draft: Draft, factor: Factor) -> Replacement | Skipped:
    bound = draft.bound
    if not factor.distribution.is_normal:
        return Skipped("the likelihood is not Gaussian")
    mean, spread = (split(bound, argument) for argument in factor.arguments)
    if mean.rest:
        return Skipped(f"{written(mean.rest[0])} is not a design of data times coefficients")
    if (scale := _one_scale(bound, factor, spread)) is None or not mean.terms:
        return Skipped("its scale is not one number times data" if mean.terms else "its mean has no parameter")
    sparse = _widest_index(bound, mean.terms)
    dense = [term for term in mean.terms if term not in sparse]
    count, columns = bound.size(ROWS), sum(term.width(bound) for term in dense)
    literal_cost = count * sum(_cost_per_row(bound, term) for term in mean.terms)
    if count * sum(term.width(bound) for term in mean.terms) < FEWEST_CELLS or count < _FEWEST_ROWS:
        return Skipped("there are too few rows to gain anything")
    level_rows = sum(term.width(bound) for term in sparse)
    cost = level_rows * (columns + _COST_OF_AN_OPERATION * len(sparse)) + columns**2
    if columns > _MOST_COLUMNS or cost > literal_cost / _LEAST_GAIN or level_rows + columns >= count:
        return Skipped("there are too many coefficients for so few rows")
    sigma, relative_sd = scale
    if (weights := row_weights(bound, factor)).sum() <= level_rows + columns:
        return Skipped("its weights add up to less than its coefficients")
    target = bound.value(factor.value) - (bound.value(mean.offset) if mean.offset else 0)
    statistics = _Statistics(bound, sparse, dense, target, np.sqrt(weights) / relative_sd)
    factors = _as_factors(draft, factor, statistics, sigma, weights.sum())
    summary = f"{count:,} rows become {statistics.pseudo_rows + 1:,}"
    return [*factors, constant_factor(factor, -np.sum(weights * np.log(relative_sd)))], summary


def _cost_per_row(bound: Bound, term: Term) -> int:
    return _COST_OF_AN_OPERATION + (term.width(bound) if term.matrix else 0)


def _one_scale(bound: Bound, factor: Factor, spread: Affine) -> tuple[Expr, Array] | None:
    """The scale as one number, and each row's known multiple of it."""
    scale, ones = factor.arguments[1], np.ones(bound.size(ROWS))
    if not scale.dims:
        return scale, ones
    if scale.is_data:
        return Literal(scale.span, (), 1.0), bound.value(scale)
    term, *others = spread.terms or [Term(None)]
    if spread.offset or spread.rest or others or not term.coefficient or term.coefficient.dims:
        return None
    return (term.coefficient, term.weights(bound)) if (term.weights(bound) > 0).all() else None


def _widest_index(bound: Bound, terms: list[Term]) -> list[Term]:
    widest = max((term for term in terms if term.codes), key=lambda term: term.width(bound), default=None)
    if widest is None or widest.codes is None or widest.width(bound) <= _MOST_DENSE_LEVELS:
        return []
    codes = bound.value(widest.codes)
    return [term for term in terms if term.codes and np.array_equal(bound.value(term.codes), codes)]


class _LevelRows(NamedTuple):
    """Pseudo-rows, a few for each level."""

    codes: Array
    weights: Array
    """Of the indexed terms."""
    others: Array
    """The dense columns, and then the outcome."""


class _Statistics:
    def __init__(self, bound: Bound, sparse: list[Term], dense: list[Term], target: Array, scaling: Array) -> None:
        self.bound, self.sparse, self.dense, self.target, self.scaling = bound, sparse, dense, target, scaling
        self.width = 1 + sum(term.width(bound) for term in dense)
        step = max(_BLOCK_CELLS // self.width, 4 * self.width)
        self.blocks = [slice(start, start + step) for start in range(0, len(target), step)]
        self.by_level = self._project_levels() if sparse else None
        self.triangle: Any = np.zeros((0, self.width))
        for rows in self.blocks:
            self.triangle = np.linalg.qr(np.vstack([self.triangle, self._residual_columns(rows)]), mode="r")
        self.pseudo_rows = self.width - 1 + (len(self.by_level.codes) if self.by_level else 0)

    def _columns(self, rows: slice) -> Array:
        columns = [*(term.columns(self.bound, rows) for term in self.dense), self.target[rows, None]]
        return np.hstack(columns) * self.scaling[rows, None]

    def _residual_columns(self, rows: slice) -> Array:
        columns = self._columns(rows)
        for direction, loadings in zip(self.directions, self.loadings, strict=True) if self.sparse else ():
            columns -= direction[rows, None] * loadings[self.positions[rows]]
        return columns

    def _project_levels(self) -> _LevelRows:
        """Gram-Schmidt within each level, for all levels at once."""
        assert self.sparse[0].codes
        self.positions = self.bound.value(self.sparse[0].codes).astype(np.intp) - 1
        levels = max(term.width(self.bound) for term in self.sparse)

        def sums(values: Array, rows: slice = slice(None)) -> Array:
            return np.bincount(self.positions[rows], values, levels)

        weights = [term.weights(self.bound) * self.scaling for term in self.sparse]
        self.directions: list[Array] = []
        for weight in weights:
            direction = weight
            for earlier in self.directions * 2:  # the second pass removes what rounding left
                direction = direction - earlier * sums(earlier * direction)[self.positions]
            norms = np.sqrt(sums(direction**2))
            norms[norms <= 1e-13 * np.sqrt(sums(weight**2))] = np.inf  # within some 500 roundings of 0
            self.directions.append(direction / norms[self.positions])
        self.loadings = np.zeros((len(weights), levels, self.width))
        for rows in self.blocks:
            for at, column in enumerate(self._columns(rows).T):
                self.loadings[:, :, at] += [sums(direction[rows] * column, rows) for direction in self.directions]
        own = np.array([[sums(direction * weight) for weight in weights] for direction in self.directions])
        kept = np.array([sums(direction**2) > 0.5 for direction in self.directions])  # each is 0 or 1
        return _LevelRows(np.nonzero(kept)[1] + 1.0, own.swapaxes(1, 2)[kept], self.loadings[kept])


def _as_factors(draft: Draft, factor: Factor, statistics: _Statistics, sigma: Expr, count: float) -> list[Factor]:
    """`count` is the rows' total weight."""
    name, width, left_over = factor.shown, statistics.width - 1, count - statistics.pseudo_rows
    columns = draft.add_dim("design", width, factor.span) if width else None
    coefficients = columns and coefficients_of(factor, statistics.dense, columns)

    def pseudo_rows(label: str, table: Array, indexed: _LevelRows | None, comment: str) -> Factor:
        rows = (draft.add_dim(label, len(table), factor.span),)
        parts = []
        if indexed:
            codes = computed(factor, "level", rows, indexed.codes)
            for term, weights in zip(statistics.sparse, indexed.weights.T, strict=True):
                parts.append(Term(term.coefficient, computed(factor, "loading", rows, weights), codes).expression())
        if columns and coefficients:
            design = computed(factor, f"R_{label}", (*rows, columns), table[:, :-1], "from the design's QR factors")
            parts.append(formula("x %*% b", x=design, b=coefficients))
        value = computed(factor, f"{name}_{label}", rows, table[:, -1], f"Q' * {name}")
        return factor._replace(value=value, arguments=(total(parts), sigma), weight=None, comment=comment)

    factors = []
    if by_level := statistics.by_level:
        factors.append(pseudo_rows("by_level", by_level.others, by_level, "each level's rows, projected on its terms"))
    if width:
        comment = f"{name} projected on the design: all that it says of the coefficients"
        factors.append(pseudo_rows("projected", statistics.triangle[:width], None, comment))
    rms = abs(statistics.triangle[width, width]) / np.sqrt(left_over)
    residual = factor._replace(
        value=computed(factor, f"{name}_residual", (), rms, "root mean square"),
        arguments=(Literal(factor.span, (), 0.0), sigma),
        weight=computed(factor, "degrees_of_freedom", (), float(left_over)),
        comment="what the design leaves unexplained",
    )
    return [*factors, residual]
