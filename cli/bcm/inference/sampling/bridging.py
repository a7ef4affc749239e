"""Sampling across to a neck, by umbrella sampling (Torrie and Valleau 1977).

A term added to the density folds the plateau into a short hill, and raises the low ground between that and the rest.
The chains are then thinned by weights that undo the term, so a poor one costs only time. On the plateau the scale is
independent of all else, and is drawn afresh from its prior.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from bcm.engines.interface import Chains, SamplerPlan
from bcm.inference.sampling.necks import Neck
from bcm.inference.sampling.profiles import STRIDE
from bcm.inference.target import TargetDensity
from bcm.model.evaluation.coordinates import Coordinates
from bcm.numerics.arrays import Array
from bcm.numerics.special import log_sum_exp
from bcm.rewrites.umbrella import Stretch, Umbrella

_ON_THE_WAY = 0.7  # chosen: the mass that is added between the ends
_HILL_DEPTH, _HILL_STRIDES = 0.5, 18  # chosen: its top is this far onto the plateau, and its sd is 1
_LEFT_ABOVE = 0.002  # the chosen share of the posterior that is beyond the bridge's far end
_UNVISITED = 0.01  # chosen
_STIFF = 2  # of a slope's root mean square: chosen
_ENOUGH_CROSSINGS = 100  # chosen: the odds of the plateau are then known to about 20%
_USUAL_DRAWS = 4000  # the default
_MOST_LENGTH = 8  # a chosen budget


class Bridge:
    def __init__(self, neck: Neck) -> None:
        self.neck, self.axis, self.floor = neck, neck.axis, neck.nodes[0]
        above = np.cumsum(np.exp(neck.heights[::-1]))[::-1] * STRIDE
        count, middle = max(1, int((above > _LEFT_ABOVE).sum())), np.argmax(above <= above[0] / 2)
        self.middle = neck.nodes[middle]
        # One length of step must serve on the plateau and where the data hold the scale tight.
        stiffness = max(neck.stiffnesses[max(0, middle - 1) : middle + 1].mean(), 1)
        stretch = Stretch(neck.nodes[min(np.argmax(neck.stiffnesses > _STIFF), middle)], 1 / stiffness)
        knots = self.floor + STRIDE * np.arange(-_HILL_STRIDES, count)
        priors = self.axis.log_prior(knots[: _HILL_STRIDES + 1])
        heights = np.concatenate([neck.heights[0] + priors[:-1] - priors[-1], neck.heights[:count]])
        offsets = knots - self.floor + _HILL_DEPTH
        hill = neck.share * np.exp(-(offsets**2) / 2) / math.sqrt(2 * math.pi)
        near_end = np.exp(-(np.minimum(offsets, 0) ** 2) / 2)
        far_end = np.minimum(1, 2 * np.append(np.ones(_HILL_STRIDES), above[:count] / above[0]))
        span = near_end * far_end * np.gradient(stretch.inverse(knots))
        wanted = hill + _ON_THE_WAY * span / (span.sum() * STRIDE) + near_end * np.exp(heights)
        axis = self.axis
        self.umbrella = Umbrella(axis.parameter.name, axis.element, axis.gain, stretch, knots, np.log(wanted) - heights)

    def along(self, coordinates: Coordinates, points: Array) -> Array:
        """Where on the axis these columns of the bridged form are."""
        return self.umbrella.stretch(self.axis.gain * points[self.axis.place(coordinates)])

    def crossings(self, at: Array) -> int:
        """Between the plateau and the median of the rest, by chains that are rows."""
        sides = np.select([at < self.floor, at > self.middle], [-1, 1])
        return sum(int(np.count_nonzero(np.diff(chain[chain != 0]))) for chain in sides)

    def log_weights(self, at: Array) -> Array:
        """All draws on the plateau weigh the same: its mass under the prior, over that with the term."""
        (edges, masses), term = self.axis.tail(self.floor), self.umbrella.term
        on_plateau = log_sum_exp(masses) - log_sum_exp(masses + term((edges[1:] + edges[:-1]) / 2))
        return np.where(at < self.floor, on_plateau, -term(at))

    def revised(self, at: Array, weights: Array) -> "Bridge":
        """With the marginal density of these weighted draws. Where there are none, it falls by a fixed factor."""
        neck, on_plateau = self.neck, at < self.floor
        kernels = np.exp(-(((neck.nodes[:, None] - at) / STRIDE) ** 2) / 2) * ~on_plateau
        # Each draw's density is known up to a smooth correction, which alone is estimated.
        corrections = weights * np.exp(-np.interp(at, neck.nodes, neck.heights))
        widths = np.exp(-(((neck.nodes[:, None] - neck.nodes) / STRIDE) ** 2) / 2).sum(axis=1) * STRIDE
        heights = neck.heights + np.log(kernels @ corrections / widths + _UNVISITED)
        share = float(max(weights[on_plateau].sum(), _UNVISITED * neck.share))
        heights[0] = np.log(share) - self.axis.log_length(self.floor)
        return Bridge(neck._replace(heights=heights, share=share))

    def unfolded(self, at: Array, rng: np.random.Generator) -> Array:
        edges, masses = self.axis.tail(self.floor)
        shares = np.cumsum(np.append(0, np.exp(masses - log_sum_exp(masses))))
        return np.where(at < self.floor, np.interp(rng.random(at.shape), shares, edges), at)


def _lengthening(bridges: Collection[Bridge], draws: int) -> int:
    """Enough that thinning seldom keeps a draw twice, and that chains cross as often when few draws are asked for."""
    usual = min(1.25 * (1 + _ON_THE_WAY) ** len(bridges), _MOST_LENGTH)
    return math.ceil(usual * max(1, _USUAL_DRAWS / draws)) if bridges else 1


def bridged_plan(plan: SamplerPlan, coordinates: Coordinates, bridges: Sequence[Bridge]) -> SamplerPlan:
    """Longer, and with any start that is far out on a plateau brought to its end."""
    starts, metric = plan.starts.copy(), None if plan.inverse_metric is None else plan.inverse_metric.copy()
    for bridge in bridges:
        place, gain = bridge.axis.place(coordinates), bridge.axis.gain
        starts[:, place] = bridge.umbrella.stretch.inverse(np.maximum(gain * starts[:, place], bridge.floor)) / gain
        if metric is not None:
            metric[place] = gain**-2
    draws = plan.draws * _lengthening(bridges, plan.draws * len(starts))
    return replace(plan, starts=starts, draws=draws, inverse_metric=metric)


class Crossing:
    """The chains of a bridged form."""

    def __init__(self, target: TargetDensity, chains: Chains, bridges: Sequence[Bridge]) -> None:
        self.target, self.chains, coordinates = target, chains, target.coordinates
        self.points = coordinates.unconstrain(target.draws_of(chains))
        """As in the form without bridges."""
        self.along = {bridge: bridge.along(coordinates, self.points) for bridge in bridges}
        for bridge, at in self.along.items():
            self.points[bridge.axis.place(coordinates)] = at / bridge.axis.gain
        logs = np.sum([bridge.log_weights(at) for bridge, at in self.along.items()], axis=0)
        self.weights = np.exp(logs - log_sum_exp(logs))

    def uncrossed(self) -> list[Neck]:
        """Only chains that come and go many times can have spent the right time at each end."""
        shape, along = self.chains.divergent.shape, self.along.items()
        return [bridge.neck for bridge, at in along if bridge.crossings(at.reshape(shape)) < _ENOUGH_CROSSINGS]

    def revised(self) -> tuple[Bridge, ...]:
        """Bridges that suit what these chains found."""
        return tuple(bridge.revised(at, self.weights) for bridge, at in self.along.items())

    def at_far_ends(self, count: int) -> Array:
        """So many points, as columns. One scale may be free to vanish only where another does not."""
        gaps = np.max([np.abs(at - bridge.middle) for bridge, at in self.along.items()], axis=0)
        return self.points[:, np.resize(np.argsort(gaps)[:count], count)]

    def thinned(self, length: int, rng: np.random.Generator) -> Chains:
        """Chains of this length from the posterior itself. A draw is divergent if any since the last was."""
        target, chains, count = self.target, self.chains, length * len(self.chains.divergent)
        # The chains are thinned end to end, since each on its own would have the bias of a shorter one.
        shares = np.cumsum(self.weights)
        kept = np.searchsorted(shares / shares[-1], (np.arange(count) + rng.random()) / count)
        points, shape = self.points[:, kept], (len(chains.divergent), -1)
        for bridge, at in self.along.items():
            points[bridge.axis.place(target.coordinates)] = bridge.unfolded(at[kept], rng) / bridge.axis.gain
        draws = target.coordinates.constrain(points)[0]
        return Chains(
            {target.stan_names[name]: each.reshape(*each.shape[:-1], *shape) for name, each in draws.items()},
            divergent=np.diff(np.cumsum(chains.divergent)[kept], prepend=0).reshape(shape) > 0,
            treedepth=chains.treedepth.ravel()[kept].reshape(shape),
            energy=chains.energy.ravel()[kept].reshape(shape),
        )
