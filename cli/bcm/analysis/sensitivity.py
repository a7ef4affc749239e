"""How much the posterior moves when the prior or the likelihood is raised to a power (Kallioinen et al., 2024)."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bcm.analysis.precis import chosen_elements
from bcm.analysis.result import Result, result_of
from bcm.arviz_arrays import array_stats
from bcm.errors import InputError, listing
from bcm.inference.fit import Fit
from bcm.model.arguments import Array
from bcm.model.density import log_density
from bcm.model.graph import Apply, Factor, Literal, Model
from bcm.model.hierarchy import pooled_priors
from bcm.model.imputation import imputed_columns
from bcm.model.notation import shown_name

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
    prior, likelihood = (_sensitivities(fit, draws, factors) for factors in (priors, model.likelihoods))
    diagnosis = np.where(prior >= THRESHOLD, np.where(likelihood >= THRESHOLD, CONFLICT, WEAK), "")
    columns = {"parameter": np.array(names), "prior": prior, "likelihood": likelihood, "diagnosis": diagnosis}
    caption = (
        "How far each posterior moves as the prior or the likelihood is raised to a power (the gradient of the "
        f"cumulative Jensen-Shannon distance). {THRESHOLD} or more is sensitive."
    )
    if len(priors) < len(model.priors):
        caption += f" Only the top-level priors are scaled: {listing([shown_name(each.name) for each in priors], 12)}."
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
    """Not those of varying effects or imputed cells: these are a part of the model, and have priors above them.

    A prior that is merely in units of a likelihood's scale, as `b[g] ~ dnorm(0, 2 * sigma)` is, counts as top-level.
    """
    lower = {prior.name for prior in pooled_priors(model)} | {column.parameter for column in imputed_columns(model)}
    pairs = ((line.arguments, line.distribution.location_scale) for line in model.likelihoods)
    scales = model.parameters_of(*(arguments[positions[1]] for arguments, positions in pairs if positions))
    return [
        prior
        for name, prior in model.priors.items()
        if not prior.value.dims
        or not (name in lower or model.parameters_of(*prior.inputs) - scales or _is_standardised_effect(model, prior))
    ]


def _is_standardised_effect(model: Model, prior: Factor) -> bool:
    """As `z[g] ~ dnorm(0, 1)` is in `z[g] * tau`, where the user has non-centred an effect."""
    if [e.value if isinstance(e, Literal) else None for e in prior.arguments[-2:]] != [0, 1]:
        return False
    for expr in model.reach(e for factor in model.factors for e in factor.inputs):
        if isinstance(expr, Apply) and expr.function.name in ("*", "%*%", "compose_noncentered"):
            sides = [model.parameters_of(operand) for operand in expr.operands]
            others = set().union(*sides) - {prior.name}
            if {prior.name} in sides and any(model.nodes[name].lower for name in others):  # type: ignore[union-attr]
                return True
    return False


def _sensitivities(fit: Fit, draws: Array, factors: Sequence[Factor]) -> Array:
    found, arviz = np.zeros(len(draws)), array_stats()
    log_terms = log_density(fit.bound, fit.draws, factors)
    if np.ptp(log_terms) < 1e-9:  # a flat prior is the same at any power
        return found
    by_chain = log_terms.reshape(fit.chain_count, -1)
    with warnings.catch_warnings(action="ignore"):
        lower, upper = (np.exp(_log_weights(by_chain, power)) for power in POWERS)
        for row in np.flatnonzero(np.ptp(draws, axis=1) > 1e-12 * np.abs(draws).max(axis=1)):
            found[row] = arviz.power_scale_sense(draws[row].reshape(by_chain.shape), lower, upper, *POWERS)
    return found


def _log_weights(log_terms: Array, power: float) -> Array:
    try:
        return array_stats().power_scale_lw(log_terms, alpha=power, axis=(0, 1))
    except ValueError:  # on a grid, the tail may be too coarse to smooth
        return (power - 1) * (log_terms - log_terms.mean())
