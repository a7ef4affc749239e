"""A user's own Stan program, against closed forms and against the same model as a spec."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import truncnorm

import bcm
from bcm.errors import BcmError, InputError
from support import edit, estimates, fit, printed

pytestmark = pytest.mark.filterwarnings("ignore::bcm.BcmWarning")

LINE = """\
// A line
data { int<lower=0> N; int K; matrix[N, K] X; vector[N] y; }
parameters { vector[K] b; real<lower=0> sigma; }
transformed parameters { real variance = square(sigma); }
model { y ~ normal(X * b, sigma); }
generated quantities {
  vector[N] log_lik;
  array[2, 3] vector[2] cells;
  real noise = normal_rng(0, 1);
  for (n in 1:N) log_lik[n] = normal_lpdf(y[n] | X[n] * b, sigma);
  for (i in 1:2) for (j in 1:3) cells[i, j] = [100 * i + 10 * j + 1, 100 * i + 10 * j + 2]';
}
"""
RNG = np.random.default_rng(1)
X = np.column_stack([np.ones(60), RNG.normal(50, 2, 60)])
Y = X @ [1, 0.5] + RNG.normal(0, 2, 60)
DATA = {"N": 60, "K": 2, "X": X, "y": Y}
SLOPES, (SQUARES,), *_ = np.linalg.lstsq(X, Y)
SDS = np.sqrt(np.diag(np.linalg.inv(X.T @ X)) * SQUARES / 55)
"""Under flat priors the slopes are Student t, with 57 degrees of freedom."""


@pytest.fixture
def line(run):
    Path("line.stan").write_text(LINE)
    Path("d.json").write_text(json.dumps({name: np.asarray(value).tolist() for name, value in DATA.items()}))


@pytest.mark.parametrize("method", ["sample", "laplace", "optimize"])
def test_each_method_gives_the_closed_form(method, engine_or_slow):
    fitted = fit(LINE, DATA, method=method, engine=engine_or_slow, **{"draws": 1000} if method != "optimize" else {})
    table = estimates(fitted)
    assert not fitted.doubts
    assert any("--engine cmdstan" in each for each in fitted.fit.cautions) == (engine_or_slow == "embedded")
    assert (table.loc["cells[2,1,2]", "mean"], table.loc["cells[1,3,1]", "mean"]) == (212, 131)
    slopes = table.loc[["b[1]", "b[2]"]]
    np.testing.assert_allclose((slopes["mean"] - SLOPES) / SDS, 0, atol=1e-4 if method == "optimize" else 0.1)
    if method == "optimize":  # without the Jacobian
        assert table.loc["variance", "mean"] == pytest.approx(SQUARES / 60)
    else:
        np.testing.assert_allclose(slopes["sd"], SDS, rtol=0.1)
        assert fitted.draws()["noise"].nunique() == fitted.fit.draw_count
    if method == "sample":
        assert "from the Laplace approximation" in fitted.fit.history[0]
        assert table.loc["variance", "mean"] == pytest.approx(SQUARES / 55, rel=0.02)


def test_the_commands_work_on_its_saved_fit(run, line):
    first = run("fit line.stan --data d.json --format csv")
    assert "not cross-checked" in first.stderr
    assert "log_lik[1]" not in first.stdout
    assert run("precis line --format csv").stdout == first.stdout
    assert "up to date" in run("fit line.stan --data d.json").stderr
    draws = pd.read_csv(run("export line").stdout.strip())
    for expression, expected in {
        "b[2] - b[1] / 2": draws["b[2]"] - draws["b[1]"] / 2,
        "cells[2, 3, 1] * sigma": 231 * draws["sigma"],
        "sum(log_lik)": draws.filter(like="log_lik").sum(axis=1),
    }.items():
        assert printed(run(f"contrast line '{expression}' --format csv"))["mean"][0] == pytest.approx(expected.mean())
    for options in ("", "--kind trace --pars b", "--kind pairs --pars b,sigma", "--kind pareto"):
        assert Path(run(f"plot line {options}").stdout.strip()).stat().st_size
    assert "line.stan" in run("list --fits").stdout


@pytest.mark.parametrize(
    "command",
    [
        *("link", "sim", "report", "sensitivity", "calibrate", "stan", "check", "precis --prior", "plot --kind sim"),
        *("bf --null b=0", "sweep --set K=1,2", "contrast {} b --at x=1"),
    ],
)
def test_what_needs_a_graph_is_refused(run, line, command):
    run("fit line.stan --data d.json --draws 100")
    name, _, rest = command.replace(" {}", "").partition(" ")
    assert "this needs a spec, and line.stan is a Stan program" in run(f"{name} line {rest}", 2).stderr


def test_a_change_to_the_program_its_includes_or_its_data_refits(run, line):
    Path("parts").mkdir()
    Path("parts/prior.stan").write_text("b ~ normal(0, 100);")
    edit("line.stan", "model {", 'model {\n#include "parts/prior.stan"\n // #include nothing\n')
    run("fit line.stan --data d.json --method optimize")
    edit("parts/prior.stan", "100", "0.001")
    refitted = run("precis line --format csv")
    assert "refitting" in refitted.stderr
    assert abs(printed(refitted)["mean"][0]) < 0.001
    edit("d.json", '"N": 60', '"extra": 1, "N": 60')
    assert "the data has changed" in run("precis line").stderr
    Path("d.json").unlink()
    Path("line.stan").unlink()
    assert "using the saved fit" in run("precis line").stderr
    assert "out of reach" in run("precis line --method laplace", 2).stderr


def test_a_mistake_is_shown_at_its_line(run, line):
    Path("part.stan").write_text("\n\n\nb ~ normal(0, 100);\n")
    edit("line.stan", "model { y ~ normal(", "model {\n#include part.stan\n y ~ norml(")
    assert "'line.stan', line 7" in run("fit line.stan --data d.json", 2).stderr
    Path("part.stan").write_text("#include part.stan")
    assert "includes itself" in run("fit line.stan --data d.json", 2).stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": X.T}, "declares 'X' as 60 by 2, and in the data it is 2 by 60"),
        ({"X": X.ravel()}, "'X' as 60 by 2|variable name=X"),
        ({"y": Y[1:]}, "variable name=y"),
        ({"N": 60.5}, "declared int, but holds 60.5"),
        ({"y": ["a"] * 60}, "'y' is not a number"),
        ({"y": None, "Y": Y}, "the data lacks y"),
    ],
)
def test_data_that_does_not_suit_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        fit(LINE, {name: value for name, value in (DATA | change).items() if value is not None})


def test_json_may_hold_deep_arrays_and_empty_ones(run):
    Path("deep.stan").write_text(
        "data { array[2] matrix[1, 3] A; vector[0] none; array[1] real one; real top; }\n"
        "parameters { real m; } model { m ~ normal(fmin(A[2, 1, 2] + one[1], top), 1); }"
    )
    Path("d.json").write_text('{"A": [[[1, 2, 3]], [[4, 5, 6]]], "none": [], "one": [10], "top": "Inf"}')
    assert printed(run("fit deep.stan --data d.json --method optimize --format csv"))["mean"][0] == pytest.approx(15)


@pytest.mark.parametrize(
    ("program", "data", "message"),
    [
        ("model { }", None, "no parameters"),
        ("data { tuple(int, real) a; } parameters { real m; }", None, "a tuple among its data"),
        (LINE, DATA | {"y": np.where(Y > 26, np.nan, Y)}, "missing values in y"),
    ],
)
def test_what_cannot_be_run_is_explained(program, data, message):
    with pytest.raises(BcmError, match=message):
        fit(program, data)


def test_a_table_gives_its_columns_and_their_length(run):
    Path("counts.stan").write_text(
        "data { int N, J; array[N] int<lower=1, upper=J> g; array[N] int<lower=0> y; }\n"
        "parameters { vector<lower=0>[J] rate; } model { y ~ poisson(rate[g]); }"
    )
    Path("d.csv").write_text("g,y,note\n1,3,a\n2,10,b\n1,5,c\n")
    assert "--set J=VALUE" in run("fit counts.stan --data d.csv", 2).stderr
    table = printed(run("fit counts.stan --data d.csv --set J=2 --method optimize --format csv"))
    np.testing.assert_allclose(table["mean"], [4, 10])


def test_it_is_compared_with_specs_that_score_the_same():
    spec = "y ~ dnorm(a + b * x, s)\nc(a, b) ~ dnorm(0, 100)\ns ~ dunif(0, 50)"
    own, written = fit(LINE, DATA), fit(spec, {"x": X[:, 1], "y": Y})
    assert bcm.compare({"own": own, "spec": written, "curve": fit(LINE, DATA, method="laplace")})["delta"].max() < 0.6
    assert "log_lik" in own.to_arviz()["log_likelihood"]
    rows = bcm.compare({"own": own, "spec": written}, pointwise=True)
    np.testing.assert_allclose(*rows["score"].to_numpy().reshape(2, -1), atol=0.2)
    with pytest.raises(InputError, match="same values"):
        bcm.compare({"own": fit(LINE, DATA | {"y": 2 * Y}, draws=100), "spec": written})
    with pytest.raises(InputError, match="cannot be told"):
        bcm.compare({"own": fit(LINE.replace("(y[n] |", "(log(y[n]) |"), DATA, draws=100), "spec": written})
    with pytest.raises(InputError, match="no log_lik"):
        bcm.compare(fit(LINE.replace("log_lik", "other"), DATA, draws=100))
    with pytest.raises(InputError, match="cannot hold out"):
        bcm.compare(own, criterion="kfold")


TRUNCATED = """parameters { real m; vector<lower=0>[3] t; } model { m ~ std_normal(); t ~ normal(m, 1) T[0, ]; }"""
FAILS_LATER = (
    """parameters { real m; } model { m ~ std_normal(); } generated quantities { real y = normal_rng(0, m); }"""
)
UNSUPPORTED = """parameters { real m; complex z; } model { [m, get_real(z), get_imag(z)] ~ std_normal(); }"""
NO_QUANTITIES = (
    """parameters { real m; } model { m ~ std_normal(); } generated quantities { complex z = to_complex(m); }"""
)


@pytest.mark.parametrize("program", [TRUNCATED, FAILS_LATER, UNSUPPORTED, NO_QUANTITIES])
def test_what_the_embedded_engine_gets_wrong_is_not_run_there(program, monkeypatch):
    monkeypatch.setattr("bcm.engines.toolchain.find_cmdstan", lambda: None)
    with pytest.raises(BcmError, match="CmdStan can take over"):
        fit(program, draws=100)


@pytest.mark.slow
@pytest.mark.cmdstan
@pytest.mark.parametrize("program", [TRUNCATED, UNSUPPORTED])
def test_cmdstan_takes_over(program):
    fitted = fit(program)
    assert "took over" in fitted.fit.history[0]
    assert estimates(fitted).loc["m", ["mean", "sd"]].tolist() == pytest.approx([0, 1], abs=0.1)


def test_a_truncation_in_a_loop_stays_on_the_embedded_engine():
    fitted = fit(TRUNCATED.replace("t ~", "for (i in 1:3) t[i] ~"))
    expected = truncnorm.mean(-(m := RNG.standard_normal(500)), np.inf, m).mean()
    assert fitted.fit.engine.startswith("stanli")
    assert estimates(fitted).loc[["m", "t[1]"], "mean"].tolist() == pytest.approx([0, expected], abs=0.1)


def test_a_funnel_and_a_second_mode_are_not_trusted():
    funnel = "parameters { real v; vector[9] x; } model { v ~ normal(0, 3); x ~ normal(0, exp(v / 2)); }"
    assert fit(funnel, draws=300).doubts
    mirrored = "parameters { real a; } model { 4 ~ normal(square(a), 0.1); }"
    for method in ("sample", "laplace"):
        assert "several modes, which differ in a" in fit(mirrored, method=method).doubts[-1]


def test_print_statements_stay_out_of_the_table(capfd):
    fit('transformed data { print("a; b"); } parameters { real a; } model { print(a); a ~ std_normal(); }')
    assert not capfd.readouterr().out


def test_start_values_and_a_program_without_parameters():
    mirrored = "parameters { vector[2] a; } model { 4 ~ normal(square(a), 0.1); }"
    found = fit(mirrored, method="optimize", init={"a": 1, "a[2]": -1}).precis()["mean"]
    np.testing.assert_allclose(found, [2, -2], rtol=1e-6)
    drawn = estimates(fit("generated quantities { int k = poisson_rng(3); }"))
    assert drawn.loc["k", "mean"] == pytest.approx(3, abs=0.1)
