"""Running the chosen method on a user's program."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bcm.errors import InputError
from bcm.inference.laplace import MAX_COORDINATES
from bcm.inference.modes.newton import Mode, climb
from bcm.inference.posterior import generator
from bcm.inference.programs.fitted import LOG_LIKELIHOOD, ProgramFit, Scored, UserProgram
from bcm.inference.programs.sampling import normal_draws, sample
from bcm.inference.programs.target import ProgramObjective, ProgramTarget, open_program
from bcm.inference.settings import Settings
from bcm.language.stan_outline import Outline
from bcm.numerics.arrays import Array
from bcm.numerics.weights import efficiency

_UNCHECKED = (
    "this fit was not cross-checked, since a Stan program gives bcm no second density to hold the embedded engine to. "
    "To check it, fit with --engine cmdstan"
)
_POOR_EFFICIENCY = 0.1  # chosen, as what is worth a warning


def run_program(user: UserProgram, settings: Settings) -> ProgramFit:
    if settings.method == "grid":
        raise InputError("a Stan program cannot be fitted by grid", "use --method sample, laplace or optimize.")
    with open_program(user, settings.engine) as target:
        blank = ProgramFit(settings, {}, user.source.text, target.session.version, name=user.source.name)
        fit = sample(target, blank) if settings.method == "sample" else _at_the_mode(target, blank)
    cautions = (*fit.cautions, *[_UNCHECKED] * (settings.engine == "embedded"))
    return replace(fit, cautions=cautions, scored=_scored(target.outline, user.data, fit))


def _at_the_mode(target: ProgramTarget, blank: ProgramFit) -> ProgramFit:
    """As in Stan: `optimize` leaves out the Jacobian, and `laplace` is a normal curve on the unconstrained scale."""
    settings, rng = blank.settings, generator(blank.settings.seed, "laplace")
    is_random = "_rng" in target.outline.blocks.get("transformed data", "")
    if not (target.transforms and 0 < target.size <= MAX_COORDINATES) or is_random:
        why = "random transformed data" if is_random else "these parameters"
        raise InputError(f"{settings.method} cannot take a program with {why}", "use --method sample.")
    best, *rivals = target.modes(settings.init, rng)
    objective = ProgramObjective(target.session, target.transforms, jacobian=settings.method == "laplace")
    mode = climb(objective, best.point, best.curvature.scales)
    fit, points = replace(blank, doubts=_doubts(target, mode, rivals)), mode.point[None]
    if settings.method == "laplace":
        count = settings.draws_per_chain
        points, ratios = normal_draws(target, mode, count, rng)
        if not (is_possible := np.isfinite(ratios)).any():
            raise InputError("the program rejects every draw of the normal curve", "use --method sample.")
        points, ratios = points[is_possible], ratios[is_possible]
        cautions = [f"the program rejects {count - len(points):,} of {count:,} draws"] * (len(points) < count)
        if efficiency(ratios) < _POOR_EFFICIENCY:
            cautions.append("the quadratic approximation is poor. Use --method sample for the exact posterior")
        fit = replace(fit, log_ratio=ratios, cautions=tuple(cautions))
    values = target.session.values_at(points, settings.seed)
    target.require_all(values)
    return replace(fit, draws=values)


def _doubts(target: ProgramTarget, mode: Mode, rivals: list[Mode]) -> tuple[str, ...]:
    if mode.on_bound.any():
        doubt = f"the mode of {target.named(0 * mode.point, 1.0 * mode.on_bound)} is on a bound"
    elif not mode.converged:
        doubt = "the search did not reach a mode"
    elif not mode.is_sound:
        doubt = f"the posterior is flat along {target.named(mode.point, mode.curvature.directions[:, 0])}"
    elif (misled := mode.misleading()).any():
        doubt = f"the curvature at the mode says little of {target.named(mode.point, 1.0 * misled)}"
    elif rivals:
        apart = (rivals[0].point - mode.point) / mode.curvature.scales
        doubt = f"the posterior has several modes, which differ in {target.named(mode.point, apart)}"
    else:
        return ()
    return (f"{doubt}. Use --method sample",)


def _scored(outline: Outline, data: Mapping[str, Array], fit: ProgramFit) -> Scored | None:
    """Known only where all the densities in log_lik are of one variable of the data, which has as many values."""
    variates = set(outline.variates())
    if LOG_LIKELIHOOD not in fit.draws or len(variates) != 1:
        return None
    ((name, is_discrete),) = variates
    shape = fit.draws[LOG_LIKELIHOOD].shape[:-1]
    if name not in data or data[name].shape[: len(shape)] != shape:
        return None
    return Scored(name, data[name].reshape(int(np.prod(shape)), -1).astype(float), is_discrete)
