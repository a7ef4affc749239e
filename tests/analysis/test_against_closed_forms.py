"""Tables of a conjugate regression, whose posterior, predictions and leave-one-out scores are known exactly."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bcm
from bcm.analysis.scoring.scores import smoothed_weights
from bcm.analysis.summaries.intervals import Interval
from support import estimates, fit

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"x": RNG.uniform(1, 9, 50), "w": RNG.uniform(0.5, 2, 50), "g": np.resize([0, 1, 7], 50)})
DATA["y"] = 1 + 0.4 * np.log(DATA["x"]) + RNG.normal(size=50) * np.sqrt(DATA["w"])
SPEC = """
    log_x <- log(x)
    y ~ dnorm(mu, sqrt(w))
    mu <- a + b * (log_x - mean(log_x))
    c(a, b) ~ dnorm(0, 2)
"""


def design(x):
    return np.column_stack([np.ones(len(x)), np.log(x) - np.log(DATA["x"]).mean()])


def posterior(rows=DATA):
    weighted = design(rows["x"]).T / rows["w"].to_numpy()
    covariance = np.linalg.inv(weighted @ design(rows["x"]) + np.eye(2) / 4)
    return covariance @ weighted @ rows["y"], covariance


def predictive(x, noise=0.0, rows=DATA):
    mean, covariance = posterior(rows)
    return stats.norm(design(x) @ mean, np.sqrt(np.einsum("ij,jk,ik->i", design(x), covariance, design(x)) + noise))


def assert_summarises(table, exact, prob=0.89):
    expected = np.column_stack([exact.mean(), exact.std(), *exact.interval(prob)])
    assert (np.abs(table[["mean", "sd", "lower", "upper"]] - expected) < 0.05 * exact.std()[:, None]).all(axis=None)


@pytest.fixture(scope="module")
def fitted():
    return fit(SPEC, DATA, method="laplace", draws=40_000)


def test_precis_and_covariance_are_exact(fitted):
    mean, covariance = posterior()
    np.testing.assert_allclose(estimates(fitted)["mean"], mean, rtol=1e-6)
    np.testing.assert_allclose(fitted.vcov()[["a", "b"]], covariance, rtol=1e-5)
    assert fitted.corr()["b"][0] == pytest.approx(covariance[0, 1] / np.sqrt(np.prod(np.diag(covariance))), rel=1e-5)


def test_link_and_sim_give_one_row_for_each_in_order(fitted):
    new = pd.DataFrame({"x": [8.0, 1, 8, 3], "w": [1, 4, 9, 1]})
    assert_summarises(fitted.link(newdata=new, prob=0.5), predictive(new["x"]), 0.5)
    assert_summarises(fitted.sim(newdata=new), predictive(new["x"], new["w"].to_numpy()))
    assert_summarises(fitted.link(), predictive(DATA["x"]))
    assert fitted.sim(newdata=new)[["x", "w"]].equals(new.astype(float))


def test_a_rows_result_does_not_depend_on_the_other_rows(fitted):
    alone, within = fitted.link(at={"x": 5}), fitted.link(at={"x": "1:9:9"})
    assert alone["mean"][0] == within.set_index("x")["mean"][5]
    assert fitted.link(at={"log_x": np.log(5)})["mean"][0] == pytest.approx(alone["mean"][0], rel=1e-12)


def test_a_predictor_is_held_at_its_mean_on_the_scale_of_its_use(fitted):
    table = fitted.sim(at={"w": [1]})
    assert table["log_x"][0] == pytest.approx(np.log(DATA["x"]).mean())
    assert_summarises(table, predictive(np.exp(table["log_x"]), 1))
    with pytest.raises(bcm.InputError, match="'log_x' is computed from 'x'"):
        fitted.link(at={"x": 1, "log_x": 1})
    with pytest.raises(bcm.InputError, match="no column 'w'"):
        fitted.sim(newdata={"x": [1, 2]})


def test_powers_follow_the_column_that_is_given():
    spec = (
        "z <- standardize(x); z2 <- z^2; y ~ dnorm(a[g] + b * z + c * z2, 1); c(b, c) ~ dnorm(0, 1); a[g] ~ dnorm(0, 1)"
    )
    curved = fit(spec, DATA, method="optimize")
    mode = estimates(curved)["mean"]
    table = curved.link(at={"z": 2})
    assert table["g"].tolist() == [0, 1, 7]
    np.testing.assert_allclose(table["mean"], mode[["a[0]", "a[1]", "a[7]"]] + 2 * mode["b"] + 4 * mode["c"])
    assert curved.link(at={"g": 7})["mean"][0] == pytest.approx(mode["a[7]"])
    with pytest.raises(bcm.InputError, match="'z2' comes from x"):
        curved.link(at={"z2": 1})


def test_binomial_rows_keep_their_own_trials():
    binomial = fit("k ~ dbinom(n, p); p ~ dbeta(1, 1)", {"k": [1, 30, 6], "n": [2, 100, 10]}, method="grid")
    assert binomial.sim()["mean"].tolist() == pytest.approx(np.array([2, 100, 10]) * 38 / 114, rel=0.05)
    assert binomial.sim(at={"n": [0]})["upper"][0] == 0


def test_contrast_between_two_settings(fitted):
    mean, covariance = posterior()
    exact = stats.norm(np.log([4]) * mean[1], np.log([4]) * np.sqrt(covariance[1, 1]))
    table = fitted.contrast("mu", between={"x": [8, 2]})
    assert_summarises(table, exact)
    assert table["p_positive"][0] == pytest.approx(exact.sf(0)[0], abs=0.01)


def test_psis_is_leave_one_out_and_waic_is_its_definition(fitted):
    left_out = np.array([predictive([r.x], r.w, DATA.drop(r.Index)).logpdf(r.y)[0] for r in DATA.itertuples()])
    row = bcm.compare(fitted).iloc[0]
    assert [row["score"], row["se"]] == pytest.approx(
        [-2 * left_out.sum(), 2 * 50**0.5 * left_out.std(ddof=1)], abs=0.1
    )
    terms = stats.norm.logpdf(
        DATA["y"], fitted.draws()[["a", "b"]].to_numpy() @ design(DATA["x"]).T, np.sqrt(DATA["w"])
    )
    waic = -2 * (np.log(np.exp(terms).mean(axis=0)) - terms.var(axis=0, ddof=1)).sum()
    assert bcm.compare(fitted, criterion="waic")["score"][0] == pytest.approx(waic, rel=1e-10)


def test_psis_corrects_a_laplace_fit_to_the_exact_posterior():
    counts = np.random.default_rng(0).poisson(0.6, 40)
    exact = stats.nbinom(2 + counts.sum() - counts, 40 / 41).logpmf(counts).sum()
    approximate = fit("y ~ dpois(rate); rate ~ dgamma(2, 1)", {"y": counts}, method="laplace", draws=40_000)
    assert bcm.compare(approximate)["score"][0] == pytest.approx(-2 * exact, abs=0.05)


def test_naming_a_subexpression_or_swapping_lines_changes_no_score():
    lines = ["y ~ dnorm(b * x, s * sqrt(w))", "x ~ dnorm(m, 3)", "c(b, m) ~ dnorm(0, 5); s ~ dexp(1)"]
    renamed = [lines[1], "spread <- s * sqrt(w); y ~ dnorm(b * x, spread)", lines[2]]
    table = bcm.compare([fit("\n".join(spec), DATA, method="grid") for spec in (lines, renamed)])
    assert table["outcome"].tolist() == ["y", "y"] and table["delta"].max() < 0.3


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("z <- exp(y); filter(row_number() != 1); z ~", "scores y, which is .* scores z"),
        ("filter(row_number() != 2); y ~", "scores row 2 of the data"),
        ("y ~", "49 rows of y, but .* 50 rows of y"),
    ],
)
def test_models_scored_on_different_things_are_refused(other, message):
    starts = ("filter(row_number() != 1); y ~", other)
    with pytest.raises(bcm.InputError, match=message):
        bcm.compare([fit(f"{start} dnorm(m, 9); m ~ dnorm(0, 1)", DATA, method="laplace") for start in starts])


def test_pareto_k_is_of_the_ratios_given_and_a_constant_row_has_none():
    heavy = np.log(stats.pareto(1 / 0.6).ppf((np.arange(4000) + 0.5) / 4000))
    weights, k = smoothed_weights(np.array([heavy, np.zeros(4000)]), 1.0)
    assert k[0] == pytest.approx(0.6, abs=0.03) and np.isnan(k[1]) and weights[0, -1] > weights[0, 0]
    np.testing.assert_allclose(np.exp(weights).sum(axis=1), 1)


def test_intervals_of_a_skewed_sample():
    draws = stats.expon.ppf((np.arange(4000) + 0.5) / 4000)[None]
    np.testing.assert_allclose(Interval(0.8).summarise(draws)[0, 2:], np.quantile(draws, [0.1, 0.9]))
    np.testing.assert_allclose(Interval(0.8, "hdi").summarise(draws)[0, 2:], [0, np.log(5)], atol=0.002)


def test_the_prior_needs_no_data_and_ignores_the_outcome():
    spec = "y ~ dnorm(a + b * x, s); a ~ dnorm(sd = 2, mean = 50); b ~ dnorm(0, 1); s ~ dcauchy(0, 1)"
    with pytest.warns(bcm.BcmWarning, match="two rows stand in"):
        draws = bcm.prior(spec).draws()
    assert stats.kstest(draws["a"], stats.norm(50, 2).cdf).pvalue > 0.001
    assert stats.kstest(draws["s"], stats.halfcauchy.cdf).pvalue > 0.001
    table = bcm.prior(spec, at={"x": [0, 3]}, draws=40_000).link()
    assert_summarises(table, stats.norm([50, 50], np.sqrt([4, 13])))
    assert bcm.prior(spec, DATA).draws().equals(bcm.prior(spec, DATA.assign(y=0.0)).draws())
    with pytest.raises(bcm.InputError, match="depends on the data"):
        bcm.prior(spec.replace("b * x", "b * (x - mean(x))"), at={"x": [0, 3]})
