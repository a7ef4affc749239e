"""Predictions with hidden categories, against sums written out from the draws."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import bcm
from support import fit

RNG = np.random.default_rng(3)
X = RNG.normal(size=120)
LINES = pd.DataFrame({"x": X, "y": np.where(RNG.random(120) < expit(X), 3 + X, -X) + RNG.normal(0, 0.5, 120)})
FOREST = np.repeat(RNG.normal(size=40), 3)
VISITS = pd.DataFrame({"site": np.repeat(np.arange(1, 41), 3), "forest": FOREST})
VISITS["y"] = (np.repeat(RNG.random(40), 3) < expit(FOREST)) * (RNG.random(120) < 0.5) * 1


@pytest.fixture(scope="module")
def lines():
    spec = """y ~ dnorm(mu, s); mu <- a[z] + b[z] * x; z[i] ~ dcategorical(softmax(0, c * x))
    ordered[2]:a ~ dnorm(0, 3); b[z] ~ dnorm(0, 1); c ~ dnorm(0, 1); s ~ dexp(1)"""
    return fit(spec, LINES, method="laplace", draws=2000)


@pytest.fixture(scope="module")
def occupancy():
    spec = """y ~ dbern(z[site] * p); z[site] ~ dbern(psi); logit(psi) <- a + b * forest
    c(a, b) ~ dnorm(0, 1); p ~ dbeta(2, 2)"""
    return fit(spec, VISITS, method="laplace", draws=4000)


def mean_at(draws, x):
    second = expit(draws["c"] * x)
    return (1 - second) * (draws["a"][0] + draws["b"][0] * x) + second * (draws["a"][1] + draws["b"][1] * x)


def test_a_new_row_is_averaged_over_its_categories(lines):
    table, draws = lines.link(at={"x": [-1, 2]}), lines.fit.draws
    np.testing.assert_allclose(table["mean"], [mean_at(draws, x).mean() for x in (-1, 2)])
    np.testing.assert_allclose(table["sd"], [mean_at(draws, x).std(ddof=1) for x in (-1, 2)])


def test_an_outcome_is_predicted_without_its_own_category(lines):
    means = np.array([mean_at(lines.fit.draws, x).mean() for x in X])
    np.testing.assert_allclose(lines.link(expected=True)["mean"], means)
    simulated = lines.sim()
    assert (np.abs(simulated["mean"] - means) < 5 * simulated["sd"] / 2000**0.5).all()


def test_a_fitted_row_has_its_own_category(lines):
    draws, second = lines.fit.draws, lines.fit.values(["z"])[0][:, 1]
    own = [draws["a"][k] + draws["b"][k] * X[:, None] for k in (0, 1)]
    np.testing.assert_allclose(lines.link()["mean"], ((1 - second) * own[0] + second * own[1]).mean(1), atol=0.15)


def test_a_category_can_be_set(lines):
    draws = lines.fit.draws
    gap = lines.contrast("mu", between={"z": [2, 1]}, at={"x": 2})
    assert gap["mean"].item() == pytest.approx(np.diff(draws["a"] + 2 * draws["b"], axis=0).mean())
    with pytest.raises(bcm.InputError, match="no level '3' of z"):
        lines.link(at={"z": 3})


def test_a_named_site_keeps_its_category_and_a_setting_moves_it(occupancy):
    draws, missed = occupancy.fit.draws, VISITS.groupby("site").y.sum().idxmin()
    psi = expit(draws["a"] + draws["b"] * FOREST[3 * missed - 1])
    present = psi * (1 - draws["p"]) ** 3 / (psi * (1 - draws["p"]) ** 3 + 1 - psi)
    named = occupancy.link(at={"site": int(missed)}, expected=True)
    assert named["mean"].item() == pytest.approx((present * draws["p"]).mean(), abs=0.01)
    moved = occupancy.link(at={"forest": 1}, expected=True)
    assert moved["mean"].item() == pytest.approx((expit(draws["a"] + draws["b"]) * draws["p"]).mean())


def test_a_chain_is_in_its_long_run_at_a_new_row():
    spec = """y ~ dnorm(mu, 1); mu <- a[z] + b * x; z[i] ~ dmarkov(G); simplex[2]:G[z] ~ ddirichlet(2)
    ordered[2]:a ~ dnorm(0, 3); b ~ dnorm(0, 1)"""
    fitted = fit(spec, LINES, method="laplace", draws=200)
    chances, a = fitted.fit.draws["G"], fitted.fit.draws["a"]
    second = chances[0, 1] / (chances[0, 1] + chances[1, 0])
    assert fitted.link(at={"x": 0})["mean"].item() == pytest.approx(((1 - second) * a[0] + second * a[1]).mean())


def test_a_forecast_continues_each_series_from_its_last_state():
    fitted = fit("foraging-chain", method="laplace")
    draws, table = fitted.fit.draws, fitted.sim(ahead=3)
    for seal, last in (("ada", 69), ("bo", 114), ("cy", 174)):
        chances = fitted.fit.values(["state"])[0][last]
        for row in table[table["seal"] == seal].sort_values("ahead").itertuples():
            chances = np.einsum("js,jks->ks", chances, draws["Gamma"])
            assert row.mean == pytest.approx((chances * draws["rate"]).sum(0).mean(), abs=4 * row.sd / 4000**0.5)
    assert len(table) == 9


def test_zeros_by_a_category_predict_and_score_as_the_family_does():
    counts, priors = {"y": [0] * 30 + [1, 2, 2, 3, 3, 3, 4, 4, 5, 7] * 5}, "; q ~ dbeta(2, 2); rate ~ dexp(0.3)"
    lines = "y ~ dzipois(q, rate)", "y ~ dpois((1 - z) * rate); z[i] ~ dbern(q)"
    family, hidden = (fit(line + priors, counts, method="laplace") for line in lines)
    np.testing.assert_allclose(hidden.link(expected=True)["mean"], family.link(expected=True)["mean"][0], rtol=0.01)
    assert np.ptp(bcm.compare({"family": family, "hidden": hidden})["score"]) < 0.3
    assert bcm.bf({"family": family, "hidden": hidden})["bf10"].item() == pytest.approx(1, abs=0.03)


def test_a_predictor_of_a_site_has_a_slope(occupancy):
    draws = occupancy.fit.draws
    psi = expit(draws["a"] + draws["b"] * FOREST[:, None])
    slope = (draws["b"] * psi * (1 - psi) * draws["p"]).mean()
    assert occupancy.effect("forest")["mean"].item() == pytest.approx(slope, rel=1e-3)
    assert list(occupancy.effect()["term"]) == ["forest"]


def test_a_held_out_series_of_a_chain_is_scored_one_step_ahead():
    spec = """y ~ dnorm(a[z] + b, 1); z[i] ~ dmarkov(G, by = series); a <- c(0, 3)
    G <- rbind(c(0.9, 0.1), c(0.2, 0.8)); b ~ dnorm(0, 0.001)"""
    series, expected = np.array([[0.2, -0.5, 0.1, 3.3, 2.8, 2.1], [3.5, 2.6, 3.1, 0.4, -1.0, 0.3]]), []
    for values in series:
        chances = np.array([0.5, 0.5])
        for y in values:
            joint = chances * stats.norm.pdf(y, [0, 3])
            expected.append(-2 * np.log(joint.sum()))
            chances = joint / joint.sum() @ [[0.9, 0.1], [0.2, 0.8]]
    fitted = fit(spec, {"y": series.ravel(), "series": np.repeat([1, 2], 6)}, method="laplace", draws=200)
    rows = bcm.compare(fitted, criterion="kfold", fold_by="series", pointwise=True, workers=1)
    np.testing.assert_allclose(rows["score"], expected, atol=0.01)


@pytest.mark.parametrize("folds", [[1, 1, 2, 2, 1, 1, 2, 2], [1, 2] * 4])
def test_held_out_rows_of_a_chain_along_levels_see_no_later_level(folds):
    spec = """y ~ dnorm(a[z[year]] + b, 1); z[year] ~ dmarkov(G); a <- c(0, 2)
    G <- rbind(c(0.9, 0.1), c(0.2, 0.8)); b ~ dnorm(0, 0.001)"""
    years, chances, expected = np.array([[0.2, -0.5], [1.1, 0.8], [2.8, 2.1], [0.4, 1.9]]), np.array([0.5, 0.5]), []
    for values in years:
        densities = stats.norm.pdf(values[:, None], [0, 2])
        for own, other in (densities, densities[::-1]):
            known = chances * (other if folds[0] != folds[1] else 1)
            expected.append(-2 * np.log(known @ own / known.sum()))
        joint = chances * densities.prod(axis=0)
        chances = joint / joint.sum() @ [[0.9, 0.1], [0.2, 0.8]]
    data = {"y": years.ravel(), "year": np.repeat([2001, 2002, 2003, 2004], 2), "part": folds}
    fitted = fit(spec + "; kept <- part", data, method="laplace", draws=200)
    with warnings.catch_warnings(action="error", category=bcm.BcmWarning):  # no level is predicted from its prior
        rows = bcm.compare(fitted, criterion="kfold", fold_by="kept", pointwise=True, workers=1)
    np.testing.assert_allclose(rows["score"], expected, atol=0.01)
