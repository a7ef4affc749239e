"""The mass near 0 of a scale with a vague prior, by NUTS and by quadrature."""

import numpy as np
import pytest
from scipy import special, stats

from bcm.inference.methods import run_method
from bcm.inference.settings import Settings
from support import problem

LOGS, SIGMAS, SMALL = np.linspace(-8, 3, 89), np.geomspace(0.3, 4, 30), 0.05
GAMMA = "tau ~ dgamma(0.01, 0.01)"
PRIORS = {  # each with the density of log(tau), and tau from the draws
    GAMMA: (lambda x: 0.01 * (x - np.exp(x)), lambda d: d["tau"]),
    "tau ~ dgamma(0.001, 0.001)": (lambda x: 0.001 * (x - np.exp(x)), lambda d: d["tau"]),
    "tau <- sqrt(v); v ~ dgamma(0.01, 0.01)": (lambda x: 0.01 * (2 * x - np.exp(2 * x)), lambda d: d["v"] ** 0.5),
    "tau <- 1 / sqrt(v); v ~ dlnorm(0, 40)": (lambda x: -(x**2) / 800, lambda d: d["v"] ** -0.5),
    "tau <- exp(v); v ~ dunif(-60, 3)": (lambda x: stats.uniform.logpdf(x, -60, 63), lambda d: np.exp(d["v"])),
}
NORMAL = "y ~ dnorm(u[g], sigma); sigma ~ dexp(1); u[g] ~ dnorm(0, tau)"


def rows(levels, spread):
    return spread * stats.norm.ppf((np.arange(levels) + 0.5) / levels)[:, None] + [-1.2, -0.3, 0.3, 1.2]


def normal_evidence(y):
    """At each of `LOGS`."""
    means = stats.norm.logpdf(y.mean(axis=1)[:, None, None], 0, np.hypot(np.exp(LOGS)[:, None], SIGMAS / 2))
    within = -3 * len(y) * np.log(SIGMAS) - 2 * y.var(axis=1).sum() / SIGMAS**2
    return special.logsumexp(means.sum(axis=0) + within + np.log(SIGMAS) - SIGMAS, axis=1)


def student_evidence(y):
    z = np.linspace(-6, 6, 81)
    terms = stats.t.logpdf(y[..., None, None] - np.outer(np.exp(LOGS), z), 4).sum(axis=1)
    return special.logsumexp(terms - z**2 / 2, axis=-1).sum(axis=0)


def shares_below(evidence, log_prior, limits):
    logs = np.concatenate([np.arange(-10_000, LOGS[0], 0.125), LOGS])
    masses = special.softmax(np.interp(logs, LOGS, evidence) + log_prior(logs))
    return np.interp(np.log(limits), logs, masses.cumsum() - masses / 2)


def fitted(spec, y, **settings):
    data = {"y": y.ravel(), "g": np.repeat(np.arange(len(y)), 4) + 1}
    return run_method(problem(spec, data), Settings(sampler="nuts", **settings))


def assert_right(found, evidence, prior=GAMMA):
    (log_prior, tau_of), limits = PRIORS[prior], np.array([1e-20, SMALL, 1])
    expected = shares_below(evidence, log_prior, limits)
    assert 0.03 < expected[1] < 0.99
    assert not found.doubts
    errors = np.mean(tau_of(found.draws)[:, None] < limits, axis=0) - expected
    assert (np.abs(errors) <= 3.5 * np.sqrt(expected * (1 - expected) / 1000) + 1e-3).all()


@pytest.mark.parametrize("prior", PRIORS)
def test_the_neck_gets_its_share_however_the_scale_is_written(prior):
    y = rows(10, 1.15)
    assert_right(fitted(f"{NORMAL}; {prior}", y), normal_evidence(y), prior)


@pytest.mark.slow
@pytest.mark.parametrize(("levels", "spread"), [(5, 1.6), (40, 0.8), (20, 0.65), (150, 0.65)])
def test_the_neck_gets_its_share_from_a_little_to_most(levels, spread):
    y = rows(levels, spread)
    assert_right(fitted(f"{NORMAL}; {GAMMA}", y), normal_evidence(y))


@pytest.mark.parametrize("effects", ["u[g], 1); u[g] ~ dnorm(0, tau)", "tau * z[g], 1); z[g] ~ dnorm(0, 1)"])
def test_the_neck_under_a_student_outcome(effects):
    y = rows(10, 1.3)
    assert_right(fitted(f"y ~ dstudent(4, {effects}; {GAMMA}", y), student_evidence(y))


def test_few_draws_still_give_the_neck_its_share():
    y = rows(10, 1.15)
    expected = shares_below(normal_evidence(y), PRIORS[GAMMA][0], SMALL)
    drawn = fitted(f"{NORMAL}; {GAMMA}", y, draws=100).draws["tau"]
    assert len(drawn) == 400
    assert np.mean(drawn < SMALL) == pytest.approx(expected, abs=0.05)


def test_the_neck_of_effects_that_were_summed_by_hand():
    y = 2.25 * stats.norm.ppf((np.arange(10) + 0.5) / 10)
    found = run_method(problem(f"y ~ dnorm(0, sqrt(1.2 + tau^2)); {GAMMA}", {"y": y}), Settings())
    assert_right(found, stats.norm.logpdf(y[:, None], 0, np.sqrt(1.2 + np.exp(2 * LOGS))).sum(axis=0))


@pytest.mark.slow
@pytest.mark.parametrize("scales", [("tau", "nu"), ("tau[1]", "tau[2]")])
def test_each_of_two_crossed_factors_has_a_neck(scales):
    g, h = np.divmod(np.arange(48), 6)
    y = 0.98 * stats.norm.ppf((g + 0.5) / 8) + 0.95 * stats.norm.ppf((h + 0.5) / 6)
    priors = "tau ~ dgamma(c(0.01, 0.01), 0.01)" if "[" in scales[0] else f"{GAMMA}; nu ~ dgamma(0.01, 0.01)"
    spec = "y ~ dnorm(u[g] + v[h], 1.1); u[g] ~ dnorm(0, {}); v[h] ~ dnorm(0, {}); ".format(*scales) + priors
    found = run_method(problem(spec, {"y": y, "g": g + 1, "h": h + 1}), Settings(sampler="nuts"))
    # The variances of each factor's contrasts, and of the grand mean, which is 0.
    of_g, of_h = 1.21 + 6 * np.exp(2 * LOGS)[:, None], 1.21 + 8 * np.exp(2 * LOGS)
    squares_g, squares_h = 48 * y.reshape(8, 6).mean(axis=1).var(), 48 * y.reshape(8, 6).mean(axis=0).var()
    logs = 7 * np.log(of_g) + squares_g / of_g + 5 * np.log(of_h) + squares_h / of_h + np.log(of_g + of_h - 1.21)
    masses = np.exp(PRIORS[GAMMA][0](LOGS)) * np.where(LOGS[0] == LOGS, 100, 0.125)
    joint = np.exp(-logs / 2) * np.outer(masses, masses)
    expected = np.array([joint.sum(axis=axis)[np.log(SMALL) > LOGS].sum() for axis in (1, 0)]) / joint.sum()
    drawn = found.draws["tau"] if "[" in scales[0] else np.array([found.draws["tau"], found.draws["nu"]])
    assert expected.min() > 0.03 and not found.doubts
    assert np.mean(drawn < SMALL, axis=1) == pytest.approx(expected, rel=0.3)


def test_centred_effects_that_miss_the_neck_are_doubted_and_the_advice_works():
    y = rows(10, 1.15)
    doubts = fitted(f"{NORMAL} & T[-50, ]; {GAMMA}", y).doubts
    assert any("the prior of tau leaves mass" in doubt and "dexp(1)" in doubt for doubt in doubts)
    assert not fitted(f"{NORMAL} & T[-50, ]; tau ~ dexp(1)", y).doubts


@pytest.mark.parametrize(
    ("spec", "spread"),
    [(f"{NORMAL}; {GAMMA}", 2.5), (f"{NORMAL} & T[-50, ]; {GAMMA}", 2.5), (f"{NORMAL}; tau ~ dexp(1)", 0.5)],
)
def test_no_bridge_and_no_doubt_where_there_is_no_such_neck(spec, spread):
    found = fitted(spec, rows(10, spread))
    assert not found.doubts
    assert not any("bridged" in line for line in found.history)
