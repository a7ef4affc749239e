"""The search where each point costs a run of a solver, which the engine does far faster than NumPy.

An oscillating system has a mode wherever its peaks line up with some of the data's, so one climb is never enough.
"""

import numpy as np

from bcm.inference.modes.concavity import Role
from bcm.inference.modes.peaks import Peaks
from bcm.inference.starts import prior_points
from bcm.model.graph.systems import solutions_in
from bcm.numerics.arrays import Array

_SCREENED, _CLIMBS, _MOST_ROUNDS = 200, 6, 12  # chosen budgets: the first two are of a round
_ENOUGH_ARRIVALS = 4
"""The best mode has been reached so often by chance that a better one would most likely have been too."""
_MOST_STALLED = 4  # chosen
_SAME_HEIGHT = 1.0  # of log density: chosen, since L-BFGS stops a little short


def search_by_climbs(peaks: Peaks, roles: Array, rng: np.random.Generator) -> bool:
    """Rounds of climbs from the best of many draws. False if it was still finding higher modes when it ended."""
    target, reached = peaks.target, np.empty(0)
    for _ in range(_MOST_ROUNDS):
        best = peaks.modes[0]
        if _is_on_a_thin_ridge(peaks):
            return False
        points = prior_points(target.coordinates, rng, _SCREENED)
        # Half keep some of the best point, in case the prior is vague. With the same noise, they are ranked by fit.
        is_kept = (rng.random(points.shape) < 0.5) & (np.arange(len(points)) % 2 == 0)[:, None]
        points = np.where(is_kept | (roles == Role.SCALE), best.point, points)
        heights = target.session.gradients(points)[0]
        is_new = (points != best.point).any(axis=1)
        order = [first + 2 * np.argsort(-np.where(is_new, heights, -np.inf)[first::2]) for first in (0, 1)]
        starts = points[np.concatenate([order[0][: _CLIMBS // 3], order[1][: _CLIMBS - _CLIMBS // 3]])]
        stops = np.array([target.session.optimize(start) for start in starts])
        peaks.add(stops)
        reached = np.append(reached, target.session.gradients(stops[_CLIMBS // 3 :])[0])
        if np.sum(reached > peaks.modes[0].log_density - _SAME_HEIGHT) >= _ENOUGH_ARRIVALS:
            return True
    return peaks.modes[0].log_density < best.log_density + _SAME_HEIGHT


def _is_on_a_thin_ridge(peaks: Peaks) -> bool:
    """Where a recursion all but explodes, each climb stalls somewhere new. A solver's error stalls them harmlessly."""
    highest = peaks.modes[:_MOST_STALLED]
    return sum(not mode.converged for mode in highest) == _MOST_STALLED and not solutions_in(peaks.target.written.model)
