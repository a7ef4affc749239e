"""Scoring a Stan program by its log_lik."""

import numpy as np

from bcm.errors import InputError
from bcm.inference.correction import LEAST_EFFICIENCY
from bcm.inference.programs.fitted import LOG_LIKELIHOOD, ProgramFit
from bcm.numerics.arrays import Array
from bcm.numerics.weights import efficiency


def program_terms(fit: ProgramFit) -> Array:
    """As (observation, draw)."""
    if LOG_LIKELIHOOD not in fit.draws:
        hint = "add to generated quantities: vector[N] log_lik; for (n in 1:N) log_lik[n] = normal_lpdf(y[n] | ...);"
        raise InputError(f"{fit.name} has no {LOG_LIKELIHOOD} to score", hint)
    terms = fit.draws[LOG_LIKELIHOOD].reshape(-1, fit.draw_count)
    if (is_unset := np.isnan(terms).any(axis=1)).any():
        raise InputError(f"{fit.element_names(LOG_LIKELIHOOD)[is_unset.argmax()]} is not a number in {fit.name}")
    return terms


def program_weights(fit: ProgramFit) -> tuple[ProgramFit, Array, bool]:
    """As `toward_posterior` has them."""
    if fit.log_ratio is not None and efficiency(fit.log_ratio) > LEAST_EFFICIENCY:
        return fit, fit.log_ratio, True
    return fit, np.zeros(fit.draw_count), fit.log_ratio is None
