"""The mode search and the quadratic approximation, against closed forms and SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import bcm
from support import estimates, fit

REGRESSION = """
    y ~ dnorm(a + b * x, sigma)
    c(a, b) ~ dflat()
    sigma ~ dflat()
"""


def test_uncentred_height_in_grams_finds_its_mode_on_50_seeds(example_data):
    adults = pd.read_csv(example_data("Howell1"), sep=";").query("age >= 18")
    height, grams = adults["height"].to_numpy(), 1000 * adults["weight"].to_numpy()

    def loss(p):
        alpha, beta, sigma = p[0], p[1] / 1000, p[2]
        prior = stats.norm.logpdf(alpha, 178, 20) + stats.lognorm.logpdf(beta, 1)
        return -prior - stats.norm.logpdf(height, alpha + beta * grams, sigma).sum()

    expected = optimize.minimize(loss, [114, 0.9, 5], method="Nelder-Mead", options={"xatol": 1e-7, "fatol": 1e-11}).x
    spec = """
        height ~ dnorm(mu, sigma)
        mu <- alpha + beta * grams
        alpha ~ dnorm(178, 20); beta ~ dlnorm(0, 1); sigma ~ dunif(0, 50)
    """
    for seed in range(50):
        fitted = fit(spec, {"height": height, "grams": grams}, method="optimize", seed=seed)
        assert not fitted.doubts
        np.testing.assert_allclose(estimates(fitted)["mean"] * [1, 1000, 1], expected, rtol=1e-5)


@pytest.mark.parametrize("rows", [40, 4000])
@pytest.mark.parametrize(
    ("x_centre", "x_scale", "y_centre", "y_scale"),
    [(0, 1, 0, 1), (5e6, 1e6, 0, 1), (2000, 10, 0, 1), (0, 1e-6, 0, 1e6), (0, 1, 5e7, 0.1), (0, 1e3, 0, 1e-8)],
)
def test_least_squares_in_any_units(rows, x_centre, x_scale, y_centre, y_scale):
    rng = np.random.default_rng(0)
    z = rng.normal(size=rows)
    x, y = x_centre + x_scale * z, y_centre + y_scale * (z + rng.normal(size=rows))
    line = stats.linregress(x, y)
    sigma = np.std(y - y.mean() - line.slope * (x - x.mean()))
    shrink = np.sqrt((rows - 2) / rows)
    sd = np.array([line.intercept_stderr * shrink, line.stderr * shrink, sigma / np.sqrt(2 * rows)])
    fitted = fit(REGRESSION, {"x": x, "y": y}, method="laplace")
    table = estimates(fitted)
    assert not fitted.doubts
    assert (abs(table["mean"] - [line.intercept, line.slope, sigma]) < 1e-2 * sd).all()
    np.testing.assert_allclose(table["sd"], sd, rtol=2e-3)


def test_logistic_curvature_with_a_predictor_in_the_millions():
    rng = np.random.default_rng(1)
    z = rng.normal(size=300)
    data = {"x": 1e6 * z, "y": 1.0 * (z + rng.logistic(size=300) > 0)}
    row = estimates(fit("y ~ dbern(p); logit(p) <- b * x; b ~ dflat()", data, method="laplace")).loc["b"]
    p = 1 / (1 + np.exp(-row["mean"] * data["x"]))
    assert abs(np.sum((data["y"] - p) * z)) < 1e-4
    assert row["sd"] == pytest.approx(np.sum(p * (1 - p) * data["x"] ** 2) ** -0.5, rel=1e-4)


def test_laplace_is_on_the_parameters_own_scale():
    fitted = fit("W <- 6; W ~ dbinom(9, p); p ~ dunif(0, 1)", method="laplace")
    row, sd = estimates(fitted).loc["p"], np.sqrt(2 / 81)
    expected = [2 / 3, sd, *stats.norm.interval(0.89, 2 / 3, sd)]
    assert row[["mean", "sd", "lower", "upper"]].tolist() == pytest.approx(expected, rel=1e-5)
    truncated = stats.truncnorm(-2 / 3 / sd, 1 / 3 / sd, 2 / 3, sd)
    assert stats.kstest(fitted.draws()["p"], truncated.cdf).pvalue > 0.001


def test_covariance_keeps_its_sign_under_an_upper_bound():
    x = np.linspace(1, 3, 30)
    spec = "y ~ dnorm(a + b * x, 0.1); a ~ dflat(); b ~ dflat() & T[, 0]"
    design = np.column_stack([np.ones(30), x])
    matrix = fit(spec, {"x": x, "y": 1 - x}, method="laplace").vcov()[["a", "b"]]
    np.testing.assert_allclose(matrix, 0.01 * np.linalg.inv(design.T @ design), rtol=1e-4)


def test_optimize_has_no_jacobian_even_for_a_simplex():
    spec = "y ~ dcategorical(p); p ~ ddirichlet(2)"
    table = estimates(fit(spec, {"y": [1] * 5 + [2] * 2 + [3]}, method="optimize"))
    np.testing.assert_allclose(table["mean"], np.array([6, 3, 2]) / 11, rtol=1e-5)
    assert table["sd"].isna().all()


@pytest.mark.parametrize(
    ("spec", "name", "mode"),
    [
        ("W <- 7; W ~ dbinom(7, p); p ~ dbeta(1, 1)", "p", 1),
        ("y <- c(-1, -2); y ~ dnorm(m, 1); m ~ dhalfnorm(0, 1)", "m", 0),
        ("y <- c(0, 0); y ~ dpois(rate); rate ~ dgamma(0.5, 1)", "rate", 0),
        ("y <- c(-9, 9); y ~ dnorm(0, s); s ~ dunif(0, 2)", "s", 2),
    ],
)
def test_a_mode_on_a_bound_is_said(spec, name, mode):
    for method in ("laplace", "optimize"):
        fitted = fit(spec, method=method)
        assert f"the mode of {name} is on a bound" in fitted.doubts[0]
    assert estimates(fitted)["mean"][name] == pytest.approx(mode, abs=1e-3)


def test_a_cauchy_prior_on_a_scale_gives_the_same_answer_every_run():
    spec = "y <- c(1, 4, 2, 8, 5); y ~ dnorm(m, s); m ~ dcauchy(0, 10); s ~ dcauchy(0, 1)"
    modes = np.array([estimates(fit(spec, method="optimize", seed=seed))["mean"] for seed in range(10)])
    assert np.ptp(modes, axis=0).max() < 1e-4


@pytest.mark.parametrize(
    ("prior", "is_doubted"), [("dnorm(0, 100)", False), ("dnorm(0, 1e6)", True), ("dflat()", True)]
)
def test_a_flat_direction_names_its_parameters(prior, is_doubted):
    x = np.random.default_rng(0).normal(size=50)
    spec = f"y ~ dnorm(a + left * x + right * twin, 1); a ~ dnorm(0, 1); c(left, right) ~ {prior}"
    result = fit(spec, {"x": x, "twin": x, "y": x}, method="laplace").fit
    assert "left and right" in (result.doubts if is_doubted else result.cautions)[0]


def test_several_modes_are_said():
    spec = "y <- c(4, 4.2, 3.9); y ~ dnorm(b^2, 0.2); b ~ dnorm(0, 3)"
    assert "several modes, which differ in b" in fit(spec, method="laplace").doubts[0]
    sampled = fit(spec)
    assert not sampled.doubts and "several modes, which differ in b" in sampled.fit.cautions[0]
    assert (sampled.draws()["b"] > 0).mean() == pytest.approx(0.5, abs=0.03)


def test_a_poor_approximation_is_said_with_its_cure_and_a_good_one_is_not():
    spec = "y ~ dnorm(m, sigma); m ~ dnorm(0, 10); sigma ~ dexp(0.1)"
    with pytest.warns(bcm.BcmWarning, match="quadratic approximation is poor.*--method sample"):
        bcm.fit(spec, {"y": [1, 2, 4]}, method="laplace")
    assert not fit(spec, {"y": np.random.default_rng(0).normal(size=300)}, method="laplace").fit.cautions


def test_laplace_refuses_pooled_effects_that_it_cannot_integrate_out():
    spec = "y ~ dpois(exp(a[g])); a[g] ~ dstudent(3, 0, tau); tau ~ dexp(1)"
    with pytest.raises(bcm.InputError, match="--method sample"):
        fit(spec, {"y": [1, 2, 3, 4], "g": [1, 1, 2, 2]}, method="laplace")


def test_a_line_that_no_start_satisfies_is_pointed_at():
    with pytest.raises(bcm.InputError, match=r"probability 0(.|\n)*y ~ dpois"):
        fit("y <- c(1, 2); y ~ dpois(-exp(a)); a ~ dnorm(0, 1)", method="laplace")


def test_a_start_far_from_every_default_is_found_or_can_be_given():
    spec = "y <- c(3e5, 9e5); y ~ dunif(0, top); top ~ dlnorm(0, 1)"
    draws = fit(spec, init={"top": 1e6}).draws()["top"]
    assert draws.min() >= 9e5 and draws.median() < 1.1e6
    with pytest.raises(bcm.InputError, match="did you mean 'top'"):
        fit(spec, init={"tops": 1})
    with pytest.raises(bcm.InputError, match="outside a bound"):
        fit(spec, init={"top": -1})


@pytest.mark.parametrize(
    ("lines", "exact_sd"),
    [("y ~ dnorm(m, 1); m ~ dlaplace(0, 1)", 0.376), ("y ~ dlaplace(m, 1); m ~ dnorm(0, 10)", 0.503)],  # by quadrature
)
def test_a_kink_is_a_doubt_by_laplace_and_no_trouble_by_sample(lines, exact_sd):
    data = {"y": [-1, -0.5, 0, 0.5, 1]}
    assert "--method sample" in fit(lines, data, method="laplace").doubts[0]
    sampled = fit(lines, data, draws=4000)
    assert not sampled.doubts and estimates(sampled)["sd"]["m"] == pytest.approx(exact_sd, rel=0.05)


@pytest.mark.parametrize("linear", ["k * (x - 4.5)", "a + k * x; a ~ dflat()"])
@pytest.mark.parametrize("method", ["optimize", "laplace"])
def test_separation_under_flat_priors_has_no_mode(linear, method):
    data = {"x": np.arange(10), "hit": np.arange(10) > 4}
    assert fit(f"hit ~ dbern(p); k ~ dflat(); logit(p) <- {linear}", data, method=method).doubts


@pytest.mark.parametrize("method", ["laplace", "sample"])
def test_starts_are_named_as_in_the_spec_whatever_the_rewrites_leave(method):
    rng = np.random.default_rng(4)
    groups = np.repeat(np.arange(1, 9), 6)
    data = {"g": groups, "y": rng.normal(size=8)[groups - 1] + rng.normal(size=48)}
    spec = "y ~ dnorm(a[g], sigma); a[g] ~ dnorm(0, tau); tau ~ dexp(1); sigma ~ dexp(1)"
    plain, started = (fit(spec, data, method=method, init=init).draws() for init in ({}, {"a": 0, "a[2]": 1}))
    assert started["sigma"].mean() == pytest.approx(plain["sigma"].mean(), abs=0.02)
    with pytest.raises(bcm.InputError, match=r"'a\[9\]', which is no parameter"):
        fit(spec, data, method=method, init={"a[9]": 1})
