"""Models whose mean can fit every row exactly, so that their density has no upper limit."""

import numpy as np
import pytest
from scipy import stats

from support import estimates, fit

ROWS = 30
SCALES = np.linspace(0.005, 3, 600)


def posterior_mean(log_likelihood):
    """Of a scale with the prior dexp(1)."""
    weights = np.exp(log_likelihood - log_likelihood.max() - SCALES)
    return weights @ SCALES / weights.sum()


@pytest.mark.parametrize("seed", range(3))
def test_a_predictor_that_is_measured_with_error(seed):
    rng = np.random.default_rng(seed)
    true = rng.normal(size=ROWS)
    x, y = true + 0.2 * rng.normal(size=ROWS), 2 * true + 0.8 * rng.normal(size=ROWS)
    spec = "y ~ dnorm(b * t[i], s)\nx ~ dnorm(t[i], 0.2)\nt[i] ~ dnorm(0, 1)\nb ~ dnorm(0, 2)\ns ~ dexp(1)"
    fitted = fit(spec, {"x": x, "y": y}, seed=seed)
    # Given x, t is normal with mean x / 1.04 and variance 0.04 / 1.04.
    b = np.linspace(-4, 4, 401)[:, None, None]
    by_row = stats.norm.logpdf(y, b * x / 1.04, np.sqrt(SCALES[:, None] ** 2 + b**2 * 0.04 / 1.04))
    exact = posterior_mean(np.logaddexp.reduce(by_row.sum(axis=-1) + stats.norm.logpdf(b[..., 0], 0, 2)))
    assert not fitted.doubts
    assert estimates(fitted).loc["s", "mean"] == pytest.approx(exact, abs=0.02)


@pytest.mark.parametrize("literal", [False, True])
def test_more_coefficients_than_rows(literal):
    rng = np.random.default_rng(0)
    design, y = rng.normal(size=(ROWS, 40)), rng.normal(size=ROWS)
    fitted = fit("y ~ dnorm(X %*% w, s)\nw ~ dnorm(0, 0.05)\ns ~ dexp(1)", {"X": design, "y": y}, literal=literal)
    spreads = [0.05**2 * design @ design.T + s**2 * np.eye(ROWS) for s in SCALES]
    exact = posterior_mean(np.array([stats.multivariate_normal.logpdf(y, cov=each) for each in spreads]))
    assert not fitted.doubts
    assert estimates(fitted).loc["s", "mean"] == pytest.approx(exact, abs=0.02)
