"""The Kalman filter, one number at a time, on values whose last axis is the draws.

Each event is a normal variable: an offset, plus slopes times the states that are held, plus noise. It is either a new
state, which is then held in a slot, or is observed to be 0.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bcm.numerics.arrays import Array
from bcm.numerics.special import LOG_ROOT_TWO_PI

OFFSET, VARIANCE, SLOT, SLOPES = range(4)
"""The columns of a plan, which has a row for each event and from SLOPES on a column for each slot.

All count from 1. An observation has slot 0, and the first of the slopes is 0, for the slots that are not read.
"""


class Event(NamedTuple):
    offset: Array
    variance: Array
    slot: int
    """From 0, and -1 for an observation."""
    slopes: list[tuple[int, Array]]

    def read(self, held: Array, start: Array | float) -> Array:
        total = start
        for slot, slope in self.slopes:
            total = total + slope * held[slot]
        return np.asarray(total)


class Chain(NamedTuple):
    events: list[Event]
    slots: int
    draws: int

    @classmethod
    def of(cls, offsets: Array, variances: Array, slopes: Array, plan: Array) -> "Chain":
        rows = (plan.astype(np.intp) - 1).tolist()
        events = [
            Event(offsets[at], variances[noise], slot, [(held, slopes[each]) for held, each in enumerate(own) if each])
            for at, noise, slot, *own in rows
        ]
        return cls(events, plan.shape[1] - SLOPES, max(each.shape[-1] for each in (offsets, variances, slopes)))

    def filtered(self, noise: Array | None = None) -> Iterator[tuple[Array, Array, Array]]:
        """For each observation, its mean and variance given those before, and the gain. `noise` shifts each event."""
        means, covariance = np.zeros((self.slots, self.draws)), np.zeros((self.slots, self.slots, self.draws))
        nothing = np.zeros_like(means)
        for at, event in enumerate(self.events):
            shared = event.read(covariance, nothing)
            mean = event.read(means, event.offset if noise is None else event.offset + noise[at])
            variance = event.read(shared, event.variance)
            if (slot := event.slot) >= 0:
                means[slot] = mean
                covariance[slot] = covariance[:, slot] = shared
                covariance[slot, slot] = variance
            else:
                gain = shared / variance
                means -= gain * mean
                covariance -= gain[:, None] * shared
                yield mean, variance, gain

    def log_terms(self) -> Iterator[Array]:
        """Of each observation, given those before."""
        return (-0.5 * (mean * mean / var + np.log(var)) - LOG_ROOT_TWO_PI for mean, var, _ in self.filtered())

    def states(self, rng: np.random.Generator) -> Array:
        """A draw of each, given all observations: the simulation smoother of Durbin and Koopman (2002)."""
        noise = rng.standard_normal((len(self.events), self.draws))
        for row, event in zip(noise, self.events, strict=True):
            row *= np.sqrt(event.variance)
        seen = [(mean / variance, gain) for mean, variance, gain in self.filtered(noise)]
        pull = np.zeros((self.slots, self.draws))  # the gradient of the later log density in what is held
        for row, event in zip(noise[::-1], self.events[::-1], strict=True):
            if event.slot >= 0:
                own = pull[event.slot].copy()
                pull[event.slot] = 0
                row += event.variance * own
            else:
                scaled, gain = seen.pop()
                own = -scaled - (gain * pull).sum(axis=0)
            for slot, slope in event.slopes:
                pull[slot] += slope * own
        held = np.zeros_like(pull)
        for row, event in zip(noise, self.events, strict=True):
            if event.slot >= 0:
                held[event.slot] = row[:] = event.read(held, event.offset + row)
        return noise
