"""`dicar`, against the covariance that defines it: the pseudo-inverse of the map's Laplacian."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

import bcm
from bcm.errors import InputError
from bcm.model.evaluation.density import log_density
from bcm.model.evaluation.evaluate import Evaluator
from bcm.rewrites import rewrite
from support import estimates, fit, printed, problem

pytestmark = pytest.mark.filterwarnings("ignore::bcm.BcmWarning")

AREAS = ["north", "east", "south", "west", "isle", "reef", "rock"]
W = np.zeros((7, 7))
for a, b, weight in [(0, 1, 1), (1, 2, 1), (2, 3, 2), (0, 2, 1), (4, 5, 1)]:
    W[a, b] = W[b, a] = weight
COVARIANCE = np.linalg.pinv(np.diag(W.sum(axis=1)) - W)
MAP = pd.DataFrame(W, AREAS, AREAS)
ROWS = {"area": ["west", "isle", "north", "rock", "south", "west"], "y": np.array([1.1, -0.4, -0.9, 0.3, 0.2, 0.8])}
PICKS = np.eye(7)[[AREAS.index(area) for area in ROWS["area"]]]
SPEC = "y ~ dnorm(u[area], 0.5)\nu[area] ~ dicar(W, tau)\n"


def test_prior_draws_sum_to_zero_in_each_part():
    draws = bcm.prior(SPEC + "tau <- 2", ROWS | {"W": MAP}, draws=20_000).draws()
    u = draws[[f"u[{area}]" for area in AREAS]].to_numpy()
    np.testing.assert_allclose([u[:, :4].sum(axis=1), u[:, 4:6].sum(axis=1), u[:, 6]], 0, atol=1e-12)
    np.testing.assert_allclose(np.cov(u.T), 4 * COVARIANCE, atol=0.05)


def test_the_density_is_normalised_on_its_subspace():
    bound = problem(SPEC + "tau <- 0.7", ROWS | {"W": MAP}).bound
    ((name, prior),) = bound.model.priors.items()
    draws = {name: np.random.default_rng(1).normal(size=(4, 3))}
    expected = multivariate_normal(cov=0.49 * COVARIANCE, allow_singular=True)
    u = Evaluator(bound, draws)(bound.model.ref("u"))
    np.testing.assert_allclose(log_density(bound, draws, [prior]), expected.logpdf(u.T))


def test_pairs_of_neighbours_keep_the_density(monkeypatch):
    monkeypatch.setattr("bcm.rewrites.neighbours.FEWEST_AREAS", 1)
    bound = rewrite(problem(SPEC + "tau <- 0.7", ROWS | {"W": MAP}).bound, "sample").bound
    ((name, prior),) = bound.model.priors.items()
    z, same_part = np.random.default_rng(1).normal(size=(7, 3)), np.eye(7) - COVARIANCE @ np.linalg.pinv(COVARIANCE)
    expected = multivariate_normal(cov=COVARIANCE + same_part).logpdf(z.T)
    np.testing.assert_allclose(log_density(bound, {name: z}, [prior]), expected)


@pytest.mark.parametrize("fewest", [1, 200])
def test_the_posterior_matches_quadrature(fewest, engine_or_slow, monkeypatch):
    monkeypatch.setattr("bcm.rewrites.neighbours.FEWEST_AREAS", fewest)
    taus = np.linspace(0.001, 6, 2000)
    spreads = [tau**2 * PICKS @ COVARIANCE @ PICKS.T + 0.25 * np.eye(6) for tau in taus]
    weights = np.array([multivariate_normal(cov=each).pdf(ROWS["y"]) for each in spreads]) * np.exp(-(taus**2) / 2)
    means = [
        t**2 * COVARIANCE @ PICKS.T @ np.linalg.solve(each, ROWS["y"]) for t, each in zip(taus, spreads, strict=True)
    ]
    fitted = fit(SPEC + "tau ~ dnorm(0, 1)", ROWS | {"W": MAP}, engine=engine_or_slow)
    assert not fitted.doubts
    assert ("icar_lpdf" in fitted.stan) == (fewest == 1)
    expected = np.average(np.column_stack([means, taus]), 0, weights)
    np.testing.assert_allclose(estimates(fitted).loc[[*(f"u[{a}]" for a in AREAS), "tau"], "mean"], expected, atol=0.04)


def test_a_saved_fit_predicts_an_area_without_rows(run):
    MAP.to_csv("map.csv")
    pd.DataFrame(ROWS).to_csv("d.csv", index=False)
    Path("m.bcm").write_text('data("d.csv", W = "map.csv")\n' + SPEC + "tau ~ dlnorm(0, 0.2)")
    table = printed(run("fit m.bcm --method laplace --format csv")).set_index("parameter")
    east = printed(run("link m --at area=east --format csv"))
    assert east["mean"][0] == pytest.approx(table.loc["u[east]", "mean"])
    assert "no values for the new" in run("link m --at area=atlantis --new-levels draw", 2).stderr


@pytest.mark.parametrize(
    ("spec", "matrix", "message"),
    [
        (SPEC, MAP * np.arange(1, 8), "must be symmetric"),
        (SPEC, -MAP, "positive weight"),
        (SPEC, 0 * MAP, "no two areas"),
        (SPEC, MAP.iloc[1:, 1:], "north"),
        (SPEC, MAP.iloc[1:], "square matrix"),
        (SPEC.replace("tau)", "tau) & T[0, ]"), MAP, "one index and nothing more"),
        ("y ~ dicar(W, tau)\n", MAP, "a prior for the effects"),
    ],
)
def test_what_is_no_map_is_refused(spec, matrix, message):
    with pytest.raises(InputError, match=message):
        problem(spec + "tau ~ dexp(1)", ROWS | {"W": matrix})
