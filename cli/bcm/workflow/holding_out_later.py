"""Scoring each observation by what came before it alone (Bürkner, Gabry and Vehtari 2020).

A fit to the earlier rows is reweighted by each later one in turn, and is made again once those weights fail.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from bcm.analysis.scoring.along_time import is_filtered
from bcm.analysis.scoring.scores import log_likelihoods, observations
from bcm.inference.posterior import Fit
from bcm.inference.reweighting import toward_posterior
from bcm.model.binding.held_out import split
from bcm.model.distributions.markov import CHAIN
from bcm.model.graph.expressions import ROWS
from bcm.model.hidden.recovery import steps_of_chain
from bcm.numerics.arrays import Array
from bcm.numerics.special import log_sum_exp
from bcm.numerics.weights import effective_size
from bcm.workflow.fitting import fit_problem
from bcm.workflow.parallel.recipes import Recipe, from_recipe, seed_for

_LEAST_SHARE = 0.1
"""Of the draws, that must stay effective. Chosen: a score then errs by about 0.05 a row, whatever Pareto k says."""


@np.errstate(all="ignore")
def score_later(given: Recipe, cells: Array) -> dict[str, Any]:
    """Each cell's log predictive density, and the effective draws behind it. `times` has one for each row."""
    (problem, settings), times = from_recipe(given), np.array(given["times"])
    observed = observations(Fit(problem, settings, {}), given["outcome"])
    found, doubts, is_corrected = np.empty((2, len(times))), list[str](), True
    pending = np.unique(times[(times >= times[cells].min()) & (times <= times[cells].max())]).tolist()
    while pending:
        later = times >= pending[0]
        training, testing, held = split(problem, observed.factors, later, relearn=True, of_all=True)
        fit = fit_problem(training, replace(settings, seed=seed_for(settings.seed, f"before {pending[0]}")))
        fit, log_weights, corrected = toward_posterior(fit)
        doubts, is_corrected = [*doubts, *fit.doubts], is_corrected and corrected
        rows = np.flatnonzero(later) if len(held) < len(later) else np.arange(len(later))
        own, every = _terms(replace(fit, problem=testing), observed.lines, held & (times[rows] <= pending[-1]))
        rows = rows[held & (times[rows] <= pending[-1])]
        least = _LEAST_SHARE * effective_size(log_weights)
        while pending and effective_size(log_weights) >= least:
            now = times[rows] == pending.pop(0)
            weighted = own[now] + log_weights
            found[:, rows[now]] = log_sum_exp(weighted) - log_sum_exp(log_weights), effective_size(weighted)
            log_weights = log_weights + every[now].sum(axis=0)
    return {"corrected": found[:, cells], "plain": found[:, cells], "doubts": doubts, "is_corrected": is_corrected}


def _terms(fit: Fit, outcomes: Collection[str], chosen: Array) -> tuple[Array, Array]:
    """At the chosen rows: the sum of these outcomes' terms, and that of all outcomes'."""
    terms, model = {}, fit.bound.model
    chains = [each for each in model.hidden if model.priors[each.name].distribution is CHAIN]
    for name in dict.fromkeys(line.shown for line in fit.bound.model.likelihoods if line.dims == (ROWS,)):
        observed = observations(fit, name)
        as_drawn = not is_filtered(fit.bound, observed.factors)  # any other integration would see the later rows
        as_drawn |= any(each.dims != (ROWS,) for each in chains)  # or those of the same time
        observed = observed._replace(counted=observed.counted & chosen, conditional=as_drawn)
        terms[name] = np.zeros((chosen.sum(), fit.draw_count))
        if observed.counted.any():
            terms[name][observed.counted[chosen]] = np.concatenate(list(log_likelihoods(fit, observed)))
    parts = dict(terms)
    for chain in (each for each in chains if each.dims == (ROWS,) and len(terms) > 1):
        # Each of its outcomes is scored given the others, so their terms do not add up to their joint density.
        emitted = {line.shown for line in model.likelihoods if chain.name in model.parameters_of(*line.inputs)}
        parts = {name: each for name, each in parts.items() if name not in emitted}
        parts[chain.name] = steps_of_chain(fit.bound, fit.draws, chain.name)[chosen]
    own, every = np.sum([terms[name] for name in outcomes], axis=0), np.sum(list(parts.values()), axis=0)
    return np.nan_to_num(own, nan=-np.inf, neginf=-np.inf), np.nan_to_num(every, nan=-np.inf, neginf=-np.inf)
