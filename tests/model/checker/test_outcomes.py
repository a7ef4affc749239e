"""Outcomes that are shifted, measured once for each group, coded from 0, or joined under a name."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from agreement import assert_agrees
from bcm.language.source import SpecError
from bcm.model.evaluation.density import log_density
from bcm.rewrites import rewrite
from support import estimates, fit, problem

RNG = np.random.default_rng(5)
GROUP = np.repeat(np.arange(1, 7), 10)
X = RNG.normal(size=60)
TIMES = {"t": 0.3 + RNG.lognormal(-1, 0.4, 60), "x": X, "g": GROUP}


def likelihood(spec, data, **point):
    bound = problem(spec, data).bound
    draws = {name: np.array(value, dtype=float)[..., None] for name, value in point.items()}
    return log_density(bound, draws, bound.model.likelihoods).item()


def assert_stan_agrees(spec, data):
    bound = problem(spec, data).bound
    assert_agrees(rewrite(bound, "sample", literal=True).bound)
    assert_agrees(rewrite(bound, "sample").bound)


_T, _LOGNORMAL = TIMES["t"], stats.lognorm(0.5, scale=np.exp(-1))
SHIFTED = {
    "t - d ~ dlnorm(m, 0.5)": _LOGNORMAL.logpdf(_T - 0.2),
    "e <- t - d; e ~ dlnorm(m, 0.5)": _LOGNORMAL.logpdf(_T - 0.2),
    "e <- t - d; e ~ dlnorm(m, 0.5) & T[, 2 - d]": _LOGNORMAL.logpdf(_T - 0.2) - _LOGNORMAL.logcdf(1.8),
    "t - d ~ dlnorm(m, 0.5) & T[, 2]": _LOGNORMAL.logpdf(_T - 0.2) - _LOGNORMAL.logcdf(2),
    "t - d ~ dlnorm(m, 0.5) & censored(right = x > 1)": np.where(
        X > 1, _LOGNORMAL.logsf(_T - 0.2), _LOGNORMAL.logpdf(_T - 0.2)
    ),
    "t + d ~ dgamma2(exp(m), 0.5)": stats.gamma(2 / np.e, scale=0.5).logpdf(_T + 0.2),
    "t - d * x + 1 - m ~ dnorm(0, 2)": stats.norm(0, 2).logpdf(_T - 0.2 * X + 2),
    "t - d ~ dhalfnorm(0, exp(m))": stats.halfnorm(scale=1 / np.e).logpdf(_T - 0.2),
    "t - d | g > 2 ~ dexp(exp(m))": stats.expon(scale=np.e).logpdf(_T - 0.2)[GROUP > 2],
}


@pytest.mark.parametrize("line", SHIFTED)
def test_a_shifted_outcome_has_the_shifted_density(line):
    spec = line + "; m ~ dnorm(-1, 1); d ~ dunif(0, min(t))"
    assert likelihood(spec, TIMES, m=-1, d=0.2) == pytest.approx(SHIFTED[line].sum())
    assert_stan_agrees(spec, TIMES)


def test_a_shifted_outcome_is_fitted_and_simulated_on_its_own_scale():
    fitted = fit("t - d ~ dlnorm(m, 0.4); m ~ dnorm(-1, 1); d ~ dexp(1)", TIMES)
    d, m = np.meshgrid(np.linspace(0, _T.min(), 200, endpoint=False), np.linspace(-2, 0, 200))
    logs = stats.lognorm(0.4, d[..., None], np.exp(m)[..., None]).logpdf(_T).sum(-1) - d - (m + 1) ** 2 / 2
    weights = np.exp(logs - logs.max())
    assert estimates(fitted)["mean"]["d"] == pytest.approx(np.average(d, weights=weights), abs=0.004)
    assert fitted.sim()["mean"].mean() == pytest.approx(np.average(d + np.exp(m + 0.08), weights=weights), abs=0.005)


@pytest.mark.parametrize(
    "line", ["t / d ~ dnorm(0, 1)", "log(t - d) ~ dnorm(0, 1)", "e <- t / d; e ~ dnorm(0, 1)", "t - d * t ~ dexp(1)"]
)
def test_a_change_of_outcome_that_needs_a_jacobian_is_refused(line):
    with pytest.raises(SpecError, match="needs its Jacobian"):
        problem(line + "; d ~ dexp(1)", TIMES)


LEVELS = RNG.normal(size=6)
MEASURED = {"y": X + LEVELS[GROUP - 1], "w": LEVELS[GROUP - 1], "se": GROUP / 10, "g": GROUP}
ONCE = "y ~ dnorm(u[g], 1); w[g] ~ dnorm(u[g], se); u[g] ~ dnorm(0, 1)"


def test_a_groups_measurement_counts_once():
    fitted, variances = fit(ONCE, MEASURED, method="laplace"), (np.arange(1, 7) / 10) ** 2
    precision = 1 + 10 + 1 / variances
    means = (MEASURED["y"].reshape(6, 10).sum(axis=1) + LEVELS / variances) / precision
    np.testing.assert_allclose(estimates(fitted)[["mean", "sd"]], np.c_[means, precision**-0.5], atol=1e-4)
    simulated = fitted.sim(at={"g": [2, 5]}).query("quantity == 'w'")
    np.testing.assert_allclose(simulated["mean"], means[[1, 4]], atol=0.03)
    np.testing.assert_allclose(simulated["sd"], np.sqrt(1 / precision + variances)[[1, 4]], rtol=0.05)
    assert fitted.sim().query("quantity == 'w'")["mean"].nunique() == 6


@pytest.mark.parametrize(
    ("values", "counted"),
    [
        (LEVELS[GROUP - 1], slice(None)),
        (np.where(np.arange(60) % 10, np.nan, LEVELS[GROUP - 1]), slice(None)),
        (np.where(GROUP == 1, np.nan, LEVELS[GROUP - 1]), slice(1, None)),
    ],
    ids=["in every row", "in the first row", "missing for a group"],
)
def test_each_measured_group_has_one_term(values, counted):
    data = MEASURED | {"w": values}
    expected = stats.norm.logpdf(data["y"]).sum() + stats.norm(0, np.arange(1, 7) / 10).logpdf(LEVELS)[counted].sum()
    assert likelihood(ONCE, data, u=np.zeros(6)) == pytest.approx(expected)
    assert_stan_agrees(ONCE, data)
    assert np.isfinite(fit(ONCE, data, method="laplace").sim()["mean"]).all()


@pytest.mark.parametrize(
    "line",
    [
        "k[g] ~ dbinom(9, inv_logit(u[g]))",
        "k[g] ~ dordlogit(u[g], cut); cut ~ dnorm(0, 2)",
        "z <- k - 1; z[g] ~ dordlogit(u[g], cut); cut ~ dnorm(0, 2)",
        "kind[g] ~ dcategorical(softmax(u[g], 0))",
        "c(w, se)[g] ~ multi_normal(c(u[g], 0), R, s); R ~ dlkjcorr(2); s ~ dexp(1)",
        "w[g] ~ dnorm(u[g] + b * se, 1) & censored(right = k == 2); b ~ dnorm(0, 1)",
    ],
)
def test_any_line_can_be_for_each_group(line):
    spec = f"y ~ dnorm(u[g], 1); u[g] ~ dnorm(0, 1); {line}"
    data = MEASURED | {"k": GROUP % 3 + 1, "kind": np.where(GROUP % 2, "odd", "even")}
    bound = problem(spec, data).bound
    assert bound.shape(bound.model.likelihoods[1].dims) == (6,)
    assert_stan_agrees(spec, data)
    fitted = fit(spec, data, draws=100, chains=1)
    assert np.isfinite(fitted.sim(at={"g": [1, 2]})["mean"]).all() and np.isfinite(fitted.link()["mean"]).all()


RATING = np.digitize(X + RNG.logistic(size=60), [-1, 0, 1])
ORDERED = "r ~ dordlogit(b * x, cut); b ~ dnorm(0, 1); cut ~ dnorm(0, 2)"


@pytest.mark.parametrize("lowest", [1, 0, -1, -3, -7])
def test_ordered_codes_may_start_at_zero_or_below(lowest):
    data = {"r": RATING + lowest, "x": X}
    below = expit(np.array([-np.inf, -1, 0.2, 1, np.inf])[:, None] - 0.7 * X)
    expected = np.log(np.diff(below, axis=0)[RATING, np.arange(60)]).sum()
    assert likelihood(ORDERED, data, b=0.7, cut=[-1, 0.2, 1]) == pytest.approx(expected)
    assert_stan_agrees(ORDERED, data)
    shares = fit(ORDERED, data, method="laplace").sim(at={"x": 0})
    assert shares["quantity"].tolist() == [f"r[{lowest + step}]" for step in range(4)]
    assert shares["mean"].sum() == pytest.approx(1) and shares["mean"].min() > 0.05


def test_unordered_codes_from_zero_are_labels():
    fitted = fit("r ~ dcategorical(p); p ~ ddirichlet(1)", {"r": RATING})
    shares = (np.bincount(RATING) + 1) / 64
    np.testing.assert_allclose(estimates(fitted)["mean"][[f"p[{code}]" for code in range(4)]], shares, atol=0.005)
    simulated = fitted.sim().groupby("quantity")["mean"].mean()
    np.testing.assert_allclose(simulated[[f"r[{code}]" for code in range(4)]], shares, atol=0.01)


@pytest.mark.parametrize(
    ("spec", "codes", "cutpoints"),
    [
        (ORDERED, RATING % 2, 1),
        (ORDERED, np.where(RATING == 1, 0, RATING), 3),
        (ORDERED, np.array([-2, -1, 1, 2])[RATING], 4),
        (ORDERED, np.where(X > 1, np.nan, RATING), 3),
        (ORDERED.replace("cut ~", "ordered[5]:cut ~"), RATING, 5),
        (ORDERED.replace("r ~", "r | r > 0 ~"), RATING, 2),
        (ORDERED.replace("r ~", "r | r >= 0 ~"), np.where(X > 1, -9, RATING), 3),
        ("filter(r > 0); " + ORDERED, RATING, 2),
        (ORDERED + "; q <- pmax(r, 1); q ~ dordlogit(b * x, cut)", RATING, 3),
        ("r <- factor(r, levels = c(-9, 1, 2, 3)); " + ORDERED, np.where(RATING, RATING, -9), 3),
    ],
)
def test_the_counted_codes_decide_the_categories(spec, codes, cutpoints):
    bound = problem(spec, {"r": codes, "x": X}).bound
    assert bound.shape(bound.model.nodes["cut"].dims) == (cutpoints,)
    assert_agrees(rewrite(bound, "sample").bound)


@pytest.mark.parametrize("marker", [-1, -9, -99])
def test_a_code_for_no_answer_is_no_category(marker):
    with pytest.raises(SpecError, match=f"--na {marker}"):
        problem(ORDERED, {"r": np.where(RATING, RATING, marker), "x": X})


def test_fractions_are_categories_once_they_are_declared():
    data = {"r": RATING / 2, "x": X}
    with pytest.raises(SpecError, match=r"holds 0\.5") as refusal:
        problem(ORDERED, data)
    advised = refusal.value.hint.partition("write ")[2].removesuffix(".")
    point = {"b": 1, "cut": [-1, 0, 1]}
    assert likelihood(f"{advised}; {ORDERED}", data, **point) == likelihood(ORDERED, data | {"r": RATING + 1}, **point)


JOINT = "; y ~ dnorm(b * {}, 1); b ~ dnorm(0, 1); R ~ dlkjcorr(2); s ~ dexp(1); m ~ dnorm(0, 1)"


@pytest.mark.parametrize(
    ("lines", "predictor", "cells"),
    [
        ("both <- cbind(x, z)", "z", "z_impute"),
        ("matrix[60, 2]:both <<- append_col(x, whole); vector[60]:whole <- merge_missing(z, gaps)", "whole", "gaps"),
        ("both <- append_col(x, whole); whole <- merge_missing(z, gaps)", "z", "gaps"),
    ],
)
def test_columns_joined_under_a_name_are_imputed_by_its_line(lines, predictor, cells):
    whole = TIMES["t"].copy()
    whole[[3, 8]] = 0.5, -1
    data = {"y": MEASURED["y"], "x": X, "z": np.where(np.isin(np.arange(60), [3, 8]), np.nan, whole)}
    spec = f"{lines}; both ~ multi_normal(c(m, 0), R, s)" + JOINT.format(predictor)
    joint = stats.multivariate_normal([0.1, 0], [[1, 0.6], [0.6, 4]]).logpdf(np.c_[X, whole])
    point = {"b": 0.5, "m": 0.1, "R": [[1, 0.3], [0.3, 1]], "s": [1, 2], cells: [0.5, -1]}
    expected = joint.sum() + stats.norm(0.5 * whole).logpdf(data["y"]).sum()
    assert likelihood(spec, data, **point) == pytest.approx(expected)
    assert_stan_agrees(spec, data)
    fitted = fit(spec, data, draws=100, chains=1)
    assert np.isfinite(fitted.sim()["mean"]).all() and np.isfinite(fitted.link(at={predictor: 1})["mean"]).all()


def test_an_ordered_outcome_may_be_a_single_value():
    assert_stan_agrees("r <- 3\nr ~ dordlogit(0, cut)\ncut ~ dnorm(0, 1)", None)
