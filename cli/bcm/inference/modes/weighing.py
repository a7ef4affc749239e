"""How much of the posterior each mode holds. Height says little of it, and curvature not always enough."""

from typing import NamedTuple

import numpy as np

from bcm.inference.cost import CostedDensity
from bcm.inference.modes.newton import Mode
from bcm.numerics.arrays import Array
from bcm.numerics.special import log_sum_exp
from bcm.numerics.student_mixture import StudentMixture
from bcm.numerics.weights import efficiency

NEGLIGIBLE_SHARE = 1e-3  # chosen: four of the default draws
_OUT_OF_THE_RUNNING = 16.0
"""With so much less log mass by the quadratic approximation, a mode is not weighed more carefully."""
_ROUNDS, _ROUND_WORK = 3, 2e7  # chosen budgets
_LEAST_EFFICIENCY = 0.03  # chosen: about 100 effective draws of the most that are taken
_ROUGH_MARGIN = 100
"""How far out the quadratic approximation is allowed to be, where importance sampling cannot check it."""
_MULTIPLES = 2.0 ** np.arange(-12, 25)  # of a conditional sd, chosen to span any width


class Masses(NamedTuple):
    modes: list[Mode]
    """Those that matter, heaviest first."""
    shares: Array
    mixture: StudentMixture
    """Around each of them, in order, and then around lesser ones."""


@np.errstate(all="ignore")
def weigh(density: CostedDensity, modes: list[Mode], is_rough: bool, rng: np.random.Generator) -> Masses:
    """If `is_rough`, the density only resembles the posterior, and every mode in the running is kept."""
    roots = np.array([_root(density, mode) if modes[1:] else mode.curvature.root for mode in modes])
    rough = np.array([mode.log_density for mode in modes]) + np.linalg.slogdet(roots)[1]
    running = np.argsort(-rough)[: max(1, np.sum(rough > rough.max() - _OUT_OF_THE_RUNNING * (1 + is_rough)))]
    modes, roots, rough = [modes[at] for at in running], roots[running], np.exp(rough[running] - rough.max())
    mixture = StudentMixture.around(np.array([mode.point for mode in modes]), roots, rough**0.3)  # a chosen flattening
    if is_rough or len(modes) == 1:
        return Masses(modes, np.full(len(modes), 1 / len(modes)), mixture)
    count = density.affordable(_ROUND_WORK, 200, 4000)  # chosen limits
    for remaining in reversed(range(_ROUNDS)):
        points, log_weights = mixture.weighed(density.log_density, count, rng)
        if remaining and efficiency(log_weights) * count > 3 * density.size:
            mixture = mixture.adapted(points, log_weights, move=True)
    shares, least = np.exp(mixture.log_claims(points) + log_weights - log_sum_exp(log_weights)).sum(1), NEGLIGIBLE_SHARE
    if not efficiency(log_weights) > _LEAST_EFFICIENCY:
        shares, least = np.fmax(shares, rough / rough.sum()), least / _ROUGH_MARGIN
    order = np.argsort(-shares)
    # Many slight modes can add up to something.
    matter = order[np.cumsum(shares[order][::-1])[::-1] > least]
    return Masses([modes[at] for at in matter], shares[matter] / shares.sum(), mixture.of_modes(order))


def _root(density: CostedDensity, mode: Mode) -> Array:
    """Of a covariance that describes the mode. At a kink, a step or a plateau, it is from where the density falls."""
    if mode.is_sound and not mode.misleading().any():
        return mode.curvature.root
    widths = []
    for axis in np.diag(np.minimum(mode.curvature.scales, 1 + np.abs(mode.point))):
        offsets = axis[:, None] * np.concatenate([[0], _MULTIPLES, -_MULTIPLES])
        heights = density.log_density(mode.point[:, None] + offsets)
        is_within = np.logical_and.accumulate(heights[1:].reshape(2, -1) > heights[0] - 1, axis=1)
        widths.append(axis.max() * _MULTIPLES[np.maximum(is_within.sum(axis=1) - 1, 0)].mean())
    return np.diag(widths)
