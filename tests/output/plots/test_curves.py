"""Curves and maps, against least squares and the definitions of the families."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bcm
from bcm.analysis.panels.units import source_units
from bcm.analysis.prediction.expected import expected_value
from bcm.model.distributions import DISTRIBUTIONS
from bcm.model.evaluation.evaluate import Evaluator
from pictures import assert_tidy, marks, picture, points, ribbon_at, texts
from support import fit, problem

rng = np.random.default_rng(3)
DATA = pd.DataFrame({"kg": rng.uniform(30, 70, 240), "age": rng.uniform(1, 9, 240), "g": ["a"] * 180 + ["b"] * 60})
DATA["cm"] = 100 + DATA.kg + 2 * DATA.age + 20 * (DATA.g == "b") + rng.normal(0, 3, 240)
DATA["hit"] = rng.binomial(1, expit((DATA.kg - 50) / 8))
DATA["tries"] = rng.integers(5, 30, 240)
DATA["hits"] = rng.binomial(DATA.tries, expit((DATA.kg - 50) / 8))
DATA["grade"] = 1 + np.digitize((DATA.kg - 50) / 8 + rng.logistic(size=240), [-1, 1])
DATA["who"] = [f"p{row}" for row in range(1, 241)]
DESIGN = np.column_stack([DATA.g == "a", DATA.g == "b", DATA.kg, DATA.age]).astype(float)
(A, B, PER_KG, PER_YEAR), (SQUARES,), *_ = np.linalg.lstsq(DESIGN, DATA.cm)
SIGMA = np.sqrt(SQUARES / 240)

LINE = """# Height
h <- standardize(cm); w <- standardize(kg); age <- age / 10
h ~ dnorm(mu, sigma)
mu <- a[g] + b * w + d * age
a[g] ~ dnorm(0, 100); c(b, d) ~ dnorm(0, 100); sigma ~ dunif(0, 10)
"""
LOGIT = "; logit(p) <- a + b * (kg - 50); c(a, b) ~ dnorm(0, 2)"


@pytest.fixture(scope="module")
def line():
    return fit(LINE, DATA, method="laplace")


def test_the_default_is_a_panel_for_each_predictor_in_the_tables_units(line):
    drawn = picture(line)
    by_kg, *_ = panels = drawn.figure.axes
    assert [(axes.get_xlabel(), axes.get_ylabel()) for axes in panels] == [("kg", "cm"), ("age", "cm"), ("g", "cm")]
    for (x, y), intercept in zip(points(by_kg, "mean"), (A, B), strict=True):
        assert (x[0], x[-1]) == pytest.approx((DATA.kg.min(), DATA.kg.max()))
        assert y == pytest.approx(intercept + PER_KG * x + PER_YEAR * DATA.age.mean(), abs=0.05)
    assert points(by_kg, "observed")[1] == pytest.approx(DATA[DATA.g == "b"][["kg", "cm"]].to_numpy().T)
    assert f"age = {DATA.age.mean():.3g}" in drawn.verdict.caption
    assert_tidy(drawn.figure)


def test_the_ribbons_are_those_of_the_mean_and_of_a_new_observation(line):
    (axes,) = picture(line, x="kg", at={"kg": "30:70:9", "g": "a"}).figure.axes
    row = np.array([1, 0, 70, DATA.age.mean()])
    error = SIGMA * np.sqrt(row @ np.linalg.inv(DESIGN.T @ DESIGN) @ row)
    for gid, sd in (("interval", error), ("prediction", np.hypot(error, SIGMA))):
        expected = row @ [A, B, PER_KG, PER_YEAR] + np.array([-1.598, 1.598]) * sd
        assert ribbon_at(axes, gid, 70) == pytest.approx(expected, abs=0.12 * sd)
    assert len(points(axes, "observed")[0][0]) == 180


def test_an_index_that_is_not_shown_is_averaged_as_often_as_in_the_data(line):
    (axes,) = picture(line, x="kg", color="age", at={"age": "0.2,0.8"}).figure.axes  # the spec's age is in decades
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["2", "8"]
    for (x, y), age in zip(points(axes, "mean"), (2, 8), strict=True):
        assert y == pytest.approx(0.75 * A + 0.25 * B + PER_KG * x + PER_YEAR * age, abs=0.05)


def test_a_new_observation_of_an_unshown_level_is_a_mixture(line):
    (mixed,) = picture(line, x="kg", color="age", at={"age": "0.5", "kg": "30:70:9"}).figure.axes
    centre = PER_KG * 50 + PER_YEAR * 5
    # 5.5% of all is 7.3% of a's three quarters, and 22% of b's quarter.
    assert ribbon_at(mixed, "prediction", 50) == pytest.approx(
        (A + centre - 1.452 * SIGMA, B + centre + 0.772 * SIGMA), abs=0.6
    )


def test_facets_share_out_the_observations(line):
    panels = picture(line, x="kg", facet="g", lines=7).figure.axes
    assert [axes.get_title(loc="left") for axes in panels] == ["g = a", "g = b"]
    assert [len(points(axes, "observed")[0][0]) for axes in panels] == [180, 60]
    assert [len(marks(axes, "draws")[0].get_segments()) for axes in panels] == [7, 7]


def test_model_units_keep_the_specs_scale(line):
    (axes,) = picture(line, x="w", model_units=True).figure.axes
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("w", "h")
    assert points(axes, "mean")[0][0][-1] == pytest.approx((DATA.kg.max() - DATA.kg.mean()) / DATA.kg.std())


def test_a_contrast_between_levels_runs_along_the_other_predictors(line):
    (axes,) = picture(line, expression="mu * sd(cm)", between={"g": "b,a"}, x="kg").figure.axes
    assert points(axes, "mean")[0][1] == pytest.approx(B - A, abs=0.05)
    assert "g = b, minus at a" in axes.get_ylabel().replace("\n", " ")


def test_newdata_is_drawn_row_by_row(line):
    rows = {"kg": [40.0, 60.0, 45.0], "age": [1.0, 2.0, 9.0], "g": ["a"] * 3}
    (axes,) = picture(line, x="kg", newdata=rows).figure.axes
    x, y = points(axes, "mean")[0]
    assert y == pytest.approx(A + PER_KG * x + PER_YEAR * np.array([1, 9, 2]), abs=0.05)


def test_labels_name_the_rows_furthest_from_the_line():
    data = DATA.assign(cm=DATA.cm + 90 * (DATA.who == "p77"))
    spec = "filter(kg > 31); cm ~ dnorm(a + b * kg, s); c(a, b) ~ dnorm(0, 200); s ~ dexp(0.1)"
    (axes,) = picture(fit(spec, data, method="laplace"), label="who").figure.axes
    assert (marks(axes, "label")[0].get_text(), *marks(axes, "label")[0].xy) == ("p77", data.kg[76], data.cm[76])


def test_prior_lines_have_the_priors_spread_and_need_no_data():
    prior = bcm.prior("y ~ dnorm(a + b * x, 1); a ~ dnorm(0, 1); b ~ dnorm(3, 0.5)", at={"x": [0, 10]})
    (axes,) = picture(prior, at={"x": [0, 10]}, lines=1000).figure.axes
    slopes = [(end[1] - start[1]) / 10 for start, end in marks(axes, "draws")[0].get_segments()]
    assert (np.mean(slopes), np.std(slopes)) == pytest.approx((3, 0.5), abs=0.05)


def test_prior_lines_are_not_narrowed_by_averaging_over_levels():
    prior = bcm.prior("cm ~ dnorm(a[who] + b * kg, 1); a[who] ~ dnorm(0, 5); b ~ dnorm(0, 0.001)", DATA)
    lines = marks(picture(prior, x="kg", lines=400).figure.axes[0], "draws")[0].get_segments()
    assert np.std([line[0, 1] for line in lines]) == pytest.approx(5, rel=0.15)


@pytest.mark.parametrize(
    ("likelihood", "label"),
    [("hit ~ dbern(p)", "P(hit = 1)"), ("hits ~ dbinom(tries, p)", "hits, as a share of tries")],
)
def test_events_are_drawn_as_probabilities(likelihood, label):
    fitted = fit(likelihood + LOGIT, DATA, method="optimize")
    (axes,) = picture(fitted).figure.axes
    (x, y), (a, b) = points(axes, "mean")[0], fitted.precis()["mean"]
    assert (axes.get_ylabel(), y) == (label, pytest.approx(expit(a + b * (x - 50))))
    tenths = DATA.groupby(pd.qcut(DATA.kg, 10), observed=True).hit.mean()
    assert points(axes, "observed")[0][1] == pytest.approx(DATA.hits / DATA.tries if "share" in label else tenths)


def test_a_number_of_trials_is_swept_in_whole_steps():
    (axes,) = picture(fit("hits ~ dbinom(tries, p)" + LOGIT, DATA, method="optimize"), x="tries").figure.axes
    assert points(axes, "mean")[0][0].tolist() == list(range(5, 30))


def test_an_ordered_outcome_has_a_curve_for_each_category():
    fitted = fit("grade ~ dordlogit(b * (kg - 50), cut); b ~ dnorm(0, 1); cut ~ dnorm(0, 2)", DATA, method="optimize")
    (axes,) = picture(fitted).figure.axes
    (x, first), (_, second), (_, third) = points(axes, "mean")
    b, *cuts = fitted.precis()["mean"]
    assert [first, first + second] == [pytest.approx(expit(cut - b * (x - 50))) for cut in cuts]
    assert first + second + third == pytest.approx(1)


def test_several_outcomes_each_get_their_own_predictors():
    fitted = fit("cm ~ dnorm(m + d * age, 20); c(m, d) ~ dnorm(0, 200); hit ~ dbern(p)" + LOGIT, DATA, method="laplace")
    labels = [(axes.get_xlabel(), axes.get_ylabel()) for axes in picture(fitted).figure.axes]
    assert labels == [("age", "cm"), ("kg", "P(hit = 1)")]
    assert [axes.get_ylabel() for axes in picture(fitted, x="age").figure.axes] == ["cm"]


@pytest.mark.parametrize(
    ("definition", "name", "is_log"),
    [
        ("standardize(kg)", "kg", False),
        ("3 - normalize(kg) * 2", "kg", False),
        ("log(kg) / mean(log(kg))", "kg", True),
        ("-center(log10(kg / 1000))", "kg", True),
        ("standardize(log(kg / age))", "z", False),
        ("log(kg + 1)", "z", False),
        ("center(ifelse(age > 0, kg, NA))", "kg", False),
        ("1 / kg", "z", False),
        ("kg^2", "z", False),
    ],
)
def test_rescaling_is_undone_exactly(definition, name, is_log):
    bound = problem(f"z <- {definition}; z ~ dnorm(m, 1); m ~ dnorm(0, 1)", DATA).bound
    values, units = bound.value(bound.model.ref("z")), source_units(bound, bound.model.ref("z"))
    assert (units.name, units.is_log) == (name, is_log)
    assert units.to_source(values) == pytest.approx(DATA.assign(z=values).eval(name).to_numpy())


WITH_A_MEAN = {each.name for each in DISTRIBUTIONS.values() if each.mean and not each.variate.core}


@pytest.mark.parametrize("name", sorted(name for name in WITH_A_MEAN if "mises" not in name))  # its mean is a direction
def test_each_formula_for_a_mean_agrees_with_simulation(name):
    usual = {"size": 6, "prob": 0.3, "p_zero": 0.2, "min": 0.5, "sdlog": 0.6, "shape": 4.5, "alpha": 3.5}
    usual |= {"quantile": 0.3, "zoi": 0.2, "coi": 0.4}
    arguments = [str(usual.get(each.name, 1.7 + at)) for at, each in enumerate(DISTRIBUTIONS[name].arguments)]
    prior = bcm.prior(f"y ~ {name}({', '.join(arguments)})", draws=40_000).fit
    mean, draws = expected_value(prior.bound, "y").values(Evaluator(prior.bound, prior.draws), rng), prior.draws["y"]
    assert mean.item() == pytest.approx(draws.mean(), abs=4.5 * draws.std() / 200)


def test_a_map_holds_the_mean_and_sd_at_each_place(line):
    mean, sd = picture(line, "map", at={"w": "-1:1:3", "age": "0.1:0.9:5", "g": "b"}).figure.axes
    kg, age = np.meshgrid(DATA.kg.mean() + DATA.kg.std() * np.array([-1, 0, 1]), [1, 3, 5, 7, 9])
    rows = np.stack([0 * kg, 1 + 0 * kg, kg, age], axis=-1)
    variances = np.einsum("yxi,ij,yxj->yx", rows, np.linalg.inv(DESIGN.T @ DESIGN), rows)
    assert (mean.get_xlabel(), mean.get_ylabel()) == ("kg", "age")
    assert marks(mean, "surface")[0].get_array().data == pytest.approx(B + PER_KG * kg + PER_YEAR * age, abs=0.05)
    assert marks(sd, "surface")[0].get_array().data == pytest.approx(SIGMA * np.sqrt(variances), rel=0.05)
    assert points(mean, "observed")[0] == pytest.approx(DATA[["kg", "age"]].to_numpy().T)


def test_a_map_finds_the_coordinates_of_a_tensor_product():
    spec = """B <- tensor(Bx, By); Bx <- bspline(kg, 2, 1); By <- bspline(age, 2, 1)
    cm ~ dnorm(150 + B %*% w + b * tries, 9)
    w ~ dnorm(0, 50); b ~ dnorm(0, 1)"""
    figure = picture(fit(spec, DATA, method="laplace"), "map").figure
    assert (figure.axes[0].get_xlabel(), figure.axes[0].get_ylabel()) == ("kg", "age")
    assert_tidy(figure)


def test_the_weighted_basis_adds_up_to_the_curve():
    fitted = fit("B <- bspline(kg, knots = 4); cm ~ dnorm(B %*% w, 9); w ~ dnorm(150, 50)", DATA, method="laplace")
    above, below = picture(fitted, "basis").figure.axes
    assert np.nansum([y for _, y in points(above, "basis")], axis=0) == pytest.approx(1)
    x, y = points(below, "mean")[0]
    assert np.nansum([y for _, y in points(below, "weighted")], axis=0) == pytest.approx(y)
    assert fitted.link({"kg": x})["mean"].to_numpy() == pytest.approx(y)


def test_an_imputed_predictor_is_drawn_where_it_was_observed():
    spec = """cm ~ dnorm(a + b * (kg - 50), 9); kg ~ dnorm(m, 12)
    c(a, m) ~ dnorm(100, 100); b ~ dnorm(0, 5)"""
    fitted = fit(spec, DATA.assign(kg=DATA.kg.mask(DATA.index < 5)), draws=200)
    (axes,), (a, _, b) = picture(fitted).figure.axes, fitted.precis(["a", "m", "b"])["mean"]
    x, y = points(axes, "mean")[0]
    assert y == pytest.approx(a + b * (x - 50))
    assert points(axes, "observed")[0][0] == pytest.approx(DATA.kg[5:])
    assert len(picture(fitted, "check").figure.axes) == 5


@pytest.mark.parametrize(
    "lines",
    [
        "z ~ dnorm(k, 0.1); k ~ multi_normal(0, cov_GPL2(distance(x, y), etasq, 0.5, 0.0001))",
        "z ~ multi_normal(0, cov_GPL2(distance(x, y), etasq, 0.5, 0.0101))",
    ],
)
def test_a_map_of_a_process_is_kriged(lines):
    x, y = np.random.default_rng(1).uniform(0, 3, (2, 25))
    fitted = fit(f"{lines}; etasq ~ dnorm(1, 0.001)", {"x": x, "y": y, "z": np.sin(x + y)}, method="laplace")
    mean, _ = picture(fitted, "map").figure.axes
    across, up = np.meshgrid(np.linspace(x.min(), x.max(), 70), np.linspace(y.min(), y.max(), 70))

    def kernel(a, b):
        return np.exp(-0.5 * ((a[..., None] - x) ** 2 + (b[..., None] - y) ** 2))

    expected = kernel(across, up) @ np.linalg.solve(kernel(x, y) + 0.0101 * np.eye(25), np.sin(x + y))
    assert marks(mean, "surface")[0].get_array().data == pytest.approx(expected, abs=0.06)


def test_a_map_carries_a_predictor_that_has_a_surface_of_its_own():
    spec = """B <- tensor(bspline(kg, 2, 1), bspline(age, 2, 1)); cm ~ dnorm(B %*% w, 9); w ~ dnorm(150, 50)
    tries ~ dnorm(b * cm, 7); b ~ dnorm(0.5, 0.0001)"""
    cm, _, tries, spread = picture(fit(spec, DATA, method="laplace"), "map").figure.axes
    surface = [marks(axes, "surface")[0].get_array().data for axes in (cm, tries, spread)]
    assert surface[1] == pytest.approx(surface[0] / 2, abs=0.6)
    assert surface[2] == pytest.approx(4.5, abs=0.5)


@pytest.mark.parametrize("options", [{}, {"kind": "precis"}, {"x": "$x_1$", "color": "site"}])
def test_twenty_long_and_odd_names_stay_text_and_fit(options, recwarn):
    starts = ["$a^$", "_under", "<b>", "a|b", "東京", *["Northern"] * 15]
    sites = [f"{start} station {at} of the far northern research programme" for at, start in enumerate(starts)]
    data = DATA.assign(site=np.resize(sites, 240)).rename(columns={"kg": "$x_1$"})
    spec = "# In $ and $\ncm ~ dnorm(a[site] + b * `$x_1$`, 9); a[site] ~ dnorm(100, 50); b ~ dnorm(0, 5)"
    figure = picture(fit(spec, data, method="laplace"), **options).figure
    assert_tidy(figure)
    shown = texts(figure)
    assert "In $ and $" in shown
    assert all(any(start in text for text in shown) for start in starts)
    assert len({text for text in shown if "programme" in text}) == 20
    assert not recwarn


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": "kilo"}, "'kilo' is not a predictor"),
        ({"x": "kg", "color": "kg"}, "given twice"),
        ({"x": "kg", "color": "w"}, "computed from"),
        ({"x": "kg", "facet": "age", "at": {"age": "0:1:60"}}, "60 panels"),
        ({"x": "kg", "color": "age", "at": {"age": "0:1:60"}}, "60 colours"),
        ({"kind": "map", "x": "kg", "y": "g"}, "'g' is not a number with a range"),
        ({"kind": "basis"}, "needs a spline"),
        ({"kind": "trace"}, "laplace has none"),
        ({"expression": "b", "x": "kg"}, "not a predictor"),
        ({"expression": "b", "lines": 5}, "needs a predictor"),
    ],
)
def test_what_cannot_be_drawn_is_refused(line, options, message):
    with pytest.raises(bcm.InputError, match=message):
        picture(line, **options)
