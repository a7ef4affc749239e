"""The mode search, and its verdict. An optimiser's exit status is never trusted."""

from contextlib import ExitStack, suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from bcm.engines.interface import EngineRefusal
from bcm.errors import listing
from bcm.inference.cost import CostedDensity
from bcm.inference.modes.concavity import Role, parameter_roles
from bcm.inference.modes.exploring import FEWEST_HELD_SCALES, affordable_climbs, explore
from bcm.inference.modes.newton import Mode, Objective
from bcm.inference.modes.peaks import Peaks
from bcm.inference.modes.weighing import Masses, weigh
from bcm.inference.posterior import generator
from bcm.inference.settings import Settings
from bcm.inference.standardising import standardised_names
from bcm.inference.starts import dispersed_starts
from bcm.inference.target import TargetDensity, open_target
from bcm.model.queries.series import is_polynomial_recursion
from bcm.numerics.arrays import Array
from bcm.progress import progress_bar

STARTS, _FEWEST_STARTS = 5, 3  # chosen budgets
_WEAK_EIGENVALUE = 1e-5  # chosen: that of two coordinates with a correlation of 0.99999
_DOMINANT_SHARE = 0.99
"""What is left hardly moves an 89% interval."""


class Verdict(NamedTuple):
    doubts: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()


class Survey(NamedTuple):
    masses: Masses
    is_rugged: bool
    """Whether there are other modes, however slight, in which a chain could be caught."""
    listable: int
    """How many modes that matter a search of this size can be trusted to find. 0 if it ended too soon."""

    @property
    def is_complete(self) -> bool:
        return len(self.masses.modes) <= self.listable


def find_modes(target: TargetDensity, settings: Settings) -> list[Mode]:
    """The heaviest mode, and unless it dominates its rivals. They keep the Jacobian, which holds them off bounds."""
    found = survey(target, settings)
    best, *rivals = found.masses.modes
    rivals = rivals if found.masses.shares[0] < _DOMINANT_SHARE else []
    return [best if found.listable else best._replace(converged=False), *rivals]


def survey(target: TargetDensity, settings: Settings, hints: Array | None = None, is_rough: bool = False) -> Survey:
    """`hints` are further starts. If `is_rough`, the target only resembles the posterior."""
    roles, rng = coordinate_roles(target), generator(settings.seed, "search")
    starts = dispersed_starts(target, STARTS, settings.init, generator(settings.seed, "starts"))
    with progress_bar("Finding the mode") as progress, ExitStack() as stack:
        has_ridges = target.rewritten.did("non-centring") and Role.BENT not in roles
        climbed, stops = _quickest(target, starts, stack) if roles.any() else target, []
        peaks = Peaks(climbed, has_ridges, is_concave=not roles.any())
        for batch in _batches(peaks.target, starts, roles):
            for start in batch:
                stops.append(peaks.target.session.optimize(start))
                progress(len(stops) / (STARTS + 1))
            # Where a recursion is unstable, a stop lies on a ridge so thin that no number of steps gets along it.
            peaks.add(np.array(stops[-len(batch) :]), finish_all=not is_polynomial_recursion(target.written.model))
            if len(peaks.modes) == 1 and peaks.modes[0].is_sound:
                break
        if hints is not None:
            peaks.reach_from(hints)
        most = explore(peaks, roles, rng) if roles.any() and not peaks.has_no_mode else 1
        # Along a flat ridge every stop is another peak, and none has a mass.
        has_rivals = roles.any() and not (peaks.modes[0].is_flat and roles.max() < Role.BENT)
        masses = weigh(CostedDensity(target.coordinates), peaks.modes if has_rivals else peaks.modes[:1], is_rough, rng)
    if peaks.target is not target:
        masses = masses._replace(modes=[mode._replace(objective=Objective(target)) for mode in masses.modes])
    return Survey(masses, bool(has_rivals and peaks.is_rugged), most)


def coordinate_roles(target: TargetDensity) -> Array:
    """A standardised effect has the role of the effect. Other parameters that a rewrite brought are linear."""
    found, by_name = np.zeros(target.coordinates.size, dtype=int), parameter_roles(target.written)
    effects = standardised_names(target.written, target.coordinates.bound.model)
    for name, place in target.coordinates.slices.items():
        found[place] = by_name.get(effects.get(name, name), Role.LINEAR)
    return found


def _batches(target: TargetDensity, starts: Array, roles: Array) -> list[Array]:
    """Where climbs are costly, the lowest starts wait, if only scales could make a second mode and all are explored."""
    count = affordable_climbs(CostedDensity(target.coordinates), _FEWEST_STARTS)
    if roles.max() > Role.SCALE or np.count_nonzero(roles) > FEWEST_HELD_SCALES or count >= len(starts):
        return [starts]
    return np.split(starts[np.argsort(-target.session.gradients(starts)[0])], [count])


def _quickest(target: TargetDensity, starts: Array, stack: ExitStack) -> TargetDensity:
    """CmdStan starts a process for each step of a search, so the embedded engine stands in where it can."""
    if target.engine != "embedded":
        with suppress(EngineRefusal):
            embedded = stack.enter_context(open_target(target.rewritten, "embedded", target.written))
            embedded.check_density(starts.T)
            return embedded
    return target


def judge(target: TargetDensity, mode: Mode, rivals: list[Mode]) -> Verdict:
    curvature, named = mode.curvature, partial(_named, target)
    if mode.on_bound.any():
        return Verdict((f"the mode of {named(mode.on_bound, 1)} is on a bound. Use --method sample",))
    if not mode.converged:
        return Verdict(("the search did not reach a mode. Use --method sample, or give start values with --init",))
    weak = curvature.directions[:, curvature.eigenvalues < _WEAK_EIGENVALUE]
    involved = named((weak**2).sum(axis=1), 0.05)  # chosen: those with a twentieth of the greatest share
    if not mode.is_sound:
        cure = "Remove a redundant term, centre the predictors, or narrow the priors"
        return Verdict((f"the posterior is flat along {involved}, which nothing settles. {cure}",))
    if (misled := mode.misleading()).any():
        doubt = f"the curvature at the mode says little of {named(misled, 1)}, as at a kink or with no peak"
        return Verdict((f"{doubt}. Use --method sample, with proper priors",))
    caution = f"the data can hardly tell {involved} apart. Is a term redundant, or a predictor far from 0?"
    return Verdict((several_modes(target, [mode, *rivals]),) if rivals else (), (caution,) if weak.size else ())


def several_modes(target: TargetDensity, modes: list[Mode]) -> str:
    apart = np.abs(modes[1].point - modes[0].point) / np.linalg.norm(modes[0].curvature.root, axis=1)
    return f"the posterior has several modes, which differ in {_named(target, apart, 1 / 3)}"


def _named(target: TargetDensity, shares: Array, least: float) -> str:
    names = np.array(target.coordinate_names())
    return listing(list(dict.fromkeys(names[shares >= least * shares.max()].tolist())))
