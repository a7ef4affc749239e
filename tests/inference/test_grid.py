import numpy as np
import pytest
from scipy import stats

import bcm
from support import estimates, fit


@pytest.mark.parametrize(("water", "tosses"), [(6, 9), (7, 7), (0, 100_000)])
def test_one_parameter_is_exact(water, tosses):
    row = estimates(fit(f"W <- {water}; W ~ dbinom({tosses}, p); p ~ dunif(0, 1)", method="grid")).loc["p"]
    exact = stats.beta(water + 1, tosses - water + 1)
    assert row[["mean", "sd"]].tolist() == pytest.approx([exact.mean(), exact.std()], rel=1e-5)
    assert row[["lower", "upper"]].tolist() == pytest.approx(exact.interval(0.89), abs=0.01 * exact.std())


def test_three_correlated_parameters_with_heavy_tails():
    """Under flat priors, the coefficients are Student-t with n - 3 degrees of freedom."""
    rng = np.random.default_rng(0)
    x, y = 100 + rng.normal(size=12), rng.normal(size=12)
    spec = "y ~ dnorm(a + b * x, sigma); c(a, b, sigma) ~ dflat()"
    fitted, line = fit(spec, {"x": x, "y": y}, method="grid"), stats.linregress(x, y)
    exact = stats.t(9, line.slope, line.stderr * np.sqrt(10 / 9))
    assert estimates(fitted).loc["b", ["mean", "sd"]].tolist() == pytest.approx([exact.mean(), exact.std()], rel=2e-3)
    assert stats.kstest(fitted.draws()["b"], exact.cdf).pvalue > 0.001


def test_both_modes_are_covered():
    draws = fit("y <- 4; y ~ dnorm(b^2, 0.2); b ~ dnorm(0, 3)", method="grid").draws()["b"]
    assert (draws > 0).mean() == pytest.approx(0.5, abs=0.01)


def test_four_parameters_are_refused():
    with pytest.raises(bcm.InputError, match="up to 3"):
        fit("y <- 1; y ~ dnorm(a + b + c + d, 1); c(a, b, c, d) ~ dnorm(0, 1)", method="grid")
