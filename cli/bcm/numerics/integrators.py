"""Many initial value problems at once, each with steps of its own, so that a hard one does not spoil the rest.

SciPy's solvers take one problem at a time. Here each is a *lane*, and lanes lie along the last axis.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from bcm.numerics.arrays import Array

Rates = Callable[[Array, Array], Array]
"""From time and the states, as (state, lane), to their derivatives."""
RatesGiven = Callable[[Sequence[Array], Array, Array, Array], Array]
"""The same, given first each lane's constants and the middle of the interval that it is crossing."""

RELATIVE_ERROR = 1e-8  # of each step: chosen as a hundredth of Stan's default
_NOISE = 1e-14
"""Of the greatest value that a state has had: some 50 roundings, below which its digits mean nothing."""
_MOST_STEPS = 5000  # between two times: a chosen budget
_SHORTEST_STEP = 1e-13  # of the time itself: some 500 roundings
_STEPS_BETWEEN_TESTS = 40  # chosen: a test of stiffness costs a few steps
_STIFF_DECAYS = 2000
"""The fastest rate times the time left. An explicit step covers 3.3 at most, and Stan's BDF costs about 600 such."""

# Dormand and Prince (1980): the stages' times and weights, and the weights of the error.
_TIMES = (1 / 5, 3 / 10, 4 / 5, 8 / 9, 1, 1)
_WEIGHTS = (
    (1 / 5,),
    (3 / 40, 9 / 40),
    (44 / 45, -56 / 15, 32 / 9),
    (19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729),
    (9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656),
    (35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84),
)
_ERROR_WEIGHTS = (71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40)
_ORDER = 5
"""Both methods' estimates of the error fall as this power of the step."""


class Lanes(NamedTuple):
    """Those that are under way. The last axis of each field is theirs."""

    column: Array
    """Where in the result each is written."""
    goal: Array
    """The place, among all the times, of the next that each must reach."""
    last: Array
    time: Array
    step: Array
    tries: Array
    states: Array
    peaks: Array
    """Each state's value of greatest size so far."""
    constants: Array

    def chosen(self, mask: Array) -> "Lanes":
        return Lanes(*(field[..., mask] for field in self))


def starting(times: Array, column: Array, first: Array, last: Array, states: Array, constants: Array) -> Lanes:
    """Each lane has its `states` at `times[first]`, and goes through all the times up to `times[last]`."""
    step = (times[last] - times[first]) / 100  # a chosen guess, which the first few steps correct
    lanes = Lanes(column, first + 1, last, times[first], step, np.zeros_like(first), states, states, constants)
    return lanes.chosen((first < last) & np.isfinite(states).all(axis=0))


@np.errstate(all="ignore")  # a step into overflow is simply shortened
def integrate(rates: RatesGiven, times: Array, lanes: Lanes, out: Array) -> bool:
    """Fills `out`, which is (time, state, column), as far as each lane gets. Says whether any was stiff."""
    stiff = _advance(rates, times, lanes, out, is_explicit=True)
    if stiff:
        joined = Lanes(*(np.concatenate(fields, axis=-1) for fields in zip(*stiff, strict=True)))
        _advance(rates, times, joined, out, is_explicit=False)
    return bool(stiff)


def _advance(given: RatesGiven, times: Array, lanes: Lanes, out: Array, is_explicit: bool) -> list[Lanes]:
    """Gives back those that an explicit method should not go on with."""
    stiff, count = [], 0
    while lanes.time.size:
        end, count = times[lanes.goal], count + 1
        rates = partial(given, list(lanes.constants), (times[lanes.goal - 1] + end) / 2)
        arrives = lanes.step * 1.01 >= end - lanes.time  # so that no sliver is left
        step = np.where(arrives, end - lanes.time, lanes.step)
        states, errors = (_explicit_step if is_explicit else _implicit_step)(rates, lanes, step)
        noise = _noise(lanes.peaks)
        allowed = RELATIVE_ERROR * np.maximum(np.abs(states), np.abs(lanes.states)) + noise
        excess = np.nan_to_num((np.abs(errors) / allowed).max(axis=0), nan=np.inf, posinf=np.inf)
        shortest = _SHORTEST_STEP * np.maximum(np.abs(lanes.time), (end - times[lanes.goal - 1]) / 1000)
        # A state that rises from 0 has no size to measure its error by, until the first step has been taken.
        is_forced = step <= shortest
        is_taken = ((excess <= 1) | is_forced) & np.isfinite(states).all(axis=0)
        arrives &= is_taken
        # What has decayed to noise keeps its sign, so that its logarithm can still be taken.
        states = np.where(np.abs(states) < noise, np.copysign(states, lanes.peaks), states)
        states = np.where(is_taken, states, lanes.states)
        out[lanes.goal[arrives], :, lanes.column[arrives]] = states[:, arrives].T
        longer = step * np.clip(0.9 * excess ** (-1 / _ORDER), 0.1, 5)  # the customary controller
        lanes = lanes._replace(
            goal=lanes.goal + arrives,
            time=np.where(arrives, end, lanes.time + step * is_taken),
            step=np.maximum(np.where(arrives, np.maximum(longer, lanes.step), longer), shortest),
            # A run of forced steps is a solution on its way to infinity.
            tries=np.where(arrives, 0, lanes.tries + np.where(is_forced, _MOST_STEPS // 20, 1)),
            states=states,
            peaks=np.where(np.abs(states) > np.abs(lanes.peaks), states, lanes.peaks),
        )
        goes_on = (lanes.goal <= lanes.last) & (lanes.tries < _MOST_STEPS)
        is_tested = is_explicit and count % _STEPS_BETWEEN_TESTS == 0
        if is_tested and (found := goes_on & _is_stiff(rates, times, lanes)).any():
            stiff.append(lanes.chosen(found))
            goes_on &= ~found
        lanes = lanes if goes_on.all() else lanes.chosen(goes_on)
    return stiff


def _noise(peaks: Array) -> Array:
    """A state that has been 0 so far is measured by the others."""
    sizes = np.abs(peaks)
    return np.asarray(_NOISE * (sizes + _NOISE * sizes.max(axis=0)) + 1e-290)


def _explicit_step(rates: Rates, lanes: Lanes, step: Array) -> tuple[Array, Array]:
    slopes = np.empty((len(_ERROR_WEIGHTS), *lanes.states.shape))
    slopes[0] = rates(lanes.time, lanes.states)
    for stage, (share, weights) in enumerate(zip(_TIMES, _WEIGHTS, strict=True), start=1):
        states = lanes.states + step * np.einsum("s,skl->kl", weights, slopes[:stage])
        slopes[stage] = rates(lanes.time + share * step, states)
    return states, step * np.einsum("s,skl->kl", _ERROR_WEIGHTS, slopes)


def _implicit_step(rates: Rates, lanes: Lanes, step: Array) -> tuple[Array, Array]:
    """Linearly implicit Euler in 1, 2, ... parts, extrapolated to parts of no length (Deuflhard 1985)."""
    jacobian, row = _jacobian(rates, lanes), list[Array]()
    for parts in range(1, _ORDER + 1):
        short, change = step / parts, np.zeros_like(lanes.states)
        damping = short * _inverse(np.eye(len(change))[..., None] - short * jacobian)
        for part in range(1, parts + 1):
            change = change + np.einsum("ijl,jl->il", damping, rates(lanes.time + part * short, lanes.states + change))
        earlier, row = row, [change]
        for back, coarser in enumerate(earlier, start=1):
            row.append(row[-1] + (row[-1] - coarser) / (parts / (parts - back) - 1))
    return lanes.states + row[-1], row[-1] - row[-2]


def _inverse(matrices: Array) -> Array:
    """By Gauss and Jordan, of all lanes at once. Near the identity no pivoting is needed, and a bad step is retried."""
    inverse = matrices.copy()
    for at in range(len(inverse)):
        column = inverse[:, at].copy()
        inverse[:, at], inverse[at, at] = 0, 1
        row = inverse[at] / column[at]
        inverse -= column[:, None] * row
        inverse[at] = row
    return inverse


def _jacobian(rates: Rates, lanes: Lanes) -> Array:
    """As (rate, state, lane), by forward differences of the root of a rounding."""
    slopes, shifts = rates(lanes.time, lanes.states), 1e-8 * np.abs(lanes.states) + 1e4 * _noise(lanes.peaks)
    moved = (lanes.states + unit[:, None] * shifts for unit in np.eye(len(shifts)))
    columns = np.stack([rates(lanes.time, states) - slopes for states in moved], axis=1) / shifts
    return np.where(np.isfinite(columns), columns, 0)


def _is_stiff(rates: Rates, times: Array, lanes: Lanes) -> Array:
    """Whether a fast decay, and not accuracy, holds the steps short, and for long."""
    left = times[lanes.last] - lanes.time
    found = left > _STIFF_DECAYS / 20 * lanes.step  # no others can be
    if found.any():
        decay = -np.linalg.eigvals(np.moveaxis(_jacobian(rates, lanes)[..., found], -1, 0)).real.min(axis=1)
        found[found] = (decay * left[found] > _STIFF_DECAYS) & (decay * lanes.step[found] > 0.3)  # chosen
    return found
