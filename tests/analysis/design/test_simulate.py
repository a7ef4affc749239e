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
