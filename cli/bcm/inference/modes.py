"""The mode search, and its verdict. An optimiser's exit status is never trusted."""

from typing import NamedTuple

import numpy as np

from bcm.errors import listing
from bcm.inference.fit import generator
from bcm.inference.newton import Mode, Objective, climb
from bcm.inference.settings import Settings
from bcm.inference.starts import dispersed_starts
from bcm.inference.target import Target
from bcm.progress import progress_bar

STARTS = 5
_NEGLIGIBLE_MASS = 7.0
"""A mode with this much less log mass than the best holds under a thousandth of the posterior."""
_UNSOUND_EIGENVALUE = 1e-9
_WEAK_EIGENVALUE = 1e-5


class Verdict(NamedTuple):
    doubts: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()


def find_modes(target: Target, settings: Settings) -> list[Mode]:
    """The modes that matter, with the Jacobian, highest first. It keeps the search away from the bounds."""
    starts = dispersed_starts(target, STARTS, settings.init, generator(settings.seed, "starts"))
    stops = []
    with progress_bar("Finding the mode") as progress:
        for start in starts:
            stops.append(target.session.optimize(start))
            progress(len(stops) / STARTS)
    objective = Objective(target)
    modes: list[Mode] = []
    for rank in np.argsort(-target.session.gradients(np.array(stops))[0]):
        if not _is_known(stops[rank], modes):
            mode = climb(objective, stops[rank], modes[0].curvature.scales if modes else None)
            if not (mode.converged and _is_known(mode.point, modes)):
                modes.append(mode)
    best, *others = sorted(modes, key=lambda mode: -mode.log_density + 1e-3 * (not mode.converged))
    return [
        best,
        *(mode for mode in others if _is_sound(mode) and _mass(mode) > _mass(best) - _NEGLIGIBLE_MASS),
    ]


def judge(target: Target, mode: Mode, rivals: list[Mode]) -> Verdict:
    names = np.array(target.coordinate_names())

    def named(chosen: object) -> str:
        return listing(list(dict.fromkeys(names[chosen].tolist())))  # type: ignore[call-overload]

    doubts, cautions = [], []
    curvature = mode.curvature
    weak = curvature.directions[:, curvature.eigenvalues < _WEAK_EIGENVALUE]
    involved = named((weak**2).sum(axis=1) > 0.05 * (weak**2).sum(axis=1).max())
    if mode.on_bound.any():
        doubts.append(f"the mode of {named(mode.on_bound)} is on a bound. Use --method sample")
    elif not mode.converged:
        doubts.append("the search did not reach a mode. Use --method sample, or give start values with --init")
    elif not _is_sound(mode):
        doubts.append(
            f"the posterior is flat along {involved or named(slice(None))}, so the data and the priors do not "
            "settle them. Remove a redundant term, centre the predictors, or narrow the priors"
        )
    elif weak.size:
        cautions.append(f"the data can hardly tell {involved} apart. Is a term redundant, or a predictor far from 0?")
    if rivals and _is_sound(mode):
        apart = np.abs(rivals[0].point - mode.point) / np.linalg.norm(curvature.root, axis=1)
        doubts.append(f"the posterior has several modes, which differ in {named(apart >= apart.max() / 3)}")
    return Verdict(tuple(doubts), tuple(cautions))


def _is_known(point: np.ndarray, modes: list[Mode]) -> bool:
    return any(mode.converged and mode.curvature.distance(point - mode.point) < 0.5 for mode in modes)


def _is_sound(mode: Mode) -> bool:
    curvature = mode.curvature
    return mode.converged and curvature.is_finite and curvature.eigenvalues[0] > _UNSOUND_EIGENVALUE


def _mass(mode: Mode) -> float:
    return mode.log_density + mode.curvature.log_volume
