"""The search of a mixture, whose modes are ways of sharing the rows among its categories.

A poor one has two categories on one cluster and one across two, so a category is taken away and put beside another
(as in the split and merge of Ueda et al. 2000). Climbs from such starts cost far less than screening would.
"""

import itertools

import numpy as np

from bcm.inference.modes.newton import Mode
from bcm.inference.modes.peaks import Peaks
from bcm.inference.starts import prior_points
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.evaluation.evaluate import Draws
from bcm.model.graph.expressions import Dim
from bcm.numerics.arrays import Array

_MOST_ROUNDS, _MOST_LABELLINGS = 8, 24  # chosen budgets, as are the counts of starts
_APART = 2  # in sds: two normal curves that are nearer have no valley between them


def search_groupings(peaks: Peaks, is_shared: Array, climbs: int, rng: np.random.Generator) -> bool:
    """False if it was still finding higher modes when it ended. `is_shared` marks the coordinates of no one level."""
    coordinates, idle = peaks.target.coordinates, 0
    own = {dim for parameter in coordinates.parameters for dim in parameter.dims}
    dims = [z.hidden.dim for z in peaks.target.written.model.hidden if z.hidden and z.hidden.dim in own]
    dims = [dim for dim in dims if coordinates.bound.size(dim) > 1]
    for _ in range(_MOST_ROUNDS):
        before = peaks.contenders
        from_prior, best = prior_points(coordinates, rng, climbs), before[0].point
        # Toward the best mode, since a vague prior's draws are far from any data.
        starts = [best + rng.uniform(0.3, 1, (climbs, 1)) * (from_prior - best)]
        for dim in dims:
            others = prior_points(coordinates, rng, climbs * coordinates.bound.size(dim) // 2)
            starts.append(np.array([_regrouped(coordinates, best, other, dim, rng) for other in others]))
        points = np.concatenate(starts)
        peaks.reach_from(points[np.isfinite(points).all(axis=1)])
        peaks.modes = _distinct(peaks.modes, is_shared)
        is_higher = peaks.modes[0].log_density > before[0].log_density + 1
        is_news = any(not any(mode is old for old in before) for mode in peaks.contenders[: 2 * climbs])
        if (idle := 0 if is_news else idle + 1) >= 2:
            break
    for dim in dims:
        peaks.reach_from(_relabelled(coordinates, peaks.modes[0].point, dim))
    peaks.modes = _distinct(peaks.modes, is_shared)
    return not is_higher


def _relabelled(coordinates: Coordinates, point: Array, dim: Dim) -> Array:
    """The point under other labels, unless something orders them. Where nothing tells them apart, each is a mode."""
    values = coordinates.constrain(point[:, None])[0]
    orders = itertools.islice(itertools.permutations(range(coordinates.bound.size(dim))), 1, _MOST_LABELLINGS)
    if any(parameter.is_ordered and parameter.core == (dim,) for parameter in coordinates.parameters):
        return np.empty((0, len(point)))
    return np.array([_in_order(coordinates, values, dim, np.array(order)) for order in orders])


def _in_order(coordinates: Coordinates, values: Draws, dim: Dim, order: Array) -> Array:
    moved = dict(values)
    for parameter in coordinates.parameters:
        for axis in np.flatnonzero([each == dim for each in parameter.dims]):
            moved[parameter.name] = moved[parameter.name].take(order, axis)
    return coordinates.unconstrain(moved)[:, 0]


def _distinct(modes: list[Mode], is_shared: Array) -> list[Mode]:
    """Each level whose category is in doubt doubles the peaks of its own effects, and chains cross between those."""
    kept = modes[:1]
    for mode in modes[1:]:
        gaps = (np.abs(mode.point - old.point) / np.linalg.norm(old.curvature.root, axis=1) for old in kept)
        if is_shared.all() or all(gap[is_shared].max(initial=0) > _APART for gap in gaps):
            kept.append(mode)
    return kept


def _regrouped(coordinates: Coordinates, point: Array, other: Array, dim: Dim, rng: np.random.Generator) -> Array:
    """One category goes from another's values part of the way to those of `other`, or else the two trade places."""
    values, size = coordinates.constrain(np.column_stack([point, other]))[0], coordinates.bound.size(dim)
    pair, way, is_trade = rng.choice(size, 2, replace=False), 50 ** -rng.random(), rng.random() < 0.3  # chosen
    start = {name: both[..., :1].copy() for name, both in values.items()}
    grouped = [parameter for parameter in coordinates.parameters if dim in parameter.dims]
    for parameter in grouped:
        axis = parameter.dims.index(dim)
        own, drawn = (np.moveaxis(each, axis, 0) for each in (start[parameter.name], values[parameter.name][..., 1:]))
        if parameter.structure == "simplex" and parameter.core == (dim,):
            own[:] = 1 / size
        elif not is_trade:
            own[pair[0]] = own[pair[1]] + way * (drawn[pair[0]] - own[pair[1]])
        elif not parameter.is_ordered:
            own[pair] = own[pair[::-1]]
    ordered = (start[each.name][:, 0] for each in grouped if each.is_ordered and each.dims == (dim,))
    return _in_order(coordinates, start, dim, np.argsort(next(ordered, np.arange(size))))
