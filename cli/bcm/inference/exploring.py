"""Looking for further modes, as hard as the model's structure calls for and its cost allows."""

import numpy as np

from bcm.inference.concavity import Role
from bcm.inference.cost import CostedDensity
from bcm.inference.newton import Mode
from bcm.inference.peaks import Peaks
from bcm.inference.screening import Screen
from bcm.inference.target import Target
from bcm.model.arguments import Array

_GLANCE_WORK, _ROUND_WORK = 2e6, 6e7
"""In cells, of which NumPy computes some 400 million a second."""
_GRADIENTS_PER_CLIMB = 50
_MOST_ROUNDS = 6
_MOST_VARIED = 12
_HELD_SHIFT = 5.0
"""A scale is held at 150 times its value, and at a 150th of it."""
_MOST_HELD_STEPS = 8


@np.errstate(all="ignore")  # most of the points tried are absurd
def explore(peaks: Peaks, roles: Array, rng: np.random.Generator) -> int:
    """`roles` has one for each coordinate. Says how many modes a search of this size can be trusted to list."""
    target = peaks.target
    density = CostedDensity(target.coordinates)
    climbs = density.affordable(_ROUND_WORK / _GRADIENTS_PER_CLIMB / 4, 2, 12)
    scales = np.flatnonzero(roles == Role.SCALE)[: density.affordable(_ROUND_WORK / _GRADIENTS_PER_CLIMB / 10, 1, 4)]
    best = peaks.modes[0]
    held = [_held(target, best, roles, at, shift) for at in scales for shift in (-_HELD_SHIFT, _HELD_SHIFT)]
    peaks.reach_from(np.array(held))
    if roles.max() == Role.TAILED and not peaks.is_rugged:
        _glance(peaks, Screen(target.coordinates, roles, 100, rng), density)
    if roles.max() == Role.BENT or peaks.is_rugged:
        # Once a second mode has been seen, scales are as suspect as the rest.
        roles = np.where(roles == Role.SCALE, Role.TAILED, roles) if roles.max() < Role.BENT else roles
        _search(peaks, Screen(target.coordinates, roles, 1000, rng), climbs)
    return climbs


def _glance(peaks: Peaks, screen: Screen, density: CostedDensity) -> None:
    """A short search. Heavy tails make modes with wide basins, and any sign of one starts the long search."""
    base, count = peaks.modes[0], screen.density.affordable(_GLANCE_WORK, 100, 1000)
    sds, varied = _sds(base, screen), screen.varied[:_MOST_VARIED]
    climbs = density.affordable(2 * _GLANCE_WORK / _GRADIENTS_PER_CLIMB, 1, 12)
    lines = [screen.along(base.point, sds, at, way, count // len(varied)) for at in varied for way in _ways(base, at)]
    peaks.reach_from(np.concatenate([_best(lines, sds, climbs), _scattered(base, screen, climbs)]))


def _search(peaks: Peaks, screen: Screen, climbs: int) -> None:
    """Rounds of screening around the highest mode not yet used, until two in a row bring nothing that could matter."""
    count = screen.density.affordable(_ROUND_WORK / screen.evaluations, 400, 8000)
    varied, used, idle = screen.varied[:_MOST_VARIED], list[Mode](), 0
    is_bent = screen.roles[varied] == Role.BENT
    for _ in range(_MOST_ROUNDS):
        before = _contenders(peaks)
        base = next((mode for mode in before if not any(mode is each for each in used)), before[0])
        used.append(base)
        sds, together = _sds(base, screen), varied[is_bent] if is_bent.any() else varied
        lines = [
            screen.along(base.point, sds, at, way, count // len(together) // (1 if at in together else 8))
            for at in varied
            for way in _ways(base, at)[: 1 if is_bent.any() else 2]
        ]
        starts = [_best(lines, sds, 2 * climbs), _best([screen.mirrored(base.point, sds)], sds, climbs // 2)]
        if len(together) > 1:
            points, heights = screen.cloud(base.point, sds, together, count)
            # Those near the base would only lead back to it.
            heights[(np.abs(points - base.point) < 5 * sds)[:, together].all(axis=1)] = -np.inf
            kept = np.argsort(-heights)[: count // 50]
            points, heights = points[kept], heights[kept]
            for _ in range(3):
                points, heights = screen.refined(points, heights, sds, together, 12)
            starts.append(_best([(points, heights)], sds, climbs))
        from_prior = screen.prior[screen.rng.choice(len(screen.prior), climbs // 2)]
        peaks.reach_from(np.concatenate([*starts, from_prior, _scattered(base, screen, climbs)]))
        is_news = any(not any(mode is old for old in before) for mode in _contenders(peaks))
        if (idle := 0 if is_news else idle + 1) >= (2 if peaks.is_rugged and climbs > 2 else 1):
            return


def _contenders(peaks: Peaks) -> list[Mode]:
    return [mode for mode in peaks.modes if mode.log_density > peaks.modes[0].log_density - 12]


def _sds(mode: Mode, screen: Screen) -> Array:
    """Conditional ones. Where the density is level, the prior's spread stands in."""
    return np.minimum(mode.curvature.scales, np.subtract(*np.quantile(screen.prior, [0.8, 0.2], axis=0)) + 1e-300)


def _ways(mode: Mode, at: int) -> list[Array]:
    """To move one coordinate alone, and with the others following as they do near the mode."""
    root = mode.curvature.root
    return [1.0 * (np.arange(len(root)) == at), root @ root[at] / (root[at] @ root[at])]


def _scattered(mode: Mode, screen: Screen, count: int) -> Array:
    """Starts from 3 to 100 sd away, with the scales small, so that each is drawn to the data that lie nearest."""
    rng, root = screen.rng, mode.curvature.root
    offsets = np.geomspace(3, 100, count)[:, None] * (rng.standard_normal((count, len(root))) @ root.T)
    is_bounded = mode.objective.is_bounded if mode.objective else False
    return mode.point + np.where(is_bounded, rng.uniform(-2, 0.5, offsets.shape), offsets)


def _best(found: list[tuple[Array, Array]], sds: Array, count: int) -> Array:
    """The highest few that are not next to each other."""
    points, heights = (np.concatenate(part) for part in zip(*found, strict=True))
    points, chosen = points[np.argsort(-heights)[: np.isfinite(heights).sum()]], list[Array]()
    while len(points) and len(chosen) < count:
        chosen.append(points[0])
        points = points[(np.abs(points - points[0]) > 2 * sds).any(axis=1)]
    return np.reshape(chosen, (-1, len(sds)))


def _held(target: Target, mode: Mode, roles: Array, at: int, shift: float) -> Array:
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
        if not values[best := int(np.argmax(values))] > value + 1e-6:
            break
        point, value, gradient = trials[best], values[best], slopes[best]
    trials = np.tile(point, (8, 1))
    trials[:, at] = mode.point[at] + shift * np.linspace(0, 1.4, 8)
    return np.asarray(trials[np.argmax(gradients(trials)[0])])
