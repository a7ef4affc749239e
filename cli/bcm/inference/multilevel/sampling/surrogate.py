"""A Gaussian that stands in for all but the effects' priors. It shapes proposals, so its errors cost only speed.

Row i's term is `x (pull[i] - weight[i] x / 2)`, where x is its predictor. The family's own parameters enter x through
columns of their own, chosen to give the right cross derivatives: for ordered outcomes, raising every cutpoint is
then the same as lowering an intercept.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from bcm.inference.multilevel.sampling.elimination import Stage
from bcm.inference.multilevel.sampling.layers import Layer
from bcm.inference.multilevel.sampling.layout import Layout
from bcm.model.multilevel.likelihood import Rows
from bcm.numerics.arrays import Array
from bcm.numerics.differences import slope_and_bend

State = Sequence[Array]
"""The effects of each layer, for some chains."""
_SLOPE_STEP, _BEND_STEP = 1e-6, 1e-4
"""Of differences in parameters that are logs or on a link's scale, which balance rounding against truncation."""
_MOST_SECANT = 3
"""Chosen: a regression on a few states is kept within this factor of the mean curvature."""


class Quadratic(NamedTuple):
    """x' pull - x' precision x / 2."""

    precision: Array
    pull: Array


class Surrogate:
    def __init__(self, layout: Layout, weight: Array, pull: Array, own_columns: Array, population: Quadratic) -> None:
        self.layout, self.own_columns, self.population = layout, own_columns, population
        self._half_weight, self._pull = weight / 2, pull
        self.layers = layers = [*layout.layers, Layer(layout.everyone, np.vstack([layout.form.design.T, own_columns]))]
        nesting, centred = layout.nesting, pull - weight * layout.offset
        self._linear = [layer.totals(centred) for layer in layers]
        self._squares = np.sum(centred**2 / weight, where=weight > 0)
        self._tables = {
            (a, b): pairs.tabulated(layers[a], layers[b], weight) for (a, b), pairs in nesting.pairings.items()
        }
        self.stages = [[self._stage(path.layers[at:]) for at in range(len(path.layers))] for path in layout.paths]
        self._matrices: dict[tuple[int, int], Any] = {}
        for (a, b), pairs in nesting.pairings.items():
            if any((a in path.layers) != (b in path.layers) for path in layout.paths):
                self._matrices[a, b] = matrix = pairs.as_matrix(self._tables[a, b])
                self._matrices[b, a] = matrix.T

    def _stage(self, onward: tuple[int, ...]) -> Stage:
        first, parents = onward[0], self.layout.nesting.parents
        return Stage.of(first, [self._tables[first, b] for b in onward], [parents(first, b) for b in onward[1:]])

    def linear_terms(self, path: Sequence[int], effects: State) -> list[Array]:
        """Of the path's layers, given the effects of all others."""
        count = effects[0].shape[1]
        others = {b: _as_columns(own) for b, own in enumerate(effects) if b not in path}
        terms = []
        for a in path:
            width, _, levels = self._linear[a].shape
            taken = sum((self._matrices[a, b] @ own for b, own in others.items()), np.zeros((width * levels, count)))
            terms.append(self._linear[a] - taken.reshape(width, levels, count).swapaxes(1, 2))
        return terms

    def squares_without(self, path: Sequence[int], effects: State) -> Array:
        """The weighted sum of squared residuals, were the path's effects all zero."""
        total = np.full(effects[0].shape[1], self._squares)
        for (a, b), table in self._tables.items():
            if a in path or b in path:
                continue
            pairs = self.layout.nesting.pairings[a, b]
            if (a, b) in self._matrices:
                product = np.sum(_as_columns(effects[a]) * (self._matrices[a, b] @ _as_columns(effects[b])), axis=0)
            else:
                firsts, seconds = effects[a].take(pairs.firsts, axis=-1), effects[b].take(pairs.seconds, axis=-1)
                product = np.einsum("bap,acp,bcp->c", table, firsts, seconds)
            total += 2 * product if a != b else product - 2 * np.sum(effects[a] * self._linear[a], axis=(0, 2))
        return total

    def predictor(self, effects: State) -> Array:
        """With the part that stands for the family's own parameters."""
        total = np.tile(self.layout.offset, (effects[0].shape[1], 1))
        for layer, own in zip(self.layers, effects, strict=True):
            layer.add_to(total, own)
        return total

    def row_errors(self, rows: Rows, predictor: Array, population: Array) -> Array:
        """By how much each row's log likelihood exceeds its stand-in."""
        own = population[len(self.layout.origin) :, :, 0]
        errors = predictor * self._half_weight
        errors -= self._pull
        errors *= predictor
        errors += rows.log_terms(predictor - own.T @ self.own_columns if len(own) else predictor)
        return errors

    def population_error(self, rows: Rows | None, population: Array) -> Array:
        """The same for all that is not in a row, up to a constant."""
        layout, x = self.layout, population[..., 0].T
        if not len(layout.own) and layout.form.coefficients.is_gaussian.all():
            return np.zeros(len(x))
        true = _log_priors(layout, population).sum(axis=1)
        if rows and len(layout.own):
            true += rows.constant + layout.own_prior.log_prior(x[:, len(layout.origin) :])
        return true - np.sum(x * (self.population.pull - x @ self.population.precision / 2), axis=1)


def _as_columns(effects: Array) -> Array:
    return effects.swapaxes(1, 2).reshape(-1, effects.shape[1])


def _log_priors(layout: Layout, population: Array) -> Array:
    coefficients, values = layout.form.coefficients, layout.coefficients_at(population)
    if coefficients.is_gaussian.all():
        return -coefficients.precision * (values - coefficients.mean) ** 2 / 2
    return coefficients.log_priors(values)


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
        columns, population.precision[size:, size:] = _own_curvature(layout, states[-1])
    line = _Line()
    for state in states:
        eta, own = layout.predictor(state), state[-1][size:, :, 0].T
        _, slope, bend = likelihood.given(layout.hyper_at(state[-1])).expansion(eta)
        line.add(eta + own @ columns, slope, bend)
        if len(layout.own):
            rises = _own_density(layout, eta, own)
            slopes = np.column_stack([rises(_SLOPE_STEP * axis) for axis in np.eye(len(layout.own))]) / _SLOPE_STEP
            unexplained = slopes - slope @ columns.T + own @ population.precision[size:, size:]
            population.pull[size:] += unexplained.mean(axis=0) / len(states)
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


def _own_density(layout: Layout, eta: Array, own: Array) -> Callable[[Array], Array]:
    """How far the log density rises with a step in the family's own parameters."""

    def at(step: Array) -> Array:
        hyper = np.zeros((len(own), layout.form.hyper.size))
        hyper[:, layout.own] = own + step
        rows = layout.form.likelihood.given(hyper)
        return rows.log_terms(eta).sum(axis=1) + rows.constant + layout.own_prior.log_prior(own + step)

    start = at(np.zeros(own.shape[1]))
    return lambda step: at(step) - start


def _own_curvature(layout: Layout, state: State) -> tuple[Array, Array]:
    """The columns of the family's own parameters, and the part of their precision that the rows then lack."""
    likelihood, size = layout.form.likelihood, len(layout.own)
    eta, hyper = layout.predictor(state), layout.hyper_at(state[-1])
    _, slope, bend = likelihood.given(hyper).expansion(eta)
    steps = _SLOPE_STEP * np.eye(hyper.shape[1])[layout.own]
    cross = [np.mean(slope - likelihood.given(hyper + step).expansion(eta)[1], axis=0) / _SLOPE_STEP for step in steps]
    bend = bend.mean(axis=0)
    columns = np.where(bend > 1e-8 * bend.mean(), cross / bend, 0)
    rises = _own_density(layout, eta, hyper[:, layout.own])
    whole = slope_and_bend(lambda step: rises(_BEND_STEP * step), size)[1].mean(axis=0) / _BEND_STEP**2
    # Where the rows would overstate a parameter's precision, as with a count's dispersion, it is taken as orthogonal.
    columns[columns**2 @ bend > 1.01 * np.diag(whole)] = 0
    values, vectors = np.linalg.eigh(np.nan_to_num(whole - (columns * bend) @ columns.T))
    return columns, (vectors * np.abs(values)) @ vectors.T
