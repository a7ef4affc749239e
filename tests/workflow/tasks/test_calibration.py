from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bcm.analysis.checks.ranks import Uniformity, cumulative_counts, ranks_of
from bcm.inference.methods import draw_prior, first_rewriting
from bcm.inference.settings import Settings
from bcm.model.binding import synthetic
from bcm.workflow.parallel.executor import Executor
from bcm.workflow.tasks.calibrating import LIKELIHOOD, calibrate
from support import at_hand, fit, printed, problem

LINE = "y ~ dnorm(a + b * x, 1); c(a, b) ~ dnorm(0, 1)"
MODELS = {
    "a standardised outcome": (
        "y <- standardize(y); y ~ dnorm(a + b * x, sigma); c(a, b) ~ dnorm(0, 1); sigma ~ dexp(1)",
        1200,
        "sufficient statistics",
    ),
    "logistic": ("hit ~ dbern(p); logit(p) <- a[g]; a[g] ~ dnorm(0, 1)", 3000, "merging equal rows"),
    "Poisson": ("n ~ dpois(rate); log(rate) <- a + b * x; c(a, b) ~ dnorm(0, 0.7)", 30, "fused links"),
    "multilevel": (
        "n ~ dbinom(9, p); logit(p) <- a[g]; a[g] ~ dnorm(m, tau); m ~ dnorm(0, 1); tau ~ dexp(2)",
        8,
        "non-centring",
    ),
    "ordered": ("k ~ dordlogit(b * x, cuts); b ~ dnorm(0, 1); cuts ~ dnorm(0, 1.5)", 20, None),
    "censored": ("t ~ dexp(rate) & censored(right = hit); rate ~ dgamma(2, 2)", 20, None),
    "truncated": ("t ~ dstudent(4, m, 1) & T[0, ]; m ~ dnorm(0, 1)", 15, None),
    "summed out": ("y ~ dnorm(2 * b * maybe, 1); maybe ~ dbern(p); p ~ dbeta(2, 2); b ~ dnorm(0, 1)", 8, None),
    "process": (
        "y ~ dnorm(f, s); f ~ multi_normal(0, cov_GPL2(distance(x), 1, 1, 0.01)); s ~ dgamma(4, 4)",
        6,
        "integrating out",
    ),
    "imputed": ("y ~ dnorm(b * gappy, 1); gappy ~ dnorm(m, 1); c(b, m) ~ dnorm(0, 0.5)", 10, None),
}


def design(count):
    rng = np.random.default_rng(3)
    cycle, x = np.arange(count), rng.normal(size=count)
    columns = {
        "x": x,
        "y": rng.normal(50, 9, count),
        "t": rng.exponential(size=count),
        "n": cycle % 7,
        "k": 1 + cycle % 3,
    }
    return pd.DataFrame(columns).assign(
        hit=cycle % 2, g=cycle % 4, maybe=np.where(cycle < 3, np.nan, cycle % 2), gappy=np.where(cycle < 2, np.nan, x)
    )


def verdicts(spec, count=20, runs=100, **settings):
    table = calibrate(at_hand(fit(spec, design(count), **settings).fit), Executor(1), runs).table
    return table.to_frame().set_index("parameter").verdict, table


@pytest.mark.parametrize("runs", [60, pytest.param(1000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", MODELS)
def test_sampling_is_calibrated(name, runs):
    spec, count, rewrite = MODELS[name]
    assert not rewrite or first_rewriting(problem(spec, design(count)), Settings()).did(rewrite)
    found, table = verdicts(spec, count, runs, chains=2)
    assert set(found) == {"passes"} and set(table.columns["runs"]) == {runs} and not table.doubts


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        (lambda y, rng: y + 0.3, "too high"),
        (lambda y, rng: y - 0.3, "too low"),
        (lambda y, rng: y + 2 * rng.normal(size=y.shape), "too narrow"),
    ],
)
def test_a_wrong_simulator_is_caught(monkeypatch, change, verdict):
    draw = synthetic.draw_factor
    monkeypatch.setattr(synthetic, "draw_factor", lambda f, at, rng, n: change(draw(f, at, rng, n), rng))
    found, table = verdicts(LINE, method="laplace")
    assert found["a"] == verdict and "not calibrated for a" in table.doubts[0]


def test_a_fit_that_ignores_the_data_is_caught_by_the_likelihood(monkeypatch):
    monkeypatch.setattr("bcm.workflow.tasks.calibrating.run_method", draw_prior)
    assert verdicts(LINE, method="laplace")[0].to_dict() == {"a": "passes", "b": "passes", LIKELIHOOD: "too low"}


def test_runs_that_a_wild_prior_spoils_are_counted_and_left_out():
    _, table = verdicts("n ~ dpois(exp(a)); a ~ dnorm(10, 40)", runs=40, method="laplace")
    assert 10 <= table.columns["runs"][0] < 36
    assert "runs failed" in table.doubts[0] and "too large to fit" in table.doubts[0]


def test_p_values_of_uniform_ranks_are_uniform_and_agree_with_the_band():
    uniformity, samples = Uniformity(50), np.random.default_rng(4).integers(100, size=(1500, 50))
    p_values = np.array([uniformity.p_value(ranks) for ranks in samples])
    for level in (0.05, 0.3):
        assert np.mean(p_values < level) == pytest.approx(level, abs=3.5 * np.sqrt(level * (1 - level) / 1500))
        lower, upper = uniformity.band(level)
        outside = [((counts < lower) | (counts > upper)).any() for counts in map(cumulative_counts, samples)]
        np.testing.assert_array_equal(outside, p_values < level)


def test_ties_are_broken_at_random_and_constants_have_no_rank():
    rng = np.random.default_rng(5)
    values = rng.integers(2, size=(2000, 100))
    assert Uniformity(2000).p_value(ranks_of(values[:, :1], values[:, 1:], rng)) > 0.01
    assert np.isnan(ranks_of(np.ones((1, 1)), np.full((1, 99), 1 - 1e-16), rng)[0])


def test_the_command_draws_the_ranks_and_adds_to_earlier_runs(run):
    design(20).to_csv("d.csv", index=False)
    Path("m.bcm").write_text(f'data("d.csv")\nmethod(laplace)\n{LINE}')
    run("calibrate m.bcm --runs 10 --workers 1")
    assert Path("results/m/calibrate.png").read_bytes().startswith(b"\x89PNG")
    more = run("calibrate m.bcm --runs 14 --workers 2 --no-plot --format csv")
    assert "10 of 14 fits were done before" in more.stderr
    assert more.stdout == run("calibrate m.bcm --runs 14 --workers 1 --no-plot --format csv --out other").stdout
    assert printed(more).parameter.tolist() == ["a", "b", LIKELIHOOD]
    design(21).to_csv("d.csv", index=False)
    for options in ("", "--seed 2"):
        assert "done before" not in run(f"calibrate m.bcm --runs 10 --workers 1 --no-plot {options}").stderr


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        ("y ~ dnorm(a, 1); a ~ dflat()", "", "'a' cannot be simulated"),
        (LINE, "--method optimize", "use --method laplace or sample"),
        (LINE, "--runs 3", "--runs must be"),
        (LINE, "--plot ranks.gif", ".png, .svg or .pdf"),
    ],
)
def test_what_cannot_be_calibrated_is_refused(run, spec, options, message):
    design(20).to_csv("d.csv", index=False)
    Path("m.bcm").write_text(spec)
    assert message in run(f"calibrate m.bcm --data d.csv {options}", status=2).stderr


def test_a_model_with_an_imputed_category_of_text_can_be_calibrated():
    rng = np.random.default_rng(0)
    data = {"g": [None, None, *rng.choice(["a", "b"], 20)], "y": rng.normal(size=22)}
    spec = "y ~ dnorm(a[g], 1)\ng ~ dcategorical(c(0.5, 0.5))\na[g] ~ dnorm(0, 1)"
    table = fit(spec, data, method="laplace").calibrate(runs=40, workers=1)
    assert len(table) >= 2 and (table["coverage"] > 0.7).all()
