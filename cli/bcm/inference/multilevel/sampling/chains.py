"""Chains that advance in the same arrays, by Metropolis steps whose proposals leave the surrogate's posterior as it is.

Each proposal is therefore accepted by how much it raises the surrogate's error. A sweep takes each path in turn,
given the effects outside it:

1. Each block of scales is chosen among candidates, with the path's effects integrated out. The effects follow with
   their standardised residuals kept, or drawn anew in the layers where the surrogate is nearly right.
2. In each other layer all levels get new residuals, which are accepted level by level.

For a Gaussian outcome the surrogate is exact, so that the first step is all, and no row is touched.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bcm.inference.multilevel.sampling.blocks import Block
from bcm.inference.multilevel.sampling.elimination import Factor, chosen, effects_from, standardised
from bcm.inference.multilevel.sampling.layout import Family, Layout
from bcm.inference.multilevel.sampling.proposals import Proposal, student_draws, student_log_density
from bcm.inference.multilevel.sampling.surrogate import LARGEST_LOG, State, Surrogate
from bcm.numerics.arrays import Array

_CELLS_AT_ONCE = 2**18
"""Of packed candidates, which are drawn for many sweeps in one go."""
_FEW_ROWS, _WALKING_SHARE = 300, 0.5
"""Chosen: with so few rows the coefficients' tails can be far from Gaussian, and this share of sweeps walks."""


class FellShort(Exception):
    """The block sampler ran, and its draws are not to be used."""


class Tuning(NamedTuple):
    surrogate: Surrogate
    proposals: list[Proposal]
    tries: list[int]
    """For each block, the candidates of one chain in one sweep."""
    redrawn: frozenset[tuple[int, int]]
    """The stages, by path and position, that get new residuals in the first step."""

    def redraws(self, path: int, position: int) -> bool:
        return self.surrogate.layout.is_quadratic or (path, position) in self.redrawn


class Place(NamedTuple):
    """All that some chains need to go on from, in any process."""

    effects: list[Array]
    scales: list[Array]
    """Of each block, packed, as a single candidate."""
    rng: np.random.Generator

    @classmethod
    def first(cls, layout: Layout, start: State, count: int, rng: np.random.Generator) -> "Place":
        """All begin at one chain's effects, and where the scales' coordinates are zero."""
        scales = [block.packed(np.zeros((block.size, count)))[:, None] for block in layout.blocks]
        return cls([own.repeat(count, axis=1) for own in start], scales, rng)


Changes = dict[tuple[int, int], list[Array]]
"""For each stage's own steps, the sum over its levels of the squared change in the surrogate's error."""


class _Errors(NamedTuple):
    """The surrogate's, at some effects."""

    predictor: Array
    by_row: Array
    beside: Array

    @property
    def total(self) -> Array:
        return self.by_row.sum(axis=1) + self.beside


class Chains:
    def __init__(self, tuning: Tuning, place: Place, sweeps: int) -> None:
        """For so many sweeps."""
        self.tuning, self.surrogate, layout = tuning, tuning.surrogate, tuning.surrogate.layout
        self.layout, self.count, self.rng = layout, place.effects[0].shape[1], place.rng
        self.effects, self.scales, self.changes = list(place.effects), list(place.scales), Changes()
        self._family: Family | None = None
        self._each = np.arange(self.count)
        self._candidates = [self._stream(at, sweeps) for at in range(len(layout.blocks))]
        for at, (block, proposal) in enumerate(zip(layout.blocks, tuning.proposals, strict=True)):
            points = self.scales[at][: block.size, 0]
            self.scales[at] = _weighed(block, points, proposal.log_density(points))[:, None]
        predictor = np.empty((self.count, 0)) if layout.is_quadratic else self.surrogate.predictor(self.effects)
        self._errors = self._errors_at(predictor, self.effects[-1])

    @property
    def place(self) -> Place:
        return Place(self.effects, self.scales, self.rng)

    def _stream(self, at: int, sweeps: int) -> Iterator[Array]:
        block, proposal, tries = self.layout.blocks[at], self.tuning.proposals[at], self.tuning.tries[at]
        sweeps = min(sweeps, 1 + _CELLS_AT_ONCE // (self.scales[at].size * tries))
        while True:
            packed = _weighed(block, *proposal.draw(sweeps * tries * self.count, self.rng))
            yield from packed.reshape(-1, sweeps, tries, self.count).swapaxes(0, 1)

    def hyper(self) -> Array:
        hyper = self.layout.hyper_at(self.effects[-1])
        for block, packed in zip(self.layout.blocks, self.scales, strict=True):
            hyper[:, block.positions] = packed[: block.size, 0].T
        return hyper

    def sweep(self, is_forced: bool = False) -> State:
        """If `is_forced`, new scales are always accepted, which is for a warm-up alone."""
        for at, stages in enumerate(self.surrogate.stages):
            factor = self._move_scales(at, is_forced)
            for position in range(len(stages)):
                if not self.tuning.redraws(at, position):
                    self._move_levels(at, position, factor)
        if self.layout.is_own_apart:
            self._move_own(factor[-1])
        if not self.layout.is_quadratic and self.layout.row_count <= _FEW_ROWS and self.rng.random() < _WALKING_SHARE:
            self._walk()
        return list(self.effects)

    def _move_scales(self, at: int, is_forced: bool) -> Factor:
        """Returns the factor at the scales that the chains end with, as far as a later step needs it."""
        path, stages, scales = self.layout.paths[at], self.surrogate.stages[at], list(self.scales)
        linear, factors = self.surrogate.linear_terms(path.layers, self.effects), []
        # Either order is as likely, so that the proposal is reversible.
        for block in path.blocks[:: -1 if self.rng.random() < 0.5 else 1]:
            scales[block] = candidates = np.concatenate([scales[block], next(self._candidates[block])], axis=1)
            factor, log_weights = self.surrogate.weigh_block(at, block, scales, linear, self.effects)
            picks = _picked(log_weights, self.rng)
            scales[block] = candidates[:, picks, self._each][:, None]
            factors.append(factor)
        old = [each[:, :, 0] for each in (factors[0] if factors else self.surrogate.weigh(at, scales, linear)[0])]
        new = chosen(factors[-1], picks) if factors else old
        redrawn = [self.tuning.redraws(at, position) for position in range(len(stages))]
        if not (factors or any(redrawn)):
            return old
        effects = [self.effects[layer] for layer in path.layers]
        residuals = [
            self.rng.standard_normal(own.shape) if is_redrawn else standardised(stages, old, effects, position)
            for position, (own, is_redrawn) in enumerate(zip(effects, redrawn, strict=True))
        ]
        moved = self._keeping_own(effects_from(stages, new, residuals, []))
        accepted = self._offer(path.layers, moved, np.inf if is_forced else 0)[0]
        for block in path.blocks:
            self.scales[block] = np.where(accepted, scales[block], self.scales[block])
        if accepted.all() or all(redrawn):
            return new
        return [np.where(accepted[:, None], *pair) for pair in zip(new, old, strict=True)]

    def _move_levels(self, at: int, position: int, factor: Factor) -> None:
        """The levels below keep their residuals, and so follow their ancestor."""
        layers, stages = self.layout.paths[at].layers, self.surrogate.stages[at]
        effects = [self.effects[layer] for layer in layers]
        *below, old = (standardised(stages, factor, effects, each) for each in range(position + 1))
        holds_own = self.layout.is_own_apart and position == len(stages) - 1
        new, log_odds = self._renewed(old, slice(len(self.layout.origin) if holds_own else None))
        moved = effects_from(stages, factor, [*below, new], effects[position + 1 :])
        if stages[position].levels == 1:
            gains = self._offer(layers, self._keeping_own(moved), log_odds[:, 0])[1][:, None]
        else:
            rows, before = self.surrogate.layers[layers[position]].rows, self._errors
            predictor = self._shifted(layers[: position + 1], moved)
            by_row = self.surrogate.row_errors(self._family_at(effects[-1]).rows, predictor, self.effects[-1])
            gains = rows.sums(by_row - before.by_row)
            accepted = gains + log_odds > -self.rng.standard_exponential(gains.shape)
            for each, stage in enumerate(stages[: position + 1]):
                own = accepted if each == position else stage.parents[position - each - 1].spread(accepted)
                self.effects[stage.layer] = np.where(own, moved[each], effects[each])
            rejected = np.flatnonzero(rows.spread(~accepted))
            predictor.put(rejected, before.predictor.take(rejected))
            by_row.put(rejected, before.by_row.take(rejected))
            self._errors = before._replace(predictor=predictor, by_row=by_row)
        self.changes.setdefault((at, position), []).append(np.sum(gains**2, axis=1))

    def _walk(self) -> None:
        """A short step of the coefficients. Fresh draws alone stick in a tail that is heavier than their own."""
        at, stages = len(self.layout.paths) - 1, self.surrogate.stages[-1]
        layers = self.layout.paths[at].layers
        weighed, _ = self.surrogate.weigh(at, self.scales, self.surrogate.linear_terms(layers, self.effects))
        factor, effects = [each[:, :, 0] for each in weighed], [self.effects[layer] for layer in layers]
        *below, old = (standardised(stages, factor, effects, each) for each in range(len(stages)))
        new, part = old.copy(), slice(len(self.layout.origin) if self.layout.is_own_apart else None)
        if size := len(old[part]):
            new[part] += self.rng.standard_normal(old[part].shape) * 2.4 / size**0.5  # Roberts et al. (1997)
            moved = self._keeping_own(effects_from(stages, factor, [*below, new], []))
            self._offer(layers, moved, np.sum(old**2 - new**2, axis=(0, 2)) / 2)

    def _move_own(self, columns: Array) -> None:
        """Of the family's own parameters, which the surrogate takes to be independent of all else."""
        stages, population, size = self.surrogate.stages[-1][-1:], self.effects[-1], len(self.layout.origin)
        new, log_odds = self._renewed(standardised(stages, [columns], [population], 0), slice(size, None))
        (moved,) = effects_from(stages, [columns], [new], [])
        self._offer([stages[0].layer], [np.concatenate([population[:size], moved[size:]])], log_odds[:, 0])

    def _keeping_own(self, moved: list[Array]) -> list[Array]:
        if self.layout.is_own_apart:
            moved[-1][len(self.layout.origin) :] = self.effects[-1][len(self.layout.origin) :]
        return moved

    def _renewed(self, residuals: Array, part: slice) -> tuple[Array, Array]:
        """With a part drawn from a Student-t, and the log odds of that. Its tails reach levels that are all zeros."""
        new, size = residuals.copy(), len(residuals[part])
        new[part] = student_draws(self.rng, new[part].shape)
        after, before = (np.einsum("k...,k...->...", each[part], each[part]) for each in (new, residuals))
        return new, student_log_density(before, size) - student_log_density(after, size) - (after - before) / 2

    def _offer(self, layers: Sequence[int], moved: Sequence[Array], log_odds: Array | float) -> tuple[Array, Array]:
        """Which chains take these effects of a whole path, and by how much each would raise the surrogate's error."""
        before = self._errors
        after = before if self.layout.is_exact else self._errors_at(self._shifted(layers, moved), moved[-1])
        gains = after.total - before.total
        accepted = gains + log_odds > -self.rng.standard_exponential(self.count)
        if not accepted.all():
            moved = [np.where(accepted[:, None], own, self.effects[at]) for at, own in zip(layers, moved, strict=True)]
            for new, old in zip(after, before, strict=True):
                new[~accepted] = old[~accepted]
        for layer, own in zip(layers, moved, strict=True):
            self.effects[layer] = own
        self._errors = after
        return accepted, gains

    def _shifted(self, layers: Sequence[int], moved: Sequence[Array]) -> Array:
        predictor = self._errors.predictor.copy()
        for layer, own in zip(() if self.layout.is_quadratic else layers, moved, strict=False):
            self.surrogate.layers[layer].add_to(predictor, own - self.effects[layer])
        return predictor

    def _family_at(self, population: Array) -> Family:
        """The last one is kept, since it serves for as long as the family's own parameters stay as they are."""
        own = population[len(self.layout.origin) :, :, 0].T
        if not (self._family and (own == self._family.own).all()):
            self._family = Family(self.layout, own)
        return self._family

    def _errors_at(self, predictor: Array, population: Array) -> _Errors:
        by_row, beside = predictor, self.surrogate.population_error(population)
        if not self.layout.is_quadratic:
            family = self._family_at(population)
            by_row, beside = self.surrogate.row_errors(family.rows, predictor, population), beside + family.beside
        return _Errors(predictor, by_row, beside)


def require_digits(surrogate: Surrogate, place: Place) -> None:
    """Rounding could pass for information, as with collinear columns under flat priors, or almost no noise."""
    noise = surrogate.noise(place.scales)
    for at, path in enumerate(surrogate.layout.paths):
        factor, log_integral = surrogate.weigh(at, place.scales, surrogate.linear_terms(path.layers, place.effects))
        pivots, table = (
            np.einsum("kk...->k...", each[: each.shape[1]]) for each in (factor[-1], surrogate.stages[at][-1].table)
        )
        is_firm = (pivots**2 * LARGEST_LOG > table * (1 if noise is None else noise)).all(axis=(0, -1))
        if not np.any(is_firm & (log_integral < LARGEST_LOG / 10)):
            raise FellShort("its sums of squares were losing their digits")


def _weighed(block: Block, points: Array, log_proposal: Array) -> Array:
    packed = block.packed(points)
    packed[block.size] -= log_proposal
    return packed


def _picked(log_weights: Array, rng: np.random.Generator) -> Array:
    """For each chain another candidate than the first, which is its own, or else that (Liu, Liang and Wong 2000)."""
    weights = np.exp(log_weights - log_weights.max(axis=0))
    reached, (where, whether) = weights[1:].cumsum(axis=0), rng.random((2, weights.shape[1]))
    picks = 1 + (reached < where * reached[-1]).sum(axis=0)
    rest = reached[-1] - weights[picks, np.arange(len(picks))] + weights[0]
    return picks * (whether * rest < reached[-1])
