"""Which unknowns of a multilevel form are inner and which outer, and where each lies in their vectors."""

import itertools
from functools import cached_property

import numpy as np

from bcm.errors import InputError
from bcm.model.evaluation.coordinates import from_interval, to_interval
from bcm.model.multilevel.form import Form
from bcm.numerics.arrays import Array
from bcm.numerics.sparse_cholesky import Elimination
from bcm.numerics.sparse_pattern import Block, Pairs, Pattern

MOST_DENSE = 6000
"""A chosen budget: a matrix of 290 MB, which takes seconds to factorise, and that hundreds of times."""


class Layout:
    """An outer point is the hyperparameters, and then the `held` coefficients on the unconstrained scale."""

    def __init__(self, form: Form, held: Array) -> None:
        self.form, self.held = form, held
        self.size = form.hyper.size + int(held.sum())
        self.used, blocks = [], []
        for term in form.terms:
            used, codes = np.unique(term.codes, return_inverse=True)
            self.used.append(used)
            blocks.append(Block(codes, len(used), term.values))
        self.pattern = Pattern([*blocks, Block(np.zeros(len(form.offset), np.intp), 1, form.design[:, ~held])])
        if (dense := self.pattern.size - self.pattern.core.start) > MOST_DENSE:
            message = f"{dense:,} effects are crossed with the most numerous ones, and {MOST_DENSE:,} is the most"
            raise InputError(f"{message} for a nested approximation", "use --method sample.")
        self.plan, self.held_design = Elimination(self.pattern), form.design[:, held]
        self.is_exact = form.coefficients.is_gaussian[~held]
        """Which of the inner coefficients' priors are normal curves already."""
        self.limits = form.coefficients.lower[held], form.coefficients.upper[held]

    @property
    def names(self) -> list[str]:
        """The parameter that each outer coordinate belongs to."""
        slices = self.form.hyper.coordinates.slices
        own = [name for name, at in slices.items() for _ in range(at.start, at.stop)]
        return own + list(itertools.compress(self.form.coefficients.owners, self.held))

    def hyper(self, points: Array) -> Array:
        return points[:, : self.form.hyper.size]

    def held_values(self, points: Array) -> tuple[Array, Array]:
        """With the log Jacobian of each."""
        return to_interval(points[:, self.form.hyper.size :], *self.limits)

    def points(self, hyper: Array, coefficients: Array) -> Array:
        return np.hstack([hyper, from_interval(coefficients[:, self.held], *self.limits)])

    def coefficients(self, points: Array, inner: Array | float) -> Array:
        """All of them, given the inner ones."""
        both = np.empty((len(points), len(self.held)))
        both[:, self.held], both[:, ~self.held] = self.held_values(points)[0], inner
        return both

    def inner_coefficients(self, inner: Array) -> Array:
        return inner[:, self.pattern.slices[-1]]

    def effects(self, inner: Array) -> list[Array]:
        """Of the levels that have rows."""
        blocks, slices = self.pattern.blocks, self.pattern.slices
        return [inner[:, slices[at]].reshape(len(inner), blocks[at].levels, -1) for at in self.pattern.places[:-1]]

    def named(self, points: Array, inner: Array, rng: np.random.Generator | None) -> dict[str, Array]:
        """Levels with no rows are drawn from their prior, or else are at its mean."""
        hyper, effects = self.hyper(points), self.effects(inner)
        for at, (term, used) in enumerate(zip(self.form.terms, self.used, strict=True)):
            if len(used) < term.levels:
                shape = (len(points), term.levels, term.values.shape[1])
                whole = rng.standard_normal(shape) @ term.root(hyper).mT if rng else np.zeros(shape)
                whole[:, used], effects[at] = effects[at], whole
        return self.form.named(hyper, self.coefficients(points, self.inner_coefficients(inner)), effects)

    def crossed(self, weights: Array) -> Pairs:
        """A' W A. Under a Gaussian likelihood with one scale, that is always a multiple of one matrix."""
        if self.form.likelihood.has_common_scale:
            precision = weights[:, 0] / self.form.likelihood.weight[0]
            return {pair: part * precision for pair, part in self._unit_crossed.items()}
        return self.pattern.crossed(weights)

    @cached_property
    def _unit_crossed(self) -> Pairs:
        return self.pattern.crossed(self.form.likelihood.weight[None])
