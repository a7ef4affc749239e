"""Draws from priors that reach values which round to 0 or infinity."""

import numpy as np
import pytest
from scipy import stats

import bcm
from bcm.model.evaluation.simulate import complete_draws
from support import problem


@pytest.mark.parametrize(("family", "sd", "power"), [("dgamma", "1 / sqrt(v)", 1), ("dinvgamma", "sqrt(v)", -1)])
def test_effects_are_drawn_given_a_vague_scale(family, sd, power):
    bound = problem(f"v ~ {family}(0.001, 0.001); u ~ dnorm(0, {sd})").bound
    draws = complete_draws(bound, {}, np.random.default_rng(1), 10_000)
    assert np.isfinite(draws["u"]).all()
    for edge in (1e-140, 1e-20, 1):
        assert np.mean(draws["v"] ** power < edge) == pytest.approx(stats.gamma.cdf(edge, 0.001, scale=1000), abs=0.02)


@pytest.mark.parametrize("line", ["y ~ dnorm(u[g], 1)", "y ~ dpois(exp(u[g]))"])
def test_a_vague_precision_has_a_prior_check(line):
    spec = f"{line}; u[g] ~ dnorm(0, 1 / sqrt(v)); v ~ dgamma(0.001, 0.001)"
    prior = bcm.prior(spec, {"y": np.arange(60) % 7, "g": np.arange(60) % 12 + 1})
    assert bcm.plot(prior, kind="check").axes
