"""Values by level that are too large to keep are the same when computed a few levels at a time."""

import tracemalloc

import numpy as np
import pytest

from bcm.model.evaluation import some_levels
from bcm.model.evaluation.density import log_density
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.evaluation.simulate import complete_draws
from support import problem

OUTCOME = "y ~ dnorm(mu, 1); m ~ dnorm(0, 1); "
ONE = "; z[g] ~ dnorm(0, 1); tau ~ dexp(1)"
TWO = "; matrix[2, g]:z ~ dnorm(0, 1); vector[2]:tau ~ dexp(1); cholesky_factor_corr[2]:L ~ lkj_corr_cholesky(2)"
SPECS = [
    "mu <- a[g]; a <- m + tau * z" + ONE,
    "mu <- a[g] - a[1]; a <- m + exp(tau * (z - mean(z)))" + ONE,
    "mu <- a[g]; a <- m + cumsum(tau * z)" + ONE,
    "mu <- m + v[g, 1] + v[g, 2] * x; v <- compose_noncentered(tau, L, z)" + TWO,
    "mu <- m + v[1, g] + v[2, g] * x; v <- diag_pre_multiply(tau, L) %*% z" + TWO,
    "mu <- a[g] + b[g] * x; a <- m + v[, 1]; b <- v[, 2]; v <- t(diag_pre_multiply(tau, L) %*% z)" + TWO,
]


def drawn(lines, groups, count):
    rng = np.random.default_rng(1)
    data = {
        "g": rng.permutation(2 * groups) % groups + 1,
        **dict(zip("xy", rng.normal(size=(2, 2 * groups)), strict=True)),
    }
    bound = problem(OUTCOME + lines, data).bound
    return bound, complete_draws(bound, {}, rng, count)


@pytest.mark.parametrize("lines", SPECS)
def test_parts_agree_with_the_whole(lines, monkeypatch):
    bound, draws = drawn(lines, 600, 2000)

    def answers():
        named = [Evaluator(bound, draws)(bound.model.ref(name)) for name in "abv" if name in bound.model.nodes]
        return [log_density(bound, draws, bound.model.likelihoods), *named]

    whole = answers()
    monkeypatch.setattr(some_levels, "_LARGE_CELLS", 100_000)
    for found, expected in zip(answers(), whole, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("lines", [SPECS[0], *SPECS[3:]])
def test_rows_need_no_whole_value_by_level(lines, monkeypatch):
    bound, draws = drawn(lines, 3000, 1000)
    monkeypatch.setattr(some_levels, "_LARGE_CELLS", 100_000)
    tracemalloc.start()
    log_density(bound, draws, bound.model.likelihoods)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * 1000 * 8
