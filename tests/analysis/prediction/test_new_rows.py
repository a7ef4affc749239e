"""What is made of the rows that a user asks for."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bcm
from support import edit, estimates, fit, line_data, printed, write_line

DATA = line_data().assign(x=lambda rows: rows["x"] + 1)
PRIORS = "; c(a, b) ~ dnorm(0, 5)"


def test_new_data_shares_the_fits_missing_markers(run):
    write_line()
    edit("line.bcm", '"line.csv"', '"line.csv", na = "-999"')
    Path("new.csv").write_text("x,g\n1,north\n-999,south\n")
    for _ in ("fitted", "reopened"):
        assert "'x' is missing in new.csv, at row 2" in run("link line.bcm --newdata new.csv", status=2).stderr


def test_the_fits_date_order_settles_new_dates_and_layout_options_cause_no_refit(run):
    Path("days.csv").write_text("day,y\n01/02/2020,1\n02/02/2020,2\n03/02/2020,3\n")
    Path("days.bcm").write_text('data("days.csv", dates = "dmy"); y ~ dnorm(a + b * center(day), 0.001)' + PRIORS)
    Path("new.csv").write_text("a note,\nday,other\n05/02/2020,1\n")
    run("fit days.bcm --method optimize")
    result = run("link days --newdata new.csv --skip 1 --format csv")
    assert printed(result)["mean"].tolist() == pytest.approx([5], abs=1e-4) and "refitting" not in result.stderr


def test_a_mistyped_label_does_not_pass_for_the_baseline():
    fitted = fit('y ~ dnorm(a + b * (g == "south"), 1)' + PRIORS, DATA, method="optimize")
    for ask in (
        lambda: fitted.link(at={"g": ["South"]}),
        lambda: fitted.link(newdata={"g": ["north", "South"]}),
        lambda: fitted.contrast('b * (g == "south")', between={"g": ["South", "north"]}),
    ):
        with pytest.raises(bcm.InputError, match="did you mean 'south'"):
            ask()
    assert fitted.link(at={"g": ["east"]}, new_levels="mean")["mean"][0] == estimates(fitted)["mean"]["a"]


@pytest.mark.parametrize(("term", "values"), [("log(x)", np.log(DATA["x"])), ("abs(x - 4)", abs(DATA["x"] - 4))])
def test_an_unnamed_term_is_held_at_its_mean_like_a_named_one(term, values):
    fitted = fit(f"y ~ dnorm(a[g] + b * {term}, 1); a[g] ~ dnorm(0, 5); b ~ dnorm(0, 5)", DATA, method="optimize")
    mode = estimates(fitted)["mean"]
    assert fitted.link(at={"g": "north"})["mean"][0] == pytest.approx(mode["a[north]"] + mode["b"] * values.mean())


def test_a_rename_to_nothing_that_the_model_uses_is_refused():
    fitted = fit("y ~ dnorm(a + b * x, 1)" + PRIORS, DATA, method="optimize")
    with pytest.raises(bcm.InputError, match="'xx', which the model does not use"):
        fitted.link(newdata={"x": [1], "mean": [2]}, rename={"mean": "xx"})


def test_a_contrast_takes_elements_as_the_precis_prints_them():
    data = pd.DataFrame({"g": ["007", "John Foy", "b"], "y": [1, 10, 100]})
    fitted = fit("y ~ dnorm(a[g] + b, 0.001); a[g] ~ dflat(); b ~ dnorm(0, 0.001)", data, method="optimize")
    assert fitted.contrast("a[b] - a[John Foy] - a[007]")["mean"][0] == pytest.approx(89)
