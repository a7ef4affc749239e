"""The block sampler's draws against long runs of NUTS, and against quadrature where that is possible."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

from bcm.inference.methods import run_method
from bcm.inference.multilevel.sampling.fitting import sample_in_blocks
from bcm.inference.posterior import Fit
from bcm.inference.settings import Settings
from bcm.model.multilevel.recognition import multilevel_form
from multilevel_specs import spec_of, table
from support import problem

BATCHES = 40
SHARES = [0.025, 0.25, 0.5, 0.75, 0.975]
GROUPED = "eta <- c0 + c1 * x + a[g]\nc(c0, c1) ~ dnorm(0, 2)\na[g] ~ dnorm(0, s)\ns ~ dexp(1)\n"


def by_blocks(model, draws):
    fit = sample_in_blocks(Fit(model, Settings(draws=draws), {}), multilevel_form(model.bound))
    assert not fit.doubts + fit.cautions
    return fit


def mean_and_variance(values):
    """Of each row's mean, by batch means."""
    means = values.reshape(*values.shape[:-1], BATCHES, -1).mean(axis=-1)
    return means.mean(axis=-1), means.var(axis=-1, ddof=1) / BATCHES


def assert_agrees_with_nuts(model, draws):
    fit, nuts = by_blocks(model, draws), run_method(model, Settings(sampler="nuts", draws=draws, adapt_delta=0.97))
    (names, ours), theirs = fit.elements(fit.reported), nuts.elements(fit.reported)[1]
    varies = theirs.std(axis=1) > 1e-9
    both = np.hstack([ours, theirs])
    centre, cuts = both.mean(axis=1, keepdims=True), np.quantile(both, SHARES, axis=1, keepdims=True)
    (first, its_variance), (second, variance) = (
        mean_and_variance(np.array([x, (x - centre) ** 2, *(x < cuts)])[:, varies]) for x in (ours, theirs)
    )
    errors = np.abs(first - second) / np.sqrt(its_variance + variance)
    assert errors.max() < 5, np.array(names)[varies][errors.max(axis=0).argmax()]


def grouped(levels, each, scale, seed=0):
    rng = np.random.default_rng(seed)
    g, x = np.repeat(np.arange(levels), each), rng.normal(size=levels * each)
    eta = 0.3 * x + rng.normal(0, scale, levels)[g]
    columns = {"g": g + 1, "x": x, "y": rng.normal(eta), "yes": (rng.logistic(eta) > 0).astype(int)}
    columns |= {"few": rng.poisson(np.exp(eta - 2)), "many": rng.poisson(np.exp(eta + 7))}
    return pd.DataFrame(columns)


@pytest.mark.parametrize("parts", [("normal", "normal", "named"), ("bernoulli", "normal", "nested")])
def test_agrees_with_nuts(parts):
    assert_agrees_with_nuts(problem(spec_of(*parts), table(60)), 1000)


@pytest.mark.slow
@pytest.mark.parametrize(
    "parts",
    [
        ("normal", "centred", "crossed"),
        ("normal", "chained", "smooth"),
        ("known errors", "normal", "centred"),
        ("scale by index", "joint", "by hand"),
        ("probit", "normal", "vector"),
        ("binomial", "centred", "smooth"),
        ("poisson", "matrix", "composed"),
        ("poisson", "normal", "each row"),
        ("gamma-poisson", "normal", "nested"),
        ("gamma-poisson", "chained", "twice"),
        ("ordered", "matrix", "crossed"),
    ],
)
def test_agrees_with_long_runs_in_many_spellings(parts):
    assert_agrees_with_nuts(problem(spec_of(*parts), table(80)), 2500)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("likelihood", "levels", "each", "scale"),
    [
        pytest.param("yes ~ dbern(inv_logit(eta))", 30, 4, 0, id="a scale of zero"),
        pytest.param("yes ~ dbern(inv_logit(eta))", 30, 4, 4, id="separation within levels"),
        pytest.param("yes ~ dbern(inv_logit(eta))", 3, 10, 1, id="few levels"),
        pytest.param("few ~ dpois(exp(eta))", 30, 2, 2, id="mostly zeros"),
        pytest.param("many ~ dpois(exp(eta))", 20, 1, 1, id="large counts"),
    ],
)
def test_agrees_with_long_runs_on_awkward_data(likelihood, levels, each, scale):
    assert_agrees_with_nuts(problem(f"{likelihood}\n{GROUPED}", grouped(levels, each, scale)), 2500)


@pytest.mark.parametrize("scale", [0, 2])
def test_a_gaussian_models_scale_has_its_exact_quantiles(scale):
    data = grouped(6, 4, scale)
    grid = np.arange(0.0025, 12, 0.005)
    same = data["g"].to_numpy()[:, None] == data["g"].to_numpy()
    fixed = np.eye(len(data)) + 4 + 4 * np.outer(data["x"], data["x"])
    masses = np.array([multivariate_normal.pdf(data["y"], cov=fixed + s**2 * same) * np.exp(-s) for s in grid])
    quantiles = np.interp(SHARES, masses.cumsum() / masses.sum(), grid + 0.0025)
    draws = by_blocks(problem(f"y ~ dnorm(eta, 1)\n{GROUPED}", data), 2500).draws["s"]
    shares, variances = mean_and_variance(draws < quantiles[:, None])
    assert (np.abs(shares - SHARES) < 4 * np.sqrt(variances)).all()
