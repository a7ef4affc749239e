"""Fitting the surrogate to the true density at some states of the chains."""

from collections.abc import Sequence

import numpy as np

from bcm.inference.multilevel.sampling.layout import Family, Layout
from bcm.inference.multilevel.sampling.surrogate import Quadratic, State, Surrogate
from bcm.numerics.arrays import Array
from bcm.numerics.differences import slope_and_bend

_SLOPE_STEP, _BEND_STEP = 1e-6, 1e-4
"""Of differences in parameters that are logs or on a link's scale, which balance rounding against truncation."""
_CURVED_STATES, _SLOPED_STATES = 4, 16
"""Chosen: differences cost many passes over the rows, and vary little from state to state."""
_MOST_SECANT = 3
"""Chosen: a regression on a few states is kept within this factor of the mean curvature."""


def fitted_surrogate(layout: Layout, states: Sequence[State]) -> Surrogate:
    """The one whose slopes are nearest to the true ones at these states, by least squares.

    Its errors are then uncorrelated with the effects, and so do not add up over many levels to bias their scales.
    """
    likelihood, size = layout.form.likelihood, len(layout.origin)
    weight, pull = _coefficient_lines(layout, np.concatenate([state[-1] for state in states], axis=1))
    population = Quadratic(np.diag(np.pad(weight, (0, len(layout.own)))), np.pad(pull, (0, len(layout.own))))
    columns = np.empty((0, layout.row_count))
    if layout.is_quadratic:
        weight = likelihood.weight
        if not len(likelihood.hyper):
            weight = likelihood.given(np.zeros((1, layout.form.hyper.size))).precision[0]
        return Surrogate(layout, weight, weight * likelihood.outcome, columns, population)
    if len(layout.own):
        columns, population.precision[size:, size:] = _own_curvature(
            layout, [own[:, :_CURVED_STATES] for own in states[0]]
        )
    line, unexplained = _Line(), list[Array]()
    for state in states:
        eta, own = layout.predictor(state), state[-1][size:, :, 0].T
        _, slope, bend = likelihood.given(layout.hyper_at(state[-1])).expansion(eta)
        line.add(eta + own @ columns, slope, bend)
        if len(layout.own) and len(unexplained) < _SLOPED_STATES:
            steps = _SLOPE_STEP * np.eye(len(layout.own) + 1, len(layout.own), -1)
            at, *stepped = (own_log_density(layout, eta, own + step) for step in steps)
            slopes = np.transpose(stepped - at) / _SLOPE_STEP
            unexplained += list(slopes - slope @ columns.T + own @ population.precision[size:, size:])
    population.pull[size:] = np.mean(unexplained, axis=0) if unexplained else 0
    return Surrogate(layout, *line.fitted(), columns, population)


class _Line:
    """For each of many log densities, the regression of its slope on its argument."""

    def __init__(self) -> None:
        self.count, self.first = 0, np.zeros(())
        self.sums = [np.zeros(())] * 5

    def add(self, x: Array, slope: Array, bend: Array) -> None:
        self.first = self.first if self.count else x[0]
        x = x - self.first
        parts = x, x * x, slope, x * slope, bend
        self.sums = [total + part.sum(axis=0) for total, part in zip(self.sums, parts, strict=True)]
        self.count += len(x)

    def fitted(self) -> tuple[Array, Array]:
        """The weight and the pull. From a single state, those of the tangent."""
        x, square, slope, product, bend = (total / self.count for total in self.sums)
        bend = np.maximum(bend, 0)
        secant = (x * slope - product) / (square - x**2)
        weight = np.where(np.isfinite(secant), secant.clip(bend / _MOST_SECANT, bend * _MOST_SECANT), bend)
        return weight, slope + weight * (x + self.first)


def _coefficient_lines(layout: Layout, population: Array) -> tuple[Array, Array]:
    coefficients = layout.form.coefficients
    exact = coefficients.precision, coefficients.precision * (coefficients.mean - layout.origin)
    if coefficients.is_gaussian.all():
        return exact
    values, step, line = layout.coefficients_at(population), 0.1 / np.sqrt(coefficients.precision), _Line()
    below, at, above = (coefficients.log_priors(values + sign * step) for sign in (-1, 0, 1))
    line.add(values - layout.origin, (above - below) / (2 * step), np.abs(2 * at - above - below) / step**2)
    weight, pull = np.where(coefficients.is_gaussian, exact, line.fitted())
    return weight, pull


def own_log_density(layout: Layout, eta: Array, own: Array) -> Array:
    """As a function of the family's own parameters, which are (chain, coordinate)."""
    family = Family(layout, own)
    return family.rows.log_terms(np.broadcast_to(eta, (len(own), layout.row_count))).sum(axis=1) + family.beside


def _own_curvature(layout: Layout, state: State) -> tuple[Array, Array]:
    """The columns of the family's own parameters, and the part of their precision that the rows then lack."""
    likelihood, size = layout.form.likelihood, len(layout.own)
    eta, hyper = layout.predictor(state), layout.hyper_at(state[-1])
    columns, bend = np.zeros((size, layout.row_count)), np.zeros(layout.row_count)
    if not layout.is_own_apart:
        _, slope, bends = likelihood.given(hyper).expansion(eta)
        steps, bend = _SLOPE_STEP * np.eye(hyper.shape[1])[layout.own], bends.mean(axis=0)
        cross = [np.mean(slope - likelihood.given(hyper + step).expansion(eta)[1], axis=0) for step in steps]
        columns = np.where(bend > 1e-8 * bend.mean(), cross / bend / _SLOPE_STEP, 0)
    own = hyper[:, layout.own]
    at = own_log_density(layout, eta, own)
    whole = slope_and_bend(lambda step: own_log_density(layout, eta, own + _BEND_STEP * step) - at, size)[1]
    whole = whole.mean(axis=0) / _BEND_STEP**2
    values, vectors = np.linalg.eigh(np.nan_to_num(whole - (columns * bend) @ columns.T))
    return columns, (vectors * np.abs(values)) @ vectors.T
