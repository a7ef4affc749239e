"""Looking for further modes, as hard as the model's structure calls for and its cost allows."""

import numpy as np

from bcm.inference.cost import CostedDensity
from bcm.inference.modes.concavity import Role
from bcm.inference.modes.newton import Mode
from bcm.inference.modes.peaks import Peaks
from bcm.inference.modes.screening import Screen
from bcm.inference.modes.subsets import fitted_to_subsets
from bcm.inference.target import TargetDensity
from bcm.numerics.arrays import Array

_GLANCE_WORK, _ROUND_WORK = 2e6, 6e7
"""In cells, of which NumPy computes some 400 million a second."""
_GRADIENTS_PER_CLIMB = 50  # a rough count, for the budgets above
_MOST_ROUNDS = 8  # this and the next two are chosen budgets
_MOST_VARIED, _MOST_TAILED = 12, 60
_FEWEST_ON_A_LINE = 60
_HELD_SHIFT = 5.0
"""A scale is held at 150 times its value, and at a 150th of it."""
_MOST_HELD_STEPS = 8  # a chosen budget


@np.errstate(all="ignore")  # most of the points tried are absurd
def explore(peaks: Peaks, roles: Array, rng: np.random.Generator) -> int:
    """`roles` has one for each coordinate. Says how many modes a search of this size can be trusted to list."""
    target = peaks.target
    density = CostedDensity(target.coordinates)
    climbs = density.affordable(_ROUND_WORK / _GRADIENTS_PER_CLIMB / 4, 2, 12)
    scales = np.flatnonzero(roles == Role.SCALE)[: density.affordable(_ROUND_WORK / _GRADIENTS_PER_CLIMB / 10, 1, 4)]
    best = peaks.modes[0]
    held = [_held(target, best, roles, at, shift) for at in scales for shift in (-_HELD_SHIFT, _HELD_SHIFT)]
    peaks.reach_from(peaks.unexplained(np.reshape(held, (-1, len(roles)))))
    if roles.max() == Role.TAILED and not peaks.is_rugged:
        _glance(peaks, Screen(target.coordinates, roles, 100, rng), density)
    if roles.max() == Role.BENT or peaks.is_rugged:
        # Once a second mode has been seen, scales are as suspect as the rest.
        roles = np.where(roles == Role.SCALE, Role.TAILED, roles) if roles.max() < Role.BENT else roles
        if not _search(peaks, Screen(target.coordinates, roles, 1000, rng), climbs):
            return 0
    return climbs


def _glance(peaks: Peaks, screen: Screen, density: CostedDensity) -> None:
    """A short search. Heavy tails make modes with wide basins, and any sign of one starts the long search."""
    base, count = peaks.modes[0], screen.density.affordable(_GLANCE_WORK, 100, 300)
    sds, varied = (
        _sds(base, screen),
        screen.varied[: screen.density.affordable(_ROUND_WORK / 200, _MOST_VARIED, _MOST_TAILED)],
    )
    climbs = density.affordable(2 * _GLANCE_WORK / _GRADIENTS_PER_CLIMB, 1, 4)
    lines = screen.along(
        base.point, sds, [(at, way) for at in varied for way in _ways(base, at)], max(30, count // len(varied))
    )
    robust = [_best([found], sds, 1 + climbs // 2) for found in fitted_to_subsets(screen, base.point, sds)]
    peaks.reach_from(np.concatenate([_best(lines, sds, climbs), *robust, _scattered(base, screen, climbs)]))


def _search(peaks: Peaks, screen: Screen, climbs: int) -> bool:
    """Rounds of screening around the highest mode not yet used, until they bring nothing that could matter.

    False if the last still found a higher one.
    """
    count = screen.density.affordable(_ROUND_WORK / screen.evaluations, 400, 8000)
    bent = screen.varied[screen.roles[screen.varied] == Role.BENT]
    suspects = bent if len(bent) else screen.varied[:_MOST_TAILED]
    used, idle = list[Mode](), 0
    for _ in range(_MOST_ROUNDS):
        before = _contenders(peaks)
        base = next((mode for mode in before if not any(mode is each for each in used)), before[0])
        used.append(base)
        sds, each = _sds(base, screen), max(_FEWEST_ON_A_LINE, count // len(suspects))
        lines = [line for at in suspects for line in screen.along(base.point, sds, [(at, _ways(base, at)[0])], each)]
        starts = [_combined(base.point, suspects, lines, screen)]
        followed = screen.varied[len(bent) :][:_MOST_VARIED]
        lines += screen.along(base.point, sds, [(at, _ways(base, at)[1]) for at in followed], each // 4)
        starts += [_best(lines, sds, 2 * climbs), _best([screen.mirrored(base.point, sds)], sds, climbs // 2)]
        starts += [_best([found], sds, climbs // 2) for found in fitted_to_subsets(screen, base.point, sds)]
        if len(suspects) > 1:
            starts.append(_best([_evolved(base.point, sds, suspects[:_MOST_VARIED], screen, count)], sds, climbs))
        from_prior = screen.prior[screen.rng.choice(len(screen.prior), climbs // 2)]
        peaks.reach_from(np.concatenate([*starts, from_prior, _scattered(base, screen, climbs)]))
        is_higher = peaks.modes[0].log_density > before[0].log_density + 1
        is_news = any(not any(mode is old for old in before) for mode in _contenders(peaks)[: 2 * climbs])
        if (idle := 0 if is_news else idle + 1) >= (2 if peaks.is_rugged and climbs > 2 else 1):
            break
    return not is_higher


def _combined(base: Array, varied: Array, lines: list[tuple[Array, Array]], screen: Screen) -> Array:
    """A start that takes each coordinate's best peak where that helps, as when each group has a location of its own."""
    point, (height,) = base, screen.density.log_density(base[:, None])
    for at, (points, heights) in zip(varied, lines, strict=True):
        if len(points):
            trial = point.copy()
            trial[at] = points[np.argmax(heights), at]
            if (reached := screen.density.log_density(trial[:, None])[0]) > height:
                point, height = trial, reached
    return point[None]


def _evolved(base: Array, sds: Array, varied: Array, screen: Screen, count: int) -> tuple[Array, Array]:
    """The best of a cloud of points, improved a few times, and their heights."""
    points, heights = screen.cloud(base, sds, varied, count)
    heights[(np.abs(points - base) < 5 * sds)[:, varied].all(axis=1)] = -np.inf  # they would only lead back
    kept = np.argsort(-heights)[: count // 50]
    points, heights = points[kept], heights[kept]
    for _ in range(3):
        points, heights = screen.refined(points, heights, sds, varied, 12)
    return points, heights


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
        if not values[best := int(np.argmax(values))] > value + 1e-6:
            break
        point, value, gradient = trials[best], values[best], slopes[best]
    trials = np.tile(point, (8, 1))
    trials[:, at] = mode.point[at] + shift * np.linspace(0, 1.4, 8)
    return np.asarray(trials[np.argmax(gradients(trials)[0])])
