"""With many rows and draws, one short rule serves a row's draws only where it gives the integral."""

import numpy as np
import pytest
from scipy import special, stats

from bcm.analysis.scoring.scores import log_likelihoods, observations
from bcm.inference.posterior import Fit
from bcm.inference.settings import Settings
from bcm.numerics.shared_rules import shared_rule
from support import problem

ROWS, DRAWS = 200, 1000
PRIORS = "; x ~ dnorm(m, s); w[i] ~ dnorm(0, 1); m ~ dnorm(0, 1); b ~ dnorm(0, 1); s ~ dexp(1)"


def scored(line, y, spread):
    """Of rows that lack x, w, both or neither: the terms, b, and the mean and sd of b * x + w."""
    rng = np.random.default_rng(1)
    x, w = np.where(rng.random((2, ROWS)) < 0.5, np.nan, rng.normal(size=(2, ROWS)))
    made = problem(line + PRIORS, {"x": x, "w": w, "y": y})
    draws = {each.name: rng.normal(size=(*made.bound.shape(each.dims), DRAWS)) for each in made.model.parameters}
    m, b, s = (spread * draws[name] for name in "mbs")
    draws |= {"m": m, "b": (b := 0.8 + b), "s": (s := np.exp(s))}
    fit, x, w = Fit(made, Settings(), draws), x[:, None], w[:, None]
    mean = b * np.where(np.isnan(x), m, x) + np.nan_to_num(w)
    terms = np.concatenate(list(log_likelihoods(fit, observations(fit, "y"))))
    return terms, mean, np.sqrt(np.isnan(x) * (b * s) ** 2 + np.isnan(w))


@pytest.mark.parametrize("spread", [0.02, 0.1, 0.4])
def test_a_normal_outcome(spread):
    y = np.random.default_rng(2).normal(0, 1.5, ROWS)
    terms, mean, sd = scored("y ~ dnorm(b * x + w, 0.7)", y, spread)
    np.testing.assert_allclose(terms, stats.norm.logpdf(y[:, None], mean, np.hypot(0.7, sd)), atol=2e-3)


@pytest.mark.parametrize("spread", [0.02, 0.2])
def test_a_probit_outcome(spread):
    y = np.arange(ROWS) % 2
    terms, mean, sd = scored("y ~ dbern(Phi(b * x + w))", y, spread)
    np.testing.assert_allclose(terms, special.log_ndtr((2 * y[:, None] - 1) * mean / np.hypot(1, sd)), atol=2e-3)


def test_a_bell_takes_few_nodes_and_two_peaks_or_heavy_tails_take_no_shared_rule():
    shifts = np.random.default_rng(1).normal(0, 0.03, 100)

    def log_density(points):
        bell, two, heavy = points[0] - shifts
        return np.array([-(bell**2) / 2, np.logaddexp(-(two**2) / 2, -((two - 9) ** 2) / 2), -np.log1p(heavy**2)])

    assert shared_rule(log_density, np.zeros((1, 3, 100)), np.ones((1, 3, 1))).order.tolist() == [4, 0, 0]
