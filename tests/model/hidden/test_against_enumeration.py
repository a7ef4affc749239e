"""Summed-out categories give the density, and the chances, that listing all their values gives."""

import numpy as np
import pytest
from scipy.special import softmax

from agreement import assert_agrees, assert_valid_stan
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.evaluation.density import log_density
from bcm.rewrites import rewrite
from hidden_models import DATA, MODELS, enumerated, log_total
from support import problem


def points_of(bound, count):
    coordinates = Coordinates(bound)
    return coordinates.constrain(np.random.default_rng(1).normal(0, 0.7, (coordinates.size, count)))[0]


@pytest.mark.parametrize("name", MODELS)
def test_the_density_in_numpy_and_in_stan(name):
    written = problem(MODELS[name], DATA).bound
    summed = rewrite(written, "laplace", literal=True).bound
    draws = points_of(summed, 3)
    listed = [log_total(written, {name: x[..., [at]] for name, x in draws.items()}) for at in range(3)]
    np.testing.assert_allclose(log_density(summed, draws).clip(-1e100), np.clip(listed, -1e100, None), rtol=1e-9)
    if name != "shifted":  # whose shift passes the least y at some points
        assert_agrees(rewrite(written, "sample").bound)


@pytest.mark.parametrize("name", MODELS)
def test_draws_of_the_categories(name):
    written, count = problem(MODELS[name], DATA).bound, 4000
    rewritten = rewrite(written, "laplace", literal=True)
    point = {
        key: x * (0.1 if name == "shifted" else 1) ** (key == "q") for key, x in points_of(rewritten.bound, 1).items()
    }
    values, heights = enumerated(written, point)
    drawn = rewritten.recover({key: np.repeat(x, count, -1) for key, x in point.items()}, np.random.default_rng(2))
    exact, sampled = (np.vstack([each[key] for key in values]) for each in (values, drawn))
    # Products of pairs, so that the dependence along a chain and between two categories is checked too.
    products = exact[:, None] * exact
    mean, square = products @ softmax(heights), products**2 @ softmax(heights)
    error = np.sqrt(np.abs(square - mean**2) / count)
    assert (np.abs(sampled @ sampled.T / count - mean) <= 4.5 * error + 10 / count).all()


@pytest.mark.cmdstan
@pytest.mark.parametrize("name", MODELS)
def test_cmdstan_reads_the_program(name, tmp_path):
    assert_valid_stan(rewrite(problem(MODELS[name], DATA).bound, "sample").bound, tmp_path)
