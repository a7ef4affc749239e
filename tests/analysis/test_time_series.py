"""Forecasts and scores, on models whose answers have closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bcm
from bcm.errors import InputError
from bcm.model.binding.held_out import split
from bcm.model.binding.synthetic_series import with_simulated_series
from bcm.model.evaluation.density import log_density
from support import fit, problem

pytestmark = pytest.mark.filterwarnings("ignore::bcm.BcmWarning")
RNG = np.random.default_rng(2)
Y = np.convolve(RNG.normal(size=43), [1, 0.7, 0.4, 0.2], "valid")
TABLE = pd.DataFrame({"y": Y, "x": RNG.normal(size=40), "t": pd.date_range("2016-10-31", periods=40, freq="ME")})
PINNED = "\nb ~ dnorm(0.6, 0.0001)"
AR = "y ~ dnorm(b * lag(y), 1)\nb ~ dnorm(0, 1)"


def assert_normal(table, means, variances):
    np.testing.assert_allclose((table["mean"] - means) / np.sqrt(variances), 0, atol=0.07)
    np.testing.assert_allclose(table["sd"], np.sqrt(variances), rtol=0.05)


def test_a_forecast_feeds_back_its_draws_and_reads_later_predictors():
    fitted = fit("y ~ dnorm(b * lag(y, time = t) + x, 1)" + PINNED, TABLE.sample(frac=1, random_state=0))
    table = fitted.sim(ahead=2, newdata={"x": [1.0, -2, 5], "y": [9.0, 9, 9]})
    assert table["t"].tolist() == ["2020-02-29", "2020-03-31"]
    assert_normal(table, [0.6 * Y[-1] + 1, 0.36 * Y[-1] + 0.6 - 2], [1, 1.36])
    assert_normal(fitted.sim({"x": 3}, ahead=1), [0.6 * Y[-1] + 3], [1])
    with pytest.raises(InputError, match="later values of x"):
        fitted.sim(ahead=2)


def test_each_series_of_a_moving_average_goes_on_from_its_own_last_error():
    table = TABLE.assign(g=np.repeat(["p", "q"], [25, 15]))
    fitted = fit("y ~ dnorm(m, 1)\nm <- b * lag(y - m, first = 0, by = g)" + PINNED, table)
    errors = [np.polyval(series, -0.6) for series in (Y[:25], Y[25:])]
    assert_normal(fitted.sim(ahead=2), [0.6 * errors[0], 0, 0.6 * errors[1], 0], [1, 1.36, 1, 1.36])


def test_a_lag_of_the_source_follows_a_transformed_outcome():
    fitted = fit("log(n) ~ dnorm(b * log(lag(n)), 1)" + PINNED, {"n": np.exp(Y)})
    assert_normal(fitted.sim(ahead=2), [0.6 * Y[-1], 0.36 * Y[-1]], [1, 1.36])


def test_a_walk_along_levels_takes_new_ones():
    table = TABLE.assign(year=np.repeat(np.arange(2001, 2005), 10))
    fitted = fit("y ~ dnorm(a[year], 1)\na[year] ~ dnorm(lag(a[year], first = 0), b)" + PINNED, table)
    last, ahead = fitted.draws()["a[2004]"], fitted.sim(ahead=3)
    assert ahead["year"].tolist() == [2005, 2006, 2007]
    assert_normal(ahead, last.mean(), last.var() + 1 + 0.36 * np.arange(1, 4))


def test_a_missing_cell_is_told_by_both_neighbours():
    y = np.where(np.arange(40) == 20, np.nan, Y)
    table = fit("y ~ dnorm(b * lag(y), 1)" + PINNED, {"y": y}).precis("y_impute")
    assert_normal(table, [0.6 * (Y[19] + Y[21]) / 1.36], [1 / 1.36])


def test_the_prior_reads_no_outcome_but_the_first():
    table = bcm.prior("y ~ dnorm(b * lag(y), 1)" + PINNED, TABLE).sim()
    assert table["mean"][0] == pytest.approx(Y[0])
    assert_normal(table[1:], Y[0] * 0.6 ** np.arange(1, 40), (1 - 0.36 ** np.arange(1, 40)) / 0.64)


def test_calibration_fits_the_series_that_it_simulated():
    written = problem("z <- y / 2\nz ~ dnorm(m, 0.01)\nm <- b * lag(y) / 2\nb ~ dnorm(0, 1)", TABLE)
    simulated, truth = with_simulated_series(written, {"b": np.array([-0.9])}, np.random.default_rng(0))
    y = simulated.bound.value(simulated.model.ref("y"))
    np.testing.assert_allclose(y[:4], Y[0] * (-0.9) ** np.arange(4), atol=0.1)
    expected = stats.norm.logpdf(y[1:] / 2, -0.9 * y[:-1] / 2, 0.01).sum()
    assert log_density(simulated.bound, truth, simulated.model.likelihoods)[0] == pytest.approx(expected)


def test_at_a_grid_errors_have_not_built_up():
    fitted = fit("y ~ dnorm(m, 1)\nm <- 2 * lag(x) + b * lag(y - m, first = 0)" + PINNED, TABLE)
    assert fitted.link({"x": [0, 1]})["mean"].tolist() == pytest.approx([0, 2])


def test_models_are_scored_on_the_rows_that_all_have():
    fits = {"one": fit(AR, TABLE), "three": fit("y ~ dnorm(b * lag(y, 3), 1)" + PINNED, TABLE)}
    table = bcm.compare(**fits).set_index("model")
    assert table["rows"].tolist() == [37, 37]
    assert table.loc["three", "score"] == pytest.approx(-2 * stats.norm.logpdf(Y[3:], 0.6 * Y[:-3]).sum(), abs=0.05)


def test_future_scores_are_the_exact_predictions_from_the_past():
    table, expected = bcm.compare(only=fit(AR, TABLE), criterion="future", workers=1), 0
    for t in range(20, 40):
        precision = 1 + Y[: t - 1] @ Y[: t - 1]
        mean = Y[: t - 1] @ Y[1:t] / precision * Y[t - 1]
        expected -= 2 * stats.norm.logpdf(Y[t], mean, np.sqrt(1 + Y[t - 1] ** 2 / precision))
    assert table["score"][0] == pytest.approx(expected, abs=0.2)


def test_a_walk_that_sees_both_sides_is_not_set_against_a_forecast():
    walk = fit("y ~ dstudent(5, l, 1)\nl[i] ~ dnorm(lag(l, first = 0), b)" + PINNED, TABLE, draws=100)
    with pytest.raises(InputError, match="--criterion future"):
        bcm.compare(walk=walk, ar=fit(AR, TABLE))


@pytest.mark.parametrize("mean", ["b * lag(y, 2)", "b * lag(y - m, first = 0)", "b * lag(y) + lag(m, first = 0) / 2"])
@pytest.mark.parametrize("gaps", [[], [11]], ids=["complete", "with a cell imputed from held-out ones"])
def test_no_held_out_cell_reaches_the_training_density(mean, gaps):
    held, densities = np.isin(np.arange(40), [9, 10, 30]), []
    for shift in (0, 5):
        y = np.where(np.isin(np.arange(40), gaps), np.nan, Y + shift * held)
        whole = problem(f"y ~ dnorm(m, 1)\nm <- {mean}\nb ~ dnorm(0, 1)", {"y": y})
        bound = split(whole, whole.model.likelihoods, held, relearn=True).training.bound
        draws = {"b": np.array([0.2, 0.6]), "y_impute": np.full((1, 2), 1.0 + shift)}
        densities.append(log_density(bound, draws, bound.model.likelihoods))
    assert np.ptp(densities[0]) > 0.1
    np.testing.assert_allclose(*densities)
