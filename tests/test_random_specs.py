"""Any valid spec renders, builds, agrees with its density, and works in link, sim and compare."""

import warnings

import numpy as np
import pytest

import bcm
from agreement import assert_agrees, assert_valid_stan
from bcm.inference.posterior import Fit
from bcm.inference.settings import Settings
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.evaluation.density import log_density
from bcm.rewrites import rewrite
from random_specs import RandomSpec
from support import problem

QUICK, THOROUGH = range(40), range(40, 1500)
SEEDS = [*QUICK, *(pytest.param(seed, marks=pytest.mark.slow) for seed in THOROUGH)]


def fitted_anywhere(prepared):
    """Predictions and scores ask for draws, and not that they be the posterior's."""
    coordinates = Coordinates(prepared.bound)
    draws, _ = coordinates.constrain(np.random.default_rng(0).normal(0, 0.05, (coordinates.size, 100)))
    return bcm.Fitted(Fit(prepared, Settings(method="sample", chains=1, draws=100), draws))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_spec_works_throughout(seed):
    spec = RandomSpec(seed)
    print(spec.text)
    prepared = problem(spec.text, spec.data)
    for literal in (True, False):
        assert_agrees(rewrite(prepared.bound, "sample", literal).bound, gradient_tolerance=1e-3)
    fitted = fitted_anywhere(prepared)
    with warnings.catch_warnings(action="ignore", category=bcm.BcmWarning):
        for predict in (fitted.link, fitted.sim):
            for table in (predict(), predict(newdata={name: values[5:8] for name, values in spec.data.items()})):
                assert len(table) and np.isfinite(table[["mean", "lower", "upper"]]).all(axis=None)
        for outcome in spec.outcomes:
            assert np.isfinite(bcm.compare(fitted, outcome=outcome, criterion="waic").score).all()
        assert np.isfinite(bcm.prior(spec.text, spec.data, draws=20).precis()["mean"]).all()


@pytest.mark.parametrize("seed", QUICK[:15])
def test_the_order_of_lines_changes_nothing(seed):
    spec = RandomSpec(seed)
    forward, backward = (problem("\n".join(lines), spec.data) for lines in (spec.lines, spec.lines[::-1]))
    draws = fitted_anywhere(forward).fit.draws
    np.testing.assert_allclose(log_density(backward.bound, draws), log_density(forward.bound, draws))


@pytest.mark.cmdstan
@pytest.mark.parametrize("seeds", [QUICK[:20], pytest.param(THOROUGH[:500], marks=pytest.mark.slow)], ids=len)
def test_cmdstan_accepts_the_programs_too(seeds, tmp_path):
    for spec in map(RandomSpec, seeds):
        bound = problem(spec.text, spec.data).bound
        for literal in (True, False):
            assert_valid_stan(rewrite(bound, "sample", literal).bound, tmp_path)
