"""Posteriors with several modes, against quadrature: by every method the answer is right, or it is doubted."""

from collections import Counter
from functools import cache

import numpy as np
import pytest

import bcm
import multimodal
from bcm.inference.evidence import Integrator
from bcm.inference.methods import run_method
from bcm.inference.posterior import Fit
from bcm.inference.settings import Settings
from multimodal import KINDS, bump
from support import estimates, fit, problem

drawn = cache(multimodal.drawn)


def name_of(kind):
    return kind.__name__


@pytest.mark.parametrize("number", [0, 1])
@pytest.mark.parametrize("kind", KINDS, ids=name_of)
def test_a_default_fit_is_right(kind, number):
    case = drawn(kind, number)
    fitted = fit(case.spec, case.data)
    assert not fitted.doubts and case.is_right(fitted.draws())


@pytest.mark.parametrize("seed", range(1, 7))
def test_a_peak_is_found_within_half_an_sd_of_the_middle_of_a_plateau(seed):
    case = drawn(multimodal.narrow_peak_under_a_vague_prior, 1)
    fitted = fit(case.spec, case.data, method="optimize", seed=seed)
    assert not fitted.doubts and 0.01 < case.marginals["m"].cdf(fitted.draws()["m"].item()) < 0.99


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_dip_is_found_beside_a_level_that_multiplies_it(seed):
    x = np.linspace(1950, 2020, 100)
    y = 300 - 3 * bump(x, 2000, 2) + np.random.default_rng(1).normal(0, 0.3, 100)
    spec = """y ~ dnorm(a * (1 - exp(d) * exp(-((x - m) / 2)^2)), 0.3)
        a ~ dnorm(0, 1000); d ~ dnorm(2, 3); m ~ dunif(0, 100000)"""
    assert fit(spec, {"x": x, "y": y}, method="optimize", seed=seed).draws()["m"].item() == pytest.approx(2000, abs=0.5)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_narrow_peak_is_found_in_a_long_series(seed):
    x = np.linspace(0, 3000, 6000)
    y = 12 * bump(x, 777.3, 0.6) + np.random.default_rng(1).normal(size=6000)
    spec = "y ~ dnorm(h * exp(-((x - m) / 0.6)^2), 1); h ~ dnorm(0, 10); m ~ dunif(0, 3000)"
    fitted = fit(spec, {"x": x, "y": y}, method="optimize", seed=seed)
    assert not fitted.doubts and fitted.draws()["m"].item() == pytest.approx(777.3, abs=0.2)


@pytest.mark.slow
def test_99_fits_in_100_are_right_or_doubted_and_9_in_10_find_a_dominant_mode():
    every, dominated = Counter(), Counter()
    for case in (drawn(kind, number) for kind in KINDS for number in range(100, 103)):
        for seed in range(10):
            fitted = fit(case.spec, case.data, seed=seed)
            outcome = "doubted" if fitted.doubts else "right" if case.is_right(fitted.draws()) else "wrong"
            every[outcome] += 1
            dominated[outcome] += case.has_dominant_mode
    assert every["wrong"] <= 0.01 * every.total()
    assert dominated["right"] >= 0.9 * dominated.total() > 100


X = np.linspace(0, 100, 101)
DECOYED = {"x": X, "y": 2.0 * bump(X, 48, 5) + 3 * bump(X, 83, 5) + np.random.default_rng(0).normal(0, 0.3, len(X))}
PEAK = "y ~ dnorm(h * exp(-((x - m) / 5)^2), s); h ~ dnorm(0, 5); m ~ dnorm(50, 20); s ~ dexp(1)"


@pytest.mark.parametrize("literal", [False, True])
@pytest.mark.parametrize("method", ["sample", "laplace", "optimize", "grid"])
def test_the_dominant_mode_is_the_answer_though_the_prior_points_at_another(engine_or_slow, method, literal):
    for seed in range(3 if engine_or_slow == "embedded" else 1):
        fitted = fit(PEAK, DECOYED, method=method, literal=literal, seed=seed, engine=engine_or_slow)
        assert not fitted.doubts and estimates(fitted)["mean"]["m"] == pytest.approx(83, abs=0.5)


@pytest.mark.parametrize("options", [{"init": {"m": 48}}, {"chains": 1}, {"warmup": 300, "adapt_delta": 0.9}])
def test_no_setting_leaves_chains_in_a_negligible_mode(options):
    fitted = fit(PEAK, DECOYED, **options)
    assert not fitted.doubts and np.abs(fitted.draws()["m"] - 83).max() < 5


@pytest.mark.parametrize("method", ["sample", "laplace", "optimize", "grid"])
def test_mass_and_not_height_makes_a_mode_dominant(method):
    """The spike is 10 times as high as the slab, and has a hundred-thousandth of its mass."""
    spec = "y <- 0; y ~ custom(log_mix(1e-5, normal_lpdf(m | 0, 1e-6), normal_lpdf(m | 8, 1))); m ~ dflat()"
    fitted = fit(spec, method=method)
    assert not fitted.doubts and estimates(fitted)["mean"]["m"] == pytest.approx(8, abs=0.1)


@pytest.mark.parametrize("options", [{}, {"chains": 1}, {"literal": True}, {"init": {"m": -30}}, {"method": "grid"}])
def test_modes_of_unlike_widths_are_drawn_in_proportion(options):
    spec = "y <- 0; y ~ custom(log_mix(0.15, normal_lpdf(m | -30, 0.01), normal_lpdf(m | 20, 2))); m ~ dflat()"
    fitted = fit(spec, **options)
    left = fitted.draws()["m"].loc[lambda m: m < 0]
    assert not fitted.doubts and len(left) / len(fitted.draws()) == pytest.approx(0.15, abs=0.04)
    assert left.std() == pytest.approx(0.01, rel=0.2)
    assert "several modes" in fit(spec, method="laplace").doubts[0]


@pytest.mark.parametrize("method", ["sample", "laplace", "grid"])
def test_hundreds_of_modes_that_matter_are_a_doubt(method):
    rng = np.random.default_rng(0)
    data = {"t": rng.uniform(0, 200, 50), "y": rng.normal(size=50)}
    assert fit("y ~ dnorm(h * sin(w * t), 1); h ~ dnorm(0, 0.5); w ~ dunif(0, 10)", data, method=method).doubts


@pytest.mark.parametrize(
    ("groups", "effect", "priors"),
    [
        (10, "exp(a[g])", "a[g] ~ dnorm(1, tau); tau ~ dexp(1)"),
        (10, "a[g]", "a[g] ~ dgamma(k, r); k ~ dexp(0.2); r ~ dexp(1)"),
        pytest.param(1200, "exp(a[g])", "a[g] ~ dnorm(1, tau); tau ~ dexp(1)", marks=pytest.mark.slow),
    ],
)
def test_a_peak_is_found_beside_effects_that_cannot_be_integrated_out(groups, effect, priors):
    rng, g = np.random.default_rng(0), np.arange(max(200, 3 * groups)) % groups
    x = rng.uniform(0, 100, len(g))
    y = rng.poisson(np.exp(rng.normal(1, 0.7, groups)[g] + 1.6 * bump(x, 81, 4) + bump(x, 45, 4)))
    spec = f"y ~ dpois({effect} * exp(h * exp(-((x - m) / 4)^2))); h ~ dnorm(0, 2); m ~ dnorm(50, 20); {priors}"
    fitted = fit(spec, {"x": x, "g": g + 1, "y": y})
    assert not fitted.doubts and np.abs(fitted.draws()["m"] - 81).max() < 4


def test_a_peak_is_found_among_many_rows():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 100, 20_000)
    data = {"x": x, "y": rng.normal(2.4 * bump(x, 48, 5) + 3 * bump(x, 83, 5))}
    assert estimates(fit(PEAK, data, method="laplace"))["mean"]["m"] == pytest.approx(83, abs=0.2)


@pytest.mark.parametrize("seed", range(5))
def test_a_robust_plane_is_found_behind_a_cluster_with_leverage(seed):
    rng, slopes = np.random.default_rng(2), [3, 1, 2, 2]
    x = np.vstack([rng.normal(size=(60, 4)), rng.normal(4, 0.3, (14, 4))])
    y = np.append(x[:60] @ slopes, np.full(14, -5)) + rng.normal(0, 0.05, 74)
    fitted = fit("y ~ dcauchy(X %*% b, s); b ~ dnorm(0, 10); s ~ dexp(1)", {"X": x, "y": y}, seed=seed)
    assert not fitted.doubts and estimates(fitted)["mean"][:4].tolist() == pytest.approx(slopes, abs=0.05)


def test_every_fold_is_refitted_at_the_dominant_mode():
    """Priors that hold the peak at one mode or the other give the two scores to compare with."""
    free, forced = fit(PEAK, DECOYED), fit(PEAK.replace("dnorm(50, 20)", "dunif(40, 56)"), DECOYED)
    anchored = fit(PEAK.replace("dnorm(50, 20)", "dunif(75, 91)"), DECOYED)
    table = bcm.compare(free=free, forced=forced, anchored=anchored, criterion="kfold", folds=20, workers=1)
    scores = table.set_index("model")["score"]
    assert abs(scores["free"] - scores["anchored"]) < 2 < scores["forced"] - scores["anchored"]


def test_a_scale_of_effects_can_explain_away_a_prior_that_is_wrong():
    rng, g = np.random.default_rng(0), np.arange(100) % 10
    y = 7.5 + rng.normal(0, 0.2, 10)[g] + rng.normal(0, 0.3, 100)
    means = y.reshape(10, 10).mean(axis=0)

    def log_density(mu, log_tau):
        variance = np.exp(2 * log_tau) + 0.3**2 / 10
        misfit = ((means - mu[:, None]) ** 2).sum(axis=1) / variance + 10 * np.log(variance) + mu**2
        return log_tau - 0.1 * np.exp(log_tau) - misfit / 2

    spec = "y ~ dnorm(a[g], 0.3); a[g] ~ dnorm(mu, tau); mu ~ dnorm(0, 1); tau ~ dexp(0.1)"
    axes = {"mu": multimodal.cells(-4, 9, 1300), "log_tau": multimodal.cells(-7, 4, 200)}
    case = multimodal.by_quadrature(spec, {"y": y, "g": g + 1}, axes, log_density, ["mu"])
    fitted = fit(case.spec, case.data)
    assert not case.has_dominant_mode and not fitted.doubts and case.is_right(fitted.draws())


@pytest.mark.parametrize("kind", KINDS, ids=name_of)
def test_the_evidence_is_right_or_doubted(kind):
    case = drawn(kind, 0)
    blank = Fit(problem(case.spec, case.data), Settings(), {})
    found = Integrator(blank, run_method).evidence(blank.bound, "test")
    assert not (found.doubts and case.has_dominant_mode)
    assert found.doubts or found.log == pytest.approx(case.log_evidence, abs=0.05)
