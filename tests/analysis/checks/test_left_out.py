"""Leave-one-out coverage, on data simulated from the model that is fitted."""

import numpy as np
import pytest
from scipy import stats

from bcm.analysis.checks.left_out import left_out
from bcm.analysis.summaries.intervals import Interval
from pictures import picture
from support import fit

ROWS = 150
POOLED = "y ~ dnorm(u[g], 1); u[g] ~ dnorm(0, s); s ~ dexp(1)"


def pooled(groups, spread):
    return lambda rng: {"g": groups, "y": rng.normal(rng.normal(0, spread, ROWS)[groups])}


def counts(rng):
    return {"y": rng.poisson(np.exp(rng.normal(0.5, 1, ROWS)))}


def measured(rng):
    true = rng.normal(size=ROWS)
    return {"x": rng.normal(true, 0.5), "y": rng.normal(2 * true, 0.4)}


def gaps(rng):
    x = rng.normal(size=ROWS)
    return {"x": np.where(np.arange(ROWS) % 2, x, np.nan), "y": rng.normal(2 * x, 0.5)}


def censored(rng):
    time = rng.exponential(1, ROWS)
    return {"y": np.minimum(time, 1), "open": (time > 1) * 1}


def wide(rng):
    x = rng.normal(size=(ROWS, 60))
    return {"X": x, "y": rng.normal(x @ rng.normal(size=60))}


def series(rng):
    t = np.arange(ROWS) / 10
    return {
        "t": t,
        "y": rng.multivariate_normal(0 * t, np.exp(-(np.subtract.outer(t, t) ** 2) * 9) + 0.1 * np.eye(ROWS)),
    }


MODELS = {
    "pairs": (POOLED, pooled(np.arange(ROWS) // 2, 2)),
    "lone levels": (POOLED, pooled(np.arange(ROWS), 4)),
    "some lone levels": (POOLED, pooled(np.r_[0:100, np.arange(50) // 10 + 100], 4)),
    "small counts": ("y ~ dpois(m); m ~ dexp(1)", lambda rng: {"y": rng.poisson(0.7, ROWS)}),
    "own rates": ("y ~ dpois(exp(a + e)); e[i] ~ dnorm(0, s); a ~ dnorm(0, 1); s ~ dexp(1)", counts),
    "measured": ("y ~ dnorm(b * u, 0.4); x ~ dnorm(u, 0.5); u[i] ~ dnorm(0, 1); b ~ dnorm(2, 0.5)", measured),
    "imputed": ("y ~ dnorm(b * x, 0.5); x ~ dnorm(0, 1); b ~ dnorm(2, 0.5)", gaps),
    "censored": ("y ~ dexp(r) & censored(right = open == 1); r ~ dexp(1)", censored),
    "many slopes": ("y ~ dnorm(X %*% b, 1); b ~ dnorm(0, 1)", wide),
    "process": ("y ~ dnorm(k, 0.316); k ~ multi_normal(0, cov_GPL2(distance(t), v, 9, 1e-6)); v ~ dexp(1)", series),
}


@pytest.mark.parametrize("name", MODELS)
def test_data_from_the_model_is_covered_at_the_nominal_rate(name):
    spec, simulate = MODELS[name]
    fits = (fit(spec, simulate(np.random.default_rng(seed)), chains=1, draws=600) for seed in range(4))
    checks = [left_out(each.fit, "y")[0] for each in fits]
    for interval in (Interval(0.5), Interval(0.89), Interval(0.7, "hdi")):
        error = np.sqrt(interval.prob * (1 - interval.prob) / (4 * ROWS))
        assert np.mean([check.coverage(interval) for check in checks]) == pytest.approx(interval.prob, abs=3 * error)


def test_each_prediction_is_that_of_the_other_rows():
    y = np.array([-1.0, 0.2, 0.4, 1.5, 0.9, -0.3])
    (check,) = left_out(fit("y ~ dnorm(a, 1); a ~ dnorm(0, 100)", {"y": y}, method="laplace", draws=40_000).fit, "y")
    assert check.predicted.mean(axis=1) == pytest.approx((y.sum() - y) / 5, abs=0.03)
    assert check.predicted.std(axis=1) == pytest.approx(np.sqrt(1 + 1 / 5), abs=0.03)


def test_a_model_that_is_too_sure_is_found_out():
    y = stats.norm(0, 2).ppf((np.arange(ROWS) + 0.5) / ROWS)
    caption = picture(fit("y ~ dnorm(a, 1); a ~ dnorm(0, 5)", {"y": y}, method="laplace"), "check").verdict.caption
    share = float(caption.partition("% of the values of y")[0].split()[-1])
    assert share == pytest.approx(100 * (2 * stats.norm.cdf(1.598 / 2) - 1), abs=1.5)


def test_weights_that_cannot_be_trusted_are_named():
    x = np.r_[np.linspace(-1, 1, 19), 500]
    fitted = fit("y ~ dnorm(b * x, 1); b ~ dnorm(0, 5)", {"x": x, "y": x + np.sin(9 * x)}, method="laplace")
    verdict = picture(fitted, "check").verdict
    assert "1 of 20 values of y have a high Pareto k" in " ".join(verdict.cautions)
    assert "cannot all be trusted" in verdict.caption


def test_a_mode_has_no_coverage():
    fitted = fit("y ~ dnorm(a, 1); a ~ dnorm(0, 5)", {"y": np.linspace(-2, 2, 30)}, method="optimize")
    caption = picture(fitted, "check").verdict.caption
    assert "need draws" in caption and "% of the values" not in caption


def test_a_lone_observation_is_predicted_from_the_prior():
    fitted = fit("W <- 1; W ~ dnorm(a, 2); a ~ dnorm(0, 1)", method="laplace", draws=40_000)
    (check,) = left_out(fitted.fit, "W")
    assert (check.predicted.mean(), check.predicted.std()) == pytest.approx((0, np.sqrt(5)), abs=0.04)
