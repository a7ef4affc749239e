"""What counts as a proof of one mode, and what does not."""

import numpy as np
import pytest

from bcm.inference.modes.concavity import parameter_roles
from support import fit, problem

DATA = {"x": np.linspace(-1, 1, 12), "y": np.arange(12) / 3, "k": np.arange(12) % 2, "g": np.arange(12) % 3 + 1}
NORMALS = "; c(a, b) ~ dnorm(0, 1)"


@pytest.mark.parametrize(
    ("spec", "suspects"),
    [
        ("y ~ dnorm(a + b * x^2, 1)" + NORMALS, {}),
        ("k ~ dbern(p); logit(p) <- a[g] + b * x; a[g] ~ dlaplace(0, 1); b ~ dunif(0, 1)", {}),
        ("k ~ dpois(exp(a + b * x))" + NORMALS, {}),
        ("k ~ dbern(p); p ~ dbeta(2, 2)", {}),
        ("k ~ dbern(p); p ~ dbeta(0.5, 0.5)", {"p": "SCALE"}),
        ("y ~ dnorm(a + b * x, s); s ~ dexp(1)" + NORMALS, {"s": "SCALE"}),
        ("y ~ dnorm(z[g] * tau, 1); z[g] ~ dnorm(0, 1); tau ~ dexp(1)", {"tau": "SCALE"}),
        ("y ~ dstudent(3, a + b * x, 1)" + NORMALS, {"a": "TAILED", "b": "TAILED"}),
        ("y ~ dnorm(a + b * x, 1); a ~ dnorm(0, 1); b ~ dcauchy(0, 1)", {"b": "TAILED"}),
        ("y ~ dnorm(a * b * x, 1)" + NORMALS, {"a": "BENT"}),
        ("y ~ dnorm(a * sin(b * x), 1)" + NORMALS, {"b": "BENT"}),
        ("y ~ dnorm(exp(a + b * x), 1)" + NORMALS, {"a": "BENT", "b": "BENT"}),
        ("y ~ dnorm(a / (b + x), 1)" + NORMALS, {"b": "BENT"}),
        ("y ~ custom(-(y - a - b)^2)" + NORMALS, {"a": "BENT", "b": "BENT"}),
    ],
)
def test_the_parameters_that_stand_in_the_way_of_a_proof(spec, suspects):
    roles = parameter_roles(problem(spec, DATA).bound)
    assert {name: role.name for name, role in roles.items() if role} == suspects


def test_a_proof_spares_the_search(monkeypatch):
    monkeypatch.delattr("bcm.inference.modes.search.explore")
    assert not fit("k ~ dbern(p); logit(p) <- a + b * x" + NORMALS, DATA).doubts
