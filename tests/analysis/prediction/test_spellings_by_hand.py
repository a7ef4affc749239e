"""Spellings that the random models do not have, against arithmetic on draws from the prior."""

import numpy as np
import pytest

import bcm
from bcm.analysis.checks.sensitivity import top_level_priors

pytestmark = pytest.mark.filterwarnings("ignore::bcm.BcmWarning")

_RNG = np.random.default_rng(3)
X, Y = _RNG.normal(size=(2, 24))
Q, P, M = _RNG.lognormal(size=(3, 24))
DATA = {"x": X, "y": Y, "q": Q, "p": P, "m": M, "g": np.arange(24) % 4 + 1, "c": _RNG.poisson(2, 24)}
NORMAL = "y ~ dnorm(mu, 1); b ~ dnorm(0, 1); "
SLOPED = NORMAL + "k ~ dnorm(0, 1); "
TAU = "; tau ~ dunif(0.5, 1)"


def drawn(spec):
    fitted = bcm.prior(spec, DATA, draws=50)
    return fitted, fitted.fit.draws


def link(fitted, **options):
    """As (row, draw)."""
    return fitted.link(only="mu", per_draw=True, **options)["value"].to_numpy().reshape(-1, 50)


@pytest.mark.parametrize(
    ("term", "held"),
    [
        ("q * p", [Q.mean() * P.mean()]),
        ("q / p", [Q.mean() / P.mean()]),
        ("q * q", [Q.mean() ** 2]),
        ("q^2", [Q.mean() ** 2]),
        ("square(q)", [Q.mean() ** 2]),
        ("q^0.5", [np.sqrt(Q).mean()]),
        ("log(q)", [np.log(Q).mean()]),
        ("log(q)^2", [np.log(Q).mean() ** 2]),
        ("log(q) * p", [np.log(Q).mean() * P.mean()]),
        ("x * log(q + p)", [2 * np.log(Q + P).mean()]),
        ("standardize(q / p)", [0]),
        ("standardize(q^2)", [0]),
        ("(q * p - mean(q * p))", [0]),
        ("(q > 1)", [0, 1]),
        ("(q > p)", [0, 1]),
        ("(p + (q > 1))", [P.mean(), P.mean() + 1]),
        ("(q + log(q))", [Q.mean() + np.log(Q.mean())]),
        ("ifelse(x > 0, log(q + p), 0)", [np.log(Q + P).mean()]),
        ("ifelse(q > 1, 3, 2)", [2, 3]),
        ("x * (q > 1)", [0, 2]),
    ],
)
@pytest.mark.parametrize("spelling", ["mu <- k * x + b * {}", "mu <- k * x + b * ({})", "t <- {}; mu <- k * x + b * t"])
def test_a_term_is_held_alike_in_brackets_or_by_name(spelling, term, held):
    fitted, draws = drawn(SLOPED + spelling.format(term))
    np.testing.assert_allclose(link(fitted, at={"x": [2]}), 2 * draws["k"] + np.outer(held, draws["b"]), atol=1e-7)


@pytest.mark.parametrize(
    "spelling", ["mu <- k * x + b * (q > 1) + b * (q > 2)", "h <- q > 1; j <- q > 2; mu <- k * x + b * h + b * j"]
)
def test_several_thresholds_give_a_row_for_each_interval(spelling):
    fitted, draws = drawn(SLOPED + spelling)
    np.testing.assert_allclose(link(fitted, at={"x": [0]}), np.outer([0, 1, 2], draws["b"]))


@pytest.mark.parametrize(
    "spelling",
    [
        "mu <- k * x + a[g]; a[g] ~ dnorm(b * log(u + v), tau)",
        "mu <- k * x + a[g]; a[g] ~ dnorm(b * t, tau); t <- log(u + v)",
        "mu <- k * x + b * log(u + v) + a[g]; a[g] ~ dnorm(0, tau)",
    ],
)
def test_a_levels_term_is_held_alike_in_its_prior(spelling):
    u, v = Q[DATA["g"]], P[DATA["g"]]
    fitted = bcm.prior(SLOPED + spelling + TAU, DATA | {"u": u, "v": v}, draws=50)
    found = link(fitted, at={"x": [0]}, population=True)
    np.testing.assert_allclose(found, [fitted.fit.draws["b"] * np.log(u + v).mean()])


@pytest.mark.parametrize("spelling", ["hit ~ dbinom(n, mu); n <- (c + 1) * g", "hit ~ dbinom((c + 1) * g, mu)"])
def test_a_product_that_counts_trials_is_held_at_its_own_rounded_mean(spelling):
    fitted, _ = drawn(spelling + "; hit <- c * 1; logit(mu) <- b * x; b ~ dnorm(0, 1)")
    trials = np.round(np.mean((DATA["c"] + 1) * DATA["g"]))
    assert fitted.link(at={"x": [0]}, expected=True)["mean"].tolist() == [trials / 2]


@pytest.mark.parametrize("option", ["population", "marginal"])
@pytest.mark.parametrize(
    "spelling",
    [
        "mu <- b + a[g] - mean(a); a[g] ~ dnorm(0, tau)",
        "mu <- b + a[g] - mean(a); a[g] ~ dnorm(b, tau)",
        "mu <- b + a[g] - mean(a[g]); a[g] ~ dnorm(0, tau)",
        "mu <- b + u[g]; u <- a - sum(a) / 4; a[g] ~ dnorm(0, tau)",
        "mu <- b + tau * (a[g] - mean(a)); a[g] ~ dnorm(0, 1)",
        "mu <- b + u[g] - mean(u); u <- tau * a; a[g] ~ dnorm(0, 1)",
    ],
)
def test_effects_that_sum_to_zero_vanish_from_the_population(spelling, option):
    fitted, draws = drawn(NORMAL + spelling + TAU)
    np.testing.assert_allclose(link(fitted, **{option: True}), np.tile(draws["b"], (24, 1)), atol=1e-9)
    np.testing.assert_allclose(fitted.contrast("mean(a)", **{option: True})["mean"], draws["a"].mean())


@pytest.mark.parametrize(
    "spelling", ["mu <- u; u[i] ~ dgamma(2, 2 / exp(b * x))", "mu <- u * exp(b * x); u[i] ~ dgamma(2, 2)"]
)
def test_a_rows_gamma_effect_is_pooled(spelling):
    fitted, draws = drawn("c ~ dpois(mu); b ~ dnorm(0, 0.3); " + spelling)
    np.testing.assert_allclose(link(fitted, at={"x": [1]}, population=True)[0], np.exp(draws["b"]))


@pytest.mark.parametrize("spelling", ["mu <- a[g]; a[g] ~ dlnorm(b, tau)", "mu <- exp(a[g]); a[g] ~ dnorm(b, tau)"])
def test_a_new_log_normal_level_is_at_the_mean_of_its_logarithm(spelling):
    fitted, draws = drawn(NORMAL + spelling + TAU)
    np.testing.assert_allclose(link(fitted, at={"g": [9]}, new_levels="mean")[0], np.exp(draws["b"]))


@pytest.mark.parametrize("line", ["log(m) ~ dnorm", "log_m <- log(m); log_m ~ dnorm", "m ~ dlnorm"])
def test_a_mediator_follows_through_its_logarithm(line):
    fitted, draws = drawn(f"{SLOPED} mu <- b * m; {line}(k * x, 1e-9)")
    np.testing.assert_allclose(link(fitted, do={"x": [1]})[0], draws["b"] * np.exp(draws["k"]), rtol=1e-7)


def test_a_function_of_a_parameter_has_no_line():
    with pytest.raises(bcm.InputError, match="depends on a parameter"):
        drawn(NORMAL + "mu <- b; log(b) ~ dnorm(0, 1)")


@pytest.mark.parametrize(
    ("line", "name", "m"),
    [
        ("log(m)", "log(m)", np.e),
        ("t <- log(m); t", "t", np.e),
        ("l <- log(m); t <- standardize(l); t", "t", np.exp(np.log(M).mean() + np.log(M).std(ddof=1))),
    ],
)
def test_setting_a_mediators_transform_sets_the_mediator(line, name, m):
    fitted, draws = drawn(f"{SLOPED} mu <- b * m; {line} ~ dnorm(k * x, 1)")
    for options in ({}, {"average": True}, {"newdata": {"x": [0.0], "m": [5.0]}, "average": True}):
        np.testing.assert_allclose(link(fitted, do={name: [1]}, **options)[0], draws["b"] * m)
    assert fitted.sim(do={name: [1, 2]})[name].tolist() == [1, 2]
    assert fitted.contrast("mu / b", do={name: [1, -50]})["mean"][0] == pytest.approx(m)


@pytest.mark.parametrize(
    "spelling",
    [
        "mu <- b + a[g]; a[g] ~ dnorm(0, tau)",
        "mu <- b + a1 * (g == 1) + a2 * (g == 2); c(a1, a2) ~ dnorm(0, tau)",
        "mu <- b + tau * (a1 * (g == 1) + a2 * (g == 2)); c(a1, a2) ~ dnorm(0, 1)",
        "mu <- b + tau * a1 * (g == 1) + tau * a2 * (g == 2); c(a1, a2) ~ dnorm(0, 1)",
    ],
)
def test_sensitivity_leaves_pooled_dummies_alone_as_it_does_their_index(spelling):
    fitted, _ = drawn(NORMAL + spelling + TAU)
    assert {prior.name for prior in top_level_priors(fitted.fit.problem.model)} == {"b", "tau"}
