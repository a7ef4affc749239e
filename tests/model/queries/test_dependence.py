import numpy as np
import pytest

from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.graph.expressions import ROWS, Expr, is_summary
from bcm.model.queries.dependence import Lineage, mixes_rows
from support import problem

DATA = {"y": [0.3, -1.0, 2.0], "x": [1.0, 2.0, 4.0], "z": [0.5, -3.0, 7.0]}
AT = {"a": np.array([2.0]), "b": np.array([-3.0])}
X, Z = np.array(DATA["x"]), np.array(DATA["z"])
MEANS = {
    "exp(a) * x + b * (z - mean(z))": (False, np.exp(2) * X - 3 * (Z - 1.5)),
    "cbind(a * x, b * z)[, 2]": (False, -3 * Z),
    "cbind(x, z) %*% c(a, b)": (False, 2 * X - 3 * Z),
    "a * x - mean(b * z)": (True, 2 * X + 4.5),
    "cumsum(a * x) + b": (True, [-1, 3, 11]),
    "(a * x)[3] + b * z": (True, 8 - 3 * Z),
    "c(a, b, a + b)": (True, [2, -3, -1]),
}


def bound_with(mean):
    return problem(f"y ~ dnorm(mu, 1); mu <- {mean}; a ~ dnorm(0, 1); b ~ dnorm(0, 1)", DATA).bound


@pytest.mark.parametrize("mean", MEANS)
def test_which_means_mix_rows(mean):
    model = bound_with(mean).model
    steps = [expr for expr in model.reach([model.ref("mu")]) if not expr.is_data]
    assert any(map(mixes_rows, steps)) == MEANS[mean][0]


@pytest.mark.parametrize("mean", MEANS)
def test_a_block_of_rows_has_those_rows_of_the_whole(mean):
    bound = bound_with(mean)
    block = Evaluator(bound, AT).at(slice(1, 3))
    np.testing.assert_allclose(block(bound.model.ref("mu"))[:, 0], MEANS[mean][1][1:])


def test_an_unknown_step_mixes_rows():
    class Unheard(Expr):
        pass

    mu = bound_with("a + b * x").model.ref("mu")
    assert mixes_rows(Unheard(mu.span, (ROWS,), operands=(mu,)))


def test_descent_passes_through_just_the_lines_that_are_given():
    spec = """
        y ~ dnorm(mu, 1); mu <- u + b * z + centre; centre <- mean(x)
        z ~ dnorm(b * x, 1); u ~ dnorm(top, 1); top ~ dnorm(0, 1); b ~ dnorm(0, 1)
    """
    model = problem(spec, DATA).model
    assert Lineage(model).descendants(["x"]) == {"x", "centre", "mu"}
    assert Lineage(model, stop=is_summary).descendants(["x"]) == {"x"}
    assert Lineage(model, model.factors, is_summary).descendants(["x"]) == {"x", "z", "mu", "y"}
    assert Lineage(model).ancestors(["mu"]) == {"mu", "u", "b", "z", "centre", "x"}
    assert Lineage(model, model.priors.values()).ancestors(["u"]) == {"u", "top"}
