"""A Gaussian that stands in for all but the effects' priors. It shapes proposals, so its errors cost only speed.

Row i's term is `x (pull[i] - weight[i] x / 2)`, where x is its predictor. The family's own parameters enter x through
columns of their own, chosen to give the right cross derivatives: for ordered outcomes, raising every cutpoint is
then the same as lowering an intercept.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bcm.inference.multilevel.sampling.elimination import Factor, Stage, eliminate
from bcm.inference.multilevel.sampling.layers import Layer
from bcm.inference.multilevel.sampling.layout import Layout
from bcm.model.multilevel.likelihood import Rows
from bcm.numerics.arrays import Array

State = Sequence[Array]
"""The effects of each layer, for some chains."""
LARGEST_LOG = 1e12
"""Of a path's integral. It cancels against other terms, and beyond this its rounding would exceed 1e-4."""
_CELLS_AT_ONCE = 2**18


class Quadratic(NamedTuple):
    """x' pull - x' precision x / 2."""

    precision: Array
    pull: Array


class Surrogate:
    def __init__(self, layout: Layout, weight: Array, pull: Array, own_columns: Array, population: Quadratic) -> None:
        self.layout, self.own_columns, self.population = layout, own_columns, population
        self._half_weight, self._pull, self._has_columns = weight / 2, pull, own_columns.any()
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

    def weigh(self, path: int, scales: Sequence[Array], linear: list[Array]) -> tuple[Factor, Array]:
        """Eliminates a path. `scales` has each block's packed candidates."""
        layout = self.layout
        priors = layout.fixed_priors | {len(layout.layers): self.population.precision[..., None, None, None]}
        for block, packed in zip(layout.blocks, scales, strict=True):
            priors |= block.priors(packed)
        return eliminate(
            self.stages[path], linear, priors, self.noise(scales), self.population.pull[:, None, None, None]
        )

    def noise(self, scales: Sequence[Array]) -> Array | None:
        """A Gaussian outcome's precision, if that is in a block."""
        packed = zip(self.layout.blocks, scales, strict=True)
        return next((block.noise(own) for block, own in packed if block.has_noise), None)

    def weigh_block(
        self, path: int, which: int, scales: Sequence[Array], linear: list[Array], effects: State
    ) -> tuple[Factor, Array]:
        """The same, with the whole log weight of each candidate for one block."""
        block, (factor, log_weights) = self.layout.blocks[which], self.weigh(path, scales, linear)
        log_weights = np.where(log_weights < LARGEST_LOG, log_weights + scales[which][block.size], -np.inf)
        if block.has_noise:
            squares = self._squares_without(self.layout.paths[path].layers, effects)
            log_weights -= block.noise(scales[which])[..., 0] * squares / 2
        return factor, np.fmax(log_weights, -np.inf)

    def log_marginal(
        self, path: int, which: int, scales: Sequence[Array], linear: list[Array], effects: State, points: Array
    ) -> Array:
        """The same weight, of any number of unpacked points as (coordinate, candidate, chain)."""
        packed = self.layout.blocks[which].packed(points.reshape(len(points), -1)).reshape(-1, *points.shape[1:])
        step = 1 + _CELLS_AT_ONCE // (points.shape[2] * sum(stage.table.size for stage in self.stages[path]) + 1)
        parts = np.split(packed, range(step, packed.shape[1], step), axis=1)
        tried = ([*scales[:which], part, *scales[which + 1 :]] for part in parts)
        return np.concatenate([self.weigh_block(path, which, each, linear, effects)[1] for each in tried])

    def _squares_without(self, path: Sequence[int], effects: State) -> Array:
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
        errors += rows.log_terms(predictor - own.T @ self.own_columns if self._has_columns else predictor)
        return errors

    def population_error(self, population: Array) -> Array:
        """The same for the priors of the last layer, but without `Family.beside`."""
        layout, x = self.layout, population[..., 0].T
        if not len(layout.own) and layout.form.coefficients.is_gaussian.all():
            return np.zeros(len(x))
        true = _log_priors(layout, population).sum(axis=1)
        return true - np.sum(x * (self.population.pull - x @ self.population.precision / 2), axis=1)


def _as_columns(effects: Array) -> Array:
    return effects.swapaxes(1, 2).reshape(-1, effects.shape[1])


def _log_priors(layout: Layout, population: Array) -> Array:
    coefficients, values = layout.form.coefficients, layout.coefficients_at(population)
    if coefficients.is_gaussian.all():
        return -coefficients.precision * (values - coefficients.mean) ** 2 / 2
    return coefficients.log_priors(values)
