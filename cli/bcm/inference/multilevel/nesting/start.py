"""Where the search begins: Laplace's own curve, at the inner mode."""

from collections.abc import Mapping

import numpy as np

from bcm.errors import BcmError
from bcm.inference.multilevel.nesting.inner import Inner, State
from bcm.inference.multilevel.nesting.layout import Layout
from bcm.inference.multilevel.nesting.sites import Sites
from bcm.inference.starts import prior_points, with_init
from bcm.model.multilevel.terms import Term
from bcm.numerics.arrays import Array

_MOST_STEPS, _MOST_HALVINGS = 60, 50  # chosen budgets
_ORDERS = (5, 7, 11, 15, 21, 31)
_FIRST_ORDER = 15
_QUADRATURE_ERROR = 0.05
"""Chosen, for the sum over the rows. Its change over the outer posterior, which is what counts, is far smaller."""


def first_point(layout: Layout, init: Mapping[str, float], rng: np.random.Generator) -> Array:
    """The middle of the prior, as a row. A vague prior's middle is brought nearer to the outcome's own scale."""
    form, hyper = layout.form, np.empty((1, 0))
    if form.hyper.size:
        middle = np.median(prior_points(form.hyper.coordinates, rng), axis=0, keepdims=True)
        spread = 0 if form.likelihood.factor.distribution.discrete else np.log1p(np.std(form.likelihood.outcome))
        nearer = np.clip(middle, -3, spread + 0.5)
        hyper = nearer if np.isfinite(form.hyper.log_prior(nearer)) else middle
        for term in form.terms:
            hyper = _tamed(term, hyper, most=np.exp(spread))
        hyper = with_init(form.hyper.coordinates, hyper, init)
    return np.nan_to_num(layout.points(hyper, form.coefficients.mean[None]), posinf=0, neginf=0)


def _tamed(term: Term, hyper: Array, most: float) -> Array:
    """Moved by unit steps until the term's prior adds an sd of at most `most` to a usual row's predictor."""
    squares = term.values.T @ term.values / len(term.values)
    scales = np.eye(hyper.shape[1])[term.hyper]
    for _ in range(_MOST_STEPS):
        roots = term.root(moved := hyper + np.vstack([0 * hyper, scales, -scales]))
        variances = np.sum(roots * (squares @ roots), axis=(1, 2))
        if variances[0] <= most**2 or not variances.min() < 0.9 * variances[0]:
            break
        hyper = moved[[variances.argmin()]]
    return hyper


def at_inner_mode(layout: Layout, point: Array) -> State:
    """By Newton's method with halved steps, under normal stand-ins for the coefficients' priors."""
    form, free = layout.form, ~layout.held
    centre, precision = form.coefficients.mean[None, free], form.coefficients.precision[None, free]
    flat = np.ones((1, len(form.offset)))
    inner = Inner(layout, point, State(Sites(0 * flat, flat), Sites(centre * precision, precision), _FIRST_ORDER))

    def height(x: Array) -> float:
        pairs = zip(layout.effects(x), inner.precisions, strict=True)
        squares = sum(np.sum(effects @ each * effects) for effects, (each, _) in pairs)
        squares += np.sum(precision * (layout.inner_coefficients(x) - centre) ** 2)
        return float(inner.rows.log_terms(inner.predictor(x)).sum() - squares / 2)

    at_priors = np.zeros_like(inner.mean)
    layout.inner_coefficients(at_priors)[...] = centre
    x = max(inner.mean, at_priors, key=lambda each: np.nan_to_num(height(each), nan=-np.inf))
    if not np.isfinite(best := height(x)):
        hint = "is an argument out of its range, for want of a link? If not, use --method sample."
        raise BcmError("the likelihood is 0 where the nested approximation starts", hint)
    for _ in range(_MOST_STEPS):
        _, slope, bend = inner.rows.expansion(eta := inner.predictor(x))
        if not form.likelihood.kernel:  # where a term is straight or convex, the slopes show the usual information
            bend = np.fmax(bend, np.minimum(slope**2, np.median(slope**2)))
        inner = Inner(layout, point, inner.state._replace(rows=Sites(slope + bend * eta, bend)))
        trials = (x + (inner.mean - x) / 2**halvings for halvings in range(_MOST_HALVINGS))
        x = next((trial for trial in trials if height(trial) >= best), x)
        if -best + (best := height(x)) < 1e-3:
            break
    return inner.state


def with_enough_nodes(inner: Inner) -> State:
    """The lowest order of quadrature that agrees with the highest."""
    if inner.layout.form.likelihood.is_gaussian:
        return inner.state
    exact = inner.tilted(_ORDERS[-1]).log_terms
    errors = ((order, np.abs(inner.tilted(order).log_terms - exact).sum()) for order in _ORDERS)
    return inner.state._replace(
        order=next((order for order, error in errors if error < _QUADRATURE_ERROR), _ORDERS[-1])
    )
