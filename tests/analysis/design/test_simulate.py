from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bcm
from support import fit

pytestmark = pytest.mark.filterwarnings("ignore::bcm.BcmWarning")
RNG = np.random.default_rng(0)
PILOT = pd.DataFrame({"id": np.repeat(list("abcdef"), 4), "day": np.tile(range(4), 6), "x": RNG.normal(size=24)})
PILOT = PILOT.assign(arm=np.where(PILOT.id < "c", "drug", "none"), y=RNG.lognormal(size=24), unused=1)
PILOT = PILOT.assign(part=PILOT.id + (PILOT.day // 2).astype(str), said=RNG.choice(["yes", "no"], 24))
AB = "\nc(a, b) ~ dnorm(0, 1)"
GROUPS = (
    "y ~ dnorm(a * (arm == 'drug') + b * day + u[id] + v[part], 0.01)\nu[id] ~ dnorm(0, s)\nv[part] ~ dnorm(0, 0.01)"
)
GROUPS += "\ns ~ dexp(1)" + AB


def is_standard_normal(values):
    return stats.kstest(values, "norm").pvalue > 1e-3


def test_a_spec_without_data_draws_causes_first():
    spec = "y ~ dnorm(a * m + b * x, s)\nm ~ dnorm(c * x, 1)\nx ~ dnorm(2, 1)\nc(a, b, c) ~ dnorm(0, 1)\ns ~ dexp(1)"
    table = bcm.simulate(spec, true={"a": 3, "b": -1, "c": 2}, rows=3000)
    assert list(table) == ["y", "m", "x"]
    assert is_standard_normal(table.x - 2)
    assert is_standard_normal(table.m - 2 * table.x)
    assert is_standard_normal((table.y - 3 * table.m + table.x) / table.attrs["true"]["s"])


def test_a_predictor_that_cannot_be_told_from_its_slope_is_asked_for():
    spec = "y ~ dnorm(a + b * x, 1)\nx ~ dnorm(0, 1)" + AB
    with pytest.raises(bcm.InputError, match="--columns x"):
        bcm.simulate(spec)
    assert list(bcm.simulate(spec, columns="x")) == ["y", "x"]


@pytest.mark.parametrize(
    ("lines", "scale"),
    [
        ("log(y) ~ dnorm(a + b * x, 1)", np.log),
        ("z <- standardize(y)\nz ~ dnorm(a + b * x, 1)", lambda y: (y - PILOT.y.mean()) / PILOT.y.std()),
        ("y <- 2 - y / 10\ny ~ dnorm(a + b * x, 1)", lambda y: 2 - y / 10),
    ],
)
def test_an_outcome_is_written_in_the_units_of_the_file(lines, scale):
    table = bcm.simulate(lines + AB, PILOT, true={"a": 1, "b": 2}, rows=2400)
    assert list(table) == ["x", "y"]
    assert is_standard_normal(scale(table.y) - 1 - 2 * table.x)
    assert (table.x.value_counts() == 100).all()


@pytest.mark.parametrize(
    "lines",
    [
        "k <- said == 'yes'\nk ~ dbern(a)",
        "said ~ dcategorical(c(1 - a, a))",
        "k <- ifelse(said == 'no', 0, 1)\nk ~ dbern(a)",
    ],
)
def test_a_category_is_written_as_its_label(lines):
    table = bcm.simulate(lines + "\na ~ dbeta(1, 1)", PILOT, true={"a": 0.8}, rows=3000)
    assert set(table.said) == {"yes", "no"}
    assert (table.said == "yes").mean() == pytest.approx(0.8, abs=0.025)


def test_categories_keep_their_shares_in_any_size():
    for rows in (3, 9, 30, 51):
        table = bcm.simulate("y ~ dnorm(a * (arm == 'drug') + b * x, 1)" + AB, PILOT, rows=rows, seed=rows)
        assert (table.arm == "drug").sum() == rows / 3


def test_levels_grow_by_whole_groups_with_new_effects():
    table = bcm.simulate(GROUPS, PILOT, true={"a": 5, "b": 1, "s": 2}, levels={"id": 999})
    by_id = table.assign(u=table.y - 5 * (table.arm == "drug") - table.day).groupby("id")
    assert (by_id.size() == 4).all()
    assert (by_id.arm.nunique() == 1).all()
    assert (by_id.arm.first() == "drug").sum() == 333
    assert table.part.nunique() == 2 * 999
    assert is_standard_normal(by_id.u.mean() / 2)
    assert by_id.u.std().max() < 0.1


def test_a_fit_gives_the_population_but_not_its_groups():
    spec = GROUPS.replace("0.01", "1")
    made = fit(spec, PILOT.assign(y=PILOT.y + 7 * PILOT.day), draws=200)
    true = bcm.simulate(made, true={"a": 9}).attrs["true"]
    [row] = np.flatnonzero(made.draws().b == true["b"])[:1]
    assert (true["a"], true["s"]) == (9, made.draws().s[row])
    assert true["u[a]"] not in made.draws()["u[a]"].tolist()


def test_true_values_go_by_the_names_that_tables_show():
    spec = """y ~ dnorm(a + b * (x - 2) + u[id] + w[id] * x, 1)
        c(u, w)[id] ~ multi_normal(0, R, tau); R ~ dlkjcorr(1); tau ~ dexp(1); c(a, b) ~ dnorm(0, 1)
        show(start = a - 2 * b, b, a, sd_w = tau[2], cor = R[1, 2], u, w)"""
    true = {"start": 1, "b": 3, "tau[1]": 1, "sd_w": 0.5, "cor": -0.7}
    found = bcm.simulate(spec, PILOT, true=true, levels={"id": 2000}).attrs["true"]
    u, w = ([value for name, value in found.items() if name.startswith(each)] for each in ("u[", "w["))
    assert found["a"] == pytest.approx(7)
    np.testing.assert_allclose(np.cov(u, w), [[1, -0.35], [-0.35, 0.25]], rtol=0.12)


def test_censoring_follows_the_pilots_limits():
    time, limit = RNG.exponential(1, 3000), RNG.uniform(0, 2, 3000)
    pilot = {"t": np.minimum(time, limit), "status": np.where(time < limit, "died", "left")}
    spec = "t ~ dexp(a) & censored(status == 'left')\na ~ dexp(1)"
    table = bcm.simulate(spec, pilot, true={"a": 0.5})
    assert (table.status == "left").mean() == pytest.approx(1 - np.exp(-1), abs=0.04)
    assert (table.status == "died").sum() / table.t.sum() == pytest.approx(0.5, rel=0.1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"true": {"bb": 1}}, "did you mean 'b'"),
        ({"true": {"s": -1}}, "outside what its bounds"),
        ({"true": {"u": [1, 2]}}, "has 6 elements"),
        ({"true": {"a": "one"}}, "takes numbers"),
        ({"rows": 0}, "whole numbers"),
        ({"rows": [5, 6]}, "one size"),
        ({"rows": 10**9}, "at most"),
        ({"levels": {"day": 3}}, "no group"),
    ],
)
def test_a_mistake_is_named(options, words):
    with pytest.raises(bcm.InputError, match=words):
        bcm.simulate(GROUPS, PILOT, **options)


def test_the_spec_fits_its_own_table(run):
    PILOT.to_csv("pilot.csv", index=False)
    Path("m.bcm").write_text(f'data("pilot.csv")\nfilter(day > 0)\nlog(y) ~ dnorm(a + b * x, 0.1){AB}')
    run("simulate m.bcm --true b=0.5 --rows 200 -o made.csv")
    assert len(pd.read_csv("made.csv")) == 200
    true = pd.read_csv("results/m/simulate-truth.csv").true
    run("fit m.bcm --data made.csv")
    np.testing.assert_allclose(pd.read_csv("results/m/precis.csv")["mean"], true, atol=0.03)


def test_an_intercept_is_solved_for_whatever_gives_the_slopes():
    made = fit("y ~ day + x", PILOT, method="laplace", draws=50)
    table = bcm.simulate(made, true={"b_Intercept": 50, "sigma": 1e-6})
    true = table.attrs["true"]
    np.testing.assert_allclose(table.y, 50 + true["b_day"] * table.day + true["b_x"] * table.x, atol=1e-4)


@pytest.mark.parametrize("cuts", [{"b_Intercept": [1, 3]}, {"b_Intercept[1]": 1, "b_Intercept[2]": 3}])
def test_thresholds_are_given_by_their_names_in_brms(cuts):
    made = fit("rank ~ day", PILOT.assign(rank=np.arange(24) % 3 + 1), family="cumulative", method="laplace", draws=50)
    table = bcm.simulate(made, true={**cuts, "b_day": 1}, rows=24_000)
    for rank, cut in ((1, 1), (2, 3)):
        shares = (table["rank"] <= rank).groupby(table.day).mean()
        np.testing.assert_allclose(shares, stats.logistic.cdf(cut - shares.index), atol=0.025)


def test_effects_are_drawn_around_a_mean_that_was_solved_for():
    spec = "y ~ dnorm(u[id], 0.01)\nu[id] ~ dnorm(m, 0.01)\nm <- a - 2 * b" + AB
    np.testing.assert_allclose(bcm.simulate(spec, PILOT, true={"m": 50, "b": 1}).y, 50, atol=0.1)


@pytest.mark.parametrize("group", ["1 | id", "day | id"])
def test_effects_with_a_scale_of_0_do_not_vary(group):
    made = fit(f"y ~ day + ({group})", PILOT, draws=50, chains=1)
    scales = {name: 0 for name in made.draws() if name.startswith("sd_")}
    table = bcm.simulate(made, true={"b_Intercept": 1, "b_day": 2, "sigma": 1e-6, **scales})
    np.testing.assert_allclose(table.y, 1 + 2 * table.day, atol=1e-4)


def test_values_for_the_old_levels_are_not_passed_over():
    spec = "y ~ dnorm(u[id], 0.01)\nu[id] ~ dnorm(0, 1)"
    with pytest.raises(bcm.InputError, match="--true u=0"):
        bcm.simulate(spec, PILOT, true={"u[a]": 9}, levels={"id": 9})
    np.testing.assert_allclose(bcm.simulate(spec, PILOT, true={"u": 9}, levels={"id": 9}).y, 9, atol=0.1)


def test_a_group_whose_values_are_read_is_not_numbered_afresh():
    spec, pilot = "y ~ dnorm(a + b * {} + u[year], 1)\nu[year] ~ dnorm(0, 1)" + AB, PILOT.assign(year=PILOT.day + 2000)
    with pytest.raises(bcm.InputError, match="a copy of the column"):
        bcm.simulate(spec.format("year"), pilot, levels={"year": 8})
    assert bcm.simulate(spec.format("copy"), pilot.assign(copy=pilot.year), levels={"year": 8})["copy"].min() == 2000


def test_the_inner_group_of_a_nested_term_grows():
    made = fit("y ~ (1 | arm / id)", PILOT, draws=50, chains=1)
    assert bcm.simulate(made, levels={"id": 12}).groupby("arm").id.nunique().to_dict() == {"drug": 4, "none": 8}


@pytest.mark.parametrize("form", ["%Y-%m", "%Y-%m-%d"])
@pytest.mark.parametrize("rows", [10, 40])
def test_a_series_goes_on_by_months(form, rows):
    months = pd.date_range("2020-01-01", periods=40, freq="MS").strftime(form)
    table = bcm.simulate("y ~ dnorm(a + b * lag(y, time = t), 1)" + AB, PILOT.assign(t=months[:24]), rows=rows)
    assert table.t.astype(str).tolist() == months[:rows].tolist()


def test_a_series_needs_no_data():
    y = bcm.simulate("y ~ dnorm(a + b * lag(y), 1)" + AB, true={"a": 1, "b": 0.5}, rows=2000).y.to_numpy()
    assert is_standard_normal(y[1:] - 1 - 0.5 * y[:-1])


@pytest.mark.parametrize("spec", ["said ~ 1", "said ~ dcategorical(softmax(0, b_mub_Intercept, b_muc_Intercept))"])
def test_categories_keep_their_places_in_a_table_that_lacks_some(spec):
    true, pilot = {"b_mub_Intercept": -30, "b_muc_Intercept": 30}, PILOT.assign(said=["a", "b", "c"] * 8)
    options = {"family": "categorical"} if spec.endswith("1") else {}
    spec += "" if options else "\nc(b_mub_Intercept, b_muc_Intercept) ~ dnorm(0, 3)"
    made = fit(spec, pilot, method="laplace", draws=400, **options)
    assert bcm.simulate(made, true=true, rows=2).said.tolist() == ["c", "c"]
    found = bcm.power(made, true=true, rows=40, test="b_muc_Intercept > 0", runs=10, workers=1)
    assert found.power.item() == 1


def test_a_simulated_file_gives_a_formula_the_same_names(run):
    PILOT.assign(late=PILOT.day > 1).to_csv("pilot.csv", index=False)
    run("new m --formula 'y ~ late * x' --data pilot.csv")
    run("simulate m.bcm --true b_lateTRUE:x=5 --true sigma=0.001 -o new.csv")
    run("fit 'y ~ late * x' --data new.csv --method laplace -o precis.csv")
    assert pd.read_csv("precis.csv", index_col="parameter")["mean"]["b_lateTRUE:x"] == pytest.approx(5, abs=0.01)
    options = "--true b_lateTRUE:x=5 --true sigma=0.1 --method laplace --runs 10 --workers 1 -o power.csv"
    run(f"power m.bcm --test 'b_lateTRUE:x > 4' {options}")
    assert pd.read_csv("power.csv").power.item() == 1
