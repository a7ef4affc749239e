"""A row's own effect is integrated out of its score in every spelling, which a normal model has in closed form."""

import numpy as np
import pytest
from scipy import stats

from bcm.analysis.scoring.scores import log_likelihoods, observations
from bcm.inference.posterior import Fit
from bcm.inference.settings import Settings
from support import problem

_RNG, ROWS, DRAWS = np.random.default_rng(0), 9, 100
DATA = {name: _RNG.normal(size=ROWS) for name in ("x", "y", "w")} | {"id": _RNG.permutation(ROWS) + 1}
DATA |= {"partner": np.roll(DATA["id"], 1)}
X, Y, W = (DATA[name][:, None] for name in ("x", "y", "w"))
B, TAU, RHO = _RNG.normal(size=DRAWS), _RNG.uniform(0.5, 1, DRAWS), _RNG.uniform(-0.8, 0.8, DRAWS)
KNOWN = {
    "b": B,
    "tau": TAU,
    "taus": np.array([TAU, TAU]),
    "Rho": np.array([[RHO**0, RHO], [RHO, RHO**0]]),
    "L": np.array([[RHO**0, 0 * RHO], [RHO, np.sqrt(1 - RHO**2)]]),
}
PRIORS = "; b ~ dnorm(0, 1); tau ~ dexp(1)"


def scored(spec, data=DATA):
    """The terms and the draws. Those of the effects are arbitrary."""
    made, rng = problem(spec, data), np.random.default_rng(1)
    draws = {
        each.name: KNOWN.get(each.name, rng.uniform(0.1, 3, (*made.bound.shape(each.dims), DRAWS)))
        for each in made.model.parameters
    }
    fit = Fit(made, Settings(), draws)
    return np.concatenate(list(log_likelihoods(fit, observations(fit, "y")))), draws


@pytest.mark.parametrize("index", ["i", "id"])
@pytest.mark.parametrize(
    "lines",
    [
        "mu <- u[{0}]; u[{0}] ~ dnorm(b * x, tau)",
        "mu <- b * x + tau * z[{0}]; z[{0}] ~ dnorm(0, 1)",
        "mu <- u[{0}]; u[{0}] <- b * x + tau * z[{0}]; z[{0}] ~ dnorm(0, 1)",
        "mu <- b * x + u[{0}]; u <- z * tau; z[{0}] ~ dnorm(0, 1)",
        "mu <- log(u[{0}]); u[{0}] ~ dlnorm(b * x, tau)",
        "mu <- u[{0}]; u[{0}] ~ dnorm(v[{0}], 0.6 * tau); v[{0}] ~ dnorm(b * x, 0.8 * tau)",
    ],
)
def test_one_effect(lines, index):
    terms, _ = scored(f"y ~ dnorm(mu, 1); {lines.format(index)}{PRIORS}")
    np.testing.assert_allclose(terms, stats.norm.logpdf(Y, B * X, np.hypot(1, TAU)), atol=2e-3)


@pytest.mark.parametrize(
    "lines",
    [
        "mu <- u[i] + v[i] * x; c(u, v)[i] ~ multi_normal(c(0, b), Rho, taus); Rho ~ dlkjcorr(2)",
        "mu <- u[id] + v[id] * x; c(u, v)[id] ~ multi_normal(c(0, b), Rho, taus); Rho ~ dlkjcorr(2)",
        "mu <- v[id, 1] + (b + v[id, 2]) * x; vector[2]:v[id] ~ multi_normal(0, Rho, taus); Rho ~ dlkjcorr(2)",
        "mu <- v[id, 1] + (b + v[id, 2]) * x; v <- compose_noncentered(taus, L, z); matrix[2, id]:z ~ dnorm(0, 1); {L}",
        "mu <- v[i, 1] + (b + v[i, 2]) * x; v <- compose_noncentered(taus, L, z); matrix[2, N]:z ~ dnorm(0, 1); {L}",
        "mu <- v[i, 1] + (b + v[i, 2]) * x; v <- z %*% t(diag_pre_multiply(taus, L)); vector[2]:z[i] ~ dnorm(0, 1);{L}",
        "mu <- u[id] + w2[id] * x; u <- v[, 1]; w2 <- b + v[, 2]; v <- t(diag_pre_multiply(taus, L) %*% z);"
        "matrix[2, id]:z ~ dnorm(0, 1); {L}",
    ],
)
def test_correlated_effects(lines):
    lines = lines.format(L="cholesky_factor_corr[2]:L ~ lkj_corr_cholesky(2)")
    terms, _ = scored(f"y ~ dnorm(mu, 1); {lines}; b ~ dnorm(0, 1); vector[2]:taus ~ dexp(1)")
    sd = np.sqrt(1 + TAU**2 * (1 + 2 * RHO * X + X**2))
    np.testing.assert_allclose(terms, stats.norm.logpdf(Y, B * X, sd), atol=2e-3)


@pytest.mark.parametrize("gaps", [[], [2, 5]])
@pytest.mark.parametrize("measurement", ["w", "w[id]"])
def test_a_measurement_of_the_level_is_conditioned_on(measurement, gaps):
    is_measured = ~np.isin(np.arange(ROWS), gaps)
    spec = f"y ~ dnorm(u[id], 1); {measurement} ~ dnorm(u[id], 1); u[id] ~ dnorm(b, tau){PRIORS}"
    terms, _ = scored(spec, DATA | {"w": np.where(is_measured, DATA["w"], np.nan)})
    share = TAU**2 / (1 + TAU**2) * is_measured[:, None]
    np.testing.assert_allclose(
        terms, stats.norm.logpdf(Y, B + share * (W - B), np.sqrt(1 + TAU**2 * (1 - share))), atol=2e-3
    )


def test_an_outcome_for_each_level_is_scored_in_the_order_of_the_levels():
    terms, _ = scored(f"y[id] ~ dnorm(u[id], 1); u[id] ~ dnorm(b * x, tau){PRIORS}")
    np.testing.assert_allclose(terms[DATA["id"] - 1], stats.norm.logpdf(Y, B * X, np.hypot(1, TAU)), atol=2e-3)


@pytest.mark.parametrize(
    ("mean", "by_hand"),
    [
        ("u[id] - u[partner]", lambda u: u[DATA["id"] - 1] - u[DATA["partner"] - 1]),
        ("walk[id]; walk <- cumsum(u)", lambda u: u.cumsum(axis=0)[DATA["id"] - 1]),
    ],
)
def test_an_effect_that_other_rows_share_is_not_integrated_out(mean, by_hand):
    terms, draws = scored(f"y ~ dnorm(mu, 1); mu <- {mean}; u[id] ~ dnorm(b, tau){PRIORS}")
    np.testing.assert_allclose(terms, stats.norm.logpdf(Y, by_hand(draws["u"])))


@pytest.mark.parametrize("error", [1e-3, 1e-6])
def test_an_outcome_that_pins_its_effect_down_is_left_out_of_it(error):
    made = problem(f"y ~ dnorm(u, {error}); w ~ dnorm(u, 1); u[i] ~ dnorm(0, 1)", DATA)
    fit = Fit(made, Settings(), {"u": np.random.default_rng(1).normal(Y, error, (ROWS, DRAWS))})
    (terms,) = log_likelihoods(fit, observations(fit, "y"))
    np.testing.assert_allclose(terms - stats.norm.logpdf(Y, W / 2, 0.5**0.5), 0, atol=2e-3)
