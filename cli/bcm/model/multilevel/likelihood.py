"""The likelihood of the distinct rows, as a function of their predictor."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bcm.model.binding.draft import Draft
from bcm.model.evaluation.density import log_terms
from bcm.model.graph.building import computed
from bcm.model.graph.expressions import ROWS, Apply, Computed, Expr, Ref
from bcm.model.graph.nodes import Factor
from bcm.model.graph.restating import with_fused_link
from bcm.model.multilevel.hyperparameters import Dependence, Hyperparameters
from bcm.model.multilevel.kernels import KERNELS, Expansion, Gaussian, Kernel, Logit, OrderedLogit
from bcm.numerics.arrays import Array
from bcm.numerics.grouping import equal_rows
from bcm.numerics.special import LOG_ROOT_TWO_PI

_MOST_LEFT = 0.9
"""Chosen: a smaller saving is not worth the search for equal rows."""
_STEP = 1e-3
"""Of differences, on the link's scale. Rounding and truncation then each leave about 1e-7 in a second derivative."""


class _Line(NamedTuple):
    """The likelihood over some rows, with a parameter in the predictor's place and their weights as its own."""

    factor: Factor
    predictor: Ref
    dependence: Dependence

    def at(self, hyper: Array) -> Callable[[Array], Array]:
        evaluate = self.dependence.at(hyper)
        return lambda eta: log_terms(self.factor, evaluate.extended({self.predictor.name: eta.T})).T


class Likelihood:
    """`rows` holds the position of one row of each kind. Rows are of a kind if they agree in all `columns` too."""

    def __init__(self, hyper: Hyperparameters, factor: Factor, predictor: Expr, columns: Sequence[Array]) -> None:
        bound = hyper.bound
        self.factor, self._hyper, self._predictor = factor, hyper, predictor
        position, link = self._place()
        others, family = factor.arguments[position + 1 :], factor.distribution
        is_plain = factor._replace(weight=None, where=None).is_plain and all(len(each.dims) < 2 for each in others)
        is_first = position == int(family.upper == 0)
        self.kernel = KERNELS.get((family.name, link)) if is_plain and is_first else None
        self.is_gaussian = self.kernel is Gaussian
        is_mean = position == family.location_scale[0] if family.location_scale else is_first
        self.is_concave = is_mean and link in family.concavity.links and not (factor.lower or factor.upper)
        """Known to be so, in the predictor."""
        count = bound.size(ROWS)
        weights = np.broadcast_to(bound.value(factor.weight) if factor.weight else 1.0, count)
        counted = np.flatnonzero(bound.holds(factor.where) & (weights != 0))
        takes_means = self.kernel not in (None, OrderedLogit)
        own = self._row_data(others if takes_means else factor._replace(weight=None, where=None).expressions)
        kinds = _kinds([each if len(counted) == count else each[counted] for each in (*columns, *own)], len(counted))
        self.rows = counted[np.unique(kinds, return_index=True)[1]]
        self._counted, self._weights = counted, weights[counted]
        self._repeats = np.bincount(kinds, self._weights)
        self._line = self._over(self.rows, self._repeats)
        self.hyper = self._line.dependence.positions
        self.outcome, self.weight = self._merged(kinds, self.rows)
        self._others = slice(position + 1, None)
        self.has_common_scale = self.is_gaussian and not others[0].dims
        if self.is_gaussian:
            y = bound.value(factor.value)[counted]
            self._squares = np.bincount(kinds, self._weights * (y - self.outcome[kinds]) ** 2)

    def given(self, hyper: Array) -> "Rows":
        return _ClosedRows(self, hyper) if self.kernel else Rows(self, hyper)

    def at_rows(self, at: Array) -> "Likelihood":
        """For the terms of some distinct rows alone. Its `constant` is still that of them all."""
        part = copy.copy(self)
        part.rows, part.outcome, part.weight = self.rows[at], self.outcome[at], self.weight[at]
        part._line = self._over(part.rows, self._repeats[at])
        return part

    def common_scale(self, hyper: Array) -> tuple[Array, Array]:
        """A Gaussian outcome's precision for a unit of weight, and the rows' `constant`, without touching the rows."""
        sigma = self._line.dependence.at(hyper)(self._line.factor.arguments[-1])
        precision = 1 / sigma**2
        return precision, -self.weight.sum() * (np.log(sigma) + LOG_ROOT_TWO_PI) - self._squares.sum() * precision / 2

    @cached_property
    def _at_zero(self) -> tuple[_Line, Array, Array]:
        """The likelihood, outcome and weight where the predictor is 0 throughout, so that many more rows are equal."""
        own = self._row_data(self.factor._replace(weight=None, where=None).expressions)
        kinds = _kinds([each[self._counted] for each in own], len(self._counted))
        rows = self._counted[np.unique(kinds, return_index=True)[1]]
        return self._over(rows, np.bincount(kinds, self._weights)), *self._merged(kinds, rows)

    def _merged(self, kinds: Array, rows: Array) -> tuple[Array, Array]:
        """The outcome and the weight of each kind of row."""
        bound, factor = self._hyper.bound, self.factor
        y, has_trials = bound.value(factor.value), self.kernel is Logit and len(factor.arguments) == 2
        if self.kernel in (None, OrderedLogit):
            return y[rows], np.bincount(kinds, self._weights)
        trials = np.broadcast_to(bound.value(factor.arguments[0]) if has_trials else 1.0, len(y))[self._counted]
        weight = np.bincount(kinds, self._weights * trials)
        return np.bincount(kinds, self._weights * y[self._counted]) / np.where(weight > 0, weight, 1), weight

    def _place(self) -> tuple[int, str | None]:
        """The one argument that holds the predictor, and its inverse link. -1 if it is used in any other way."""
        model = self._hyper.bound.model
        first, *more = (at for at, each in enumerate(self.factor.inputs) if self._predictor in model.varying([each]))
        source, link = model.definition(self.factor.inputs[first]), None
        if source is not self._predictor and isinstance(source, Apply) and len(source.operands) == 1:
            link, source = source.function.name, model.definition(source.operands[0])
        return (first, link) if source is self._predictor and not more else (-1, None)

    def _row_data(self, roots: Sequence[Expr]) -> list[Array]:
        bound = self._hyper.bound
        reached = bound.model.reach(roots, stop=lambda expr: expr.is_data or expr is self._predictor)
        return [bound.value(expr) for expr in reached if expr.is_data and ROWS in expr.dims]

    def _over(self, rows: Array, weight: Array) -> _Line:
        bound, draft = self._hyper.bound, Draft(self._hyper.bound)
        dim = draft.add_dim("distinct", len(rows), self.factor.span)
        predictor = draft.add_parameter("predictor", (dim,), self.factor.span)

        def moved(expr: Expr) -> Expr:
            if ROWS not in expr.dims:
                return expr
            dims = (dim, *expr.dims[1:])
            if expr.is_data:
                return Computed(expr.span, dims, "", bound.value(expr)[rows], kind=expr.kind)
            if (source := bound.model.definition(expr)) is self._predictor:
                return predictor
            return replace(source, dims=dims, operands=tuple(map(moved, source.operands)))

        factor = with_fused_link(bound.model, self.factor._replace(where=None, weight=None)).mapped(moved)
        if (weight != 1).any():
            factor = factor._replace(weight=computed(factor, "weight", (dim,), weight))
        return _Line(factor, predictor, Dependence(self._hyper, bound.with_model(draft.model), factor.expressions))


def _kinds(columns: Sequence[Array], count: int) -> Array:
    kinds = equal_rows(columns, count, _MOST_LEFT * count)
    return np.arange(count) if kinds is None else kinds


class Rows:
    """The likelihood at given hyperparameters, from the family's record, with derivatives by differences."""

    def __init__(self, likelihood: Likelihood, hyper: Array) -> None:
        self.likelihood, self.hyper = likelihood, hyper

    def log_terms(self, eta: Array) -> Array:
        """As (draw, row), perhaps without what is free of `eta`."""
        return self._exact(eta)

    def expansion(self, eta: Array) -> Expansion:
        step = _STEP * self._scale
        terms, above, below = (self._exact(eta + shift) for shift in (0, step, -step))
        with np.errstate(invalid="ignore"):
            return terms, (above - below) / (2 * step), (2 * terms - above - below) / step**2

    @cached_property
    def constant(self) -> Array:
        """What the sum of the terms lacks."""
        return np.zeros(len(self.hyper))

    @cached_property
    def precision(self) -> Array:
        """Of each row's outcome, if that is Gaussian."""
        return self.expansion(np.zeros((len(self.hyper), len(self.likelihood.rows))))[2]

    @cached_property
    def _exact(self) -> Callable[[Array], Array]:
        return self.likelihood._line.at(self.hyper)

    @cached_property
    def _scale(self) -> Array | float:
        """Without a link, the predictor has the outcome's units."""
        factor, predictor, dependence = self.likelihood._line
        location, scale = factor.distribution.location_scale or (0, None)
        if scale is None or factor.arguments[location] is not predictor:
            return 1.0
        uses_predictor = predictor.name in dependence.bound.model.parameters_of(factor.arguments[scale])
        return 1.0 if uses_predictor else np.atleast_2d(dependence.at(self.hyper)(factor.arguments[scale])).T


class _ClosedRows(Rows):
    def __init__(self, likelihood: Likelihood, hyper: Array) -> None:
        super().__init__(likelihood, hyper)
        self._kernel, self._others = self._kernel_of(likelihood._line, likelihood.outcome, likelihood.weight)

    def _kernel_of(self, line: _Line, outcome: Array, weight: Array) -> tuple[Kernel, list[Array]]:
        assert self.likelihood.kernel
        evaluate = line.dependence.at(self.hyper)
        others = [np.atleast_2d(evaluate(expr)).T for expr in line.factor.arguments[self.likelihood._others]]
        with np.errstate(all="ignore"):
            return self.likelihood.kernel(outcome, weight, *others), others

    def log_terms(self, eta: Array) -> Array:
        with np.errstate(all="ignore"):
            return self._kernel.log_terms(eta)

    def expansion(self, eta: Array) -> Expansion:
        with np.errstate(all="ignore"):
            return self._kernel.expansion(eta)

    @cached_property
    def constant(self) -> Array:
        likelihood, count = self.likelihood, len(self.hyper)
        if likelihood.is_gaussian:  # at 0, an outcome far from it would cost digits
            (sigma,) = self._others
            terms = likelihood.weight * (np.log(sigma) + LOG_ROOT_TWO_PI) + likelihood._squares / (2 * sigma**2)
            return -np.broadcast_to(terms.sum(axis=1), count)
        line, outcome, weight = likelihood._at_zero
        zeros, kernel = np.zeros((count, len(outcome))), self._kernel_of(line, outcome, weight)[0]
        with np.errstate(all="ignore"):
            return np.sum(line.at(self.hyper)(zeros) - kernel.log_terms(zeros), axis=1)
