"""One reader finds linear structure, whatever the family and whichever parameters are the unknowns."""

import numpy as np
import pytest

from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.graph.notation import written
from bcm.model.queries.design import split
from bcm.model.queries.linear_form import linear_in
from support import problem

_RNG = np.random.default_rng(2)
G, (X, W) = np.arange(12) % 3, _RNG.uniform(1, 2, (2, 12))
A, B, U, V = _RNG.normal(size=3), 0.7, _RNG.normal(size=2), _RNG.normal(size=(3, 2))
VALUES = {"a": A, "b": np.array(B), "u": U, "v": V}
PRIORS = {"a[": "a[g]", "b": "b", "% u": "u", "v[": "vector[2]:v[g]"}
LINEAR = {
    "x - (w - a[g]) * b / 2": X - (W - A[G]) * B / 2,
    "exp(b * x) * (1 + a[g])": np.exp(B * X) * (1 + A[G]),
    "-(v[g, 1] + b * v[g, 2] * x)": -(V[G, 0] + B * V[G, 1] * X),
    "b - (cbind(x, w) %*% u) / w": B - (X * U[0] + W * U[1]) / W,
}


def _bound(linear):
    priors = [f"{left} ~ dnorm(0, 1)" for use, left in PRIORS.items() if use in linear]
    spec = "\n".join(["y ~ dpois(exp(eta))", f"eta <- {linear}", *priors])
    bound = problem(spec, {"y": G, "g": G, "x": X, "w": W}).bound
    evaluate = Evaluator(bound, {name: value[..., None] for name, value in VALUES.items()})
    return bound, bound.model.ref("eta"), lambda expr: evaluate(expr)[..., 0]


@pytest.mark.parametrize("linear", LINEAR)
def test_the_offset_and_the_chains_add_up_to_the_expression(linear):
    bound, eta, value = _bound(linear)
    offset, chains, rest = linear_in(bound, {"a", "u", "v"}).read(eta)
    assert not rest
    total = value(offset) if offset else 0
    for unknown, part, steps in chains:
        term = value(unknown).take(part.position, part.axis) if part else value(unknown)
        for kind, by in steps:
            if kind == "gather":
                term = term[value(by).astype(int) - 1]
            else:
                term = value(by) * term if kind == "scale" else value(by) @ term
        total = total + term
    np.testing.assert_allclose(total, LINEAR[linear])


def test_what_is_not_linear_is_set_apart_and_its_cause_is_named():
    bound, eta, _ = _bound("b * exp(a[g] * x) + v[g, 1] + x")
    reader = linear_in(bound, {"a", "v"})
    offset, (chain,), (rest,) = reader.read(eta)
    assert list(map(written, (offset, chain.unknown, rest))) == ["x", "v", "b * exp(a[g] * x)"]
    assert written(reader.obstacles[0]) == "exp(a[g] * x)"


def test_a_design_takes_any_function_of_coefficients_as_one():
    bound, eta, value = _bound("(w + exp(a[g])) * (x - b)")
    offset, terms, rest = split(bound, eta)
    assert not rest
    total = value(offset) + sum(term.columns(bound) @ np.atleast_1d(value(term.coefficient)) for term in terms)
    np.testing.assert_allclose(total, (W + np.exp(A[G])) * (X - B))
