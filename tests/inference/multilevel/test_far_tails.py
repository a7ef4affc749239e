"""Mass that lies far from a scale's mode, against quadrature."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from bcm.inference.methods import run_method
from bcm.inference.settings import Settings
from support import problem

SPEC = "y ~ dpois(400 * exp(u[g] / 20))\nu[g] ~ dnorm(0, tau)\ntau ~ dgamma(0.01, 0.01)"


@pytest.mark.parametrize("method", ["sample", "laplace"])
@pytest.mark.parametrize("seed", [1, 3])
def test_a_plateau_toward_a_scale_of_zero_gets_its_share(method, seed):
    effects = 1.04 * stats.norm.ppf((np.arange(10) + 0.5) / 10)
    y = np.round(400 * np.exp((effects[:, None] + [-1, 1, -1, 1]) / 20))
    logs, z = np.linspace(-8, 2, 201), np.linspace(-7, 7, 401)
    terms = stats.poisson.logpmf(y.sum(axis=1)[:, None, None], 1600 * np.exp(np.outer(np.exp(logs), z) / 20))
    heights = special.logsumexp(terms - z**2 / 2, axis=-1).sum(axis=0) + 0.01 * (logs - np.exp(logs))
    density = np.exp(heights - heights.max())
    beyond = density[0] / 0.01  # where only the prior still changes
    share = beyond / (beyond + np.trapezoid(density, logs))
    assert 0.05 < share < 0.15
    data = pd.DataFrame({"g": np.repeat(np.arange(10), 4) + 1, "y": y.ravel()})
    found = run_method(problem(SPEC, data), Settings(method=method, seed=seed))
    assert np.mean(found.draws["tau"] < np.exp(-8)) == pytest.approx(share, abs=0.025)
