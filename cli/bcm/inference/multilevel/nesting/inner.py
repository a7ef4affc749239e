"""The normal curve of the inner unknowns at some outer points, and the marginal density that it gives them."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from bcm.inference.multilevel.nesting.layout import Layout
from bcm.inference.multilevel.nesting.sites import Sites, Tilted
from bcm.model.multilevel.terms import Term
from bcm.numerics.arrays import Array
from bcm.numerics.sparse_cholesky import Cholesky
from bcm.numerics.special import LOG_ROOT_TWO_PI

ROUGH_TOLERANCE = 0.01
"""Of a log density. Chosen: it leaves the inner means within about a tenth of an sd, in all directions together."""
_PRIOR_ORDER = 31  # chosen: there are few coefficients, so their quadrature can be generous
_MOST_SWEEPS = 40  # a chosen budget; five are usual
_BATCH_CELLS = 2**19  # chosen: a batch stays near the processor's cache
_STEP = 1e-5
"""Of central differences in a sum over the rows, whose rounding and truncation are then alike."""


class State(NamedTuple):
    """What stands in for the rows' likelihood and for the inner coefficients' priors."""

    rows: Sites
    priors: Sites
    order: int
    """Of the quadrature over each row's predictor."""

    def of(self, draws: Array | slice) -> "State":
        return State(self.rows.of(draws), self.priors.of(draws), self.order)

    def toward(self, other: "State", share: Array) -> "State":
        return State(self.rows.toward(other.rows, share), self.priors.toward(other.priors, share), self.order)


class Inner:
    """The arrays have a row for each of the `points`."""

    def __init__(self, layout: Layout, points: Array, state: State) -> None:
        form, pattern = layout.form, layout.pattern
        self.layout, self.points, self.hyper = layout, points, layout.hyper(points)
        self.rows = form.likelihood.given(self.hyper)
        if form.likelihood.is_gaussian:
            state = state._replace(rows=Sites(self.rows.precision * form.likelihood.outcome, self.rows.precision))
        self.state, self.precisions = state, [precision_of(term, self.hyper) for term in form.terms]
        matrix = layout.crossed(state.rows.bend)
        priors = state.priors.bend[:, None] * np.eye(pattern.blocks[-1].width)
        for at, precision in zip(pattern.places, [*(each for each, _ in self.precisions), priors], strict=True):
            matrix[at, at] += np.moveaxis(precision, 0, -1)
        self.factor = Cholesky(layout.plan, matrix)
        self.offset = form.offset + layout.held_values(points)[0] @ layout.held_design.T
        self.mean = self.factor.solve(self._pulled(state.rows.slope(self.offset), state.priors.pull))[..., 0]
        self.coefficients, self.eta = layout.inner_coefficients(self.mean), self.predictor(self.mean)

    def predictor(self, inner: Array) -> Array:
        return np.add(self.offset, (self.layout.pattern.design @ inner.T).T, order="C")

    @cached_property
    def tilted_rows(self) -> Tilted:
        return self.tilted(self.state.order)

    def tilted(self, order: int) -> Tilted:
        return Tilted(partial(map, self.rows.log_terms), self.state.rows, self.eta, self._variances, order)

    @cached_property
    def _variances(self) -> Array:
        return np.maximum(self.layout.pattern.by_row(self.factor.covariances), 0)

    @cached_property
    def tilted_priors(self) -> Tilted:
        def log_priors(values: Iterable[Array]) -> Array:
            stacked = np.concatenate(list(values))
            terms = self._log_priors(np.tile(self.points, (order, 1)), stacked)[:, ~self.layout.held]
            return terms.reshape(order, *self.coefficients.shape)

        order = 1 if self.layout.is_exact.all() else _PRIOR_ORDER
        return Tilted(log_priors, self.state.priors, self.coefficients, self.factor.last_variances(), order)

    @cached_property
    def log_density(self) -> Array:
        """Of the points, normalised as the joint density is."""
        is_gaussian = self.layout.form.likelihood.is_gaussian
        rows = self.rows.log_terms(self.eta) if is_gaussian else self.tilted_rows.log_terms
        total = rows.sum(axis=1) + self.rows.constant + self.tilted_priors.log_terms.sum(axis=1)
        for effects, precision in zip(self.layout.effects(self.mean), self.precisions, strict=True):
            total += _log_normal(effects.mT @ effects, effects.shape[1], *precision)
        total += self._outer_prior(self.points) + self.coefficients.shape[1] * LOG_ROOT_TWO_PI - self.factor.log_root
        return np.where(np.isfinite(total), total, -np.inf)

    def refined(self) -> tuple[State, Array]:
        """Better sites, and about how much they would change each log density."""
        rows, priors, _ = old = self.state
        change = np.zeros(len(self.points))
        if not self.layout.is_exact.all():
            priors = Sites(*np.where(self.layout.is_exact, priors, self.tilted_priors.matched()))
            change += self.tilted_priors.change_in_volume(priors)
        if not self.layout.form.likelihood.is_gaussian:
            rows = self.tilted_rows.matched()
            change += self.tilted_rows.change_in_volume(rows)
        by_prior = priors.slope(self.coefficients) - old.priors.slope(self.coefficients)
        pulled = self._pulled(rows.slope(self.eta) - old.rows.slope(self.eta), by_prior)
        return State(rows, priors, old.order), change + np.sum(self.factor.forward(pulled) ** 2, axis=(1, 2)) / 2

    def gradient(self, dropped: Callable[[Array], Array]) -> Array:
        """Of `log_density` less `dropped`: by Fisher's identity, the joint density's averaged over the curve."""
        layout, form, count = self.layout, self.layout.form, len(self.points)
        pulls = self.state.rows.slope(self.eta) @ layout.held_design

        def direct(points: Array) -> Array:
            held = layout.held_values(points)[0].reshape(len(points) // count, *pulls.shape)
            return self._outer_prior(points) - dropped(points) + np.sum(pulls * held, axis=-1).ravel()

        def of_rows(points: Array) -> Array:
            each = map(form.likelihood.given, np.split(layout.hyper(points), len(points) // count))
            return np.array([self.tilted_rows.expected(rows.log_terms) + rows.constant for rows in each])

        total = _slopes(direct, self.points, np.arange(layout.size))
        total += _slopes(of_rows, self.points, form.likelihood.hyper)
        for term, effects, at in zip(form.terms, layout.effects(self.mean), layout.pattern.places, strict=False):
            squares = effects.mT @ effects + np.moveaxis(self.factor.covariances[at, at].sum(axis=0), -1, 0)
            total += scale_slopes(term, self.points, squares, effects.shape[1])
        return total

    def draws(self, count: int, rng: np.random.Generator) -> Array:
        """As (point, unknown, draw)."""
        return self.mean[..., None] + self.factor.backward(rng.standard_normal((*self.mean.shape, count)))

    def _log_priors(self, points: Array, inner: Array | float) -> Array:
        return self.layout.form.coefficients.log_priors(self.layout.coefficients(points, inner))

    def _outer_prior(self, points: Array) -> Array:
        layout, total = self.layout, self.layout.form.hyper.log_prior(self.layout.hyper(points))
        if layout.held.any():
            held = self._log_priors(points, 0)[:, layout.held] + layout.held_values(points)[1]
            total += held.sum(axis=1)
        return total

    def _pulled(self, by_row: Array, by_coefficient: Array) -> Array:
        pattern = self.layout.pattern
        total = (pattern.design.T @ by_row.T).T
        total[:, pattern.slices[-1]] += by_coefficient
        return total[..., None]


def settled(layout: Layout, points: Array, start: State, tolerance: float) -> Iterator[tuple[Array, Inner, Array]]:
    """Refines the sites from those of one point. Gives a batch's positions, its curve, and which of them are done.

    A point is done once its log density is within `tolerance`. One that never gets near that is left out.
    """
    step = max(1, _BATCH_CELLS // (layout.plan.cells + len(layout.form.offset) * start.order))
    for first in range(0, len(points), step):
        places = np.arange(first, min(first + step, len(points)))
        state, previous = start.of(np.zeros_like(places)), np.full(len(places), np.inf)
        for wanted in [tolerance] * _MOST_SWEEPS + [ROUGH_TOLERANCE]:
            inner = Inner(layout, points[places], state)
            state, change = inner.refined()
            if (done := change < wanted).any():
                yield places, inner, done
            if not (left := change >= wanted).any():
                break
            # All sites move at once, so together they can overshoot.
            state = inner.state.toward(state, np.where(change < previous / 4, 1, 0.6)[:, None])
            state, places, previous = state.of(left), places[left], change[left]


def precision_of(term: Term, hyper: Array) -> tuple[Array, Array]:
    """Of one level's effects, with the log determinant of their covariance's root."""
    roots = term.root(hyper)
    log_root = np.linalg.slogdet(roots)[1]
    inverse = np.linalg.inv(np.where(np.isfinite(log_root)[:, None, None], roots, np.eye(roots.shape[1])))
    return inverse.mT @ inverse, np.where(np.isfinite(log_root), log_root, np.nan)


def _log_normal(squares: Array, levels: int, precision: Array, log_root: Array) -> Array:
    """Without the powers of 2 pi, which the volume of the inner curve cancels."""
    return -np.sum(squares * precision, axis=(1, 2)) / 2 - levels * log_root


def scale_slopes(term: Term, points: Array, squares: Array, levels: int) -> Array:
    """The gradient of a term's log prior, given the sum of its effects' outer products."""

    def log_prior(moved: Array) -> Array:
        return _log_normal(np.resize(squares, (len(moved), *squares.shape[1:])), levels, *precision_of(term, moved))

    return _slopes(log_prior, points, term.hyper)


def _slopes(function: Callable[[Array], Array], points: Array, positions: Array) -> Array:
    """Along some coordinates, in one call, of a function that takes copies of the points one after another."""
    slopes, steps = np.zeros_like(points), _STEP * np.eye(points.shape[1])[positions, None]
    if len(positions):
        moved = points + np.concatenate([steps, -steps])
        above, below = function(moved.reshape(-1, points.shape[1])).reshape(2, len(positions), len(points))
        slopes[:, positions] = (above - below).T / (2 * _STEP)
    return slopes
