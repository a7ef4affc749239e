"""NUTS on a user's program: from the Laplace approximation where that is sound, and again more safely if need be."""

from dataclasses import replace

import numpy as np

from bcm.engines.interface import SamplerPlan
from bcm.inference.modes.newton import Mode
from bcm.inference.posterior import generator
from bcm.inference.programs.fitted import ProgramFit
from bcm.inference.programs.target import ProgramTarget
from bcm.inference.sampling.diagnosis import Diagnosis, diagnose_elements
from bcm.numerics.arrays import Array
from bcm.numerics.weights import efficiency
from bcm.progress import progress_bar

_MOST_SEARCHED = 300  # coordinates: a chosen budget for Hessians, where nothing says that there is a mode
_SHORT_WARMUP, _STANDARD_WARMUP = 100, 1000  # under 150 Stan keeps the metric that it is given; and Stan's default
_TRIAL_DRAWS, _LEAST_EFFICIENCY = 200, 0.02  # chosen: with less, the normal curve is no metric either


def normal_draws(target: ProgramTarget, mode: Mode, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Points around the mode, and at each the log ratio of the posterior to their own density."""
    normals = rng.standard_normal((count, target.size))
    points = mode.point + normals @ mode.curvature.root.T
    return points, target.searcher.gradients(points)[0] + (normals**2).sum(axis=1) / 2


def sample(target: ProgramTarget, blank: ProgramFit) -> ProgramFit:
    settings, rng = blank.settings, generator(blank.settings.seed, "sample")
    is_searched = 0 < target.size <= _MOST_SEARCHED and not (settings.literal or settings.init)
    modes = target.modes({}, rng, if_sound=True) if is_searched else []
    plan = SamplerPlan(
        target.starts(settings.chain_count, settings.init, rng),
        _STANDARD_WARMUP if settings.warmup is None else settings.warmup,
        settings.draws_per_chain,
        settings.seed,
        settings.adapt_delta or 0.8,  # Stan's defaults
        settings.max_treedepth or 10,
    )
    start, runs = "from dispersed starts", []
    if modes[1:]:  # so that R-hat shows whether they pass between them
        starts = np.resize([mode.point for mode in modes], plan.starts.shape)
        plan, start = replace(plan, starts=starts), "from several modes"
    elif modes and not modes[0].misleading().any():
        points, ratios = normal_draws(target, modes[0], _TRIAL_DRAWS, rng)
        if np.isfinite(ratios).all() and efficiency(ratios) > _LEAST_EFFICIENCY:
            root, warmup = modes[0].curvature.root, _SHORT_WARMUP if settings.warmup is None else settings.warmup
            metric = root @ root.T if target.size > 1 else root[0] ** 2
            plan = replace(plan, starts=np.resize(points, plan.starts.shape))
            start = "from the Laplace approximation"
            runs.append(_run(target, blank, replace(plan, warmup=warmup, inverse_metric=metric), start))
    if not (runs and runs[-1][1].is_clean):
        runs.append(_run(target, blank, plan, start))
    if runs[-1][1].divergent and settings.adapt_delta is None:
        runs.append(_run(target, blank, replace(plan, adapt_delta=0.99), start))
    fit, diagnosis = kept = min(runs, key=lambda run: run[1].badness)
    history = tuple(f"{'kept' if run is kept else 'set aside'}: {run[0].history[0]}" for run in runs)
    doubts = diagnosis.doubts()
    # Shorter steps make fewer divergences in a funnel, and still do not get to the end of it.
    if not (doubts or diagnosis.is_clean) and any(each.divergent and each.doubts() for _, each in runs):
        doubts = ("many draws of another run diverged, and no retry was free of trouble. Try a non-centred form",)
    if modes[1:] and doubts:
        apart = (modes[1].point - modes[0].point) / modes[0].curvature.scales
        doubts += (f"the posterior has several modes, which differ in {target.named(modes[0].point, apart)}",)
    return replace(fit, history=history, doubts=doubts, cautions=diagnosis.cautions())


def _run(target: ProgramTarget, blank: ProgramFit, plan: SamplerPlan, start: str) -> tuple[ProgramFit, Diagnosis]:
    """Generated quantities are measured and not judged, since they may be counts or noise."""
    with progress_bar("Sampling") as progress:
        chains = target.session.sample(plan, progress)
    target.require_all(chains.values)
    fit = replace(blank, draws={name: each.reshape(*each.shape[:-2], -1) for name, each in chains.values.items()})
    trouble = int(chains.divergent.sum()), int((chains.treedepth >= plan.max_treedepth).sum())
    shown = diagnose_elements(*fit.elements(fit.quantities), len(plan.starts), *trouble)
    is_judged = np.isin(shown.names, [each for name in fit.parameters for each in fit.element_names(name)])
    diagnosis = shown._replace(varies=shown.varies & is_judged if (shown.varies & is_judged).any() else is_judged)
    done = (
        f"{len(plan.starts)} chains of {plan.draws:,} {start}, warm-up {plan.warmup:,}, adapt_delta "
        f"{plan.adapt_delta}, max_treedepth {plan.max_treedepth}: {diagnosis.summary()}"
    )
    sampler = {"divergent": chains.divergent, "treedepth": chains.treedepth, "energy": chains.energy}
    return replace(fit, convergence=shown.by_element(), sampler=sampler, history=(done,)), diagnosis
