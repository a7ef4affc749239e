"""Fitting a model again and again to data that it simulated itself."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from bcm.analysis.checks.calibration import Calibration, judged
from bcm.analysis.checks.ranks import RANKED_DRAWS, ranks_of
from bcm.choices import DEFAULT_RUNS
from bcm.engines import engine_version
from bcm.inference.methods import run_method
from bcm.inference.posterior import Fit, generator
from bcm.inference.settings import BriefSettings, Settings
from bcm.model.binding.feedback import lagged_outcomes
from bcm.model.binding.synthetic import require_simulable, with_simulated_outcomes
from bcm.model.binding.synthetic_series import with_simulated_series
from bcm.model.evaluation.blow_ups import solvable_draws
from bcm.model.evaluation.density import log_density
from bcm.model.evaluation.elements import elements, shown_elements
from bcm.model.problem import Problem
from bcm.numerics.arrays import Array
from bcm.workflow.opening import Models, posteriors
from bcm.workflow.parallel.executor import Executor
from bcm.workflow.parallel.recipes import Recipe, from_recipe, recipe, seed_for
from bcm.workflow.parallel.runs import require_runs, tallied

LIKELIHOOD = "(log likelihood)"
"""Ranked beside the parameters, since a fit that ignored the data would pass on those alone (Modrák et al., 2023)."""
_SHORT_RUN, _LONG_RUN = 1000, 8000
"""Draws over all chains: a chosen budget, for a first try and at most for one that mixed slowly. One that could
not get there is left in doubt."""


def calibrate(model: Models, executor: Executor, runs: int = DEFAULT_RUNS) -> Calibration:
    """By the method and on the engine that made the fit. The other engine never takes over a run."""
    require_runs(runs)
    fit = posteriors(model)[0].fit
    engine = "embedded" if fit.engine == engine_version("embedded") else "cmdstan"
    problem, settings = fit.problem, replace(fit.settings, engine=engine)
    settings.require_draws(
        RANKED_DRAWS, f"calibration ranks the truth among {RANKED_DRAWS} draws, and this gives fewer"
    )
    require_simulable(problem)
    outcomes = executor.run(_run, recipe(settings, problem), range(runs), "Calibrating", settings.chain_count)
    done, cautions, doubts = tallied(outcomes)
    names = np.array(
        [*(each for name in problem.model.reported for each in shown_elements(problem.bound, name)), LIKELIHOOD]
    )
    ranks = np.array([each["ranks"] for each in done]).T
    varies = ~np.isnan(ranks).all(axis=1)
    # Where a quantity is constant in some runs only, all its draws tie there.
    ties = generator(settings.seed, "ties").integers(RANKED_DRAWS + 1, size=ranks.shape)
    ranks = np.where(np.isnan(ranks), ties, ranks).astype(int)[varies]
    return judged(problem.model.title, names[varies].tolist(), ranks, settings.method, cautions, doubts)


def _run(given: Recipe, number: int) -> dict[str, Any]:
    problem, settings = from_recipe(given)
    settings = replace(BriefSettings(**asdict(settings)), seed=seed_for(settings.seed, f"run {number}"))
    rng = generator(settings.seed, "truth")
    truth = solvable_draws(problem.bound, rng, 1)[0]
    if lagged_outcomes(problem.bound):
        problem, truth = with_simulated_series(problem, truth, rng)
    else:
        problem = with_simulated_outcomes(problem, truth, rng)
    fit = _independent_enough(problem, settings)
    chosen = np.linspace(0, fit.draw_count - 1, RANKED_DRAWS).astype(int)
    thinned = {name: values[..., chosen] for name, values in fit.draws.items()}
    return {"ranks": ranks_of(_quantities(fit, truth), _quantities(fit, thinned), rng), "doubts": fit.doubts}


def _independent_enough(problem: Problem, settings: Settings) -> Fit:
    """With enough draws to be independent once thinned. Otherwise ranks would pile up at the ends."""
    if settings.draws or settings.method != "sample":
        return run_method(problem, replace(settings, draws=settings.draws or RANKED_DRAWS))

    def fitted(total: float) -> Fit:
        return run_method(problem, replace(settings, draws=max(int(total / settings.chain_count), 100)))

    fit = fitted(_SHORT_RUN)
    least = min((ess for *sizes, _ in fit.convergence.values() for ess in sizes if ess > 0), default=np.inf)
    needed = _SHORT_RUN * RANKED_DRAWS / least
    # A chosen margin, since the effective size is itself an estimate.
    return fitted(min(2 * needed, _LONG_RUN)) if _SHORT_RUN < needed < _LONG_RUN / 2 else fit


def _quantities(fit: Fit, draws: dict[str, Array]) -> Array:
    model = fit.problem.model
    return np.vstack([elements(fit.bound, draws, model.reported)[1], log_density(fit.bound, draws, model.likelihoods)])
