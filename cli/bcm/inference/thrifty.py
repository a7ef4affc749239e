"""The mode search where each gradient factorises a large matrix, so that none can be wasted."""

import numpy as np

from bcm.inference.concavity import Role
from bcm.inference.modes import coordinate_roles, find_modes
from bcm.inference.newton import Curvature, Mode
from bcm.inference.posterior import generator
from bcm.inference.settings import Settings
from bcm.inference.starts import prior_points
from bcm.inference.target import Target
from bcm.model.evaluation.batches import largest_matrix
from bcm.numerics.arrays import Array

_COSTLY_CELLS = 250**2
_STARTS = 3
_MOST_STEPS = 80
_CLOSE_ENOUGH = 0.01
"""Squared distance to the mode, in standard deviations."""


def thrifty_modes(target: Target, settings: Settings) -> list[Mode]:
    """Climbs from the best few of some prior draws, and leaves off where an earlier climb has ended.

    The usual search is made unless they all end in one place. The curvature is rough, and Newton steps must follow.
    """
    bound = target.coordinates.bound
    is_cheap = largest_matrix(bound, (e for f in bound.model.factors for e in f.expressions)) < _COSTLY_CELLS
    if settings.init or is_cheap or Role.BENT in coordinate_roles(target):
        return find_modes(target, settings)
    candidates = prior_points(target.coordinates, generator(settings.seed, "starts"))
    first, *others = candidates[np.argsort(-target.coordinates.log_density(candidates.T))[:_STARTS]]
    best = _ascend(target, first)
    if best and all(_ascend(target, start, best) is best for start in others):
        return [best]
    return find_modes(target, settings)


def _ascend(target: Target, point: Array, known: Mode | None = None) -> Mode | None:
    """BFGS, with steps of at most 1 in any coordinate. None if it does not arrive."""
    (value,), (gradient,) = target.session.gradients(point[None])
    inverse = known.curvature.root @ known.curvature.root.T if known else np.eye(len(point))
    for step in range(_MOST_STEPS if np.isfinite(value) else 0):
        if known and known.curvature.distance(point - known.point) < 2:
            return known
        move = inverse @ gradient
        if gradient @ move < _CLOSE_ENOUGH and step > len(point):
            return Mode(point, float(value), Curvature(np.linalg.inv(inverse)), True, np.zeros(len(point), dtype=bool))
        move /= max(1, np.abs(move).max())
        for _ in range(8):
            (reached,), (slope,) = target.session.gradients((point + move)[None])
            if reached > value:
                break
            move /= 4
        else:
            return None
        change = gradient - slope
        if (bend := move @ change) > 0:
            if not (step or known):
                inverse *= 10 * bend / (change @ change)
            mixing = np.eye(len(point)) - np.outer(move, change) / bend
            inverse = mixing @ inverse @ mixing.T + np.outer(move, move) / bend
        point, value, gradient = point + move, reached, slope
    return None
