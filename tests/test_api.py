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


def test_plot_and_report(fits):
    assert bcm.plot(fits[0], x="x").axes[0].get_xlabel() == "x"
    assert bcm.report(fits[0], output="paper.html") == [Path("paper.html")]
    assert "a[north]" in Path("paper.html").read_text()


@pytest.mark.parametrize(
    "call",
    [
        lambda fit: fit.link(new_data={"x": [1]}),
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
