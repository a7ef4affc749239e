"""A spec that was written from a formula, and a table that has changed since."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bcm
from formula_support import TABLE, called
from support import estimates, fit

DATA = pd.read_csv(TABLE)


def written(call, data=DATA):
    return called(call, header="", data=data).spec.source.text


def with_cell(column, value):
    changed = DATA.copy()
    changed.loc[4, column] = value
    return changed


@pytest.mark.parametrize(
    ("call", "column", "value"),
    [
        ("lm(y ~ a)", "a", "other"),
        ("lm(y ~ 0 + a)", "a", "other"),
        ("lm(y ~ x:a)", "a", "other"),
        ("lm(y ~ factor(k) + k:x)", "k", 3),
        ("lm(y ~ factor(k / 10 + 0.1))", "k", 3),
        ('lm(y ~ relevel(factor(a), "mid"))', "a", "other"),
        ("lm(y ~ interaction(a, b))", "b", "other"),
        ("lmer(y ~ (b | g))", "b", "other"),
        ("brm(bf(y ~ 1, sigma ~ b))", "b", "other"),
        ("brm(y ~ s(z, by = b, k = 4))", "b", "other"),
        ("brm(y ~ gp(z, by = b, k = 4))", "b", "other"),
        ("brm(rating ~ cs(b), family = acat)", "b", "other"),
        ("glm(yes ~ x, family = binomial)", "yes", "maybe"),
        ("brm(y | cens(lost) ~ x)", "lost", -1),
    ],
)
def test_a_later_level_is_refused_by_its_row(call, column, value):
    bcm.check(spec := written(call), DATA)
    with pytest.raises(bcm.InputError, match="written for other data.* in row 5, where"):
        bcm.check(spec, with_cell(column, value))


@pytest.mark.parametrize(
    ("call", "changed"),
    [
        ("lm(y ~ ordered(k))", with_cell("k", 3)),
        ("brm(y ~ mo(step))", with_cell("step", 20)),
        ("brm(factor(k) ~ x, family = categorical)", DATA.replace({"k": {2: 20}})),
        ("v <- factor(k)\nbrm(v ~ x, family = categorical)", DATA.replace({"k": {2: 20}})),
        ("brm(rating - 1 ~ x, family = cumulative)", DATA.query("rating > 1")),
    ],
)
def test_other_changes_of_the_levels_are_refused(call, changed):
    bcm.check(spec := written(call), DATA)
    with pytest.raises(bcm.InputError, match="written for other data|not among the levels"):
        bcm.check(spec, changed)


def test_an_outcome_that_lost_a_level_keeps_the_names_of_the_others():
    spec = written("brm(factor(k) ~ 1, family = categorical)")
    ours, counts = estimates(fit(spec, DATA.query("k != 4"), method="laplace"))["mean"], DATA.k.value_counts()
    assert ours["b_mu10_Intercept"] == pytest.approx(np.log(counts[10] / counts[2]), abs=0.05)
    assert ours["b_mu4_Intercept"] < -3


def test_a_matrix_that_has_grown_is_refused():
    spec = written("B <- bspline(x, 4)\nbrm(y ~ 0 + B)")
    with pytest.raises(bcm.InputError, match=r"where ncol\(B\) is 8"):
        bcm.check(spec.replace("bspline(x, 4)", "bspline(x, 6)"), DATA)


def test_a_coefficient_follows_its_column_of_a_matrix():
    spec = written("lm(y ~ M)", {"y": DATA.y, "M": DATA[["x", "z"]]})
    ours = estimates(fit(spec, {"y": DATA.y, "M": DATA[["z", "x"]]}, method="laplace"))["mean"]
    expected = np.linalg.lstsq(DATA[["x", "z"]].assign(one=1), DATA.y, rcond=None)[0]
    np.testing.assert_allclose(ours[["b_Mx", "b_Mz"]], expected[:2], atol=0.02)


def test_the_advice_on_a_later_level_works(run):
    DATA.to_csv("d.csv", index=False)
    run("new m --formula 'y ~ a' --data d.csv")
    with_cell("a", "other").to_csv("d.csv", index=False)
    assert "where a is 'other'" in run("fit m.bcm", status=2).stderr
    Path("m.bcm").write_text(Path("m.bcm").read_text() + 'filter(a != "other")\n')
    assert "95 rows of 96" in run("fit m.bcm --method laplace").stderr


def test_a_lost_baseline_is_noted(run):
    DATA.to_csv("d.csv", index=False)
    run("new m --formula 'y ~ a' --data d.csv")
    DATA.query("a != 'High'").to_csv("d.csv", index=False)
    assert "no cell of a is 'High'" in run("fit m.bcm --method laplace").stderr
