from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bcm

pytestmark = pytest.mark.filterwarnings("ignore::bcm.BcmWarning")
MEAN = "y ~ dnorm(m, 1)\nm ~ dnorm(0, 100)"


def assert_near(table, expected, errors=3.5):
    assert (abs(table.power - expected) < errors * table.power_se).all(), table


@pytest.mark.parametrize("runs", [60, pytest.param(2000, marks=pytest.mark.slow)])
def test_a_mean_has_the_power_of_the_z_test(runs):
    table = bcm.power(MEAN, true={"m": 0.3}, rows=[20, 60], test="m > 0", runs=runs)
    assert list(table)[:6] == ["rows", "power", "power_se", "bias", "coverage", "width"]
    error = 1 / np.sqrt(table.rows)
    assert_near(table, stats.norm.sf(stats.norm.ppf(0.95) - 0.3 / error))
    np.testing.assert_allclose(table.width, 2 * stats.norm.ppf(0.945) * error, rtol=0.02)
    np.testing.assert_allclose(table.coverage, 0.89, atol=3.5 * np.sqrt(0.89 * 0.11 / runs))
    assert (abs(table.bias) < 3.5 * error / np.sqrt(runs)).all()


@pytest.mark.parametrize("runs", [60, pytest.param(2000, marks=pytest.mark.slow)])
def test_two_groups_have_the_power_of_the_t_test(runs):
    spec = "y ~ dnorm(a[g], exp(s))\na[g] ~ dnorm(0, 100)\ns ~ dnorm(0, 10)"
    pilot = {"g": ["p", "q"] * 3, "y": np.arange(6.0)}
    true = {"a": [1, 2.2], "s": np.log(2)}
    table = bcm.power(spec, pilot, true=true, rows=40, test="a[q] > a[p]", threshold=0.975, runs=runs)
    assert_near(table, stats.nct.sf(stats.t.ppf(0.975, 38), 38, 0.6 * np.sqrt(10)))


@pytest.mark.slow
def test_subjects_have_the_power_of_a_test_on_their_means():
    spec = "y ~ dnorm(m + u[id], 1)\nu[id] ~ dnorm(0, 0.5)\nm ~ dnorm(0, 100)"
    pilot = {"id": np.repeat([1, 2, 3], 4), "y": np.arange(12.0)}
    table = bcm.power(spec, pilot, true={"m": 0.3}, levels={"id": [10, 30]}, test="m > 0", runs=400)
    assert table.rows.tolist() == [40, 120]
    assert_near(table, stats.norm.sf(1.645 - 0.3 / np.sqrt(0.5 / table.id_levels)))


@pytest.mark.parametrize(("test", "words"), [("m", "inequality"), ("m != 0", "inequality"), ("1 > 0", "no parameter")])
def test_a_test_must_be_an_inequality_of_parameters(test, words):
    with pytest.raises(bcm.InputError, match=words):
        bcm.power(MEAN, test=test)


def test_finished_runs_are_kept_and_the_curve_is_drawn(run):
    Path("m.bcm").write_text(MEAN)
    line = "power m.bcm --true m=0.5 --test 'm > 0' --runs 20 --method laplace --rows"
    run(f"{line} 10")
    first = pd.read_csv("results/m/power.csv")
    assert "1 of 2" in run(f"{line} 10,40").stderr
    both = pd.read_csv("results/m/power.csv")
    assert both[:1].equals(first)
    assert Path("results/m/power.png").stat().st_size
    [curve] = [each for each in bcm.plot_power(both).axes[0].lines if each.get_gid() == "power"]
    np.testing.assert_array_equal(curve.get_xydata(), both[["rows", "power"]])
