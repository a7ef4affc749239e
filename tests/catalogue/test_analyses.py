"""Figures that R's rethinking and brms give for the analyses of chapters 4 and 8, redone on the command line."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import bcm
from support import estimates, fit, printed

RUGGED = ["ch08-rugged-slope", "ch08-rugged-index", "ch08-rugged-restricted"]


@pytest.fixture
def table(run):
    return lambda line: printed(run(f"{line} --format csv"))


def ends(frame):
    return frame[["lower", "upper"]].to_numpy()[0]


def test_globe_intervals_are_the_beta_posteriors(table):
    assert ends(table("precis ch04-globe --prob 0.8")) == approx(stats.beta(7, 4).ppf([0.1, 0.9]), abs=0.01)
    lower, upper = ends(table("precis ch04-globe --prob 0.5 --interval hdi --draws 100000"))
    assert stats.beta(7, 4).cdf(upper) - stats.beta(7, 4).cdf(lower) == approx(0.5, abs=0.01)
    assert stats.beta(7, 4).pdf(lower) == approx(stats.beta(7, 4).pdf(upper), rel=0.05)


def test_height_variances_and_correlation(table, engine):
    covariance = table(f"precis ch04-height --vcov --engine {engine}")[["mu", "sigma"]]
    assert np.diag(covariance) == approx([0.16974, 0.08491], rel=0.005)
    assert table("precis ch04-height --corr")["sigma"][0] == approx(0.00182, abs=2e-5)


def test_height_on_a_grid_is_what_brms_samples(table):
    found = table("fit ch04-height --method grid")
    assert found["mean"].tolist() == approx([154.604, 7.742], abs=0.04)
    assert found["sd"].tolist() == approx([0.418, 0.304], abs=0.02)


def test_prior_heights_have_the_spread_that_the_priors_imply(table):
    assert table("sim ch04-height --prior")["sd"].mean() == approx(np.sqrt(20**2 + 50**2 / 3), rel=0.02)


def test_mean_height_at_given_weights(table, engine):
    found = table(f"link ch04-height-weight --at weight=50,46.95,43.72,64.78,32.59,54.63 --engine {engine}")
    assert ends(found) == approx([158.59, 159.67], abs=0.06)
    assert found["mean"][1:].tolist() == approx([156.37, 153.46, 172.47, 143.41, 163.31], abs=0.06)


def test_children_grow_27_cm_in_10_kg(table):
    assert table("contrast ch04-height-children mu --between weight=30,20")["mean"][0] == approx(27.167, abs=0.05)


def test_constants_change_the_splines_knots_and_prior(table):
    found = table("precis ch04-cherry-spline --prior --set knots=30 --set sd_w=100 --pars w")
    assert found["sd"].tolist() == approx([100] * 32, rel=0.05)


def test_matrix_columns_with_the_prior_on_the_centred_intercept_match_brms():
    centred = ", ".join(f"center(x{at})" for at in range(1, 11))
    spec = f"""
        data(matrix_columns)
        y ~ dnorm(a + theta * center(z) + cbind({centred}) %*% b, sigma)
        a ~ dnorm(0, 2); theta ~ dnorm(0, 10); b ~ dnorm(0, 10); sigma ~ dexp(1)
    """
    found = estimates(fit(spec), pars=["theta", "b", "sigma"])
    brms = [4.74, 0.57, 0.90, 3.41, 2.81, 5.74, 6.40, 8.49, 8.40, 8.82, 9.32, 1.99]
    np.testing.assert_allclose((found["mean"] - brms) / found["sd"], 0, atol=0.15)


def test_africas_intercept_minus_the_rests(table, engine):
    found = table(f"contrast ch08-rugged-index 'alpha[1] - alpha[2]' --engine {engine}")
    assert ends(found) == approx([-0.200, -0.138], abs=0.003)


def test_africa_minus_the_rest_along_ruggedness(table):
    found = table("contrast ch08-rugged-slope mu --between cont_idx=1,2 --at rugged_std=0:1:3")
    from_quap = (0.886564 - 1.05057) + (0.132505 + 0.142576) * (np.array([0, 0.5, 1]) - 0.215)
    assert found["mean"].tolist() == approx(from_quap, abs=0.004)


def test_prior_probability_of_an_impossible_slope(table):
    assert table("contrast ch08-rugged-draft 'abs(beta) > 0.6' --prior")["mean"][0] == approx(0.549, abs=0.03)


def test_rugged_psis_table(table, engine):
    found = table(f"compare {' '.join(reversed(RUGGED))} --engine {engine}")
    assert found["model"].tolist() == RUGGED
    assert found["score"].tolist() == approx([-258.7, -252.3, -188.8], abs=1.5)
    assert found["se"].tolist() == approx([15.3, 15.3, 13.4], abs=0.7)
    assert found["weight"].tolist() == approx([0.96, 0.04, 0], abs=0.04)


def test_student_model_scores_as_in_brms(table):
    found = table("compare ch08-rugged-slope ch08-rugged-student --method sample")
    assert found["score"].tolist() == approx([-259.3, -256.7], abs=1)
    assert found["se"].tolist() == approx([14.7, 14.9], abs=0.3)


@pytest.mark.filterwarnings("ignore::bcm.BcmWarning")
def test_seychelles_and_lesotho_have_the_largest_pareto_k(engine_or_slow):
    """One run's k has an sd near 0.1, so several are averaged."""
    fits = [fit("ch08-rugged-slope", method="sample", engine=engine_or_slow, seed=seed) for seed in range(1, 11)]
    runs = pd.concat(bcm.compare(each, pointwise=True, label="country") for each in fits)
    assert runs["country"].iloc[[144, 92]].tolist() == ["Seychelles", "Lesotho"]
    largest = runs.groupby("country")["pareto_k"].mean().nlargest(2)
    assert set(largest.index) == {"Seychelles", "Lesotho"}
    assert largest.tolist() == approx([0.5, 0.5], abs=0.2)
