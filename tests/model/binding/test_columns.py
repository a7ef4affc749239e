"""A column keeps what its file says about it, through the fit and into its tables."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bcm
from bcm.errors import InputError
from support import estimates, fit, printed, problem

pytestmark = pytest.mark.filterwarnings("ignore::bcm.BcmWarning")

BY_LEVEL = "method(optimize)\ny ~ dnorm(mu, 1)\nmu <- a[g]\na[g] ~ dflat()\n"
ON_X = "method(optimize)\ny ~ dnorm(mu, 1)\nmu <- a + b * x\nc(a, b) ~ dflat()\n"
ORDER = ["none", "some", "all"]


def graded(ordered=True, categories=ORDER):
    g = pd.Categorical(np.resize(ORDER[::-1], 30), categories, ordered)
    return pd.DataFrame({"g": g, "y": np.resize([7.5, 4.5, 1.5, 6.5, 3.5, 0.5], 30)})


def means(fitted):
    return estimates(fitted)["mean"].round(6).to_dict()


@given(st.permutations(["b", "B2", "a10", "a9", "_z"]), st.sets(st.integers(0, 4), min_size=1))
def test_a_categorical_has_its_own_codes_and_order_whatever_is_filtered_out(order, kept):
    frame = pd.DataFrame({"g": pd.Categorical(sorted(order), order), "y": 0.0})
    frame["keep"] = [order.index(label) in kept for label in frame["g"]]
    bound = problem("filter(keep)\ncode <- as.integer(g)\ny ~ dnorm(a[g] * code, 1)\na[g] ~ dnorm(0, 1)", frame).bound
    assert bound.value(bound.model.ref("code")).tolist() == (frame["g"].cat.codes[frame["keep"]] + 1).tolist()
    assert bound.labels(bound.model.nodes["a"].dims[0]) == [order[at] for at in sorted(kept)]


def test_tables_follow_a_factors_order():
    fitted = fit(BY_LEVEL + "gq> nu <- mu + z\n", graded().assign(z=0.0))
    assert list(means(fitted).items())[:3] == [("a[none]", 1), ("a[some]", 4), ("a[all]", 7)]
    assert fitted.link(at={"z": [0]}, only="nu")["g"].tolist() == ORDER


def test_a_slope_on_a_factors_codes_has_the_right_sign():
    assert means(fit("x <- as.integer(g)\n" + ON_X, graded())) == {"a": -2, "b": 3}


RATING = "method(optimize)\ng ~ dordlogit(0, cut)\ncut ~ dflat()\n"


@pytest.mark.parametrize("ordered", [True, False])
def test_an_ordered_outcome_takes_the_files_order(ordered):
    g = pd.Categorical(["none"] * 5 + ["some"] * 10 + ["all"] * 35, ORDER, ordered)
    shares = np.array([0.1, 0.3])
    assert list(means(fit(RATING, {"g": g})).values()) == pytest.approx(np.log(shares / (1 - shares)), abs=1e-4)


def test_an_ordered_outcome_keeps_a_category_that_nobody_chose():
    bound = problem(RATING, graded(categories=[*ORDER, "more"])).bound
    assert bound.shape(bound.model.nodes["cut"].dims) == (3,)


def test_levels_that_were_merely_sorted_are_no_order():
    with pytest.raises(InputError, match="merely in alphabetical order"):
        problem(RATING, graded(ordered=False, categories=sorted(ORDER)))


@pytest.mark.parametrize(
    "ids", [["1.1", "1.10", "1.2"], ["1", "1.0", "2"], ["1000", "1e3", "2E3"], ["2.10", "2.20", "3"]]
)
def test_labels_are_as_spelt_in_the_fit_and_in_new_rows(run, ids):
    Path("m.bcm").write_text(BY_LEVEL)
    Path("d.csv").write_text("g,y\n" + "".join(f"{label},{at}\n" for at, label in enumerate(ids)) * 2)
    Path("new.csv").write_text(f"g\n{ids[1]}\n")
    found = printed(run("fit m.bcm --data d.csv --format csv")).set_index("parameter")["mean"]
    assert found.round(6).to_dict() == {f"a[{label}]": at for at, label in enumerate(ids)}
    Path("d.csv").unlink()
    for rows in ("--newdata new.csv", f"--at g={ids[1]}"):
        assert run(f"link m {rows} --format csv").stdout.splitlines()[1].startswith(f"{ids[1]},mu,")
        assert printed(run(f"link m {rows} --format csv"))["mean"][0] == pytest.approx(1)


def test_spellings_are_merged_when_asked_and_do_not_matter_to_a_number(run):
    Path("d.csv").write_text("x,y\n0.5,1\n0.50,3\n1,5\n")
    Path("line.bcm").write_text(ON_X)
    assert printed(run("fit line.bcm --data d.csv --format csv"))["mean"].tolist() == pytest.approx([-1, 6], abs=1e-4)
    Path("m.bcm").write_text("g <- as.numeric(x)\n" + BY_LEVEL)
    assert printed(run("fit m.bcm --data d.csv --format csv"))["mean"].tolist() == pytest.approx([2, 5])


def test_numbers_that_look_the_same_are_one_level():
    assert means(fit(BY_LEVEL, {"g": [0.1 + 0.2, 0.3, 1], "y": [1, 3, 5]})) == {"a[0.3]": 2, "a[1]": 5}


def test_value_labels_name_levels_and_codes_stay_numbers(run):
    frame = pd.DataFrame({"g": [1, 2, 5, 9] * 2, "y": [2.0, 4.0, 10.0, 0.0] * 2})
    frame.to_stata("d.dta", write_index=False, value_labels={"g": {1: "none", 2: "some", 5: "all", 9: "refused"}})
    Path("m.bcm").write_text('filter(g != "refused")\n' + BY_LEVEL)
    Path("x.bcm").write_text("filter(g < 9)\nx <- as.integer(g)\n" + ON_X)
    assert printed(run("fit m.bcm --data d.dta --format csv"))["parameter"].tolist() == [f"a[{g}]" for g in ORDER]
    assert printed(run("fit x.bcm --data d.dta --format csv"))["mean"].tolist() == pytest.approx([0, 2], abs=1e-6)
    for value in ("all", "5"):
        row = printed(run(f"link m --at g={value} --format csv")).iloc[0]
        assert (row["g"], row["mean"]) == ("all", pytest.approx(10))
    Path("m.bcm").write_text('filter(g != "refuse")\n' + BY_LEVEL)
    assert "did you mean 'refused'" in run("fit m.bcm --data d.dta", status=2).stderr


@pytest.fixture
def by_day():
    days = pd.date_range("2022-05-01", periods=10)
    return fit('x <- day - as.Date("2022-05-01")\n' + ON_X, {"day": days, "y": np.arange(10.0)})


@pytest.mark.parametrize(
    "asked", ["2022-05-03,2022-05-04", "2022-05-03:2022-05-04", pd.date_range("2022-05-03", periods=2)]
)
def test_dates_go_in_and_come_out_as_dates(by_day, asked):
    table = by_day.link(at={"day": asked})
    assert table["day"].tolist() == ["2022-05-03", "2022-05-04"]
    assert table["mean"].tolist() == pytest.approx([2, 3])


@pytest.mark.parametrize("rows", [{"at": {"day": "44684"}}, {"at": {"day": [2022]}}, {"newdata": {"day": [44684]}}])
def test_a_number_is_refused_where_the_fit_had_dates(by_day, rows):
    with pytest.raises(InputError, match="held dates in the fit"):
        by_day.link(**rows)


@pytest.mark.parametrize("rows", [{"at": {"x": "2022-05-03"}}, {"newdata": {"x": pd.to_datetime(["2022-05-03"])}}])
def test_a_date_is_refused_where_the_fit_had_numbers(rows):
    with pytest.raises(InputError, match="holds numbers"):
        fit(ON_X, {"x": [44684, 44685], "y": [0, 1]}).link(**rows)


def test_dates_name_their_levels():
    fitted = fit(BY_LEVEL, {"g": pd.to_datetime(["2022-10-01", "2022-09-30"]), "y": [1, 2]})
    assert means(fitted) == {"a[2022-09-30]": 2, "a[2022-10-01]": 1}


SITES = ["north", "east", "west"]
COVARIANCE = np.array([[4.0, 1, 0], [1, 2, 0.5], [0, 0.5, 1]])
BY_SITE = "method(optimize)\ny ~ dnorm(k[site], 1)\nk[site] ~ multi_normal(0, K)\n"
OVER_ROWS = "method(optimize)\ny ~ multi_normal(rep_vector(m, 3), K)\nm ~ dflat()\n"
Y = np.array([1.0, -2, 3])


@pytest.mark.parametrize("columns", [SITES, ["N", "E", "W"]])
def test_a_labelled_matrix_goes_by_position_only_where_no_label_can_match(columns):
    matrix, expected = pd.DataFrame(COVARIANCE, SITES, columns), COVARIANCE @ np.linalg.solve(COVARIANCE + np.eye(3), Y)
    for site in ([3, 1, 2], ["west", "north", "east"]):
        data = {"y": Y[[2, 0, 1]], "site": site, "K": matrix}
        assert list(means(fit(BY_SITE, data)).values()) == pytest.approx(expected, abs=1e-5)
        assert any("by position" in note for note in problem(BY_SITE, data).notes()) == (site[0] == 3)


def test_unnamed_rows_go_by_position_and_named_ones_must_agree():
    data, weights = {"y": Y, "K": pd.DataFrame(COVARIANCE, SITES, SITES)}, np.linalg.solve(COVARIANCE, np.ones(3))
    for named in ({}, {"site": SITES}):
        assert means(fit(OVER_ROWS, data | named))["m"] == pytest.approx(weights @ Y / weights.sum(), abs=1e-5)
    with pytest.raises(InputError, match="labels of 'site', in another order"):
        problem(OVER_ROWS, data | {"site": SITES[::-1]})


@pytest.mark.parametrize("chosen", ["-1", "2:3", "c(2, 3)", 'c("v", "w")', "-c(1)"])
def test_columns_of_a_matrix_can_be_chosen(chosen):
    matrix = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 3)), columns=["u", "v", "w"])
    spec = f"method(optimize)\ny ~ dnorm(X[, {chosen}] %*% b, 1)\nb ~ dflat()\n"
    assert means(fit(spec, {"X": matrix, "y": 2 * matrix["v"] - matrix["w"]})) == {"b[v]": 2, "b[w]": -1}


@pytest.mark.parametrize("mean", ["X %*% b", "b * X[, 1]", "b * X"])
def test_a_matrix_of_one_column_is_whichever_its_use_needs(mean):
    data = {"X": np.arange(5.0)[:, None], "y": 3 * np.arange(5.0)}
    assert bcm.fit(f"y ~ dnorm({mean}, 1)\nb ~ dflat()", data, method="optimize").precis()["mean"][0] == pytest.approx(
        3
    )


def test_the_codes_of_two_factors_of_one_column_have_summaries_of_their_own():
    spec = "whole <- mean(as.integer(g)); used <- mean(as.integer(factor(g)))\n"
    spec += "y ~ dnorm(b * whole + used, 1)\nb ~ dflat()"
    bound = problem(spec, graded(categories=["never", *ORDER])).bound
    assert [bound.value(bound.model.ref(name)) for name in ("whole", "used")] == [3, 2]


def test_a_label_in_full_width_letters_is_pointed_out():
    notes = problem(BY_LEVEL, {"g": ["low", "ｌｏｗ", "high"], "y": [1, 2, 3]}).notes()
    assert any("'low' and 'ｌｏｗ' are separate levels" in note for note in notes)


def test_an_outcome_that_is_written_out_must_match_the_tables_rows():
    with pytest.raises(InputError, match="has 3 values, and the data has 30 rows"):
        problem("z <- 1:3\nz ~ dnorm(m, 1)\nm ~ dflat()", graded())
