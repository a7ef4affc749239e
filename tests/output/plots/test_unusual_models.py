"""Pictures of joint outcomes, of counts inside functions, and along dates."""

import numpy as np
import pandas as pd
import pytest

import bcm
from support import estimates, fit

pytestmark = pytest.mark.filterwarnings("ignore::bcm.BcmWarning")

_RNG = np.random.default_rng(0)
X = _RNG.uniform(0, 5, 30)
DATA = {"x": X, "y": 1 + X + _RNG.normal(size=30), "k": _RNG.poisson(3, 30)}
PRIORS = "; c(a, b) ~ dnorm(0, 5)"


def mean_line(axes):
    return next(line for line in axes.lines if line.get_gid() == "mean").get_data()


@pytest.mark.parametrize("covariance", ["R", "R, s", "cov_GPL1(D, 1, 1, 0.5)"])
def test_one_normal_over_the_rows_is_drawn_as_its_mean(covariance, tmp_path):
    distances = np.abs(np.arange(30.0)[:, None] - np.arange(30))
    data = DATA | {"D": distances, "R": 0.5**distances, "s": np.ones(30)}
    fitted = fit(f"y ~ multi_normal(a + b * x, {covariance})" + PRIORS, data, method="laplace")
    (x, mean), (a, b) = mean_line(bcm.plot(fitted).axes[0]), estimates(fitted)["mean"]
    np.testing.assert_allclose(mean, a + b * x, atol=0.05)
    bcm.report(fitted, output=tmp_path / "r.md")
    assert (tmp_path / "r-effects.png").exists()


@pytest.mark.parametrize("count", ["k", "more"])
def test_a_count_inside_a_function_takes_whole_values(count):
    spec = f"y ~ dnorm(a + b * x, 1); more <- k + 1; gq> fit <- poisson_lpmf({count} | exp(a + b * x))"
    fitted = fit(spec + PRIORS, DATA, method="laplace")
    assert len(mean_line(bcm.plot(fitted, kind="link", only="fit").axes[0])[0]) == 50
    along, _ = mean_line(bcm.plot(fitted, kind="link", only="fit", x="k").axes[0])
    assert along.tolist() == list(range(DATA["k"].min(), DATA["k"].max() + 1))


@pytest.mark.parametrize("time", ["day", "standardize(day)", "(day - min(day)) / 365"])
def test_an_axis_of_dates_shows_dates(time):
    days = pd.date_range("2015-06-01", "2020-06-01", periods=30).normalize()
    data = pd.DataFrame({"day": days, "y": DATA["y"]})
    figure = bcm.plot(fit(f"t <- {time}; y ~ dnorm(a + b * t, 1)" + PRIORS, data, method="laplace"))
    figure.draw_without_rendering()
    assert {"2016", "2018", "2020"} <= {label.get_text() for label in figure.axes[0].get_xticklabels()}


def test_dates_that_are_levels_are_named_as_dates():
    data = pd.DataFrame({"day": pd.to_datetime(np.resize(["2020-01-05", "2020-02-09", "2021-03-01"], 30)), "y": X})
    (axes,) = bcm.plot(fit("y ~ dnorm(a[day], 1); a[day] ~ dnorm(0, 5)", data, method="laplace")).axes
    assert [label.get_text() for label in axes.get_xticklabels()] == ["2020-01-05", "2020-02-09", "2021-03-01"]
