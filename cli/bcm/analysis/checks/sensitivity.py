"""How much the posterior moves when the prior or the likelihood is raised to a power (Kallioinen et al., 2024)."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bcm.analysis.result import Result, result_of
from bcm.analysis.summaries.precis import chosen_elements
from bcm.errors import InputError, listing
from bcm.inference.posterior import Fit
from bcm.model.binding.imputation import imputed_columns
from bcm.model.checker.formula import formula
from bcm.model.distributions import DISTRIBUTIONS
from bcm.model.distributions.continuous import NORMAL
from bcm.model.distributions.positive import LOGNORMAL
from bcm.model.evaluation.density import log_density
from bcm.model.graph.expressions import Broadcast
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Factor
from bcm.model.queries.hierarchy import location, pooled_priors, pooled_singles, scaled_by_hand
from bcm.numerics.arrays import Array
from bcm.numerics.weights import array_stats

THRESHOLD = 0.05
POWERS = (0.99, 1.01)
FEWEST_DRAWS = 400
CONFLICT, WEAK = "prior-data conflict", "strong prior, weak likelihood"


def power_scaling(fit: Fit, pars: Sequence[str] = ()) -> Result:
    """The draws must be from the posterior itself, and not from an approximation."""
    if fit.draw_count < FEWEST_DRAWS:
        raise InputError(f"sensitivity needs {FEWEST_DRAWS} draws or more, not {fit.draw_count}", "raise --draws.")
    model = fit.problem.model
    names, draws = chosen_elements(fit, pars)
    priors = top_level_priors(model)
    scaled = _log_prior(fit, priors), log_density(fit.bound, fit.draws, model.likelihoods)
    prior, likelihood = (_sensitivities(fit, draws, log_terms) for log_terms in scaled)
    diagnosis = np.where(prior >= THRESHOLD, np.where(likelihood >= THRESHOLD, CONFLICT, WEAK), "")
    columns = {"parameter": np.array(names), "prior": prior, "likelihood": likelihood, "diagnosis": diagnosis}
    caption = (
        "How far each posterior moves as the prior or the likelihood is raised to a power (the gradient of the "
        f"cumulative Jensen-Shannon distance). {THRESHOLD} or more is sensitive."
    )
    if len(priors) < len(model.priors):
        caption += f" Only the top-level priors are scaled: {listing([each.shown for each in priors], 12)}."
    findings = tuple(
        f"{words} {listing(columns['parameter'][diagnosis == kind].tolist())}"
        for kind, words in (
            (CONFLICT, "the prior and the data conflict over"),
            (WEAK, "the prior, more than the data, decides"),
        )
        if kind in diagnosis
    )
    result = result_of(fit, columns, caption, {})
    readable = {name: [f"{value:.3f}" for value in columns[name]] for name in ("prior", "likelihood")}
    return replace(result, cautions=(*result.cautions, *findings), readable=readable)


def top_level_priors(model: Model) -> list[Factor]:
    """Not those of imputed cells, or of effects whose scale is estimated: these have priors above them.

    Effects of a fixed scale count, around whatever centre, as do those in units of a likelihood's scale.
    """
    lower = {prior.name for prior in pooled_priors(model)} | {column.parameter for column in imputed_columns(model)}
    lower.update(scaled_by_hand(model))
    lower = {name for name in lower if model.nodes[name].dims}.union(pooled_singles(model))
    return [prior for name, prior in model.priors.items() if name not in lower]


def _log_prior(fit: Fit, priors: Sequence[Factor]) -> Array:
    """Up to a constant, and without the Jacobians by which the spellings of one model differ.

    So `b ~ dnorm(m, s)` counts as `(b - m) / s ~ dnorm(0, 1)` does, a log-normal as the normal of its logarithm,
    and a Cholesky factor as its correlations.
    """
    terms, peaks = [], []
    for prior in priors:
        if prior.distribution is LOGNORMAL:
            prior = prior._replace(distribution=NORMAL, value=formula("log(x)", x=prior.value), lower=None, upper=None)
        if prior.distribution is DISTRIBUTIONS["lkj_corr_cholesky"]:
            prior = prior._replace(
                distribution=DISTRIBUTIONS["lkj_corr"], value=formula("Chol_to_Corr(L)", L=prior.value)
            )
        if (centre := location(prior)) and fit.problem.model.parameters_of(*prior.arguments):
            prior = prior._replace(lower=None, upper=None)
            peaks.append(prior._replace(value=Broadcast.of(centre, prior.value.dims)))
        terms.append(prior)
    return log_density(fit.bound, fit.draws, terms) - log_density(fit.bound, fit.draws, peaks)


def _sensitivities(fit: Fit, draws: Array, log_terms: Array) -> Array:
    found, arviz = np.array([0.0 if np.isfinite(values).all() else np.nan for values in draws]), array_stats()
    if np.ptp(log_terms) < 1e-9:  # a flat prior is the same at any power
        return found
    by_chain = log_terms.reshape(fit.chain_count, -1)
    with warnings.catch_warnings(action="ignore"):
        lower, upper = (np.exp(_log_weights(by_chain, power)) for power in POWERS)
        for row, values in enumerate(draws):
            if np.ptp(values) > 1e-12 * np.abs(values).max():
                found[row] = arviz.power_scale_sense(values.reshape(by_chain.shape), lower, upper, *POWERS)
    return found


def _log_weights(log_terms: Array, power: float) -> Array:
    try:
        smoothed = array_stats().power_scale_lw(log_terms, alpha=power, axis=(0, 1))
    except ValueError:
        smoothed = np.array(np.nan)
    # On a grid, the tail may be too coarse to smooth.
    return smoothed if np.isfinite(smoothed).all() else (power - 1) * (log_terms - log_terms.mean())
