import numpy as np
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose

from bcm.engines.convergence import QUANTITIES_PER_BATCH, convergence


def test_it_agrees_with_arviz_over_several_batches():
    count = 2 * QUANTITIES_PER_BATCH + 3
    draws = np.random.default_rng(1).normal(size=(count, 4, 1000))
    for step in range(1, 1000):
        draws[..., step] += np.linspace(0, 0.9, count)[:, None] * draws[..., step - 1]
    draws[5, 0] += 1
    ess_bulk, ess_tail, rhat = convergence(draws)
    assert_allclose(ess_bulk, array_stats.ess(draws, method="bulk"), rtol=0.02)
    assert_allclose(ess_tail, array_stats.ess(draws, method="tail", prob=(0.05, 0.95)), rtol=0.02)
    assert_allclose(rhat, array_stats.rhat(draws), rtol=1e-6)


def test_constant_and_infinite_quantities_spoil_only_themselves():
    draws = np.random.default_rng(1).normal(size=(3, 2, 100))
    draws[0], draws[1, 0, 0] = 1, np.inf
    assert np.isnan(convergence(draws)).tolist() == [[True, True, False]] * 3


def test_too_few_draws_or_quantities_are_no_error():
    assert np.isnan(convergence(np.arange(4.0).reshape(1, 4, 1))).all()
    assert np.shape(convergence(np.empty((0, 4, 100)))) == (3, 0)
