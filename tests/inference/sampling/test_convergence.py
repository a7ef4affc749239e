import numpy as np
import pytest
import stanli
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose

from bcm.inference.sampling.convergence import convergence


def chains(count, length):
    """From antithetic to sticky, with ties as a sampler's rejections make them, and two that disagree."""
    rng = np.random.default_rng(1)
    draws, stays = rng.normal(size=(70, count, length)), rng.uniform(size=(70, count, length)) < 0.1
    for step in range(1, length):
        draws[..., step] += np.linspace(-0.8, 0.99, 70)[:, None] * draws[..., step - 1]
        draws[..., step] = np.where(stays[..., step], draws[..., step - 1], draws[..., step])
    draws[5, 0] += 1
    draws[6, 0] *= 3
    return draws


@pytest.mark.parametrize(("count", "length"), [(4, 1000), (2, 500), (3, 64)])
def test_it_agrees_with_arviz(count, length):
    draws = chains(count, length)
    ess_bulk, ess_tail, rhat = convergence(draws)
    assert_allclose(ess_bulk, array_stats.ess(draws, method="bulk"), rtol=1e-6)
    assert_allclose(ess_tail, array_stats.ess(draws, method="tail", prob=(0.05, 0.95)), rtol=0.02)
    assert_allclose(rhat, array_stats.rhat(draws), rtol=1e-6)


@pytest.mark.parametrize(("count", "length"), [(4, 1000), (1, 1000), (4, 999)])
def test_it_agrees_with_stan(count, length):
    draws = chains(count, length)
    names = [f"q{index}" for index in range(len(draws))]
    stan = stanli.Fit(names, np.moveaxis(draws, 0, -1), sampler_stats=None, max_depth=0, seed=0).summary()
    ess_bulk, _, rhat = convergence(draws)
    assert_allclose(ess_bulk, stan.ess_bulk, rtol=0.02)
    assert_allclose(rhat, stan.r_hat, rtol=1e-4)


def test_chains_that_are_stuck_apart_do_not_pass():
    ess_bulk, _, rhat = convergence(np.broadcast_to(np.arange(4.0)[:, None], (1, 4, 1000)))
    assert not (rhat < 1.05).any() and not (ess_bulk > 100).any()


def test_constant_and_infinite_quantities_spoil_only_themselves():
    draws = np.random.default_rng(1).normal(size=(3, 2, 100))
    draws[0], draws[1, 0, 0] = 1, np.inf
    assert np.isnan(convergence(draws)).tolist() == [[True, True, False]] * 3


def test_too_few_draws_or_quantities_are_no_error():
    assert np.isnan(convergence(np.arange(4.0).reshape(1, 4, 1))).all()
    assert np.shape(convergence(np.empty((0, 4, 100)))) == (3, 0)
