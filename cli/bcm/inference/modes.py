"""The mode search, and its verdict. An optimiser's exit status is never trusted."""

from typing import NamedTuple

import numpy as np

from bcm.errors import listing
from bcm.inference.fit import generator
from bcm.inference.newton import Mode, Objective, climb
from bcm.inference.settings import Settings
from bcm.inference.starts import dispersed_starts
from bcm.inference.target import Target
from bcm.model.arguments import Array
from bcm.progress import progress_bar

STARTS = 5
_NEGLIGIBLE_MASS = 7.0
"""A mode with this much less log mass than the best holds under a thousandth of the posterior."""
_UNSOUND_EIGENVALUE = 1e-9
_WEAK_EIGENVALUE = 1e-5
_SLIGHT_FALL, _NO_FALL = 0.3, 0.01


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
    names, curvature = np.array(target.coordinate_names()), mode.curvature

    def named(shares: Array, least: float) -> str:
        return listing(list(dict.fromkeys(names[shares >= least * shares.max()].tolist())))

    if mode.on_bound.any():
        return Verdict((f"the mode of {named(mode.on_bound, 1)} is on a bound. Use --method sample",))
    if not mode.converged:
        return Verdict(("the search did not reach a mode. Use --method sample, or give start values with --init",))
    weak = curvature.directions[:, curvature.eigenvalues < _WEAK_EIGENVALUE]
    involved = named((weak**2).sum(axis=1), 0.05)
    if not _is_sound(mode):
        cure = "Remove a redundant term, centre the predictors, or narrow the priors"
        return Verdict((f"the posterior is flat along {involved}, which nothing settles. {cure}",))
    if (misled := _misleading(mode)).any():
        cure = "Use --method sample, with proper priors"
        return Verdict(
            (f"the curvature at the mode says little of {named(misled, 1)}, as at a kink or with no peak. {cure}",)
        )
    caution = f"the data can hardly tell {involved} apart. Is a term redundant, or a predictor far from 0?"
    verdict = Verdict(cautions=(caution,) if weak.size else ())
    if not rivals:
        return verdict
    apart = np.abs(rivals[0].point - mode.point) / np.linalg.norm(curvature.root, axis=1)
    return verdict._replace(doubts=(f"the posterior has several modes, which differ in {named(apart, 1 / 3)}",))


def _misleading(mode: Mode) -> Array:
    """The coordinates along which the density does not fall as its curvature says: by 2, at 2 sd."""
    curvature, misled = mode.curvature, np.zeros(len(mode.point), dtype=bool)
    if mode.objective is None:
        return misled
    weakest = curvature.scales * curvature.directions[:, 0] / np.sqrt(curvature.eigenvalues[0])
    offsets = 2 * np.vstack([curvature.root.T, weakest])
    falls, leading = mode.falls(offsets), np.argmax(np.abs(offsets) / curvature.scales, axis=1)
    # Toward a bound it may level off in any case.
    levels_off = (falls.min(axis=0) < _NO_FALL) & ~mode.objective.is_bounded[leading]
    misled[leading[levels_off | (falls.max(axis=0) < _SLIGHT_FALL)]] = True
    return misled


def is_flat(mode: Mode) -> bool:
    return mode.converged and not mode.on_bound.any() and not _is_sound(mode)


def _is_known(point: Array, modes: list[Mode]) -> bool:
    return any(mode.converged and mode.curvature.distance(point - mode.point) < 0.5 for mode in modes)


def _is_sound(mode: Mode) -> bool:
    curvature = mode.curvature
    return mode.converged and curvature.is_finite and curvature.eigenvalues[0] > _UNSOUND_EIGENVALUE


def _mass(mode: Mode) -> float:
    return mode.log_density + mode.curvature.log_volume
