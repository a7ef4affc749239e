"""Looking for further modes, as hard as the model's structure calls for and its cost allows."""

import numpy as np

from bcm.inference.cost import GRADIENTS_PER_CLIMB, ROUND_WORK, CostedDensity
from bcm.inference.modes.concavity import Role, parameter_roles
from bcm.inference.modes.newton import Mode
from bcm.inference.modes.peaks import Peaks
from bcm.inference.target import TargetDensity
from bcm.model.graph.systems import solutions_in
from bcm.model.queries.series import is_polynomial_recursion
from bcm.numerics.arrays import Array

_HELD_SHIFT = 5.0
"""A scale is held at 150 times its value, and at a 150th of it."""
_MOST_HELD_STEPS, FEWEST_HELD_SCALES = 8, 2  # chosen budgets


def affordable_climbs(density: CostedDensity, fewest: int = 2) -> int:
    return density.affordable(ROUND_WORK / GRADIENTS_PER_CLIMB / 4, fewest, 12)  # a chosen share of a round


@np.errstate(all="ignore")  # most of the points tried are absurd
def explore(peaks: Peaks, roles: Array, rng: np.random.Generator) -> int:
    """`roles` has one for each coordinate. Says how many modes a search of this size can be trusted to list."""
    target = peaks.target
    density = CostedDensity(target.coordinates)
    climbs = affordable_climbs(density)
    # The share of the work, like the steps in `_held`, is chosen.
    count = density.affordable(ROUND_WORK / GRADIENTS_PER_CLIMB / 10, FEWEST_HELD_SCALES, 4)
    scales = np.flatnonzero(roles == Role.SCALE)[:count]
    if hidden := {each.name for each in target.written.model.hidden}:
        from bcm.inference.modes.regrouping import search_groupings

        if not search_groupings(peaks, roles == Role.BENT, climbs, rng):
            return 0
        given = parameter_roles(target.written, given_hidden=True)
        if all(role < Role.BENT for name, role in given.items() if name not in hidden):
            return climbs
    best = peaks.modes[0]
    held = [_held(target, best, roles, at, shift) for at in scales for shift in (-_HELD_SHIFT, _HELD_SHIFT)]
    peaks.reach_from(peaks.unexplained(np.reshape(held, (-1, len(roles)))))
    # A polynomial in a few coefficients has no narrow modes for a screen to find.
    if solutions_in(target.coordinates.bound.model) or is_polynomial_recursion(target.written.model):
        from bcm.inference.modes.costly_search import search_by_climbs

        return climbs if search_by_climbs(peaks, roles, rng) else 0
    if roles.max() < Role.TAILED and not peaks.is_rugged:
        return climbs
    from bcm.inference.modes.wide_search import search_widely

    return climbs if search_widely(peaks, roles, climbs, rng) else 0


def _held(target: TargetDensity, mode: Mode, roles: Array, at: int, shift: float) -> Array:
    """A start at which all but the scales have been fitted to a far smaller or larger value of one scale.

    A small scale makes them follow the data, and a large one their priors. Where those conflict, each is a mode.
    """
    gradients, is_free = target.session.gradients, roles != Role.SCALE
    point, root = mode.point.copy(), mode.curvature.root * is_free[:, None]
    point[at] += shift
    (value,), (gradient,) = gradients(point[None])
    direction, last = np.zeros_like(point), 1.0
    for _ in range(min(_MOST_HELD_STEPS, is_free.sum())):  # conjugate gradients
        slope = gradient @ root
        direction, last = root @ slope + direction * (slope @ slope) / last, slope @ slope
        probe = direction / mode.curvature.distance(direction) if last > 0 else direction
        length = (gradient @ probe) / abs((gradient - gradients((point + probe)[None])[1][0]) @ probe)
        trials = point + np.array([[1], [0.2]]) * np.nan_to_num(length) * probe
        values, slopes = gradients(trials)
        if not values[best := int(np.argmax(values))] > value + 1e-6:  # chosen: no gain worth a step
            break
        point, value, gradient = trials[best], values[best], slopes[best]
    trials = np.tile(point, (8, 1))
    trials[:, at] = mode.point[at] + shift * np.linspace(0, 1.4, 8)
    return np.asarray(trials[np.argmax(gradients(trials)[0])])
