"""A parameter whose sign follows from its use is bounded, as one that is itself a scale is."""

import numpy as np
import pytest
from scipy import stats

import bcm
from agreement import assert_agrees
from bcm.model.evaluation.density import log_density
from bcm.model.evaluation.simulate import complete_draws
from support import problem

RNG = np.random.default_rng(2)
DATA = {"y": RNG.normal(size=12), "x": RNG.normal(size=12), "w": RNG.uniform(1, 2, 12), "g": np.arange(12) % 3 + 1}
DATA |= {"d": np.arange(12) % 2, "k": np.arange(12) % 4}
S, T, S_BY_G = "; s ~ dcauchy(0, 1)", "; t ~ dcauchy(0, 1)", "; s[g] ~ dcauchy(0, 1)"


@pytest.mark.parametrize(
    ("spec", "signs"),
    [
        *(
            (f"y ~ dnorm(0, {scale})" + S, {"s": 1})
            for scale in (
                *("s * w", "w * s", "s / sqrt(w)", "2 * s", "1 / s", "sqrt(s)", "s^0.5", "s^3", "1 / sqrt(s * w)"),
                *("s * exp(x)", "s * abs(x)", "-s * -w", "ifelse(d, s, 1)", "exp(log(s) + x)", "pmin(s, 3)"),
            )
        ),
        ("y ~ dnorm(0, sd); sd <- v * w; v <- s" + S, {"s": 1}),
        ("y ~ dnorm(0, -s * w)" + S, {"s": -1}),
        ("y ~ dnorm(0, s[g] * w)" + S_BY_G, {"s": 1}),
        ("y ~ dnorm(0, v[g]); v[g] <- 2 * s[g]" + S_BY_G, {"s": 1}),
        ("y ~ dnorm(0, s * exp(t * x))" + S + T, {"s": 1, "t": 0}),
        ("y ~ dnorm(0, s * w^t)" + S + T, {"s": 1, "t": 0}),
        ("y ~ dnorm(0, s * d + t * (1 - d))" + S + T, {"s": 1, "t": 1}),
        ("y ~ dnorm(0, s[1] * d + s[2] * (1 - d))" + S, {"s": 1}),
        ("y ~ dnorm(0, s[g] * t)" + S_BY_G + T, {"s": 1, "t": 1}),
        ("y ~ dnorm(t, s * t); x ~ dnorm(0, t)" + S + T, {"s": 1, "t": 1}),
        ("y ~ dnorm(a, 1); a ~ dnorm(0, s / 2)" + S, {"s": 1, "a": 0}),
        ("y | x > 0 ~ dnorm(0, s * x)" + S, {"s": 1}),
        ("k ~ dpois(s * w)" + S, {"s": 1}),
        ("y ~ custom(normal_lpdf(y | 0, s * w))" + S, {"s": 1}),
        ("y ~ multi_normal(0, diag_matrix(w) * s)" + S, {"s": 1}),
        ("y ~ dnorm(0, s[g]); ordered[3]:s ~ dnorm(0, 1)", {"s": 1}),
        ("y ~ dnorm(0, sqrt(s^2 + w))" + S, {"s": 0}),
        ("y ~ dnorm(0, abs(s))" + S, {"s": 0}),
        ("y ~ dnorm(0, exp(s * w))" + S, {"s": 0}),
        ("y ~ dnorm(s * w, 1)" + S, {"s": 0}),
        ("y ~ dnorm(s[1], s[2] * w)" + S, {"s": 0}),
        ("y ~ dnorm(0, 5 + s * w)" + S, {"s": 0}),
        ("y ~ dnorm(0, s * t); c(s, t) ~ dnorm(-2, 1)", {"s": 0, "t": 0}),
        ("y ~ dnorm(s + t, s * t)" + S + T, {"s": 0, "t": 0}),
    ],
)
def test_just_the_parameters_that_need_a_sign_get_it(spec, signs):
    bound = problem(spec, DATA).bound
    draws = complete_draws(bound, {}, np.random.default_rng(0), 200)
    assert {name: int((each > 0).all()) - int((each < 0).all()) for name, each in draws.items()} == signs


def test_the_prior_is_the_half_one():
    bound = problem("y ~ dnorm(0, s * w)" + S, DATA).bound
    expected = stats.halfcauchy.logpdf(0.7) + stats.norm(0, 0.7 * DATA["w"]).logpdf(DATA["y"]).sum()
    assert log_density(bound, {"s": np.array([0.7])}).item() == pytest.approx(expected)
    assert_agrees(bound)


def test_a_variance_and_a_precision_need_no_declared_bound():
    code = bcm.stan("y ~ dnorm(0, 1 / sqrt(tau))\ntau ~ dnorm(0, 1)\n", DATA, literal=True)
    assert "real<lower=0> tau;" in code


@pytest.mark.parametrize("prior", ["dnorm(c(3, 10), 2)", "dhalfnorm(c(3, 10), 2)"])
def test_a_positive_ordered_vector_takes_a_normal_prior(prior):
    bound = problem(f"y ~ dnorm(mu[d + 1], 1); positive_ordered[2]:mu ~ {prior}", DATA).bound
    first, second = (log_density(bound, {"mu": np.array([[at], [4.0]])}, bound.model.factors[1:]) for at in (1.0, 2.0))
    assert (first - second).item() == pytest.approx(stats.norm(3, 2).logpdf(1) - stats.norm(3, 2).logpdf(2))
    assert bound.model.nodes["mu"].structure == "positive_ordered"
    assert_agrees(bound)
