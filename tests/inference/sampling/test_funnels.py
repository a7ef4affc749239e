"""Small hierarchies that stay centred, against quadrature: the scale's interval is right, or the fit is doubted."""

import numpy as np
import pytest
from scipy import special, stats

from multimodal import by_quadrature, cells
from support import fit

NORMAL = "y ~ dnorm(a[g], se); a[g] ~ dnorm(mu, tau){}; mu ~ dnorm(0, 5); tau ~ dhalfcauchy(0, 5)"


def normal_effects(rng, spread, bound=" & T[-500, ]"):
    """The bound is too far out to matter, but it rules out non-centring."""
    count = rng.integers(5, 12)
    se = rng.uniform(3, 8, count)
    y = rng.normal(2, np.hypot(se, spread))

    def log_density(mu, tau):
        likelihood = stats.norm.logpdf(y, mu[:, None], np.hypot(se, tau[:, None])).sum(axis=1)
        return likelihood + stats.norm.logpdf(mu, 0, 5) + stats.cauchy.logpdf(tau, 0, 5)

    data, axes = {"y": y, "se": se, "g": np.arange(count) + 1}, {"mu": cells(-25, 25, 60), "tau": cells(0, 150, 3000)}
    return by_quadrature(NORMAL.format(bound), data, axes, log_density)


def lognormal_effects(rng, spread):
    case = normal_effects(rng, spread)
    return case._replace(spec=NORMAL.format("").replace("a[g], se", "log(a[g]), se").replace("dnorm(mu", "dlnorm(mu"))


def beta_effects(rng, spread):
    count = rng.integers(6, 12)
    y = rng.binomial(20, special.expit(rng.normal(0, spread / 12, count)))
    spec = "y ~ dbinom(20, p[g]); p[g] ~ dbeta2(mu, exp(log_k)); mu ~ dbeta(2, 2); log_k ~ dnorm(3, 2.5)"

    def log_density(mu, log_k):
        a, b = (np.exp(log_k[:, None]) * share[:, None] for share in (mu, 1 - mu))
        likelihood = (special.betaln(a + y, b + 20 - y) - special.betaln(a, b)).sum(axis=1)
        return likelihood + stats.beta.logpdf(mu, 2, 2) + stats.norm.logpdf(log_k, 3, 2.5)

    axes = {"mu": cells(0, 1, 200), "log_k": cells(-4, 15, 400)}
    return by_quadrature(spec, {"y": y, "g": np.arange(count) + 1}, axes, log_density)


def gamma_effects(rng, spread):
    count = rng.integers(6, 12)
    y = rng.poisson(10 * np.exp(rng.normal(0, spread / 15, count)))
    spec = "y ~ dpois(r[g]); r[g] ~ dgamma(exp(log_a), exp(log_b)); log_a ~ dnorm(3, 3); log_b ~ dnorm(1, 3)"

    def log_density(log_a, log_b):
        likelihood = stats.nbinom.logpmf(y, np.exp(log_a[:, None]), special.expit(log_b[:, None])).sum(axis=1)
        return likelihood + stats.norm.logpdf(log_a, 3, 3) + stats.norm.logpdf(log_b, 1, 3)

    axes = {"log_a": cells(-4, 15, 400), "log_b": cells(-6, 13, 400)}
    return by_quadrature(spec, {"y": y, "g": np.arange(count) + 1}, axes, log_density)


KINDS = (normal_effects, lognormal_effects, beta_effects, gamma_effects)


def outcomes(case, seeds, **options):
    fits = (fit(case.spec, case.data, seed=seed, **options) for seed in seeds)
    return ["doubted" if each.doubts else "right" if case.is_right(each.draws()) else "wrong" for each in fits]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("number", [0, *(pytest.param(number, marks=pytest.mark.slow) for number in range(1, 6))])
def test_a_funnel_is_right_or_doubted(kind, number):
    assert "wrong" not in outcomes(kind(np.random.default_rng(number), 2 + number), range(1 + number))


@pytest.mark.parametrize("kind", KINDS)
def test_effects_that_plainly_differ_are_not_doubted(kind):
    assert outcomes(kind(np.random.default_rng(1), 25), [1]) == ["right"]


def test_short_steps_do_not_hide_the_neck_and_the_advice_works():
    rng = np.random.default_rng
    doubts = fit(*normal_effects(rng(0), 2)[:2], adapt_delta=0.99).doubts
    assert any("stop short of the values of tau" in doubt and "untruncated dnorm" in doubt for doubt in doubts)
    assert outcomes(normal_effects(rng(0), 2, bound=""), range(3)) == ["right"] * 3
