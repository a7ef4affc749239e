from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import optimize, stats

from bcm.analysis.summaries import describe_mcar
from bcm.analysis.summaries.describe_mcar import mcar_test, normal_fit
from bcm.errors import InputError
from bcm.tables.reading import table_from
from support import printed

SUMMARY = ["mean", "sd", "lower", "upper"]


def described(run, arguments, stdin=None):
    return printed(run(f"describe {arguments} --format csv", stdin=stdin)).set_index("column")


def little(**columns):
    return mcar_test(table_from(columns)).to_frame().iloc[0]


def test_summary_is_rethinkings_precis(run, example_data):
    found = described(run, example_data("cherry_blossoms"))
    assert list(found.columns[:5]) == [*SUMMARY, "missing"]
    assert found.loc["doy", SUMMARY].tolist() == approx([104.540508, 6.4070362, 94.43, 115])
    assert found.loc["doy", "missing"] == 1215 - 827
    assert Path("results/describe.csv").is_file()
    assert Path("results/describe.md").is_file()


def test_a_spec_stands_for_its_rows_and_derived_columns(run, example_data):
    example_data("Howell1")
    found = described(run, "ch04-height-weight-log-slope --columns height,weight_centered")
    assert found.loc["height", SUMMARY].tolist() == approx([154.59709, 7.7423321, 142.875, 167.005])
    assert found.loc["weight_centered", ["mean", "sd"]].tolist() == approx([0, 6.4567081])


def test_histograms_of_standard_input(run):
    rows = zip([1, 1, 1, 1, 2, 2, 4], [0, 0.1, 0.1, 0.7, 0.7, 0.7, 1.25], "bbbbaac", strict=True)
    found = described(run, "-", "n,x,g\n" + "".join(f"{n},{x},{g}\n" for n, x, g in rows))
    assert found["histogram"].tolist() == ["█▄_▂", "█_____█____▃", "█▄▂"]
    assert found.loc["g", "note"] == "b 4, a 2, c 1"


def test_awkward_columns_are_reported_and_the_rest_shown(run):
    Path("t.csv").write_text("x,day,slip,g,none\n1,01/02/2020,1,a,\n3,03/04/2020,oops,A,\nInf,05/06/2020,3,a,\n")
    result = run("describe t.csv --format csv")
    found = printed(result).set_index("column")
    assert found.loc["x", ["mean", "note"]].tolist() == [2, "1 infinite cell left out"]
    assert found.loc["day", "note"] == "cannot be read"
    assert "--dates" in result.stderr
    assert "row 2 holds 'oops'" in found.loc["slip", "note"]
    assert "look alike" in found.loc["g", "note"]
    assert found.loc["none", "missing"] == 3


def test_reading_options_apply(run):
    Path("t.txt").write_text("a remark\nx;y\n1,5;-9\n2,5;4\n")
    found = described(run, "t.txt --skip 1 --decimal , --na -9")
    assert found["mean"].tolist() == [2, 4]
    assert found["missing"].tolist() == [0, 1]


def test_patterns_of_the_penguins_and_their_picture(run):
    found = printed(run("describe penguins --missing --picture gaps.svg --format csv"))
    assert found["rows"].tolist() == [333, 9, 2]
    assert found["missing"].tolist() == [0, 1, 5]
    assert found["columns"][1] == "sex"
    assert "body_mass_g" in Path("gaps.svg").read_text()


def test_a_complete_table_has_nothing_to_test(run):
    result = run("describe oxygen --missing --mcar")
    assert "No cell is missing" in result.stdout
    assert Path("results/describe-mcar.csv").read_text().endswith("\n0,0,,1\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("pengiuns", "did you mean 'penguins'"),
        ("penguins --columns sexx", "did you mean 'sex'"),
        ("t.csv -o t.csv", "is an input"),
        ("t.csv --picture p.png", "goes with --missing"),
        ("t.csv --missing --picture p.txt", "ends in .png"),
        ("t.csv --missing --mcar --format csv", "two tables"),
        ("t.json --mcar", "differ in length"),
    ],
)
def test_bad_requests(run, arguments, message):
    Path("t.csv").write_text("x\n1\n2\n")
    Path("t.json").write_text('{"x": [1, 2], "y": [1, 2, 3]}')
    assert message in run(f"describe {arguments}", status=2).stderr


def test_littles_test_on_the_penguins_is_naniars(run):
    found = printed(run("describe penguins --mcar --format csv"))
    assert list(found.columns) == ["statistic", "df", "p_value", "patterns"]
    assert found.round({"statistic": 1, "p_value": 3}).to_numpy().tolist() == [[12.7, 10, 0.242, 3]]


@pytest.fixture
def pair():
    """y is missing where x is large."""
    x, noise = np.random.default_rng(1).normal(size=(2, 200))
    return x, np.where(x > 0.5, np.nan, x + noise)


def test_with_one_incomplete_column_it_is_an_analysis_of_variance(pair):
    """Little (1988), section 3.3: d² is the between-pattern sum of squares of x, over its variance."""
    x, y = pair
    between = sum(len(part) * (part.mean() - x.mean()) ** 2 for part in (x[np.isnan(y)], x[~np.isnan(y)]))
    found = little(x=1e9 + 1e3 * x, y=1e-9 * y)
    assert [found["statistic"], found["df"]] == approx([between / x.var(), 1], rel=1e-6)


def test_collinear_and_constant_columns_change_nothing(pair):
    x, y = pair
    more = little(x=x, y=y, twice=2 * x, total=x + y, constant=x * 0, empty=x * np.nan)
    assert more.tolist() == approx(little(x=x, y=y).tolist(), rel=1e-4)


def test_em_finds_the_maximum_likelihood():
    rng = np.random.default_rng(2)
    cells = rng.normal(size=(60, 3)) @ [[1, 0.6, 0.3], [0, 0.8, -0.5], [0, 0, 0.8]]
    cells[rng.uniform(size=cells.shape) < 0.25] = np.nan
    cells = cells[~np.isnan(cells).all(axis=1)]

    def moments(free):
        factor = np.zeros((3, 3))
        factor[np.tril_indices(3)] = free[3:]
        return free[:3], factor @ factor.T

    def deviance(free):
        (mean, covariance), seen = moments(free), ~np.isnan(cells)
        return -sum(
            stats.multivariate_normal.logpdf(cells[(seen == s).all(1)][:, s], mean[s], covariance[s][:, s]).sum()
            for s in np.unique(seen, axis=0)
        )

    expected = moments(optimize.minimize(deviance, [0, 0, 0, 1, 0, 1, 0, 0, 1]).x)
    for found, wanted in zip(normal_fit(cells), expected, strict=False):
        np.testing.assert_allclose(found, wanted, atol=1e-4)


def test_an_unsettled_fit_is_not_trusted(pair, monkeypatch):
    monkeypatch.setattr(describe_mcar, "_MOST_STEPS", 2)
    assert "not to be trusted" in little(x=pair[0], y=pair[1])["warning"]


@pytest.mark.parametrize(
    ("y", "message"),
    [([1, 2, np.nan, np.nan], "'y' has 2 values, too few"), ([1, np.inf, 3, np.nan], "infinite in row 2")],
)
def test_littles_test_refuses(y, message):
    with pytest.raises(InputError, match=message):
        little(x=[1, 2, 4, 3], y=y)


def test_a_factor_is_shown_in_its_order(run):
    doses = pd.Categorical(["mid", "low", "mid", "high", "mid"], ["none", "low", "mid", "high"], ordered=True)
    pd.DataFrame({"dose": doses, "y": range(5)}).to_parquet("t.parquet")
    Path("m.bcm").write_text('data("t.parquet")\nfilter(y < 4)\ny ~ dnorm(a[dose], 1)\na[dose] ~ dnorm(0, 1)\n')
    found = described(run, "t.parquet").loc["dose"]
    assert found[["histogram", "note"]].tolist() == ["_▃█▃", "none 0 < low 1 < mid 3 < high 1"]
    assert described(run, "m.bcm").loc["dose", "note"] == "none 0 < low 1 < mid 2 < high 1"


def test_dates_are_shown_as_dates(run):
    text = "day,at\n2020-01-01,2020-01-01T12:00+02:00\n2020-01-03,\n2020-01-05,2020-01-02 10:00\n"
    found = described(run, "-", text)
    assert found["note"].tolist() == [
        "2020-01-01 to 2020-01-05, mean 2020-01-03, sd in days",
        "2020-01-01 10:00:00 to 2020-01-02 10:00:00 UTC, mean 2020-01-01 22:00:00, sd in days",
    ]
    assert found.loc["day", "sd"] == approx(2)
    assert found["mean"].isna().all()


def test_spellings_and_percentages_are_pointed_out(run):
    found = described(run, "-", "id,share\n1.1,5%\n1.10,5%\n1.2,7%\n")
    assert found["note"].tolist() == [
        "3 as labels, since 1.1 and 1.10 differ",
        "text, since its numbers are written like '5%'",
    ]


def test_columns_that_are_likely_not_as_meant_get_a_caution(run):
    result = run("describe -", stdin="x,date,id,y\n1,43831,007,5\n(2),43832,008,lost\n3,43833,009,6\n")
    assert "'x' is text, since row 2 holds '(2)'. If it is negative, write -2" in result.stderr
    assert "'date' holds numbers, not dates" in result.stderr
    assert "'y' is text, since row 2 holds 'lost'" in result.stderr
    assert "'id'" not in result.stderr
    assert "as.numeric(x)" in run("describe -", stdin='{"x": ["1.5", "2"]}').stderr
