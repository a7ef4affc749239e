"""Against the formulas of Johnson (2014) and Nakagawa et al. (2017), worked from the draws."""

import numpy as np
import pytest

import bcm

pytestmark = pytest.mark.filterwarnings("ignore::bcm.BcmWarning")
RNG = np.random.default_rng(2)
G, H, X = np.arange(120) % 10, np.arange(120) % 7, 1 + RNG.normal(size=120)
ETA = 0.5 * X + 0.7 * RNG.normal(size=10)[G]
EXPOSURE = RNG.uniform(1, 5, 120)
DATA = {
    **{"g": G + 1, "h": H + 1, "block": G // 2 + 1, "x": X, "t": EXPOSURE, "y": ETA + RNG.normal(size=120)},
    **{"yes": 1 * (RNG.logistic(size=120) < ETA), "n": RNG.poisson(EXPOSURE * np.exp(ETA))},
    "rating": 1 + np.digitize(ETA + RNG.normal(size=120), [0, 1]),
}
PRIORS = "; b ~ dnorm(0, 1); tau ~ dexp(1)"


def shares(spec):
    fit = bcm.fit(spec + PRIORS, DATA, draws=60, chains=2)
    return fit.variance().set_index(["term", "quantity"])["mean"], fit.draws()


def check(found, draws, factors, noise):
    fixed, between = draws["b"] ** 2 * X.var(ddof=1), sum(factors.values())
    wanted = {(name, "share"): x / (fixed + between + noise) for name, x in factors.items()}
    wanted |= {(name, "icc"): x / (between + noise) for name, x in factors.items()}
    wanted["(predictors)", "share"] = fixed / (fixed + between + noise)
    assert {key: found[key] for key in wanted} == pytest.approx({key: x.mean() for key, x in wanted.items()})
    assert found[:, "share"].sum() == pytest.approx(1)


def test_slopes_count_with_their_correlation_beside_a_crossed_factor():
    found, d = shares(
        """y ~ dnorm(u[g] + v[g] * x + s * z[h], sigma); c(u, v)[g] ~ multi_normal(c(0, b), Rho, tau)
        z[h] ~ dnorm(0, 1); s ~ dexp(1); Rho ~ dlkjcorr(2); sigma ~ dexp(1)"""
    )
    of_g = (
        d["tau[1]"] ** 2 + 2 * d["Rho[1,2]"] * d["tau[1]"] * d["tau[2]"] * X.mean() + d["tau[2]"] ** 2 * np.mean(X**2)
    )
    check(found, d, {"g": of_g, "h": d["s"] ** 2}, d["sigma"] ** 2)


def test_a_factor_within_another_s_prior_has_its_own_share():
    found, d = shares("y ~ dnorm(u[g] + b * x, 1); u[g] ~ dnorm(m[block], tau); m[block] ~ dnorm(0, s); s ~ dexp(1)")
    check(found, d, {"g": d["tau"] ** 2, "block": d["s"] ** 2}, 1)


@pytest.mark.parametrize(
    ("line", "noise"),
    [
        ("yes ~ dbern(p); logit(p) <- u[g] + b * x", np.pi**2 / 3),
        ("rating ~ dordprobit(u[g] + b * x, cuts); cuts ~ dnorm(0, 2)", 1),
        ("yes ~ dbinom(1, inv_cloglog(u[g] + b * x))", np.pi**2 / 6),
        ("rating ~ dordlogit(u[g] + b * x, cuts); cuts ~ dnorm(0, 2)", np.pi**2 / 3),
    ],
)
def test_other_families_are_on_their_latent_scale(line, noise):
    found, d = shares(line + "; u[g] ~ dnorm(0, tau)")
    check(found, d, {"g": d["tau"] ** 2}, noise)


@pytest.mark.parametrize(
    "mean", ["log(mu) <- log(t) + eta", "mu <- t * exp(eta)", "mu <- rate * (9 * t) / 9; log(rate) <- eta"]
)
def test_counts_have_the_lognormal_s_variance_and_an_offset_explains_nothing(mean):
    found, d = shares(f"n ~ dgampois(mu, 9); {mean}; eta <- u[g] + b * x; u[g] ~ dnorm(0, tau)")
    rates = EXPOSURE * np.exp(d[[f"u[{g + 1}]" for g in G]].to_numpy() + np.outer(d["b"], X))
    check(found, d, {"g": d["tau"] ** 2}, np.log(1 + 1 / rates.mean(axis=1) + 1 / 9))


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("y ~ dnorm(b * x, tau)", "no pooled effect"),
        ("y ~ dnorm(exp(u[g]) + b * x, 1); u[g] ~ dnorm(0, tau)", "add up"),
        ("y ~ dnorm(u[g] + b * x, 1); u[g] ~ dstudent(3, 0, tau)", "normal effects"),
        ("y ~ dcauchy(u[g] + b * x, 1); u[g] ~ dnorm(0, tau)", "no residual variance"),
    ],
)
def test_it_refuses_where_there_are_no_such_shares(spec, words):
    with pytest.raises(bcm.InputError, match=words):
        shares(spec)
