"""The quadratic approximation where its curve meets a bound, against exact posteriors."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import bcm
from bcm.inference import correction
from support import estimates, fit

ENDS = [0.055, 0.945]


@pytest.mark.parametrize(
    ("spec", "exact"),
    [
        ("k <- 1; k ~ dbinom(50, t); t ~ dunif(0, 1)", stats.beta(2, 50)),
        ("k <- 197; k ~ dbinom(200, t); t ~ dbeta(1, 1)", stats.beta(198, 4)),
        ("k <- 5; k ~ dbinom(50, t); t ~ dbeta(1, 1)", stats.beta(6, 46)),
        ("k <- c(0, 1, 0, 1); k ~ dpois(t); t ~ dexp(1)", stats.gamma(3, scale=1 / 5)),
        ("y <- 2.3; y ~ dnorm(t, 1); t ~ dflat() & T[2, ]", stats.truncnorm(-0.3, np.inf, 2.3)),
        ("y <- -0.5; y ~ dnorm(t, 1); t ~ dflat() & T[, 0]", stats.truncnorm(-np.inf, 0.5, -0.5)),
        ("y <- 0.5; y ~ dnorm(t, 0.5); t ~ dunif(0, 1)", stats.truncnorm(-1, 1, 0.5, 0.5)),
        ("y <- c(0.3, -1.1, 0.8); y ~ dnorm(0, sqrt(t)); t ~ dinvgamma(2, 1)", stats.invgamma(3.5, scale=1.97)),
        ("k <- 1; k ~ dbinom(50, t + 0 * k); t ~ dnorm(0, 100)", stats.beta(2, 50)),
    ],
)
def test_the_interval_and_the_draws_are_the_posteriors(spec, exact):
    fitted = fit(spec, method="laplace")
    assert not fitted.doubts
    np.testing.assert_allclose(exact.cdf(estimates(fitted).loc["t", ["lower", "upper"]].tolist()), ENDS, atol=0.015)
    assert stats.kstest(fitted.draws()["t"], exact.cdf).statistic < 0.035


def test_the_mean_stays_the_mode_and_what_derives_from_it_stays_inside():
    fitted = fit("k <- 1; k ~ dbinom(50, p); p ~ dunif(0, 1); gq> odds <- p / (1 - p)", method="laplace")
    table = estimates(fitted)
    assert table.loc["p", ["mean", "sd"]].tolist() == pytest.approx([0.02, np.sqrt(0.02 * 0.98 / 50)], rel=1e-4)
    assert table.loc["odds", ["lower", "upper"]].tolist() == pytest.approx(stats.betaprime(2, 50).ppf(ENDS), rel=0.1)


def test_nuts_stands_in_where_weights_cannot_be_made_even(monkeypatch):
    monkeypatch.setattr(correction, "_ROUNDS", 0)
    fitted = fit("k <- 1; k ~ dbinom(50, p); p ~ dunif(0, 1)", method="laplace", draws=3000)
    assert len(fitted.draws()) == 3000
    assert stats.kstest(fitted.draws()["p"], stats.beta(2, 50).cdf).statistic < 0.05


def test_many_rare_events_each_get_their_own_interval():
    k = np.resize([1, 2, 3], 30)
    table = estimates(fit("k ~ dbinom(60, p[g]); p[g] ~ dbeta(1, 1)", {"k": k, "g": np.arange(30)}, method="laplace"))
    shares = stats.beta(1 + k, 61 - k).cdf(table[["lower", "upper"]].to_numpy().T)
    np.testing.assert_allclose(shares.T, np.tile(ENDS, (30, 1)), atol=0.025)


def test_a_wider_interval_is_wider_and_never_leaves_the_support():
    fitted = fit("W <- 6; W ~ dbinom(9, p); p ~ dunif(0, 1)", method="laplace")
    ends = np.array([estimates(fitted, prob=p).loc["p", ["lower", "upper"]] for p in 1 - np.geomspace(0.5, 1e-8, 40)])
    assert (np.diff(ends[:, 0]) < 0).all() and (np.diff(ends[:, 1]) > 0).all()
    assert ends.min() > 0 and ends.max() < 1


def test_a_saved_fit_gives_the_same_intervals(tmp_path):
    for count in (1, 6):
        fitted = fit(f"k <- {count}; k ~ dbinom(9, p); p ~ dunif(0, 1)", method="laplace")
        fitted.save(tmp_path / str(count))
        assert bcm.load(tmp_path / str(count)).precis(prob=0.999).equals(fitted.precis(prob=0.999))


def test_the_score_of_corrected_draws_is_leave_one_out():
    counts = np.array([0, 1, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0])
    exact = stats.nbinom(2 + counts.sum() - counts, 12 / 13).logpmf(counts).sum()
    fitted = fit("y ~ dpois(rate); rate ~ dgamma(2, 1)", {"y": counts}, method="laplace")
    assert bcm.compare(fitted)["score"][0] == pytest.approx(-2 * exact, abs=0.15)


ORDINAL = "y ~ dordlogit(b * x, cut); b ~ dnorm(0, 1); cut ~ dnorm(0, 1.5)"


def test_cutpoints_have_the_mode_and_curvature_of_their_own_scale():
    rng = np.random.default_rng(0)
    x = rng.normal(size=60)
    y = np.searchsorted([-1, 0, 1], x + rng.logistic(size=60))

    def loss(p):
        edges = np.r_[-np.inf, p[1:], np.inf]
        chances = special.expit(edges[y + 1] - p[0] * x) - special.expit(edges[y] - p[0] * x)
        return p[0] ** 2 / 2 + np.sum(p[1:] ** 2) / 4.5 - np.log(chances).sum()

    mode = optimize.minimize(loss, [0, -1, 0, 1], method="Nelder-Mead", options={"xatol": 1e-8, "fatol": 1e-12}).x
    steps = 1e-3 * np.eye(4)
    hessian = [
        [sum(s * t * loss(mode + s * u + t * v) for s in (1, -1) for t in (1, -1)) for u in steps] for v in steps
    ]
    covariance = np.linalg.inv(np.array(hessian) / 4e-6)
    fitted, names = fit(ORDINAL, {"x": x, "y": y + 1}, method="laplace"), ["b", "cut[1]", "cut[2]", "cut[3]"]
    np.testing.assert_allclose(estimates(fitted)["mean"][names], mode, atol=1e-4)
    np.testing.assert_allclose(fitted.vcov(names)[names], covariance, atol=1e-4)
    assert (np.diff(fitted.draws()[names[1:]], axis=1) > 0).all()


@pytest.mark.filterwarnings("ignore::bcm.BcmWarning")
def test_an_empty_category_still_leaves_a_gap_between_its_cutpoints():
    data = {"y": np.repeat([1, 2, 4], 20), "x": np.resize([-1.0, 1.0], 60)}
    quick, exact = (fit(ORDINAL, data, method=method) for method in ("laplace", "sample"))
    gaps = [np.median(each.draws()["cut[3]"] - each.draws()["cut[2]"]) for each in (quick, exact)]
    assert not quick.doubts and gaps[0] == pytest.approx(gaps[1], rel=0.6)
