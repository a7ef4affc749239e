"""The nested approximation, against quadrature, exact integration and NUTS."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import bcm
from bcm.analysis.summaries.intervals import Interval
from bcm.analysis.summaries.precis import precis
from bcm.errors import BcmError
from bcm.inference.methods import run_method
from bcm.inference.multilevel.nesting import choosing, fitting, skewed
from bcm.inference.settings import Settings
from multilevel_specs import spec_of, table
from support import fit as fitted
from support import problem

# The rows differ a little, or else a level's would be merged into one, for which the approximation is exact.
ONE_INDEX = "{}\neta <- a + u[g] + row / 1e12\nu[g] ~ dnorm(0, s)\na ~ dnorm(0, 2)\ns ~ dexp(1)"
LINES = {"binary": "y ~ dbern(inv_logit(eta))", "counts": "y ~ dpois(exp(eta))"}


def fit(spec, data, **settings):
    return run_method(problem(spec, data), Settings(**settings))


def estimates(found, pars=()):
    return pd.DataFrame(precis(found, Interval(), pars).columns).set_index("parameter")


def grouped(family, levels, each, scale, seed=0):
    rng = np.random.default_rng(seed)
    eta = np.repeat(0.3 + scale * rng.normal(size=levels), each)
    y = rng.poisson(np.exp(eta)) if family == "counts" else rng.binomial(1, special.expit(eta))
    return {"y": y, "g": np.repeat(np.arange(levels), each) + 1, "row": np.arange(len(y))}


def exact_log_posterior(family, data, a, s):
    """With each level's effect summed over a fine grid. A level's total is all that counts."""
    each = np.count_nonzero(data["g"] == 1)
    totals, repeats = np.unique(np.bincount(data["g"], data["y"])[1:], return_counts=True)
    z = np.linspace(-7, 7, 281)
    eta = (np.asarray(a)[..., None] + np.asarray(s)[..., None] * z)[..., None, :]
    terms = totals[:, None] * eta - each * (np.exp(eta) if family == "counts" else np.logaddexp(0, eta))
    return special.logsumexp(terms - z**2 / 2, axis=-1) @ repeats + stats.norm.logpdf(a, 0, 2) - s


def assert_near_quadrature(family, data, found):
    a, s = (np.linspace(*np.quantile(found.draws[name], [0, 1]) + np.array([-0.3, 0.3]), 70) for name in "as")
    s = s[s > 0] if s[0] > 0 else (np.arange(70) + 0.5) * s[-1] / 70
    log_posterior = exact_log_posterior(family, data, *np.meshgrid(a, s, indexing="ij"))
    mass, summary = special.softmax(log_posterior), estimates(found)
    for name, grid, weights in (("a", a, mass.sum(axis=1)), ("s", s, mass.sum(axis=0))):
        mean = weights @ grid
        sd = np.sqrt(weights @ (grid - mean) ** 2)
        ends = np.interp([0.055, 0.945], np.cumsum(weights) - weights / 2, grid)
        assert summary.loc[name, "mean"] == pytest.approx(mean, abs=0.15 * sd)
        assert summary.loc[name, "sd"] == pytest.approx(sd, rel=0.1)
        assert summary.loc[name, ["lower", "upper"]].tolist() == pytest.approx(ends, abs=0.25 * sd)


@pytest.mark.parametrize(
    ("family", "levels", "each", "scale"),
    [("binary", 400, 2, 1), ("binary", 60, 8, 0), ("binary", 4, 20, 1), ("counts", 200, 1, 0.7), ("counts", 30, 3, 0)],
)
def test_it_matches_quadrature_with_few_rows_few_levels_and_no_spread(family, levels, each, scale):
    data = grouped(family, levels, each, scale)
    found = fit(ONE_INDEX.format(LINES[family]), data, method="laplace")
    assert not (found.cautions or found.doubts or found.sampler)
    assert_near_quadrature(family, data, found)


@pytest.mark.slow
def test_where_it_is_poor_the_posterior_is_sampled_or_it_warns(monkeypatch):
    spec, data = ONE_INDEX.format(LINES["binary"]), grouped("binary", 200, 6, 4)
    found = fit(spec, data, method="laplace", draws=3000)
    assert found.draw_count == 3000
    assert "the nested approximation was poor" in found.history[0]
    assert_near_quadrature("binary", data, found)
    monkeypatch.setattr(fitting, "from_posterior", lambda *_: None)
    with pytest.warns(bcm.BcmWarning, match="poor, most of all for u"):
        bcm.fit(spec, data, method="laplace")


def exact_predictors(family, data):
    """The sd and the ends of each level's `a + u`, by sums over grids of it, `a` and `s`."""
    eta, a, s = 6 * np.sinh(np.linspace(-2.7, 2.7, 1501)), np.linspace(-8, 8, 65), np.geomspace(0.3, 25, 70)
    totals, each = np.bincount(data["g"], data["y"])[1:, None], np.count_nonzero(data["g"] == 1)
    terms = totals * eta - each * (np.exp(eta) if family == "counts" else np.logaddexp(0, eta))
    likelihoods = special.softmax(terms, axis=1) * np.gradient(eta)
    priors = stats.norm.pdf(eta, a[:, None, None], s[:, None])
    marginals = priors @ likelihoods.T + 1e-300
    outer = special.softmax(np.log(marginals).sum(axis=2) + stats.norm.logpdf(a, 0, 2)[:, None] - s + np.log(s))
    mass = likelihoods * np.tensordot(outer[..., None] / marginals, priors, ([0, 1], [0, 1]))
    ends = [np.interp([0.055, 0.945], np.cumsum(own) - own / 2, eta) for own in mass]
    return np.sqrt(mass @ eta**2 - (mass @ eta) ** 2), np.transpose(ends)


@pytest.mark.parametrize(
    ("family", "levels", "each", "scale"), [("binary", 8, 10, 4), ("binary", 12, 5, 3), ("counts", 15, 8, 3)]
)
def test_a_level_whose_outcomes_are_all_at_one_end_gets_its_skewed_interval(family, levels, each, scale):
    data = grouped(family, levels, each, scale, seed=1)
    assert not np.bincount(data["g"], data["y"])[1:].all()
    found = fit(ONE_INDEX.format(LINES[family]), data, method="laplace", draws=12000)
    assert not (found.cautions or found.doubts or found.sampler)
    sds, ends = exact_predictors(family, data)
    errors = (np.quantile(found.draws["a"] + found.draws["u"], [0.055, 0.945], axis=1) - ends) / sds
    assert np.abs(errors).max() < 0.15


def test_the_scale_makes_up_for_the_tails_that_normal_curves_cut_from_such_levels():
    data = grouped("binary", 25, 6, 2.5, seed=1)
    found = fit(ONE_INDEX.format(LINES["binary"]), data, method="laplace", draws=12000)
    assert not found.sampler
    a, s = np.linspace(-4, 4, 60), np.linspace(0.2, 8, 80)
    mass = special.softmax(exact_log_posterior("binary", data, *np.meshgrid(a, s, indexing="ij"))).sum(axis=0)
    assert found.draws["s"].mean() == pytest.approx(mass @ s, abs=0.05 * found.draws["s"].std())


@pytest.mark.parametrize(("levels", "each", "scale", "steps"), [(8, 10, 4, 0), (10, 10, 8, 2)])
def test_it_warns_of_levels_that_stay_skewed_and_of_a_scale_that_they_move_far(monkeypatch, levels, each, scale, steps):
    monkeypatch.setattr(fitting, "from_posterior", lambda *_: None)
    monkeypatch.setattr(fitting, "POOR_SHIFT", np.inf)
    monkeypatch.setattr(skewed, "_STEPS", steps)
    found = fit(ONE_INDEX.format(LINES["binary"]), grouped("binary", levels, each, scale, seed=1), method="laplace")
    assert "poor, most of all for u" in found.cautions[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "effects"),
    [
        ("y ~ dordlogit(eta, k)\nk ~ dnorm(0, 2)", "slopes"),
        ("count ~ dpois(exp(eta))", "slopes"),
        ("count ~ dpois(exp(eta))", "crossed"),
        ("top ~ dbern(Phi(eta)) & weights(1 + (x > 1))", "crossed"),
    ],
)
def test_skewed_levels_agree_with_nuts_beside_other_effects(line, effects):
    rng, g, h = np.random.default_rng(3), np.repeat(np.arange(14), 9), np.resize(np.arange(8), 126)
    x, (u, v) = rng.normal(size=126), rng.normal(size=(2, 14))
    eta = 2 * u[g] + (v[g] * x if effects == "slopes" else v[h]) - 0.5
    y, count = 1 + np.searchsorted([-1, 0, 1], eta + rng.logistic(size=126)), rng.poisson(np.exp(eta))
    data = {"y": y, "count": count, "top": 1 * (y > 2), "x": x, "g": g + 1, "h": h + 1}
    lines = {
        "slopes": "eta <- b * x + u[g] + v[g] * x\nc(u, v)[g] ~ dmvnorm2(0, s, R)\nR ~ dlkjcorr(2)",
        "crossed": "eta <- b * x + u[g] + v[h]\nu[g] ~ dnorm(0, s)\nv[h] ~ dnorm(0, t)\nt ~ dexp(1)",
    }
    spec = f"{line}\n{lines[effects]}\nb ~ dnorm(0, 1)\ns ~ dexp(1)"
    found = fit(spec, data, method="laplace", draws=12000)
    assert not (found.cautions or found.doubts or found.sampler)
    nested, exact = (estimates(each, pars=("u", "v")) for each in (found, fit(spec, data, sampler="nuts", draws=3000)))
    assert (nested - exact)[["lower", "upper"]].div(exact["sd"], axis=0).abs().max(axis=None) < 0.17


def test_a_coefficient_that_separates_the_outcomes_is_not_taken_as_normal():
    data = grouped("binary", 40, 10, 1)
    data["x"] = (np.arange(400) % 20 == 0) * data["y"]
    spec = ONE_INDEX.format("y ~ dbern(inv_logit(eta + b * x))\nb ~ dstudent(3, 0, 2.5)")
    found = fit(spec, data, method="laplace")
    assert found.sampler or "most of all for b" in found.cautions[0]


def test_optimize_is_free_of_the_bias_that_binary_pairs_give_a_plain_laplace_approximation():
    data = grouped("binary", 2000, 2, 1.2)
    best = optimize.minimize(lambda x: -exact_log_posterior("binary", data, *x), [0, 1], method="Nelder-Mead").x
    found = fit(ONE_INDEX.format(LINES["binary"]), data, method="optimize")
    assert not found.doubts
    assert [found.draws["a"][0], found.draws["s"][0]] == pytest.approx(best, rel=0.02)


def test_optimize_doubts_a_scale_whose_mode_is_zero():
    data = {"y": np.resize([0, 1, 2], 90), "g": np.repeat(np.arange(30), 3) + 1, "row": np.arange(90)}
    (doubt,) = fit(ONE_INDEX.format(LINES["counts"]), data, method="optimize").doubts
    assert "s is on a bound" in doubt


def gaussian_table():
    data, rng = table(), np.random.default_rng(2)
    effects = rng.normal(size=(2, 9))[:, data.g]
    return data.assign(y=data.y + effects[0] + effects[1] * data.x + np.array([0, -1, 0, 1.5])[data.h] * data.d)


@pytest.mark.parametrize("method", ["laplace", "optimize"])
@pytest.mark.parametrize(("population", "effects"), [("centred", "named"), ("joint", "crossed"), ("matrix", "by hand")])
def test_a_gaussian_outcome_keeps_the_mode_and_curvature_that_stan_finds(monkeypatch, method, population, effects):
    spec, data = spec_of("normal", population, effects), gaussian_table()
    by_stan = fit(spec, data, method=method)
    monkeypatch.setattr(choosing, "_FEW_EFFECTS", 0)
    nested = fit(spec, data, method=method)
    assert "nested" in nested.history[0]
    assert "nested" not in by_stan.history[0]
    if method == "optimize":
        np.testing.assert_allclose(estimates(nested)["mean"], estimates(by_stan)["mean"], atol=3e-3)
        return
    names = by_stan.moments.elements
    assert sorted(nested.moments.elements) == sorted(names)
    ours, theirs = (estimates(each, pars=names) for each in (nested, by_stan))
    np.testing.assert_allclose((ours["mean"] - theirs["mean"]) / theirs["sd"], 0, atol=0.01)
    np.testing.assert_allclose(ours["sd"], theirs["sd"], rtol=0.03)


def test_a_gaussian_scale_whose_mode_is_zero_gets_its_posterior():
    data = {"y": np.resize([0.0, 1, 2], 60), "g": np.repeat(np.arange(20), 3) + 1, "row": np.arange(60)}
    found = fit(ONE_INDEX.format("y ~ dnorm(eta, 1)"), data, method="laplace")
    s = np.linspace(0, 2, 400)
    log_posterior = [stats.multivariate_normal.logpdf(np.ones(20), cov=4 + (v**2 + 1 / 3) * np.eye(20)) - v for v in s]
    assert not found.doubts
    assert found.draws["s"].mean() == pytest.approx(special.softmax(log_posterior) @ s, rel=0.05)


def test_two_ways_out_of_a_conflict_with_the_prior_are_a_doubt():
    rng, g = np.random.default_rng(0), np.repeat(np.arange(10), 50)
    data = {"y": rng.normal(size=500) + 20.5 + rng.normal(size=10)[g], "g": g + 1}
    spec = "y ~ dstudent(30, a + u[g], 1)\nu[g] ~ dnorm(0, s)\na ~ dnorm(0, 2.5)\ns ~ dstudent(3, 0, 2.5)"
    assert "several modes" in fit(spec, data, method="laplace").doubts[0]


def test_neither_a_vague_prior_nor_a_predictors_units_change_the_mode():
    data = grouped("binary", 60, 12, 1.5)
    spec = "y ~ dbern(inv_logit(a + u[g] * (1 + row / 1e12) * {}))\nu[g] ~ dnorm(0, s)\na ~ dflat()\ns ~ dunif(0, {})"
    cases = ((1, 5), (1, 1000), (1e4, 5))
    scales = [fit(spec.format(unit, most), data, method="optimize").draws["s"][0] * unit for unit, most in cases]
    assert scales[1:] == pytest.approx([scales[0]] * 2, rel=0.005)


def test_levels_without_rows_keep_their_prior():
    data = grouped("counts", 30, 4, 1)
    spec = ONE_INDEX.format(LINES["counts"] + " & weights(g != 1)")
    draws = fit(spec, data, method="laplace").draws
    assert stats.kstest(draws["u"][0] / draws["s"], "norm").pvalue > 0.001


@pytest.mark.parametrize("method", ["laplace", "sample"])
def test_missing_outcomes_are_drawn_from_their_line(method):
    data = grouped("counts", 60, 4, 1)
    data["y"] = np.where(data["row"] == 5, np.nan, data["y"])
    found = fit(ONE_INDEX.format(LINES["counts"]), data, method=method)
    assert found.is_nested or "sweep" in found.sampler
    rates, (imputed,) = np.exp(found.draws["a"] + found.draws["u"][1]), found.values(["y_impute"])
    assert imputed.mean() == pytest.approx(rates.mean(), rel=0.1)


def test_a_model_of_another_form_is_refused_with_the_reason():
    spec = ONE_INDEX.format(LINES["counts"]).replace("dnorm(0, s)", "dstudent(3, 0, s)")
    with pytest.raises(BcmError, match="no useful mode") as refusal:
        fit(spec, grouped("counts", 30, 4, 1), method="laplace")
    assert "'u' has no fixed prior" in refusal.value.hint


def test_coefficients_that_nothing_tells_apart_are_refused():
    spec = ONE_INDEX.format("y ~ dpois(exp(eta + b + c))\nc(b, c) ~ dflat()")
    with pytest.raises(BcmError, match="no normal curve"):
        fit(spec, grouped("counts", 30, 4, 1), method="laplace")


def test_scores_come_from_the_posterior_itself():
    spec, data = ONE_INDEX.format(LINES["counts"]), grouped("counts", 20, 8, 0.5)
    scores = bcm.compare({method: fitted(spec, data, method=method) for method in ("laplace", "sample")})
    assert np.ptp(scores["score"]) < 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "population", "effects"),
    [
        ("student", "centred", "crossed"),
        ("truncated", "joint", "smooth"),
        ("probit", "index", "composed"),
        ("gamma", "matrix", "nested"),
        ("gamma-poisson", "chained", "named"),
        ("ordered", "matrix", "by hand"),
    ],
)
def test_it_agrees_with_nuts(family, population, effects):
    spec, data = spec_of(family, population, effects), table()
    nested, exact = estimates(fit(spec, data, method="laplace")), estimates(fit(spec, data, sampler="nuts", draws=3000))
    varies = exact["sd"] > 1e-9
    errors = (nested - exact)[varies].div(exact["sd"][varies], axis=0).abs().max()
    assert max(errors["mean"], errors["sd"]) < 0.15
    assert max(errors["lower"], errors["upper"]) < 0.3
