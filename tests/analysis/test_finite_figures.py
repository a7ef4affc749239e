"""A table holds a figure that is not finite only under a doubt, and none where a right value exists."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, special, stats

import bcm
from bcm.analysis.result import Result
from bcm.analysis.summaries.intervals import Interval
from bcm.numerics.weights import smoothed_weights
from support import fit, printed


def test_a_result_doubts_its_own_figures_until_they_are_mended():
    columns = {"model": np.array(["a", "b"]), "x": np.array([np.nan, 1]), "k": np.array([np.nan, 1])}
    sound = Result("", columns, doubts=("given",), inputs=("x",), may_be_blank=("k",))
    assert sound.doubts == ("given",)
    broken = replace(sound, columns=columns | {"k": np.array([np.nan, np.inf])})
    assert replace(broken, title="a copy").doubts == ("given", "'k' of b is infinite in row 2 of the table")
    assert replace(broken, columns=columns).doubts == ("given",)
    assert "could not be computed" in replace(sound, may_be_blank=()).doubts[1]


@pytest.mark.parametrize(
    "command",
    [
        "precis m",
        "precis m --vcov",
        "link m --at x=1e308",
        "contrast m 'log(a - 100)'",
        "contrast m 'exp(1000 + a)' --per-draw",
        "sensitivity m",
        "fit m.bcm",
        "report m",
    ],
)
def test_a_figure_that_does_not_exist_exits_with_3(run, command):
    Path("d.csv").write_text("x,y\n1,20\n2,41\n3,59\n")
    Path("m.bcm").write_text('data("d.csv"); y ~ dnorm(mu, 1); mu <- a * x; a ~ dnorm(0, 50); gq> r <- sqrt(a - 20)')
    assert "of the table" in run(command, status=3).stderr


@pytest.mark.parametrize("method", ["sample", "optimize", "grid"])
def test_cells_that_are_blank_by_design_are_no_doubt(run, method):
    Path("m.bcm").write_text("y <- 1; y ~ dnorm(a, 1); a ~ dnorm(0, 1); gq> none <- 0 * a")
    run(f"precis m --method {method}")
    if method != "optimize":
        assert printed(run("precis m --corr --format csv"))["none"].isna().all()
        assert printed(run("compare m --format csv"))["se"].isna().all()


@pytest.mark.filterwarnings("ignore::bcm.BcmWarning")
@pytest.mark.parametrize("criterion", ["psis", "waic"])
def test_rows_that_share_nothing_are_scored_by_their_prior_predictive(criterion):
    rng = np.random.default_rng(2)
    total = rng.choice([10, 25, 35], 30)
    alive = rng.binomial(total, special.expit(rng.normal(0, 1.5, 30)))
    a = np.linspace(-12, 12, 4001)[:, None]
    chances = integrate.trapezoid(
        stats.binom.pmf(alive, total, special.expit(a)) * stats.norm.pdf(a, 0, 1.5), a, axis=0
    )
    spec = "alive ~ dbinom(total, p); logit(p) <- a[pond]; a[pond] ~ dnorm(0, 1.5)"
    fitted = fit(spec, {"alive": alive, "total": total, "pond": np.arange(30)}, draws=250)
    rows = bcm.compare(fitted, criterion=criterion, pointwise=True)
    np.testing.assert_allclose(rows["score"], -2 * np.log(chances), atol=1e-3)
    assert rows["pareto_k"].isna().all()


def test_weights_are_finite_whatever_the_tail():
    rng = np.random.default_rng(0)
    tied, wild = np.r_[np.zeros(3990), np.full(10, 0.5)], 1e4 * rng.normal(size=4000)
    weights, k = smoothed_weights(np.array([tied, wild, 3 + 1e-15 * rng.normal(size=4000)]), 1.0)
    np.testing.assert_allclose(np.exp(weights).sum(axis=1), 1)
    assert np.isnan(k[0]) and k[1] > 1 and np.isnan(k[2])


def test_the_sd_of_huge_draws_does_not_overflow():
    draws = np.random.default_rng(0).normal(size=(1, 100))
    assert Interval().summarise(1e200 * draws)[0, 1] == pytest.approx(1e200 * draws.std(ddof=1))


def test_a_bayes_factor_beyond_any_float_keeps_its_logarithm():
    row = bcm.bf(fit("y <- 60; y ~ dnorm(a, 1); a ~ dnorm(0, 100)", method="laplace"), null="a=0").iloc[0]
    assert row["log_bf10"] == pytest.approx(
        stats.norm.logpdf(60, 0, np.hypot(1, 100)) - stats.norm.logpdf(60), abs=0.01
    )
    assert 1e300 < row["bf10"] < np.inf


@pytest.mark.parametrize("options", ["", "--per-draw"])
def test_rows_that_no_line_counts_are_blank_and_no_doubt(run, options):
    Path("d.csv").write_text("g,y\n1,2\n2,4\n1,3\n")
    Path("m.bcm").write_text('data("d.csv"); y | g == 1 ~ dnorm(a, 1); a ~ dnorm(0, 5); method(grid)')
    table = printed(run(f"sim m --format csv {options}"))
    assert set(table["row"][table["value" if options else "mean"].isna()]) == {2}
