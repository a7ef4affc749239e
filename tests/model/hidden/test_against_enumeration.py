"""Summed-out categories give the density, and the chances, that listing all their values gives."""

import numpy as np
import pytest
from scipy.special import softmax

from agreement import assert_agrees, assert_valid_stan
from bcm.model.evaluation.density import log_density
from bcm.model.evaluation.simulate import complete_draws
from bcm.rewrites import rewrite
from hidden_models import DATA, MODELS, enumerated, fit_at_points, log_total, one_draw, points_of
from support import fit as fitted
from support import problem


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


@pytest.mark.parametrize("name", ["three", "0 or 1", "occupancy", "abundance", "change point", "chains", "one way"])
def test_chances(name):
    fit = fit_at_points(MODELS[name])
    (category,) = fit.bound.model.hidden
    values, heights = enumerated(fit.bound, one_draw(fit, 2))
    labels = [1] if name in ("0 or 1", "occupancy") else list(map(int, fit.axes(category.name)[-1][1]))
    listed = np.stack([(values[category.name] == label) @ softmax(heights) for label in labels], axis=-1)
    np.testing.assert_allclose(fit.elements([category.name])[1][:, 2], listed.ravel(), atol=1e-10)


@pytest.mark.parametrize("name", ["chains", "one way"])
def test_prior_draws_of_a_chain(name):
    fit, count = fit_at_points(MODELS[name]), 8000
    point = one_draw(fit, 0)
    values, heights = enumerated(fit.bound, point, [fit.bound.model.priors["z"]])
    repeated = {key: np.repeat(x, count, -1) for key, x in point.items()}
    drawn = complete_draws(fit.bound, repeated, np.random.default_rng(0), count)["z"] - 1
    exact = values["z"] - 1
    np.testing.assert_allclose(drawn @ drawn.T / count, exact * np.exp(heights) @ exact.T, atol=0.025)


def test_a_weight_is_so_many_rows():
    weighted = problem(MODELS["normal"] + " & weights(rating)", DATA).bound
    repeated = problem(MODELS["normal"], DATA.loc[DATA.index.repeat(DATA.rating)]).bound
    first, second = (rewrite(bound, "sample").bound for bound in (weighted, repeated))
    np.testing.assert_allclose(log_density(first, points_of(first, 3)), log_density(second, points_of(first, 3)))
    assert_agrees(first)


@pytest.mark.parametrize(
    "lines",
    ["y ~ dpois(ifelse(z == 1, 1, m))\nz[i] ~ dbern(0.3)", "y ~ dpois(ifelse(t < k, 1, m))\nk ~ dbinom(6, 0.5)"],
)
def test_a_missing_outcome_is_a_row_less_where_a_category_is_compared(lines):
    spec, y, t = lines + "\nm ~ dunif(2, 10)", np.array([0, 1, np.nan, 7, 4, 6]), np.arange(1, 7)
    gapped, fewer = (fitted(spec, {"y": y[at], "t": t[at]}, method="optimize") for at in (t > 0, t != 3))
    assert gapped.draws()["m"].item() == pytest.approx(fewer.draws()["m"].item(), rel=1e-4)


@pytest.mark.cmdstan
@pytest.mark.parametrize("name", MODELS)
def test_cmdstan_reads_the_program(name, tmp_path):
    assert_valid_stan(rewrite(problem(MODELS[name], DATA).bound, "sample").bound, tmp_path)
