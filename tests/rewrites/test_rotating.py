import numpy as np
import pytest
from numpy.testing import assert_allclose

import bcm
from bcm.inference.target import open_target
from bcm.model.evaluation.coordinates import Coordinates
from bcm.rewrites import rewrite
from support import estimates, fit, problem

SPEC = "y ~ dnorm(mu, sigma); mu <- a + X %*% w; a ~ dnorm(3, 2); w ~ dnorm(0, 0.5); sigma ~ dexp(1)"


def table(seed=0, rows=300, columns=55):
    """With a column of zeros, and one that repeats another."""
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    design[:, 0], design[:, 1] = 0, design[:, 2]
    y = 3 + design @ rng.normal(0, 0.5, columns) + rng.normal(size=rows)
    return {"X": design, "y": y, "g": rng.integers(1, 4, rows), "x": rng.normal(size=rows)}


@pytest.mark.parametrize(
    ("seed", "spec"),
    list(
        enumerate(
            [
                SPEC,
                SPEC + "; twice <- 2 * a",
                SPEC.replace("a + X", "x + a[g] - b * x + X").replace("; a ~", "; b ~ dnorm(-1, 10); a[g] ~"),
                SPEC.replace("a + ", "").replace("a ~ dnorm(3, 2); ", "").replace("0, 0.5", "(1:55) / 50, 1 / (1:55)"),
                SPEC.replace("mu, sigma", "mu, sigma * exp(x)"),
            ]
        )
    ),
)
def test_the_density_is_the_literal_one_up_to_a_constant(seed, spec):
    bound, rng = problem(spec, table(seed)).bound, np.random.default_rng(seed)
    literal, rewritten = Coordinates(bound), rewrite(bound, "sample")
    assert rewritten.did("rotation"), rewritten.outcomes["rotation"]
    points = rng.uniform(-1, 1, (literal.size, 200))
    with open_target(rewritten, "embedded") as target:
        target.check_density(points)
    as_written = literal.unconstrain(rewritten.recover(target.coordinates.constrain(points)[0], rng))
    assert np.ptp(target.coordinates.log_density(points) - literal.log_density(as_written)) < 1e-6


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        (SPEC.replace("w ~ dnorm(0, 0.5)", "w ~ dcauchy(0, 0.5)"), "not a fixed normal"),
        (SPEC.replace("w ~ dnorm(0, 0.5)", "w ~ dnorm(0, sigma)"), "not a fixed normal"),
        (SPEC.replace("dnorm(3, 2)", "dhalfnorm(0, 2)"), "not a fixed normal"),
        (SPEC.replace("a + X", "exp(a) + X"), "not a fixed normal"),
        (SPEC.replace("dexp(1)", "dexp(exp(a))"), "used elsewhere"),
        (SPEC + "; g ~ dpois(exp(a))", "used elsewhere"),
        (SPEC.replace("dnorm(3, 2)", "dnorm(3, 1e12)"), "too wide"),
    ],
)
def test_it_says_why_it_does_not_apply(spec, reason):
    assert reason in rewrite(problem(spec, table()).bound, "sample").outcomes["rotation"].reason


@pytest.mark.parametrize("options", [{}, {"init": {"a": 3}}])
def test_the_draws_are_those_of_the_conjugate_posterior(options):
    data = table()
    design = np.column_stack([np.ones(300), data["X"]])
    prior_precision, prior_mean = np.r_[1 / 4, np.full(55, 4)], np.r_[3, np.zeros(55)]
    covariance = np.linalg.inv(design.T @ design + np.diag(prior_precision))
    mean, sd = covariance @ (design.T @ data["y"] + prior_precision * prior_mean), np.sqrt(np.diag(covariance))
    fitted = fit(SPEC.replace("sigma ~ dexp(1)", "sigma <- 1"), data, method="sample", **options)
    assert ("rotation of a and w" in fitted.fit.history) == (not options)
    found = estimates(fitted)
    assert_allclose((found["mean"] - mean) / sd, 0, atol=0.07)
    assert_allclose(found["sd"], sd, rtol=0.08)


def test_a_misspelt_start_value_is_answered_with_the_users_names():
    with pytest.raises(bcm.InputError, match="(?s)'ww', which is no parameter.*'w'"):
        fit(SPEC, table(), method="sample", init={"ww": 0})
