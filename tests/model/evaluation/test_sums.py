import numpy as np
import pytest

from bcm.model.evaluation.evaluate import Evaluator
from support import problem

RNG = np.random.default_rng(0)
X, Z = RNG.normal(size=(2, 7, 1))
A, B, C = RNG.normal(size=(3, 5))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a + b * x + z * c", A + B * X + Z * C),
        ("z - (a - b * x) - c * (z - x)", Z - (A - B * X) - C * (Z - X)),
        ("-(a * x + exp(b * z)) + 2 - c * b * z", -(A * X + np.exp(B * Z)) + 2 - C * B * Z),
        ("(a + b * x) * (c * z + a * x)", (A + B * X) * (C * Z + A * X)),
        ("1 + exp(a + b * x + c) + 2", 3 + np.exp(A + B * X + C)),
    ],
)
def test_a_sum_has_its_value_however_its_terms_are_grouped(text, expected):
    data = {"x": X[:, 0], "z": Z[:, 0], "y": np.arange(7.0)}
    bound = problem(f"y ~ dnorm(mu, 1)\nmu <- {text}\nc(a, b, c) ~ dnorm(0, 1)", data).bound
    mu = bound.model.ref("mu")
    blocks = Evaluator(bound, {"a": A, "b": B, "c": C}).blocks(mu.dims, cells=15)
    np.testing.assert_allclose(np.vstack([block(mu) for block in blocks]), expected, atol=1e-12)
