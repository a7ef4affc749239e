"""Factors, value labels and dates, from the file to the tables of the commands."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bcm.workflow.store.packing import read_packed, write_packed

GRADES = ["poor", "fair", "good"]
RANK = np.arange(60) % 3 + 1
NOISE = np.random.default_rng(3).normal(0, 0.1, 60)
PRIORS = 'y ~ dnorm(mu, 0.1)\nmethod("laplace")\n'


@pytest.fixture
def model(run):
    """Writes m.bcm. In the Stata file, `kids` has the codes 1, 2, 3 labelled 0, 1, 2."""
    frame = pd.DataFrame(
        {
            "y": RANK + NOISE,
            "x": np.arange(60) % 4,
            "grade": pd.Categorical.from_codes(RANK - 1, GRADES, ordered=True),
            "when": pd.date_range("2020-01-01", periods=60, freq="6h"),
        }
    )
    frame.to_parquet("d.parquet")
    labels = {"kids": {1: "0", 2: "1", 3: "2"}, "arm": {1: "placebo", 2: "drug", 3: "both"}}
    frame[["y"]].assign(kids=RANK, arm=RANK).to_stata("d.dta", value_labels=labels)

    def write(lines, data="d.parquet"):
        Path("m.bcm").write_text(f'data("{data}")\n{PRIORS}{lines}')

    return write


@pytest.fixture
def table(run):
    return lambda line: pd.read_csv(io.StringIO(run(f"{line} --format csv").stdout))


@pytest.mark.parametrize(
    "mean",
    [
        "b * as.integer(grade)",
        'b * (grade >= "fair")',
        "b + sum(steps[1:grade]); vector[3]:steps ~ dnorm(0, 1)",
        "a[j] + b * j; j <- as.integer(grade); a[j] ~ dnorm(0, 1)",
    ],
)
def test_a_new_level_has_no_place_in_an_order(model, run, mean):
    model(f"b ~ dnorm(0, 1); mu <- {mean}")
    assert "a new level has none" in run("link m.bcm --at grade=awful --new-levels mean", status=2).stderr


def test_codes_that_are_only_an_index_take_new_levels(model, table):
    model("j <- as.integer(grade); mu <- a[j]; a[j] ~ dnorm(7, 2)")
    assert table("link m.bcm --at grade=awful,good --new-levels mean")["mean"].tolist() == pytest.approx([7, 3], 0.03)
    apart = table("contrast m.bcm mu --between grade=awful,superb --new-levels draw")
    assert apart["sd"][0] == pytest.approx(2 * np.sqrt(2), 0.05)


def test_a_number_typed_for_a_slope_is_that_number(model, table):
    model("mu <- b * kids; b ~ dnorm(0, 5)", "d.dta")
    assert table("link m.bcm --at kids=1,2")["mean"].tolist() == pytest.approx([1, 2], 0.03)


@pytest.mark.parametrize(
    ("typed", "times"),
    [
        ("2020-01-01 12:00:2020-01-02 12:00:3", ["2020-01-01 12:00", "2020-01-02 00:00", "2020-01-02 12:00"]),
        ("2020-01-01 12:00:30:2020-01-02 12:00:30:2", ["2020-01-01 12:00:30", "2020-01-02 12:00:30"]),
        ("2020-01-01:2020-01-05:2", ["2020-01-01", "2020-01-05"]),
    ],
)
def test_a_range_of_times(model, table, typed, times):
    model("mu <- a + b * standardize(when); c(a, b) ~ dnorm(0, 5)")
    assert pd.to_datetime(table(f"link m.bcm --at 'when={typed}'")["when"]).tolist() == list(pd.to_datetime(times))


def test_rows_are_labelled_as_the_file_shows_them(model, table):
    model("mu ~ dnorm(0, 5)")
    rows = table("compare m.bcm --pointwise --label when --label x")
    assert (rows["when"][1], rows["x"][1]) == ("2020-01-01 06:00:00", 1)
    model("mu ~ dnorm(0, 5)", "d.dta")
    assert table("compare m.bcm --pointwise --label arm")["arm"].tolist()[:3] == ["placebo", "drug", "both"]


@pytest.mark.parametrize(
    ("side", "data", "difference"),
    [
        ('sides(grade); filter(grade != "good")', "d.parquet", -1),
        ("sides(arm); filter(arm < 3)", "d.dta", -1),
        ('sides(arm, "both", "placebo")', "d.dta", 2),
        ('sides(arm, "3", "1")', "d.dta", 2),
        ('sides(kids, "2", "1")', "d.dta", 1),
    ],
)
def test_sides_go_by_labels_and_in_their_order(model, table, side, data, difference):
    chosen = "" if "filter" in side else "; filter(side != 0)"
    model(f"mu <- a + b * side / 2; c(a, b) ~ dnorm(0, 5); side <- {side}{chosen}", data)
    fresh = table("fit m.bcm")
    assert fresh.set_index("parameter")["mean"]["b"] == pytest.approx(difference, abs=0.1)
    Path(data).unlink()
    assert table("contrast m b")["mean"][0] == pytest.approx(difference, abs=0.1)


def test_columns_of_a_parameter_matrix_stay_columns(model, table):
    model("vector[3]:P[grade] ~ dnorm(0, 5); Q <- P[, 2:3]; mu <- Q[grade, 1] + Q[grade, 2] * x")
    means = table("precis m.bcm").set_index("parameter")["mean"]
    assert [means[f"P[{grade},2]"] for grade in GRADES] == pytest.approx([1, 2, 3], abs=0.15)
    assert table("contrast m.bcm 'P[, 2:3] %*% c(1, 0)'")["mean"].tolist() == pytest.approx([1, 2, 3], abs=0.15)


@pytest.fixture
def with_unused(run):
    """Of the levels 10, 5, 2 and 1, no row has the first."""
    dose = pd.Categorical.from_codes(RANK, ["10", "5", "2", "1"], ordered=True)
    pd.DataFrame({"y": RANK + NOISE, "dose": dose}).to_parquet("d.parquet")
    return lambda lines: Path("m.bcm").write_text(f'data("d.parquet")\n{lines}')


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ('mu <- b * (dose > "10")', 2),
        ('filter(dose != 2); mu <- b * (dose > "2") + 1', 2),
        ("filter(dose == 2); mu <- b * as.numeric(levels(dose))[dose]", 1),
    ],
)
def test_a_saved_fit_keeps_the_names_that_its_model_needs(with_unused, run, table, lines, expected):
    with_unused(f"{PRIORS}b ~ dnorm(0, 5); {lines}")
    run("fit m.bcm")
    Path("d.parquet").unlink()
    assert table("precis m")["mean"][0] == pytest.approx(expected, abs=0.08)


def test_a_filter_by_rank_leaves_no_parameter_for_the_levels_it_drops(with_unused, table):
    with_unused(f'{PRIORS}filter(dose > "5"); mu <- a[dose]; a[dose] ~ dnorm(0, 5)')
    assert table("fit m.bcm")["parameter"].tolist() == ["a[2]", "a[1]"]


@pytest.mark.parametrize(("size", "counts"), [(4, [0, 20, 20, 20]), (3, [20, 20, 20])])
def test_an_unused_category_keeps_its_place_if_it_has_a_probability(with_unused, table, size, counts):
    with_unused(f"dose ~ dcategorical(p); simplex[{size}]:p ~ ddirichlet(rep(1, {size}))")
    assert table("fit m.bcm")["mean"].tolist() == pytest.approx((np.array(counts) + 1) / (60 + size), abs=0.01)


def test_an_order_is_still_known_when_a_name_is_left_out(run, table):
    count = pd.Categorical.from_codes(1 + (RANK > 1), ["none", "few", "many"])
    pd.DataFrame({"y": (RANK > 1) + NOISE, "count": count}).to_parquet("d.parquet")
    Path("m.bcm").write_text(f'data("d.parquet")\n{PRIORS}b ~ dnorm(0, 5); mu <- b * (ordered(count) > "few")')
    run("fit m.bcm")
    Path("d.parquet").unlink()
    assert table("precis m")["mean"][0] == pytest.approx(1, abs=0.05)


def test_a_saved_fit_that_lacks_a_level_can_be_made_again(with_unused, run, table):
    with_unused(f'{PRIORS}b ~ dnorm(0, 5); mu <- b * (dose > "10")')
    run("fit m.bcm")
    saved = read_packed(path := Path("results/m/fit.zip"))
    saved["table"]["columns"]["dose"]["traits"]["levels"][0] = "other"
    write_packed(saved, path)
    assert "run 'bcm fit'" in run("precis m", status=2).stderr
    assert table("fit m.bcm")["mean"][0] == pytest.approx(2, abs=0.08)
