"""The pictures that suit an outcome, against closed forms, in each way of writing the model."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bcm
from bcm.analysis.checks.frequencies import rank_shares, uniform_band
from bcm.errors import InputError
from bcm.output.plots.style import wrapped
from pictures import assert_tidy, marks, picture, points, ribbon_at, texts
from support import fit

rng = np.random.default_rng(12)
N = 200
TRIAL = pd.DataFrame({"arm": ["placebo", "drug"] * (N // 2), "x": rng.normal(size=N)})
true, limit = rng.exponential(np.where(TRIAL.arm == "drug", 20, 8)), rng.uniform(2, 30, N)
TRIAL = TRIAL.assign(t=np.minimum(true, limit), alive=1 * (true > limit), entry=np.minimum(true, limit) * 0.3)
RATES = "; r[arm] ~ dgamma(1, 1)"
CENSORED = "t ~ dexp(r[arm]) & censored(right = alive)" + RATES


@pytest.fixture(scope="module")
def trial():
    return fit(CENSORED, TRIAL, draws=500)


def gamma_posterior(rows, entry=0):
    return 1 + (1 - rows.alive).sum(), 1 + (rows.t - entry).sum()


@pytest.mark.parametrize(
    "spec",
    [
        CENSORED,
        "t | alive == 0 ~ dexp(r[arm]); t | alive == 1 ~ custom(exponential_lccdf(!Y | r[arm]))" + RATES,
        "t | alive == 0 ~ dexp(r[arm]); t | alive == 1 ~ custom(-r[arm] * t)" + RATES,
        "weeks <- t / 7; weeks ~ dweibull(1, 1 / (7 * r[arm])) & censored(right = alive)" + RATES,
    ],
)
def test_survival_and_hazard_of_an_exponential(spec):
    fitted = fit(spec, TRIAL, draws=500)
    drawn, hazard = picture(fitted), picture(fitted, "hazard").figure.axes[0]
    axes, table = drawn.figure.axes
    assert (drawn.kind, axes.get_xlabel()) == ("survival", "t")
    for at, (_, rows) in enumerate(TRIAL.groupby("arm")):
        (shape, rate), (t, survival) = gamma_posterior(rows), points(axes, "mean")[at]
        assert survival == pytest.approx((rate / (rate + t)) ** shape, abs=0.008)
        assert points(hazard, "mean")[at][1] == pytest.approx(shape / rate, rel=0.025)
        ends, heights = points(axes, "censored")[at]
        estimate = stats.ecdf(stats.CensoredData.right_censored(rows.t, rows.alive == 1)).sf
        assert ends == pytest.approx(np.sort(rows.t[rows.alive == 1]))
        assert heights == pytest.approx(estimate.evaluate(ends))
    assert marks(table, "at risk")[0].get_text() == "100"
    assert_tidy(drawn.figure)


def test_a_logged_time_has_the_curves_of_a_lognormal():
    priors = " & censored(right = alive); a ~ dnorm(2, 2); s ~ dexp(1)"
    fitted = fit("lt <- log(t); lt ~ dnorm(a, s)" + priors, TRIAL, method="optimize")
    a, s = fitted.precis()["mean"]
    drawn, exact = picture(fitted), stats.lognorm(s, scale=np.exp(a))
    ((t, survival),), ((_, hazard),) = (points(e.figure.axes[0], "mean") for e in (drawn, picture(fitted, "hazard")))
    assert (survival, hazard) == (pytest.approx(exact.sf(t)), pytest.approx(exact.pdf(t) / exact.sf(t)))


def test_late_entries_start_the_curve_at_the_first():
    fitted = fit("t ~ dexp(r) & T[entry, ] & censored(right = alive); r ~ dgamma(1, 1)", TRIAL, method="grid")
    (shape, rate), ((t, survival),) = (
        gamma_posterior(TRIAL, TRIAL.entry),
        points(picture(fitted).figure.axes[0], "mean"),
    )
    assert survival == pytest.approx((rate / (rate + t - TRIAL.entry.min())) ** shape, abs=0.006)


def test_set_values_give_curves_over_all_the_rows():
    fitted = bcm.fit("t | cens(alive) ~ arm + x", TRIAL, family="exponential", draws=100)
    assert picture(fitted).kind == "survival"
    (axes,), b = picture(fitted, "survival", at={"x": [2]}).figure.axes, fitted.draws()
    ((t, survival),) = points(axes, "mean")
    means = [np.exp(b.b_Intercept + 2 * b.b_x + arm * b.b_armplacebo).to_numpy() for arm in (0, 1)]
    assert survival == pytest.approx(np.exp(-t[:, None] / np.concatenate(means)).mean(axis=1))
    assert not marks(axes, "observed")


def test_censored_rows_are_never_drawn_as_events(trial):
    (axes,) = picture(trial, "sim").figure.axes
    assert sorted(points(axes, "censored")[0][1]) == sorted(TRIAL.t[TRIAL.alive == 1])
    assert sorted(points(axes, "observed")[0][1]) == sorted(TRIAL.t[TRIAL.alive == 0])


def test_a_right_model_passes_its_censored_check(trial):
    curves, _, pit = picture(trial, "check").figure.axes
    seen = np.interp(12, *points(curves, "observed")[0])
    simulated = [np.interp(12, *each.T) for each in marks(curves, "simulated")[0].get_segments()]
    assert (seen, np.mean(simulated)) == pytest.approx([np.exp([-12 / 8, -12 / 20]).mean()] * 2, abs=0.07)
    assert min(simulated) < seen < max(simulated)
    assert all(
        ribbon_at(pit, "interval", u)[0] <= y <= ribbon_at(pit, "interval", u)[1]
        for u, y in points(pit, "observed")[0].T[1:-1]
    )


def test_a_detection_limit_is_no_survival_time():
    data = TRIAL.assign(y=TRIAL.x.clip(-0.5), low=TRIAL.x < -0.5)
    fitted = fit("y ~ dnorm(a, s) & censored(left = low); a ~ dnorm(0, 1); s ~ dexp(1)", data, method="laplace")
    assert picture(fitted).kind == "pairs"
    x, y = points(picture(fitted, "check").figure.axes[0], "observed")[0]
    assert np.interp(0.3, x, y) == pytest.approx((TRIAL.x > 0.3).mean(), abs=1e-4)


STUDIES = pd.DataFrame({"study": [f"trial {k}" for k in "ABCDEFGHIJ"], "se": rng.uniform(0.1, 0.6, 10)})
STUDIES = STUDIES.assign(y=rng.normal(0.4, np.hypot(0.35, STUDIES.se)), v=STUDIES.se**2)


def by_quadrature():
    """Draws of the mean, a new study's effect and the first study's."""
    mu, tau = (each.ravel() for each in np.meshgrid(np.linspace(-1.5, 2.5, 300), np.linspace(0.002, 2, 300)))
    y, v = STUDIES.y.to_numpy()[:, None], STUDIES.v.to_numpy()[:, None]
    mass = stats.norm.pdf(y, mu, np.sqrt(v + tau**2)).prod(axis=0) * stats.norm.pdf(mu) * np.exp(-tau)
    chosen = np.random.default_rng(0).choice(len(mu), 200_000, p=mass / mass.sum())
    mu, tau, noise = mu[chosen], tau[chosen], np.random.default_rng(1).normal(size=200_000)
    precision = 1 / v[0] + 1 / tau**2
    return mu, mu + tau * noise, (y[0] / v[0] + mu / tau**2) / precision + noise / np.sqrt(precision)


@pytest.mark.parametrize(
    "lines",
    [
        "y ~ dnorm(theta[study], se); theta[study] ~ dnorm(mu, tau)",
        "y ~ dnorm(mu + tau * z[study], sqrt(v)); z[study] ~ dnorm(0, 1)",
        "y ~ dnorm(theta, se); theta[i] ~ dnorm(mu, tau)",
        "y ~ dnorm(mu, sqrt(se^2 + tau^2))",
        "y ~ dnorm(mu, total); total <- sqrt(v + square(tau))",
    ],
)
def test_a_forest_in_any_spelling(lines):
    drawn = picture(fit(f"{lines}; mu ~ dnorm(0, 1); tau ~ dexp(1)", STUDIES))
    (axes,), (pooled, new, first) = drawn.figure.axes, (np.quantile(x, [0.055, 0.945]) for x in by_quadrature())
    reported = np.array(marks(axes, "reported interval")[0].get_segments())[:, :, 0]
    assert drawn.kind == "forest"
    assert pytest.approx(np.array(stats.norm.interval(0.89, STUDIES.y, STUDIES.se))) == reported.T
    assert marks(axes, "pooled")[0].get_xy()[[0, 2], 0] == pytest.approx(pooled, abs=0.035)
    assert marks(axes, "prediction")[0].get_segments()[0][:, 0] == pytest.approx(new, abs=0.05)
    assert marks(axes, "interval")[0].get_segments()[0][:, 0] == pytest.approx(first, abs=0.035)
    assert ("trial A" if "study" in lines else "row 1") in texts(drawn.figure)
    assert_tidy(drawn.figure)


def test_one_common_effect_has_no_predictive_interval():
    (axes,) = picture(fit("y ~ dnorm(mu, se); mu ~ dnorm(0, 100)", STUDIES, method="grid"), label="study").figure.axes
    exact = stats.norm.interval(0.89, np.average(STUDIES.y, weights=1 / STUDIES.v), (1 / STUDIES.v).sum() ** -0.5)
    assert marks(axes, "pooled")[0].get_xy()[[0, 2], 0] == pytest.approx(exact, abs=0.01)
    assert not marks(axes, "prediction") and axes.get_yticklabels()[0].get_text() == "trial A"


def test_a_regression_with_known_errors_keeps_its_curves():
    fitted = fit("y ~ dnorm(a + b * x, se); c(a, b) ~ dnorm(0, 1)", STUDIES.assign(x=range(10)), method="laplace")
    assert picture(fitted).kind == "sim"


@pytest.mark.parametrize(
    "line",
    [
        "n ~ dpois(m); log(m) <- log(days) + a[arm]",
        "n ~ dpois(m); log(m) <- a[arm] + span; span <- log(days)",
        "n ~ dpois(days * m); log(m) <- a[arm]",
        "n ~ poisson_log(a[arm] + log(days))",
    ],
)
def test_counts_over_an_exposure_are_rates(line):
    data = TRIAL.assign(days=TRIAL.t + 1, n=np.random.default_rng(2).poisson(0.5 * (TRIAL.t + 1)))
    (axes,), totals = (
        picture(fit(f"{line}; a[arm] ~ dnorm(0, 9)", data, method="laplace")).figure.axes,
        data.groupby("arm").sum(),
    )
    assert axes.get_ylabel() == "n per unit of days"
    assert points(axes, "mean")[0][1] == pytest.approx(totals.n / totals.days, rel=0.01)
    assert sorted(points(axes, "observed")[0][1]) == pytest.approx(sorted(data.n / data.days))


def test_a_rootogram_keeps_zeros_apart_where_it_bins():
    n = np.r_[np.zeros(40, int), rng.poisson(80, 60)]
    (axes,) = picture(
        fit("n ~ dpois(m); m ~ dgamma(1, 0.01)", {"n": np.r_[n, 1, 1]}, method="grid"), "rootogram"
    ).figure.axes
    assert (axes.patches[0].get_height() ** 2, axes.patches[0].get_y()) == pytest.approx((40, 0))


def test_a_tally_is_checked_as_its_observations_would_be():
    fitted = fit("y ~ dbern(p) & weights(n); p ~ dbeta(1, 1)", {"y": [0, 1], "n": [700, 300]}, method="grid")
    ends = marks(picture(fitted, "check").figure.axes[0], "interval")[0].get_segments()[1][:, 1]
    assert ends == pytest.approx(stats.betabinom(1000, 301, 701).interval(0.89), abs=4)


def test_the_pit_of_a_normal_mean():
    fitted = fit("x ~ dnorm(a, 0.6); a ~ dnorm(0, 100)", TRIAL, method="laplace")
    (axes,) = picture(fitted, "pit").figure.axes
    exact = stats.norm.cdf(TRIAL.x, (TRIAL.x.sum() - TRIAL.x) / (N - 1), 0.6 * np.sqrt(N / (N - 1)))
    ((u, excess),) = points(axes, "observed")
    assert excess == pytest.approx((exact[:, None] <= u).mean(axis=0) - u, abs=0.025)
    assert excess[5] > ribbon_at(axes, "interval", u[5])[1]


def test_the_band_holds_uniform_ranks_as_often_as_it_says():
    low, high = uniform_band(150, 0.89)
    shares = np.array([rank_shares(u, u + 1e-12)[1] for u in np.random.default_rng(3).random((1500, 150))])
    assert ((low - 1e-9 <= shares) & (shares <= high + 1e-9)).all(axis=1).mean() == pytest.approx(0.89, abs=0.03)


def test_calibration_shows_each_groups_share():
    fitted = fit("alive ~ dbern(p[arm]); p[arm] ~ dbeta(1, 1)", TRIAL, draws=500)
    ((predicted, seen),) = points(picture(fitted, "calibration").figure.axes[0], "observed")
    assert (predicted.min(), predicted.max()) == pytest.approx(sorted(TRIAL.groupby("arm").alive.mean()), abs=0.03)
    assert (seen[:5].mean(), seen[5:].mean()) == pytest.approx(sorted(TRIAL.groupby("arm").alive.mean()), abs=0.02)


def test_categories_without_a_predictor_have_their_probabilities():
    data = {"answer": np.repeat([1, 2, 3], [10, 30, 20])}
    drawn = picture(fit("answer ~ dcategorical(p); simplex[3]:p ~ ddirichlet(1)", data, draws=500))
    (axes,) = drawn.figure.axes
    assert points(axes, "mean")[0][1] == pytest.approx(np.array([11, 31, 21]) / 63, abs=0.01)
    assert points(axes, "observed")[0][1] == pytest.approx([1 / 6, 1 / 2, 1 / 3])


@pytest.mark.parametrize("kind", ["forest", "rootogram", "calibration"])
def test_a_kind_that_does_not_suit_is_refused(trial, kind):
    with pytest.raises(InputError, match=r"needs an outcome|is for a"):
        picture(trial, kind)


def test_correlated_errors_leave_the_trend_to_draw():
    data = TRIAL.assign(step=np.arange(N) // 2)
    fitted = bcm.fit("t ~ x + ar(time = step, gr = arm)", data, method="optimize")
    (axes,), b = picture(fitted, "sim").figure.axes, fitted.draws().iloc[0]
    ((x, y),) = points(axes, "mean")
    assert y == pytest.approx(b.b_Intercept + b.b_x * x) and not marks(axes, "prediction")


def test_post_stratification_averages_over_each_groups_own_rows():
    poll = pd.DataFrame({"state": ["a", "b"] * 30, "x": rng.normal(size=60), "yes": rng.integers(0, 2, 60)})
    spec = "yes ~ dbern(inv_logit(u[state] + b * x)); u[state] ~ dnorm(0, 1); b ~ dnorm(1, 0.2)"
    made = fit(spec, poll, method="laplace")
    census = pd.DataFrame({"state": ["b", "a", "a", "new"], "x": [2, -1, 0, 1], "people": [5, 3, 1, 2]})
    asked = {"newdata": census, "weight_by": "people", "by": "state", "new_levels": "mean"}
    p, chance = made.draws(), stats.logistic.cdf
    own = 0.75 * chance(p["u[a]"] - p.b) + 0.25 * chance(p["u[a]"]), chance(p["u[b]"] + 2 * p.b), chance(p.b)
    [axes] = (figure := bcm.plot(made, **asked)).axes
    assert [each.get_text() for each in axes.get_yticklabels()] == ["a", "b", "new"]
    assert points(axes, "mean")[0][0] == pytest.approx(np.mean(own, axis=1))
    assert made.link(expected=True, **asked)["mean"].tolist() == pytest.approx(np.mean(own, axis=1))
    assert_tidy(figure)


@pytest.mark.parametrize("spec", ["log(price / t) ~ x", "log(price / t) ~ dnorm(b * x, 1); b ~ dnorm(0, 1)"])
def test_an_outcome_without_a_name_is_labelled_in_words(spec):
    made = fit(spec, TRIAL.assign(price=np.exp(TRIAL.x)), method="laplace")
    [axes] = bcm.plot(made, x="x").axes
    assert axes.get_ylabel() == "price per t (log scale)"
    assert sorted(points(axes, "observed")[0][1]) == pytest.approx(sorted(np.exp(TRIAL.x) / TRIAL.t))
    assert made.plot_effect("x").axes[0].get_xlabel() == "slope of expected log of price per t"


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("systolic_blood_pressure", ["systolic_blood_", "pressure"]),
        ("systolicBloodPressure", ["systolicBlood", "Pressure"]),
        ("r_school.board[Northwest]", ["r_school.board", "[Northwest]"]),
        ("electroencephalogram", ["electroencephalogram"]),
        ("a dose of 12345.678", ["a dose of", "12345.678"]),
        ("x" * 32, ["x" * 16] * 2),
    ],
)
def test_a_long_name_breaks_between_its_words(name, lines):
    assert wrapped(name, 16).splitlines() == lines
