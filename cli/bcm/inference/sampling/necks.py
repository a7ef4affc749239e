"""The mass that a vague prior leaves where a scale is too small to matter.

There the likelihood is flat, so the posterior of the scale's log is a plateau: too low for chains to step down to,
and long enough to hold much of the mass. Its height comes from walking down to it (`profiles.py`), and its length
from the prior.
"""

from collections.abc import Collection
from itertools import islice
from typing import NamedTuple

import numpy as np

from bcm.errors import listing
from bcm.inference.sampling.profiles import STRIDE, Stop, walk
from bcm.inference.target import TargetDensity
from bcm.model.evaluation.coordinates import Coordinates, from_interval, to_interval
from bcm.model.evaluation.density import log_terms
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Parameter
from bcm.model.graph.systems import solutions_in
from bcm.model.queries.hierarchy import pooled_priors, scales_of_effects
from bcm.numerics.arrays import Array
from bcm.numerics.special import inv_logit, log_sum_exp

WALKERS = 16  # a chosen budget, as are the next three
_MOST_ELEMENTS, _MOST_STRIDES, _CARE = 24, 120, 6
_LONG = 4
"""A prior's mass beyond a point, over its density there. Chosen: it is about 1 for the log of dexp or dhalfnorm."""
_FLAT = 0.05  # of log likelihood, for each unit of a scale's log: chosen
_FAR = 12  # chosen: where a likelihood still changes so far from the draws, it has fallen too low to matter
_PAST_THE_DRAWS = 3  # chosen: a twentieth of the least scale that was drawn
_NEGLIGIBLE = 10  # of log density: chosen
_LEAST_SHARE, _LEAST_DOUBTED_SHARE = 0.001, 0.01
"""Chosen: a walk can be off by a factor of five, and it is better to reach a slight neck than to doubt for one."""
_DEEPEST = 340
"""The square of a scale, and its inverse, are still numbers at this log. What lies beyond is put here."""


class Axis(NamedTuple):
    """One coordinate, times a `gain` that makes it about a scale's log, with the neck toward -inf."""

    parameter: Parameter
    element: int
    gain: float
    home: Coordinates

    def place(self, coordinates: Coordinates) -> int:
        return coordinates.slices[self.parameter.name].start + self.element

    def along(self, draws: Draws) -> Array:
        values = draws[self.parameter.name]
        return self.gain * from_interval(values.T.reshape(values.shape[-1], -1).T, *self._limits())[self.element]

    def suited_to(self, draws: Draws) -> "Axis":
        """What can be negative is taken to be a log already, which two bounds would squeeze into a logit."""
        lower, upper = (limit.min() for limit in self._limits())
        if not (lower < 0 and np.isfinite(upper - lower)):
            return self
        share = inv_logit(self.along(draws).max())
        return self._replace(gain=self.gain * float(np.fmax(1, (upper - lower) * share * (1 - share))))

    def log_prior(self, at: Array) -> Array:
        parameter, bound, where = self.parameter, self.home.bound, self.home.slices[self.parameter.name]
        free = np.tile(at / self.gain, (where.stop - where.start, 1))
        values, slopes = to_interval(free, *self._limits())
        draws = {parameter.name: self.home.shaped(parameter, values)}
        terms = log_terms(bound.model.priors[parameter.name], Evaluator(bound, draws))
        heights = terms.T.reshape(len(at), -1)[:, self.element] + slopes[self.element]
        return np.where(np.isfinite(heights), heights, -np.inf)

    def tail(self, start: float) -> tuple[Array, Array]:
        """The edges of cells from `start` toward the neck, and the log of each one's mass under the prior."""
        edges = start + 1 - np.geomspace(1, max(start + _DEEPEST, _FAR), 400)
        middles = (edges[1:] + edges[:-1]) / 2
        heights = self.log_prior(middles)
        masses, last = heights + np.log(-np.diff(edges)), np.isfinite(heights).sum() - 1
        if (rate := (heights[last - 20] - heights[last]) / (middles[last - 20] - middles[last])) > 0:
            masses[last] = np.logaddexp(masses[last], heights[last] - np.log(rate))
        return edges, masses

    def log_length(self, start: float) -> float:
        """Of a plateau from `start` on, whose height only the prior changes."""
        return float(log_sum_exp(self.tail(start)[1]) - self.log_prior(np.array([start]))[0])

    def _limits(self) -> tuple[Array, Array]:
        return self.home.limits(self.parameter, Evaluator(self.home.bound, {}))


class Neck(NamedTuple):
    axis: Axis
    nodes: Array
    """Evenly spaced and rising, from where the plateau ends."""
    heights: Array
    """The log of the marginal posterior density at each."""
    stiffnesses: Array
    share: float
    """Of the posterior, on the plateau."""
    is_flat: bool = True
    """False if its effects are centred, so that the plateau is a funnel."""


def unreachable(necks: Collection[Neck]) -> str:
    names = listing([neck.axis.parameter.shown for neck in necks])
    return (
        f"the prior of {names} leaves mass where it is too small or too large to matter, and the chains do not give "
        "that its share. Use a prior that does not crowd there, such as dexp(1) on an sd"
    )


def vague_axes(target: TargetDensity, draws: Draws, known: Collection[Neck]) -> list[Axis]:
    """Those along which the prior goes on far beyond these draws. No gradient is needed."""
    coordinates, written = target.coordinates, target.written.model
    scales, done = scales_of_effects(written), {(neck.axis.parameter.name, neck.axis.element) for neck in known}
    axes = []
    for parameter in coordinates.parameters:
        where = coordinates.slices[parameter.name]
        is_few = where.stop - where.start <= _MOST_ELEMENTS
        if is_few and parameter.name in written.priors and _has_fixed_prior(coordinates.bound.model, parameter):
            # A precision's neck is above it. Any other positive parameter may be a scale that was summed by hand.
            ways = (1, -1) if parameter.name in scales else (1,) * bool(parameter.lower and not solutions_in(written))
            elements = (at for at in range(where.stop - where.start) if (parameter.name, at) not in done)
            axes += [Axis(parameter, element, way, coordinates) for element in elements for way in ways]
    with np.errstate(all="ignore"):
        axes = [axis.suited_to(draws) for axis in axes]
        return [axis for axis in axes if axis.log_length(float(np.median(axis.along(draws)))) > np.log(_LONG)]


def _has_fixed_prior(model: Model, parameter: Parameter) -> bool:
    """A proper one, under which each element is independent of all else."""
    prior = model.priors[parameter.name]
    inputs = (*prior.expressions[1:], *filter(None, (parameter.lower, parameter.upper)))
    is_joint = parameter.structure or prior.distribution.variate.core
    return prior.distribution.proper and not is_joint and all(each.is_data for each in inputs)


@np.errstate(all="ignore")
def neck_along(target: TargetDensity, axis: Axis, points: Array, rng: np.random.Generator) -> Neck | None:
    """None unless it has mass that matters."""
    place, model = axis.place(target.coordinates), target.coordinates.bound.model
    if not (points := points[:, np.isfinite(points).all(axis=0)]).size:
        return None
    drawn = axis.gain * points[place]
    is_centred = any(axis.parameter.name in model.parameters_of(*prior.inputs) for prior in pooled_priors(model))
    floor = drawn.min() - _PAST_THE_DRAWS if is_centred else _end_of_plateau(target, axis, points)
    neck = None if floor is None else _walked_to(floor, target, axis, points, rng)
    if not is_centred:
        return neck if neck and neck.share > _LEAST_SHARE else None
    if neck and neck.share > _LEAST_SHARE / _CARE:  # a walk into a funnel is rougher, and decides on a doubt
        neck = _walked_to(neck.nodes[0], target, axis, np.tile(points, _CARE), rng)
    return neck._replace(is_flat=False) if neck and neck.share > _LEAST_DOUBTED_SHARE else None


def _walked_to(floor: float, target: TargetDensity, axis: Axis, points: Array, rng: np.random.Generator) -> Neck | None:
    """None if the density falls too low on the way."""
    place = axis.place(target.coordinates)
    below = max(0, round((np.median(axis.gain * points[place]) - floor) / STRIDE))
    start = floor + below * STRIDE

    down, up = (walk(target.session, points.T, place, start, axis.gain, way, rng) for way in (-1, 1))
    stops: list[Stop] = []
    for stop in islice(down, 1 + min(below, _MOST_STRIDES)):
        # Once the likelihood falls it is taken to go on falling, so that only the prior can make up for it.
        most = stop.height + axis.log_length(start - STRIDE * len(stops))
        if not most > max(stops := [stop, *stops]).height - _NEGLIGIBLE:
            return None
    lowest = start - STRIDE * (len(stops) - 1)
    for stop in islice(up, 1, _MOST_STRIDES):
        stops += [stop] * bool(np.isfinite(stop.height))
        if not stop.height > max(stops).height - _NEGLIGIBLE:
            break
    (heights, stiffnesses), nodes = np.transpose(stops), lowest + STRIDE * np.arange(len(stops))
    plateau = heights[0] + axis.log_length(lowest)
    whole = np.logaddexp(plateau, log_sum_exp(heights) + np.log(STRIDE))
    return Neck(axis, nodes, heights - whole, stiffnesses, float(np.exp(plateau - whole)))


def _end_of_plateau(target: TargetDensity, axis: Axis, points: Array) -> float | None:
    """Where the likelihood begins to change, with all else held. None if it changes everywhere, or nowhere."""
    place = axis.place(target.coordinates)
    highest = (axis.gain * points[place]).max()

    def changes(nodes: Array, held: Array) -> Array:
        moved = np.tile(held.T, (len(nodes), 1, 1))
        moved[..., place] = nodes[:, None] / axis.gain
        heights = np.array([target.session.gradients(each)[0] for each in moved]) - axis.log_prior(nodes)[:, None]
        return np.asarray(np.sqrt(np.mean(np.diff(heights, axis=0) ** 2, axis=1)))

    if not changes(highest - _FAR + np.arange(2), points[:, :1]) < 1:
        return None
    nodes = np.arange(highest - 2 * _FAR, max(highest, 0) + 2 * _FAR)
    is_flat = changes(nodes, points[:, ::4]) < _FLAT
    ends = np.flatnonzero(is_flat[:-2] & is_flat[1:-1] & ~is_flat[2:])
    return float(nodes[ends[0] + 2]) if len(ends) else None
