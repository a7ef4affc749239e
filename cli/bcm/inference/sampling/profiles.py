"""The marginal density of one coordinate, by thermodynamic integration (Gelman and Meng 1998).

The slope of its log is the mean of the joint log density's slope, over the other coordinates given this one. So some
draws are carried along it, and at each stop Hamiltonian moves let the others settle.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bcm.engines.interface import EngineSession
from bcm.numerics.arrays import Array

STRIDE = 0.25  # chosen: about the least sd of a scale's log, where the data leave 0 possible
_MOVES, _UNSETTLED, _LEAPS = 7, 3, 3  # a chosen budget for each stop
_LONGER, _SHORTER, _LONGEST = 1.1, 0.7, 0.6
"""Of a step, after a move is accepted or rejected. Chosen: about 80% are then accepted."""


class Stop(NamedTuple):
    height: float
    """The log density, less that at the start."""
    stiffness: float
    """The root mean square of the slope."""


def walk(
    session: EngineSession, points: Array, place: int, start: float, gain: float, way: int, rng: np.random.Generator
) -> Iterator[Stop]:
    """At `start`, and after each stride from there, along the coordinate times `gain`. `points` are rows."""
    walkers = _Walkers(session, points, place, rng)
    walkers.slopes_at(start / gain)
    height, slopes = 0.0, walkers.slopes_at(start / gain) / gain
    while True:
        yield Stop(height, float(np.sqrt(np.mean(slopes**2))))
        start += way * STRIDE
        before, slopes = slopes, walkers.slopes_at(start / gain) / gain
        height += way * STRIDE * float(np.mean(before + slopes)) / 2


class _Walkers:
    def __init__(self, session: EngineSession, points: Array, place: int, rng: np.random.Generator) -> None:
        self.session, self.points, self.place, self.rng = session, points.copy(), place, rng
        self.steps, self.widest = np.full((len(points), 1), _LONGEST / 2), 2 * points.std(axis=0)

    def slopes_at(self, value: float) -> Array:
        self.points[:, self.place] = value
        self.heights, self.gradients = self.session.gradients(self.points)
        slopes = []
        for _ in range(_MOVES):
            self._move()
            slopes.append(self.gradients[:, self.place].copy())
        return np.array(slopes[_UNSETTLED:])

    def _move(self) -> None:
        """A gradient's mean square is about the precision."""
        sds = np.fmin(np.mean(self.gradients**2, axis=0) ** -0.5, self.widest)
        sds[self.place] = 0
        # Paths of one length could each be half an orbit, which changes nothing but signs.
        steps = sds * self.steps * self.rng.uniform(0.7, 1.3, self.steps.shape)
        momenta = self.rng.standard_normal(self.points.shape)
        least = self.heights - (momenta**2).sum(axis=1) / 2 - self.rng.exponential(size=len(momenta))
        points, gradients = self.points, self.gradients
        for _ in range(_LEAPS):
            momenta = momenta + steps * gradients / 2
            points = points + steps * momenta
            heights, gradients = self.session.gradients(points)
            momenta = momenta + steps * gradients / 2
        taken = heights - (momenta**2).sum(axis=1) / 2 > least
        self.points[taken], self.heights[taken], self.gradients[taken] = points[taken], heights[taken], gradients[taken]
        self.steps = np.minimum(self.steps * np.where(taken, _LONGER, _SHORTER)[:, None], _LONGEST)
