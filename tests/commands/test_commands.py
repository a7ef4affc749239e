import io
import json
import subprocess
import sys
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pytest
import xarray
from click.shell_completion import ShellComplete

import bcm
from bcm.commands import cli
from support import edit, line_data, printed, write_line

ESTIMATES = ["mean", "sd", "lower", "upper"]


@pytest.fixture(autouse=True)
def line(run):
    write_line()


@pytest.mark.parametrize(
    ("command", "stem", "columns"),
    [
        ("fit line.bcm", "line/precis", ["parameter", *ESTIMATES, "interval"]),
        ("fit line.bcm --method sample", "line/precis", ["parameter", *ESTIMATES, "ess_bulk", "ess_tail", "rhat"]),
        ("precis line.bcm --prior", "line/precis-prior", ["parameter", *ESTIMATES]),
        ("link line.bcm --at x=0:1:3", "line/link", ["x", "g", "quantity", *ESTIMATES, "interval"]),
        ("sim line.bcm --at g=south", "line/sim", ["g", "x", "quantity", *ESTIMATES]),
        ("contrast line.bcm a[north]-a[south]", "line/contrast", ["quantity", *ESTIMATES, "p_positive"]),
        (
            "compare line.bcm",
            "compare",
            ["model", "score", "se", "delta", "delta_se", "penalty", "weight", "max_k", "n_bad_k"],
        ),
    ],
)
def test_each_table_is_printed_and_written_with_its_columns(run, command, stem, columns):
    result = run(f"{command} --format csv")
    assert list(printed(result))[: len(columns)] == columns
    assert Path(f"results/{stem}.csv").read_text() == result.stdout
    assert Path(f"results/{stem}.md").read_text() == run(f"{command} --format md").stdout
    records = pd.DataFrame(json.loads(run(f"{command} --format json").stdout)).fillna(np.nan)
    pd.testing.assert_frame_equal(records, printed(result), check_dtype=False)


def test_a_fit_says_what_it_took_for_outcomes_parameters_and_rows(run):
    edit("line.bcm", "width <- 2", 'width <- 2; filter(patient != "secret 1")')
    assert "outcome y; parameters a[2], b and sigma; 59 rows of 60" in run("fit line.bcm").stderr
    assert "y ~ normal(mu, sigma);" in Path("results/line/model.stan").read_text()
    assert Path("results/line/model.stan").read_text() == run("stan line.bcm").stdout


def test_new_data_and_constants_do_not_change_the_program(run):
    line_data(rows=90).assign(g=np.resize(list("abc"), 90)).to_csv("other.csv", index=False)
    assert run("stan line.bcm").stdout == run("stan line.bcm --data other.csv --set width=7").stdout


def test_the_command_line_and_python_agree(run):
    fitted = bcm.fit("line.bcm", line_data(), seed=3, set={"width": 1})
    options = "--seed 3 --set width=1 --format csv"
    for frame, command in [
        (fitted.precis(prob=0.5, interval="hdi"), "precis line.bcm --prob 0.5 --interval hdi"),
        (fitted.sim(at={"x": [1, 2]}), "sim line.bcm --at x=1,2"),
        (fitted.contrast("mu", between={"g": ["north", "south"]}), "contrast line.bcm mu --between g=north,south"),
        (bcm.compare(fitted), "compare line.bcm"),
    ]:
        pd.testing.assert_frame_equal(frame, printed(run(f"{command} {options}")), check_dtype=False)


def test_a_fit_saved_from_python_opens_on_the_command_line(run):
    fitted = bcm.fit("y ~ dnorm(m, 1)\nm ~ dnorm(0, 1)", {"y": [1, 2, 3]}, method="laplace")
    fitted.save("results/mine")
    assert printed(run("precis mine --format csv")).loc[0, ["mean", "sd"]].tolist() == pytest.approx([1.5, 0.5])
    assert "ess_bulk" in printed(run("precis mine --method sample --format csv"))


def test_an_untrusted_fit_exits_3_with_the_reason_in_every_table(run):
    Path("edge.bcm").write_text("W <- c(7, 7)\nW ~ dbinom(7, p)\np ~ dbeta(1, 1)\nmethod(laplace)")
    for command, stem in [("fit edge.bcm", "edge/precis")] * 2 + [("sim edge", "edge/sim"), ("compare", "compare")]:
        assert "on a bound" in run(command, status=3).stderr
        assert pd.read_csv(f"results/{stem}.csv")["warning"].str.contains("on a bound").all()
        assert "on a bound" in Path(f"results/{stem}.md").read_text()


def test_one_bad_model_does_not_stop_the_others(run):
    Path("bad.bcm").write_text(Path("line.bcm").read_text().replace("mean(x)", "mean(xx)"))
    result = run("fit bad.bcm line.bcm ttest-one-sample --format csv", status=2)
    assert "bad.bcm:6:" in result.stderr and "^^" in result.stderr
    assert printed(result)["model"].tolist() == ["line"] * 4 + ["ttest-one-sample"] * 2
    assert not Path("results/bad").exists()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit ttest-one-sampel", "did you mean 'ttest-one-sample'"),
        ("fit line.bcm --data lime.csv", "did you mean 'line.csv'"),
        ("fit line.bcm --data .", "cannot read"),
        ("fit line.csv", "line.csv:1"),
        ("fit line.bcm --set widht=1", "did you mean 'width'"),
        ("fit line.bcm --set width", "NAME=VALUE"),
        ("fit line.bcm --set width=-1", "must be above 0"),
        ("fit line.bcm --chains 2", "does not apply"),
        ("fit line.bcm --init b=big", "NAME=NUMBER"),
        ("precis line.bcm --prob 89", "write 0.89"),
        ("precis line.bcm --pars c", "no parameter 'c'"),
        ("precis line.bcm --pars a[east]", "no element"),
        ("link line.bcm --at x=0:1.5", "from:to:count"),
        ("link line.bcm --at x=0:1:1e9", "from:to:count"),
        ("link line.bcm --at x=0:1:9000000", "the limit is"),
        ("link line.bcm --at x=low", "holds numbers"),
        ("link line.bcm --at g=nort", "did you mean 'north'"),
        ("link line.bcm --at patient=1", "not a predictor"),
        ("link line.bcm --at x=1 --at x=2", "twice"),
        ("compare", "no saved fits"),
        ("compare line.bcm --method optimize", "single point"),
        ("new line", "already exists"),
    ],
)
def test_bad_input_exits_2_with_its_cause(run, command, message):
    assert message in run(command, status=2).stderr


def test_compare_groups_saved_fits_by_what_they_score(run):
    run("fit line.bcm ttest-one-sample ttest-order-restricted")
    run("fit line.bcm --method optimize --name mode")
    result = run("compare --format csv")
    assert "mode is left out" in result.stderr
    weights = printed(result).groupby("outcome")["weight"]
    assert weights.size().to_dict() == {"x": 2, "y": 1} and weights.sum().tolist() == pytest.approx([1, 1])
    assert "same values of the same rows" in run("compare line ttest-one-sample", status=2).stderr


def test_export_writes_the_same_draws_as_csv_and_netcdf(run):
    run("export line.bcm --method sample")
    run("export line -o draws.nc")
    table, tree = pd.read_csv("results/line/draws.csv"), xarray.open_datatree("draws.nc", engine="h5netcdf")
    np.testing.assert_allclose(tree["posterior"]["a"].sel(g="south").values.ravel(), table["a[south]"], rtol=1e-14)
    assert tree["log_likelihood"]["y"].shape == (4, 1000, 60) and tree["sample_stats"]["diverging"].shape == (4, 1000)


@pytest.mark.parametrize("options", ["", "--from ttest-one-sample", "--data line.csv --outcome y", "--data odd.csv"])
def test_a_new_spec_fits_as_it_is(run, options):
    pd.DataFrame({"id": range(9), "p": [0, 1, 1] * 3, "a b": [1, 5, None] * 3}).to_csv("odd.csv", index=False)
    run(f"new specs/first {options}")
    assert (printed(run("fit specs/first.bcm --format csv"))["rhat"] < 1.01).all()


def test_check_names_levels_bounds_and_rewrites_and_writes_nothing(run):
    text = run("check line.bcm").stdout
    assert "a: one per level of g (2: north and south)" in text and "sigma: above 0" in text
    assert "sufficient statistics: no, for y, there are too few rows" in text
    assert not Path("results").exists()


def test_list_shows_models_data_and_fits(run):
    run("fit line.bcm --seed 4")
    assert "ch08-rugged-slope" in printed(run("list --format csv"))["model"].tolist()
    assert "Nunn" in printed(run("list --data --format csv")).set_index("data")["credit"]["rugged"]
    assert "--method laplace --seed 4" in run("list --fits").stdout


def test_doctor_tries_the_embedded_engine(run):
    assert any(line.startswith("ok") and "stanli" in line for line in run("doctor").stdout.splitlines())


@pytest.mark.parametrize("name", cli.list_commands(click.Context(cli)))
def test_every_command_has_an_example(run, name):
    assert f"bcm {name}" in run(f"{name} --help").stdout.partition("Example")[2]


def test_completion_offers_models_and_choices(run):
    def offered(*words):
        return [item.value for item in ShellComplete(cli, {}, "bcm", "_").get_completions(list(words[:-1]), words[-1])]

    run("fit line.bcm")
    assert offered("link", "li") == ["line", "line.bcm"]
    assert "ch08-rugged-slope" in offered("fit", "ch08-r")
    assert offered("fit", "--method", "la") == ["laplace"]
    assert "_BCM_COMPLETE=bash_complete" in run("completion bash").stdout


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [(["--help"], "numpy"), (["fit", "line.bcm"], "pandas scipy pyarrow multiprocessing bcm.inference.sampling")],
)
def test_a_command_imports_only_what_it_needs(words, unwanted):
    script = f"import sys; from bcm.commands import cli; cli({words}, standalone_mode=False); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert not set(unwanted.split()) & set(done.stdout.split())


def test_a_progress_bar_shows_on_a_terminal_only(monkeypatch):
    monkeypatch.setattr("bcm.progress.QUIET_SECONDS", 0)
    for is_terminal in (True, False):
        stream = type("Stream", (io.StringIO,), {"isatty": lambda _, answer=is_terminal: answer})()
        monkeypatch.setattr(sys, "stderr", stream)
        bcm.fit("line.bcm", method="sample")
        assert ("Sampling" in stream.getvalue()) == is_terminal
