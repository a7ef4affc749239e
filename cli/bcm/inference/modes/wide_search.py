"""The search of a posterior with heavy tails or bends, from starts that are screened among thousands."""

import numpy as np

from bcm.inference.cost import GRADIENTS_PER_CLIMB, ROUND_WORK, CostedDensity
from bcm.inference.modes.concavity import Role
from bcm.inference.modes.newton import Mode
from bcm.inference.modes.peaks import Peaks
from bcm.inference.modes.screening import Screen
from bcm.inference.modes.subsets import fitted_to_subsets
from bcm.numerics.arrays import Array

_GLANCE_WORK = ROUND_WORK / 30  # chosen budgets, as are all the counts in this file
_MOST_ROUNDS = 8
_MOST_VARIED, _MOST_TAILED = 12, 60
_FEWEST_ON_A_LINE = 60
_BRIEF_CLIMBS, _BRIEF_POINTS = 2, 1000


def search_widely(peaks: Peaks, roles: Array, climbs: int, rng: np.random.Generator) -> bool:
    """False if it was still finding higher modes when it ended."""
    coordinates = peaks.target.coordinates
    if roles.max() == Role.TAILED and not peaks.is_rugged:
        _glance(peaks, Screen(coordinates, peaks.modes[0].point, roles, 100, rng))
    if roles.max() < Role.BENT:
        if not peaks.is_rugged:
            return True
        # Once a second mode has been seen, scales are as suspect as the rest.
        roles = np.where(roles == Role.SCALE, Role.TAILED, roles)
    screen = Screen(coordinates, peaks.modes[0].point, roles, 1000, rng)
    count = screen.density.affordable(ROUND_WORK / screen.evaluations, 400, 8000)
    if peaks.has_ridges:
        # A climb along ridges costs many times the usual, so a brief round must first show that there is more to find.
        before = peaks.contenders
        _round(peaks, screen, before[0], _BRIEF_CLIMBS, min(count, _BRIEF_POINTS))
        if not _has_news(peaks, before, climbs):
            return True
    return _search(peaks, screen, climbs, count)


def _glance(peaks: Peaks, screen: Screen) -> None:
    """A short search. Heavy tails make modes with wide basins, and any sign of one starts the long search."""
    base, count = peaks.modes[0], screen.density.affordable(_GLANCE_WORK, 100, 300)
    sds = _sds(base, screen)
    varied = screen.varied[: screen.density.affordable(ROUND_WORK / 200, _MOST_VARIED, _MOST_TAILED)]
    climbs = CostedDensity(screen.coordinates).affordable(2 * _GLANCE_WORK / GRADIENTS_PER_CLIMB, 1, 4)
    ways = [(at, way) for at in varied for way in _ways(base, at)]
    lines = screen.along(base.point, sds, ways, max(30, count // len(varied)))
    robust = [_best([found], sds, 1 + climbs // 2) for found in fitted_to_subsets(screen, base.point, sds)]
    peaks.reach_from(np.concatenate([_best(lines, sds, climbs), *robust, _scattered(base, screen, climbs)]))


def _search(peaks: Peaks, screen: Screen, climbs: int, count: int) -> bool:
    """Rounds around the highest mode not yet used, until they bring nothing that could matter.

    False if the last still found a higher one.
    """
    used, idle = list[Mode](), 0
    for _ in range(_MOST_ROUNDS):
        before = peaks.contenders
        used.append(next((mode for mode in before if not any(mode is each for each in used)), before[0]))
        _round(peaks, screen, used[-1], climbs, count)
        idle = 0 if _has_news(peaks, before, climbs) else idle + 1
        if idle >= (2 if peaks.is_rugged and climbs > 2 else 1):
            break
    return not peaks.modes[0].log_density > before[0].log_density + 1


def _has_news(peaks: Peaks, before: list[Mode], climbs: int) -> bool:
    return any(not any(mode is old for old in before) for mode in peaks.contenders[: 2 * climbs])


def _round(peaks: Peaks, screen: Screen, base: Mode, climbs: int, count: int) -> None:
    """Screens some multiple of `count` points around `base`, and climbs from the best."""
    bent = screen.varied[screen.roles[screen.varied] == Role.BENT]
    suspects = bent if len(bent) else screen.varied[:_MOST_TAILED]
    sds, each = _sds(base, screen), max(_FEWEST_ON_A_LINE, count // len(suspects))
    lines = [line for at in suspects for line in screen.along(base.point, sds, [(at, _ways(base, at)[0])], each)]
    starts = [_combined(base.point, suspects, lines, screen)]
    for point in screen.damped(base.point) if len(bent) else []:
        faint = [line for at in bent for line in screen.along(point, sds, [(at, _ways(base, at)[0])], each)]
        starts.append(_best(faint, sds, climbs // 2))
    followed = screen.varied[len(bent) :][:_MOST_VARIED]
    lines += screen.along(base.point, sds, [(at, _ways(base, at)[1]) for at in followed], each // 4)
    starts += [_best(lines, sds, 2 * climbs), _best([screen.mirrored(base.point, sds)], sds, climbs // 2)]
    starts += [_best([found], sds, climbs // 2) for found in fitted_to_subsets(screen, base.point, sds)]
    if len(suspects) > 1:
        starts.append(_best([_evolved(base.point, sds, suspects[:_MOST_VARIED], screen, count)], sds, climbs))
    from_prior = screen.prior[screen.rng.choice(len(screen.prior), climbs // 2)]
    peaks.reach_from(np.concatenate([*starts, from_prior, _scattered(base, screen, climbs)]))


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
    is_near = (np.abs(points - base) < 5 * sds)[:, varied].all(axis=1)
    heights[is_near & (heights < screen.density.log_density(base[:, None]))] = -np.inf  # they would only lead back
    kept = np.argsort(-heights)[: count // 50]
    points, heights = points[kept], heights[kept]
    for _ in range(3):
        points, heights = screen.refined(points, heights, sds, varied, 12)
    return points, heights


def _sds(mode: Mode, screen: Screen) -> Array:
    """Conditional ones. Where the density is level, the prior's spread stands in."""
    return np.minimum(mode.curvature.scales, screen.spreads + 1e-300)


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
