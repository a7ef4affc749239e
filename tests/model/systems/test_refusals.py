import numpy as np
import pytest

import bcm
from bcm.errors import InputError
from support import fit, problem

DATA = {
    "t": [1, 2, 3, 4.5, 1.5, 2.5, 3.5, 4],
    "y": [2.1, 1.3, 1.0, 0.6, 2.9, 2.2, 1.4, 1.1],
    "g": list("aaaabbbb"),
    "weight": [60] * 4 + [80] * 4,
    "heat": [11, 14, 12, 17, 15, 13, 19, 16],
    "closed": [0, 0, 1, 1, 0, 0, 1, 1],
}
START = "\ninitial(u) <- 3"


def spec(lines):
    return f"y ~ dnorm(u, 0.3)\nk ~ dexp(1)\n{lines}"


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("deriv(u, t) <- -k * u", "'u' has no initial value"),
        ("initial(u) <- k", "'u' has no rate"),
        ("deriv(u, t) <- k\nderiv(u, t) <- 1" + START, "two deriv lines"),
        ("deriv(u, t) <- k\nu <- 2" + START, "defined twice"),
        ("deriv(u[g], t) <- k" + START, "the name of a state"),
        ("deriv(y, t) <- k\ninitial(y) <- 1\nu <- y", "'y' is a state, and has a line"),
        ("year <- t + 1900\nderiv(u, year) <- k" + START, "initial time is 0, and year only begins at 1901"),
        ("deriv(u) <- k" + START, "needs its argument 'time'"),
        ("deriv(u, g) <- k" + START, "text"),
        ("deriv(u, k) <- k" + START, "column of times"),
        ("deriv(u, t) <- -u\ninitial(u, at = k) <- 3", "initial time must be known"),
        ("deriv(u, t) <- -k * u\ninitial(u, at = 2) <- 3", "t is 1 in row 1, which is before the initial time, 2"),
        ("deriv(u, t) <- k\ninitial(u) <- u", "cannot depend on the state 'u'"),
        ("deriv(u, t) <- k * v\nderiv(v, t) <- u\ninitial(v, at = -1) <- 0" + START, "one initial time"),
        ("deriv(u, t) <- ifelse(t < k, 1, 0)" + START, "only t itself with a known time"),
        ("deriv(u, t) <- k * (u > 1)" + START, "only t itself with a known time"),
        ("deriv(u, t) <- k * floor(t)" + START, "jumps of 'floor'"),
        ("deriv(u, t) <- k * cumulative_sum(t)" + START, "between the rows' times"),
        ("deriv(u, t) <- k * (u - mean(u))" + START, "between the rows' times"),
        ("deriv(u, t) <- k * lag(u, first = 0)" + START, "between the rows' times"),
        ("deriv(u, t) <- k * b\nb[g] ~ dexp(1)" + START, "one per level of g"),
        ("deriv(u, t) <- -k * heat * u" + START, "'heat' seems to change with time"),
        ("deriv(u, t) <- -k * closed * u" + START, "'closed' seems to change with time"),
        ("deriv(u, t) <- -k * u\ninitial(u) <- y", "'y' seems to change with time"),
        ("deriv(u, t) <- -k * heat * u\ninitial(u, by = g) <- 3", "varies within a level of g"),
    ],
)
def test_what_cannot_be_a_system_is_refused(lines, message):
    with pytest.raises(InputError, match=message):
        problem(spec(lines), DATA)


def test_by_settles_whose_a_column_is():
    rate = "deriv(u, t) <- -k * u / weight"
    with pytest.raises(InputError, match="by = subject"):
        problem(spec(rate + START), DATA)
    fitted = fit(spec(rate + "\ninitial(u, by = g) <- 3"), DATA, method="optimize")
    k = fitted.precis()["mean"][0]
    np.testing.assert_allclose(fitted.link()["mean"], 3 * np.exp(-k * np.divide(DATA["t"], DATA["weight"])), rtol=1e-6)


BLOWS_UP = "y ~ dnorm(u, 5)\nderiv(u, t) <- k * u^2\ninitial(u) <- 1\nk ~ dunif(0, {})"
"""u is 1 / (1 - k t)."""


def test_the_prior_is_cut_where_the_solution_blows_up():
    with pytest.warns(bcm.BcmWarning, match=r"in [45]\d\.\d% of the prior, u cannot be solved"):
        k = bcm.prior(BLOWS_UP.format(2 / 4.5), DATA, draws=400).draws()["k"]
    assert len(k) == 400
    assert 0.98 / 4.5 < k.max() < 1 / 4.5


def test_a_failure_is_told_in_the_specs_terms():
    with pytest.raises(InputError, match="equations of u cannot be solved as far as t = 1, in 100 of 100 draws"):
        fit(BLOWS_UP.format(9).replace("dunif(0", "dunif(2"), DATA)
    fitted = fit(BLOWS_UP.format(0.2), DATA, draws=50)
    with pytest.raises(InputError, match="cannot be solved as far as t = 40"):
        fitted.sim(at={"t": [4, 40]})
    with pytest.raises(InputError, match="before the initial time"):
        fitted.link(at={"t": [-1]})
