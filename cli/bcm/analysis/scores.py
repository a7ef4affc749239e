"""Each observation's out-of-sample score under one fit, by PSIS or WAIC."""

import math
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bcm.analysis.precis import require_spread
from bcm.codegen.rewrites.links import with_fused_link
from bcm.errors import InputError, did_you_mean, listing
from bcm.inference.fit import Fit
from bcm.model.arguments import Array
from bcm.model.density import log_density, log_terms
from bcm.model.evaluate import Evaluator
from bcm.model.graph import ROWS, Codes, Factor, Model
from bcm.model.notation import shown_name
from bcm.model.predictors import Predictors
from bcm.model.special import log_sum_exp
from bcm.progress import progress_bar

BAD_K = 0.7
FEWEST_DRAWS = 100


class Observations(NamedTuple):
    """What a fit is scored on."""

    outcome: str
    factors: list[Factor]
    counted: Array
    """Which of the outcome's cells."""
    values: Array
    rows: Array
    """Numbers in the source table."""
    source_rows: int | None


class Scores(NamedTuple):
    """For each observation."""

    elpd: Array
    penalty: Array
    pareto_k: Array | None = None
    cautions: tuple[str, ...] = ()


def observations(fit: Fit, outcome: str | None = None) -> Observations:
    bound, model = fit.bound, fit.problem.model
    name = _scored_outcome(model, outcome)
    factors = [with_fused_link(model, factor) for factor in model.likelihoods if shown_name(factor.name) == name]
    value, shape = factors[0].value, bound.shape(factors[0].dims)
    counted = np.any([np.broadcast_to(bound.value(f.where) != 0 if f.where else True, shape) for f in factors], axis=0)
    counted = counted.reshape(-1)
    values = bound.value(value.operands[0] if isinstance(value, Codes) else value).reshape(len(counted), -1)
    rows = bound.source_rows if factors[0].dims == (ROWS,) else np.arange(1, len(counted) + 1)
    return Observations(name, factors, counted, values[counted], rows[counted], bound.table.row_count)


def log_likelihoods(fit: Fit, observed: Observations) -> Iterator[Array]:
    """As (observation, draw), a block at a time."""
    start = 0
    with progress_bar("Scoring") as progress:
        for block in Evaluator(fit.bound, fit.draws).blocks(observed.factors[0].dims):
            first, *others = (log_terms(factor, block) for factor in observed.factors)
            terms = sum(others, first).reshape(-1, fit.draw_count)
            counted = observed.counted[start : start + len(terms)]
            yield terms if counted.all() else terms[counted]
            progress((start := start + len(terms)) / len(observed.counted))


def score(fit: Fit, observed: Observations, criterion: str) -> Scores:
    require_spread(fit, "scores")
    if fit.draw_count < FEWEST_DRAWS:
        raise InputError(f"scores need {FEWEST_DRAWS} draws or more, not {fit.draw_count}", "raise --draws.")
    with np.errstate(all="ignore"):
        return _waic(fit, observed) if criterion == "waic" else _psis(fit, observed)


def _waic(fit: Fit, observed: Observations) -> Scores:
    parts = [(log_sum_exp(terms), terms.var(axis=1, ddof=1)) for terms in log_likelihoods(fit, observed)]
    totals, penalty = map(np.concatenate, zip(*parts, strict=True))
    return Scores(totals - math.log(fit.draw_count) - penalty, penalty)


def _psis(fit: Fit, observed: Observations) -> Scores:
    """Vehtari, Gelman and Gabry (2017), with the correction of Magnusson et al. (2019) for approximate draws."""
    log_ratio, cautions = _posterior_over_proposal(fit)
    posterior = smoothed_weights(log_ratio[None], 1.0)[0]
    ess = [bulk for bulk, _, _ in fit.convergence.values() if bulk > 0]
    efficiency = float(np.clip(np.median(ess) / fit.draw_count, 0.05, 1)) if ess else 1.0
    parts = []
    for terms in log_likelihoods(fit, observed):
        # Smoothed apart from the correction, so that k speaks of the row's influence alone.
        weights, k = smoothed_weights(-terms, efficiency)
        weights += posterior
        elpd = log_sum_exp(weights + terms) - log_sum_exp(weights)
        parts.append((elpd, log_sum_exp(posterior + terms) - elpd, k))
    elpd, penalty, k = map(np.concatenate, zip(*parts, strict=True))
    return Scores(elpd, penalty, k, cautions)


def smoothed_weights(log_ratios: Array, efficiency: float) -> tuple[Array, Array]:
    """Normalised Pareto-smoothed log weights for each row, and its k: NaN where there is no tail to fit."""
    from arviz_stats.base import array_stats

    weights, k = log_ratios - log_sum_exp(log_ratios)[:, None], np.full(len(log_ratios), np.nan)
    for row, ratios in enumerate(log_ratios):
        if np.isposinf(ratios).any() or np.isnan(ratios).any():
            weights[row], k[row] = np.log((ratios != ratios) | np.isposinf(ratios)), np.inf
            continue
        try:
            with warnings.catch_warnings(action="ignore"):
                weights[row], k[row] = array_stats.psislw(-ratios, r_eff=efficiency)  # it negates them again
        except ValueError:  # its tail is constant
            continue
    return weights, k


def _posterior_over_proposal(fit: Fit) -> tuple[Array, tuple[str, ...]]:
    uncorrected = np.zeros(fit.draw_count)
    if fit.settings.method != "laplace":
        return uncorrected, ()
    if fit.log_proposal is not None:
        log_ratio = log_density(fit.bound, fit.draws) - fit.log_proposal
        if np.ptp(log_ratio) < 1e-3:
            return uncorrected, ()
        if smoothed_weights(log_ratio[None], 1.0)[1][0] < BAD_K:
            return log_ratio, ()
    return uncorrected, ("the score is that of the quadratic approximation, uncorrected. Use --method sample",)


def _scored_outcome(model: Model, wanted: str | None) -> str:
    names = list(dict.fromkeys(shown_name(factor.name) for factor in model.likelihoods))
    if wanted is not None:
        if wanted not in names:
            raise InputError(f"'{wanted}' is not an outcome", did_you_mean(wanted, names, "outcomes"))
        return wanted
    causes = {
        shown_name(name)
        for factor in model.likelihoods
        for name in Predictors(model, factor.inputs).relevant
        if name != factor.name
    }
    last = [name for name in names if name not in causes]
    if len(last) != 1:
        raise InputError(
            f"there are several outcomes to score: {listing(sorted(last or names))}", "choose with --outcome."
        )
    return last[0]
