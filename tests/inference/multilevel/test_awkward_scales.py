"""Scales with far tails, scales that share a variance, and large units, against quadrature."""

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


SHARED = "y ~ dnorm(u[g], sqrt({rest}))\nu[g] ~ dnorm(0, sqrt({part}))\n"


@pytest.mark.parametrize(
    ("spec", "sampler"),
    [
        (SHARED.format(part="p", rest="1 - p") + "p ~ dbeta(1, 1)", "auto"),
        (SHARED.format(part="p", rest="1 - p") + "p ~ dbeta(1, 1)", "nuts"),
        (SHARED.format(part="1 - p", rest="p") + "p ~ dbeta(1, 1)", "auto"),
        (SHARED.format(part="p[1]", rest="p[2]") + "p ~ ddirichlet(c(1, 1))", "auto"),
    ],
)
def test_effects_that_share_a_variance_with_the_outcome_are_pooled(spec, sampler):
    y, parts = np.random.default_rng(0).normal(size=(8, 5)), np.linspace(0.0005, 0.9995, 1000)
    logs = [stats.multivariate_normal(cov=part + (1 - part) * np.eye(5)).logpdf(y).sum() for part in parts]
    expected = special.softmax(logs) @ parts
    data = pd.DataFrame({"g": np.repeat(np.arange(8), 5) + 1, "y": y.ravel()})
    found = run_method(problem(spec, data), Settings(sampler=sampler))
    drawn = np.atleast_2d(found.draws["p"])[0].mean()
    assert not found.doubts + found.cautions
    assert min(drawn, 1 - drawn) == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("settings", [{}, {"sampler": "nuts"}, {"method": "laplace"}])
def test_slopes_of_a_predictor_in_large_units_need_no_start(settings):
    g, x = np.repeat(np.arange(6), 20) + 1, np.tile([-1e6, 1e6], 60)
    data = pd.DataFrame({"g": g, "x": x, "y": np.round(100 * np.exp((g - 3.5) * 1e-7 * x))})
    spec = "y ~ dpois(exp(a + u[g] * x))\nu[g] ~ dnorm(0, tau)\ntau ~ dexp(1)\na ~ dnorm(0, 10)"
    found = run_method(problem(spec, data), Settings(**settings))
    assert found.draws["u"].mean(axis=-1) * 1e7 == pytest.approx(np.arange(1, 7) - 3.5, abs=0.1)


@pytest.mark.parametrize("method", ["sample", "laplace"])
def test_a_plateau_is_found_where_another_scale_must_rise(method):
    means = 1.38 * stats.norm.ppf((np.arange(20) + 0.5) / 20)
    data = pd.DataFrame({"g": np.repeat(np.arange(20), 2) + 1, "y": (means[:, None] + [-0.55, 0.55]).ravel(), "w": 1})
    logs, sigmas = np.linspace(-8, 3, 221), np.linspace(0.2, 5, 300)[:, None]
    heights = stats.norm.logpdf(means[:, None, None], 0, np.hypot(np.exp(logs), sigmas / np.sqrt(2))).sum(axis=0)
    heights += 20 * stats.norm.logpdf(1.1, 0, np.sqrt(2) * sigmas) - sigmas + 0.01 * (logs - np.exp(logs))
    density = np.exp(heights - heights.max()).sum(axis=0)
    share = density[0] / (density[0] + 0.01 * np.trapezoid(density, logs))
    assert 0.04 < share < 0.2
    spec = "y ~ dnorm(u[g], sigma) & weights(w)\nu[g] ~ dnorm(0, tau)\ntau ~ dgamma(0.01, 0.01)\nsigma ~ dexp(1)"
    found = run_method(problem(spec, data), Settings(method=method))
    assert np.mean(found.draws["tau"] < np.exp(-8)) == pytest.approx(share, abs=0.03)


def test_a_plateau_of_a_wandering_level_gets_its_share():
    rng, times = np.random.default_rng(1), np.arange(1, 41)
    y = 0.44 * rng.normal(size=40).cumsum() + 0.5 * rng.normal(size=40)
    values, vectors = np.linalg.eigh(np.minimum.outer(times, times))
    logs, sigmas = np.linspace(-10, 2, 241), np.linspace(0.005, 2, 200)[:, None]
    sds = np.sqrt(values[:, None, None] * np.exp(2 * logs) + sigmas**2)
    heights = stats.norm.logpdf((y @ vectors)[:, None, None], 0, sds).sum(axis=0) - sigmas
    density = np.exp(heights - heights.max() + 0.01 * (logs - np.exp(logs))).sum(axis=0)
    share = density[0] / (density[0] + 0.01 * np.trapezoid(density, logs))
    assert 0.05 < share < 0.15
    spec = "y ~ dnorm(level, sigma)\nlevel[i] ~ dnorm(lag(level, first = 0), tau)\n"
    found = run_method(problem(spec + "tau ~ dgamma(0.01, 0.01)\nsigma ~ dexp(1)", {"y": y}), Settings())
    assert np.mean(found.draws["tau"] < np.exp(-10)) == pytest.approx(share, abs=0.025)
