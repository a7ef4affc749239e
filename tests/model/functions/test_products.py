"""A vector times a matrix, as the book writes its splines."""

import numpy as np
import pytest

from support import estimates, fit, problem

RNG = np.random.default_rng(4)
BASIS = RNG.uniform(size=(12, 3))
Y = BASIS @ [2, -1, 0.5] + RNG.normal(size=12)
DATA = {"y": Y, "B": BASIS.T, "X": BASIS}
COVARIANCE = np.linalg.inv(BASIS.T @ BASIS + np.eye(3) / 25)
WEIGHTS = COVARIANCE @ BASIS.T @ Y


@pytest.mark.parametrize("declaration", ["", "vector[3]:"])
@pytest.mark.parametrize(
    "mean",
    [
        "as.vector(w %*% B)",
        "as.numeric(w %*% B)",
        "drop(w %*% B)",
        "w %*% B",
        "t(w) %*% B",
        "t(w %*% B)",
        "t(B) %*% w",
        "w %*% t(X)",
        "as.vector(X %*% w)",
    ],
)
def test_each_spelling_gives_the_posterior_of_the_regression(mean, declaration):
    fitted = fit(f"y ~ dnorm(mu, 1)\nmu <- {mean}\n{declaration}w ~ dnorm(0, 5)", DATA, method="laplace")
    table = estimates(fitted)
    np.testing.assert_allclose(table["mean"], WEIGHTS, atol=1e-3)
    np.testing.assert_allclose(table["sd"], np.sqrt(np.diag(COVARIANCE)), rtol=1e-3)
    np.testing.assert_allclose(fitted.link()["mean"], BASIS @ WEIGHTS, atol=0.05)


def test_a_filter_takes_the_columns_of_a_basis_on_its_side():
    fitted = fit("filter(y > 0)\ny ~ dnorm(w %*% B, 1)\nw ~ dnorm(0, 5)", DATA, method="laplace")
    basis = BASIS[Y > 0]
    assert len(basis) < len(BASIS)
    expected = np.linalg.solve(basis.T @ basis + np.eye(3) / 25, basis.T @ Y[Y > 0])
    np.testing.assert_allclose(estimates(fitted)["mean"], expected, atol=1e-3)


@pytest.mark.parametrize(
    ("mean", "shape"),
    [("Z %*% L\nmatrix[2, 3]:L ~ dnorm(0, 1)", (12, 2)), ("t(Z %*% t(V))", (3, 2))],
)
def test_a_parameter_before_a_matrix_is_still_a_matrix_where_the_outcome_is(mean, shape):
    bound = problem(f"X ~ dnorm(M, 1)\nM <- {mean}\nZ ~ dnorm(0, 1)", {"X": BASIS, "V": BASIS[:, :2]}).bound
    assert bound.shape(bound.model.nodes["Z"].dims) == shape


def test_a_basis_on_its_side_is_held_at_its_mean_or_given_anew():
    spec = "y ~ dnorm(mu, 1)\nmu <- x + as.vector(w %*% B)\nw ~ dnorm(0, 5)"
    fitted = fit(spec, DATA | {"x": np.arange(12), "y": Y + np.arange(12)}, method="laplace")
    held = fitted.link(at={"x": [0, 1]})
    np.testing.assert_allclose(held["mean"], BASIS.mean(axis=0) @ WEIGHTS + [0, 1], atol=0.05)
    new = fitted.link(newdata={"x": [0, 1], "B": BASIS[:2].T})
    np.testing.assert_allclose(new["mean"], BASIS[:2] @ WEIGHTS + [0, 1], atol=0.05)
