"""The mode search where each gradient factorises a large matrix, so that none can be wasted."""

from typing import Any

import numpy as np

from bcm.inference.cost import largest_factorised
from bcm.inference.modes.concavity import Role
from bcm.inference.modes.newton import Curvature, Mode
from bcm.inference.modes.search import coordinate_roles, find_modes
from bcm.inference.posterior import generator
from bcm.inference.settings import Settings
from bcm.inference.starts import prior_points
from bcm.inference.target import TargetDensity
from bcm.numerics.arrays import Array
from bcm.numerics.linear_algebra import symmetrised

_COSTLY_CELLS = 250**2  # chosen budgets, as are the next two
_STARTS = 3
_MOST_STEPS = 80
_LEAST_GAIN = 0.005
"""Of log density: a normal curve's, a tenth of a standard deviation from its mode."""
_SAME_IN_SDS = 2  # chosen: two normal curves that are nearer have no valley between them


def thrifty_modes(target: TargetDensity, settings: Settings) -> list[Mode]:
    """Climbs from the best few of some prior draws, and leaves off where an earlier climb has ended.

    The usual search is made unless they all end in one place. The curvature is rough, and Newton steps must follow.
    """
    is_cheap = largest_factorised(target.coordinates.bound) < _COSTLY_CELLS
    if settings.init or is_cheap or Role.BENT in coordinate_roles(target):
        return find_modes(target, settings)
    candidates = prior_points(target.coordinates, generator(settings.seed, "starts"))
    first, *others = candidates[np.argsort(-target.coordinates.log_density(candidates.T))[:_STARTS]]
    best = _ascend(target, first)
    if best and all(_ascend(target, start, best) is best for start in others):
        return [best]
    return find_modes(target, settings)


@np.errstate(all="ignore")  # a step into overflow is simply shortened
def _ascend(target: TargetDensity, start: Array, known: Mode | None = None) -> Mode | None:
    """By BFGS, which gives a curvature too. None if it does not arrive."""
    from scipy.optimize import minimize

    depths = [np.inf]

    def depth(point: Array) -> tuple[float, Array]:
        (value,), (gradient,) = target.session.gradients(point[None])
        return -value, -gradient

    def is_known(point: Array) -> bool:
        return known is not None and known.curvature.distance(point - known.point) < _SAME_IN_SDS

    def is_level() -> bool:
        """The curvature is not learnt in fewer steps than there are coordinates."""
        return len(depths) > len(start) + 1 and depths[-2] - depths[-1] < _LEAST_GAIN

    def stop_early(intermediate_result: Any) -> None:
        depths.append(intermediate_result.fun)
        if is_known(intermediate_result.x) or is_level():
            raise StopIteration

    guess = known and symmetrised(known.curvature.root @ known.curvature.root.T)
    options = {"maxiter": _MOST_STEPS, "hess_inv0": guess}
    found = minimize(depth, start, jac=True, method="BFGS", callback=stop_early, options=options)
    if is_known(found.x):
        return known
    if not (found.success or is_level()):
        return None
    return Mode(found.x, -found.fun, Curvature(np.linalg.inv(found.hess_inv)), True, np.zeros(len(start), dtype=bool))
