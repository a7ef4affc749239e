"""Rough modes, from which a warm-up starts: of the effects given their scales, and of each block of scales."""

from collections.abc import Callable
from functools import partial

import numpy as np

from bcm.inference.multilevel.sampling.elimination import effects_from
from bcm.inference.multilevel.sampling.layout import Layout
from bcm.inference.multilevel.sampling.matching import fitted_surrogate, own_log_density
from bcm.inference.multilevel.sampling.proposals import Proposal
from bcm.inference.multilevel.sampling.surrogate import State, Surrogate
from bcm.numerics.arrays import Array
from bcm.numerics.differences import slope_and_bend

# These are chosen for coordinates that are logs or on a link's scale, and affect only speed.
_MOST_STEPS = 40
_LONGEST_STEP, _LEAST_BEND, _DIFFERENCE = 2.0, 0.3, 1e-2
_LENGTHS = np.array([0, 0.03, 0.1, 0.3, 0.6, 1, 2, 4])
_CELLS_AT_ONCE = 2**18
_FAR, _LOG_LEAST_MASS, _LOG_MOST_WEIGHT = 5, np.log(1e-3), np.log(300)
"""Chosen: scales 150 times apart, the mass that any search for modes ignores, and a mode too seldom proposed."""


def conditional_mode(layout: Layout) -> tuple[Surrogate, State]:
    """Where the scales' coordinates are zero, by Newton steps in one path after another."""
    size, scales = len(layout.origin), [block.packed(np.zeros((block.size, 1)))[:, None] for block in layout.blocks]
    effects = [np.zeros((layer.width, 1, layer.levels)) for layer in layout.layers]
    effects.append(np.zeros((size + len(layout.own), 1, 1)))
    if len(layout.own):  # far from their mode, the density is not concave in these
        effects[-1][size:, 0, 0] = _peak(partial(_own_heights, layout), np.zeros(len(layout.own)))[0]
    height, surrogate = _log_density(layout, effects), fitted_surrogate(layout, [effects])
    for _ in range(_MOST_STEPS):
        start, effects, halvings = effects, list(effects), 0
        for at, (path, stages) in enumerate(zip(layout.paths, surrogate.stages, strict=True)):
            factor = surrogate.weigh(at, scales, surrogate.linear_terms(path.layers, effects))[0]
            means = effects_from(stages, [each[:, :, 0] for each in factor], [np.zeros(())] * len(stages), [])
            for layer, own in zip(path.layers, means, strict=True):
                effects[layer] = own
        if layout.is_quadratic:
            break
        while (reached := _log_density(layout, effects)) < height and (halvings := halvings + 1) < _MOST_STEPS:
            effects = [(old + new) / 2 for old, new in zip(start, effects, strict=True)]
        gain, height, surrogate = reached - height, reached, fitted_surrogate(layout, [effects])
        # A draw is lower than the mode by half the number of effects.
        if not gain * 4**halvings > 1 + sum(each.size for each in effects) / 20:
            break
    return surrogate, effects


def _own_heights(layout: Layout, points: Array) -> Array:
    """Where all effects and coefficients are zero."""
    own, step = points[..., 0].T, 1 + _CELLS_AT_ONCE // layout.row_count
    return np.concatenate(
        [own_log_density(layout, layout.offset, own[at : at + step]) for at in range(0, len(own), step)]
    )


def _log_density(layout: Layout, effects: State) -> float:
    population = effects[-1]
    in_order = layout.as_in_form([own.swapaxes(0, 1) for own in effects[:-1]])
    total = layout.form.log_density(layout.hyper_at(population), layout.coefficients_at(population), in_order)
    return float(np.fmax(total[0], -np.inf))


def normal_proposals(surrogate: Surrogate, effects: State, starts: list[Array]) -> tuple[list[Proposal], float]:
    """At each block's mode, given one chain's effects outside its path, and the greatest rise for each coordinate."""
    layout, proposals, most = surrogate.layout, [], 0.0
    scales = [block.packed(start[:, None])[:, None] for block, start in zip(layout.blocks, starts, strict=True)]

    for at, path in enumerate(layout.paths):
        linear = surrogate.linear_terms(path.layers, effects)
        for which in path.blocks:
            log_density = partial(surrogate.log_marginal, at, which, scales, linear, effects)
            mode, covariance, rise = _peak(log_density, starts[which])
            scales[which], most = layout.blocks[which].packed(mode[:, None])[:, None], max(most, rise / len(mode))
            proposals.append(Proposal.normal(mode, covariance))
    return proposals, most


def has_far_mode(surrogate: Surrogate, proposals: list[Proposal], effects: State) -> bool:
    """Whether climbs from much smaller and larger scales find mass that the proposals would miss.

    Where priors and data conflict, a large scale can explain away what a small one has the coefficients fit.
    """
    layout, medians = surrogate.layout, [proposal.median[:, None] for proposal in proposals]
    scales = [block.packed(median)[:, None] for block, median in zip(layout.blocks, medians, strict=True)]
    for at, path in enumerate(layout.paths):
        linear = surrogate.linear_terms(path.layers, effects)
        for which in path.blocks:
            log_density = partial(surrogate.log_marginal, at, which, scales, linear, effects)
            starts = medians[which].T + _FAR * layout.blocks[which].directions()
            modes, covariances, _ = map(np.array, zip(*(_peak(log_density, start) for start in starts), strict=True))
            heights = log_density(modes.T[..., None])[:, 0]
            masses, weights = (
                heights + np.linalg.slogdet(covariances)[1] / 2,
                heights - proposals[which].log_density(modes.T),
            )
            if np.any((masses > masses[0] + _LOG_LEAST_MASS) & (weights > weights[0] + _LOG_MOST_WEIGHT)):
                return True
    return False


def _peak(log_density: Callable[[Array], Array], point: Array) -> tuple[Array, Array, float]:
    """The mode, the covariance there, and the rise. The density takes points as (coordinate, point, 1)."""
    size, rise = len(point), 0.0
    axes = np.eye(size)
    probes = [np.zeros(size), *axes, *-axes, *(axes[i] + axes[j] for j in range(size) for i in range(j))]

    def heights(points: Array) -> Array:
        return np.fmax(log_density(points[..., None]).ravel(), -np.inf)

    for _ in range(_MOST_STEPS):
        around = heights(point[:, None] + _DIFFERENCE * np.transpose(probes))
        gains = dict(zip(map(tuple, probes), around - around[0], strict=True))
        slope, bend = slope_and_bend(lambda probe: gains[tuple(probe)], size)  # noqa: B023
        slope, bend = (np.where(np.isfinite(around).all(), each, 0) for each in (slope, bend))
        values, vectors = np.linalg.eigh(bend / _DIFFERENCE**2)
        covariance = (vectors / np.maximum(np.abs(values), _LEAST_BEND)) @ vectors.T
        step = covariance @ slope / _DIFFERENCE
        if step @ slope / _DIFFERENCE < 0.3:  # within about half an sd
            return point + step, covariance, rise
        tried = point[:, None] + np.outer(step / max(1, np.abs(step).max() / _LONGEST_STEP), _LENGTHS)
        reached = heights(tried)
        point, rise = tried[:, reached.argmax()], rise + reached.max() - reached[0]
        if not reached.argmax():
            break
    return point, covariance, rise
