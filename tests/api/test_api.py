"""The Python interface against the command line."""

import warnings
from pathlib import Path

import pandas as pd
import pytest

import bcm
from support import printed, write_line

pytestmark = pytest.mark.filterwarnings("ignore::bcm.BcmWarning")


@pytest.fixture
def fits(run):
    write_line()
    run("fit line.bcm")
    run("fit line.bcm --name narrow --set width=0.05")
    return bcm.fit("line.bcm"), bcm.load("results/narrow")


@pytest.mark.parametrize(
    ("call", "command"),
    [
        (lambda a, b: bcm.compare(a, b, criterion="kfold", folds=3), "compare line narrow --criterion kfold --folds 3"),
        (lambda a, b: bcm.compare([a], pointwise=True, label="patient"), "compare line --pointwise --label patient"),
        (lambda a, b: bcm.bf(a, b), "bf line narrow"),
        (lambda a, b: bcm.bf(a, null="a[north]=a[south]"), "bf line --null a[north]=a[south]"),
        (lambda a, b: bcm.link(a, b, at={"x": 3}), "link line narrow --at x=3"),
        (lambda a, b: a.link({"x": 3}, average=True, per_draw=True), "link line --at x=3 --average --per-draw"),
        (lambda a, b: bcm.link(a, at={"x": 3}, per_draw=True), "link line --at x=3 --per-draw"),
        (lambda a, b: bcm.fit("line").precis(), "fit line"),
        (lambda a, b: a.link(do={"x": [1, 2]}, expected=True), "link line --do x=1,2 --expected"),
        (
            lambda a, b: a.contrast("mu", between={"x": [2, 1], "g": ["north", "south"]}),
            "contrast line mu --between x=2,1 --between g=north,south",
        ),
        (
            lambda a, b: a.link({"x": 1}, newdata="line.csv", average=True, weight_by="x", by="g"),
            "link line --at x=1 --newdata line.csv --average --weight-by x --by g",
        ),
        (lambda a, b: bcm.link(a, b, average=True, by="patient"), "link line narrow --average --by patient"),
        (lambda a, b: a.corr(), "precis line --corr"),
        (
            lambda a, b: bcm.sim(a, b, at={"x": 3}, criterion="kfold", by="patient", folds=3),
            "sim line narrow --at x=3 --criterion kfold --fold-by patient --folds 3",
        ),
        (lambda a, b: a.calibrate(20), "calibrate line --runs 20 --no-plot"),
        (lambda a, b: b.sensitivity("b"), "sensitivity narrow --pars b"),
        (lambda a, b: bcm.sweep("line.bcm", set={"width": [1, 0.1]}), "sweep line.bcm --set width=1,0.1"),
        (lambda a, b: bcm.describe("penguins", mcar=True), "describe penguins --mcar"),
        (lambda a, b: bcm.prior("line.bcm").precis(), "precis line --prior"),
    ],
)
def test_the_same_table(run, fits, call, command):
    frame, expected = call(*fits), printed(run(f"{command} --format csv"))
    assert list(frame) == list(expected)
    numbers = list(frame.select_dtypes("number"))
    pd.testing.assert_frame_equal(frame[numbers], expected[numbers], check_dtype=False)


@pytest.mark.parametrize(
    ("call", "command"),
    [
        (lambda a, b: bcm.compare(a, label="patient"), "compare line --label patient"),
        (
            lambda a, b: bcm.compare(a, pointwise=True, weights="stacking"),
            "compare line --pointwise --weights stacking",
        ),
        (lambda a, b: bcm.compare(a, by="g"), "compare line --by g"),
        (lambda a, b: bcm.link(a, weights="akaike"), "link line --weights akaike"),
        (lambda a, b: bcm.sim(a, b, do={"x": 1}), "sim line narrow --do x=1"),
        (lambda a, b: bcm.link(*[bcm.prior("line")] * 2), "link line narrow --prior"),
        (lambda a, b: bcm.fit("line", init={"b": "high"}), "fit line --init b=high"),
    ],
)
def test_the_same_refusal(run, fits, call, command):
    with pytest.raises(bcm.InputError) as refusal:
        call(*fits)
    assert run(command, status=2).stderr == f"error: {refusal.value}\n"


def test_a_prior_without_data_takes_its_rows_from_all_that_is_set(run):
    Path("m.bcm").write_text("y ~ dnorm(mu, 1)\nmu <- b * x + 10 * z\nb ~ dnorm(2, 0.001)")
    Path("new.csv").write_text("x\n1\n3\n")
    for rows in ("--do x=2 --at z=1", "--newdata new.csv --average --at z=1"):
        assert printed(run(f"link m --prior {rows} --format csv"))["mean"].tolist() == pytest.approx([14], abs=0.01)


def test_the_same_caption(run, fits):
    caption = fits[0].link({"g": "north"}).attrs["caption"]
    assert "Held at the mean: x" in caption
    assert run("link line --at g=north").stdout.splitlines()[-1] == caption


def test_what_a_prediction_adds_to_its_fits_cautions_is_said(run):
    write_line()
    mode = bcm.fit("line", method="optimize")
    with pytest.warns(bcm.BcmWarning, match="simulated at the mode") as caught:
        mode.sim({"x": 1})
    assert f"warning: {caught[0].message}\n" in run("sim line --method optimize --at x=1").stderr


def test_the_layout_of_a_file_of_new_rows(run, fits):
    Path("new.txt").write_text("g|x\nsouth|9\ng|x\nnorth|1\n")
    frame = fits[0].link(newdata="new.txt", separator="|", skip=2)
    assert frame["x"].tolist() == [1]
    expected = printed(run("link line --newdata new.txt --separator | --skip 2 --format csv"))
    assert frame["mean"].tolist() == pytest.approx(expected["mean"].tolist())


def test_a_wrong_option_is_refused_before_any_fit(run):
    write_line()
    run("calibrate line --runs 3", status=2)
    assert not Path("results").exists()
    with pytest.raises(bcm.InputError, match="no criterion 'aic'"):
        bcm.sweep("absent.bcm", set={"width": [1, 2]}, criterion="aic")


def test_plot_and_report(fits):
    assert bcm.plot(fits[0], x="x").axes[0].get_xlabel() == "x"
    assert bcm.report(fits[0], output="paper.html") == [Path("paper.html")]
    assert "a[north]" in Path("paper.html").read_text()


@pytest.mark.parametrize(
    "call",
    [
        lambda fit: fit.link(new_data={"x": [1]}),
        lambda fit: fit.link(grid=True),
        lambda fit: fit.link(between={"x": [1, 2]}),
        lambda fit: fit.link(sheet="new"),
        lambda fit: bcm.compare(fit, criterium="waic"),
        lambda fit: bcm.compare(fit, "other"),
        lambda fit: bcm.compare(bcm.prior("line.bcm")),
        lambda fit: bcm.plot(fit, prior=True),
        lambda fit: bcm.fit(pd.DataFrame()),
    ],
)
def test_a_wrong_argument_is_never_ignored(fits, call):
    with pytest.raises(bcm.InputError):
        call(fits[0])


def test_a_warning_points_at_the_users_line():
    with warnings.catch_warnings(record=True, action="always") as caught:
        bcm.fit("W <- 7; W ~ dbinom(7, p); p ~ dbeta(1, 1)", method="optimize")
    assert [(each.filename, "not to be trusted" in str(each.message)) for each in caught] == [(__file__, True)]
