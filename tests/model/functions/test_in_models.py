"""R's further arguments with parameters, new rows and imputed cells."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from bcm.errors import InputError
from bcm.model.evaluation.evaluate import Evaluator
from support import estimates, fit, problem

RNG = np.random.default_rng(8)
X = RNG.normal([10, -3], [2, 0.5], (30, 2))
DATA = {"X": X, "x": X[:, 0], "z": X[:, 1], "y": X @ [1, 2] + RNG.normal(size=30)}
GAPPY = DATA | {"x": np.where(np.arange(30) == 4, np.nan, X[:, 0])}


@pytest.mark.parametrize(("call", "spread"), [("center", 1), ("scale", X.std(axis=0, ddof=1))])
def test_new_rows_are_rescaled_by_the_fitted_columns(call, spread):
    spec = f"y ~ dnorm(mu, 1)\nmu <- a + {call}(X) %*% b\na ~ dnorm(0, 100)\nb ~ dnorm(0, 100)"
    fitted = fit(spec, DATA, method="laplace")
    line = np.linalg.lstsq(np.column_stack([np.ones(30), X]), DATA["y"])[0]
    np.testing.assert_allclose(estimates(fitted)["mean"], [DATA["y"].mean(), *line[1:] * spread], atol=1e-3)
    new = np.array([[12.0, -3.0], [9.0, -2.5], [11.0, -3.5]])
    np.testing.assert_allclose(fitted.link(newdata={"X": new})["mean"], line[0] + new @ line[1:], atol=0.03)


def test_columns_are_centred_by_their_known_cells_when_others_are_imputed():
    spec = "y ~ dnorm(mu, 1)\nmu <- center(cbind(x, z)) %*% b\nb ~ dnorm(0, 1)\nx ~ dnorm(10, 2)"
    bound = problem(spec, GAPPY).bound
    (imputed,) = {parameter.name for parameter in bound.model.parameters} - {"b"}
    mu = Evaluator(bound, {"b": np.array([[1.0], [0.0]]), imputed: np.array([[7.0]])})(bound.model.ref("mu"))
    np.testing.assert_allclose(mu[:, 0], np.nan_to_num(GAPPY["x"], nan=7) - np.nanmean(GAPPY["x"]))


@pytest.mark.parametrize(
    ("mean", "expected"),
    [
        ("log(x, b)", lambda b: np.log(X[:, 0]) / np.log(b)),
        ("pnorm(z, -3, b, lower.tail = FALSE)", lambda b: stats.norm.sf(X[:, 1], -3, b)),
        ("plogis(z, scale = b)", lambda b: special.expit(X[:, 1] / b)),
        ("pmax(z, -b * x / 5, -3.2)", lambda b: np.max([X[:, 1], -b * X[:, 0] / 5, np.full(30, -3.2)], axis=0)),
        ("x * max(b, 1, 2 - b)", lambda b: X[:, 0] * max(b, 1, 2 - b)),
        ("x + sum(b * z, b, z)", lambda b: X[:, 0] + (b + 1) * X[:, 1].sum() + b),
        ("x + mean(c(b * z, 1))", lambda b: X[:, 0] + (b * X[:, 1].sum() + 1) / 31),
    ],
)
def test_further_arguments_take_parameters(mean, expected):
    data = DATA | {"y": expected(1.5)}
    fitted = fit(f"y ~ dnorm({mean}, 0.001)\nb ~ dunif(1.2, 2)", data, method="laplace")
    assert estimates(fitted)["mean"]["b"] == pytest.approx(1.5, abs=1e-3)


def test_the_sd_of_pnorm_is_a_scale_and_so_positive():
    model = problem("y ~ dnorm(pnorm(x, 10, s), 1)\ns ~ dnorm(0, 1)", DATA).model
    assert model.nodes["s"].lower.value == 0


def test_a_constant_column_cannot_be_standardized():
    with pytest.raises(InputError, match="not a finite number"):
        problem("y ~ dnorm(b * standardize(x), 1)\nb ~ dnorm(0, 1)", {"y": [1, 2, 3], "x": [0.1] * 3})


@pytest.mark.parametrize("prior", ["dnorm(m, 1)\nm ~ dnorm(0, 1)", "dnorm(0, s)\ns ~ dexp(1)"])
def test_rows_that_a_subset_cannot_place_are_neither_dropped_nor_imputed(prior):
    spec = f"high <- y[x > 10]\nhigh ~ {prior}"
    with pytest.raises(InputError, match=r"filter\(!is.na\(x\)\)"):
        problem(spec, GAPPY)
    bound = problem(f"filter(!is.na(x))\n{spec}", GAPPY).bound
    np.testing.assert_array_equal(bound.value(bound.model.ref("high")), DATA["y"][GAPPY["x"] > 10])


def test_a_matrix_computed_from_a_labelled_one_is_still_matched_with_a_factor_by_label():
    distances = pd.DataFrame([[0, 1, 2], [1, 0, 3], [2, 3, 0]], index=list("abc"), columns=list("abc"))
    data = {"y": [0, 1, 2, 3], "site": pd.Categorical(list("abca"), list("cab")), "D": distances}
    bound = problem('far <- (2 * D)[site, "a"]\ny ~ dnorm(b * far, 1)\nb ~ dnorm(0, 1)', data).bound
    assert bound.value(bound.model.ref("far")).tolist() == [0, 2, 4, 0]
