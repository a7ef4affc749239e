"""What the search costs on multilevel models and long series, in gradients, and what it must still find there."""

import numpy as np
import pytest

from bcm.engines.embedded import EmbeddedSession
from bcm.inference.modes.newton import MAX_STEPS
from bcm.inference.modes.search import survey
from bcm.inference.settings import Settings
from bcm.inference.target import open_target
from bcm.rewrites import rewrite
from support import problem

POOLED = "a[g] ~ dnorm(0, tau); tau ~ dexp(1)"


def surveyed(spec, data, seed=1):
    bound = problem(spec, data).bound
    with open_target(rewrite(bound, "sample"), "embedded", bound) as target:
        found = survey(target, Settings(seed=seed))
        points = np.column_stack([mode.point for mode in found.masses.modes])
        return target.coordinates.constrain(points)[0]


@pytest.mark.parametrize("seed", [1, 2])
def test_ridges_are_not_crawled_along_and_make_no_modes(monkeypatch, seed):
    counts, gradients = [], EmbeddedSession.gradients
    monkeypatch.setattr(EmbeddedSession, "gradients", lambda s, at: counts.append(len(at)) or gradients(s, at))
    rng, g = np.random.default_rng(0), np.arange(200) % 20
    y = 300 + rng.normal(0, 30, 20)[g] + 10 * rng.standard_t(5, 200)
    spec = "y ~ dstudent(5, m + a[g], s); m ~ dstudent(3, 300, 60); a[g] ~ dnorm(0, tau); c(s, tau) ~ dexp(0.02)"
    assert surveyed(spec, {"y": y, "g": g + 1}, seed)["m"].size == 1
    assert sum(counts) < 2 * 23 * MAX_STEPS  # what one Newton climb that never ends takes, in 23 coordinates


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_both_slopes_of_a_cross_are_found_beside_pooled_effects(seed):
    rng, g = np.random.default_rng(0), np.arange(60) % 10
    x = rng.uniform(1, 3, 60) * rng.choice([-1, 1], 60)
    y = rng.normal(0, 0.5, 10)[g] + 3 * x + rng.normal(0, 0.2, 60)
    data = {"x": np.append(x, -x), "y": np.tile(y, 2), "g": np.tile(g, 2) + 1}
    slopes = surveyed(f"y ~ dcauchy(a[g] + b * x, 0.2); b ~ dnorm(0, 5); {POOLED}", data, seed)["b"]
    assert set(np.round(slopes.ravel())) == {-3, 3}


@pytest.mark.parametrize(("rows", "climbs"), [(100, 5), (20_000, 3)])
def test_a_costly_model_leaves_out_starts_once_the_others_agree(monkeypatch, rows, climbs):
    starts, optimize = [], EmbeddedSession.optimize
    monkeypatch.setattr(EmbeddedSession, "optimize", lambda s, start: starts.append(start) or optimize(s, start))
    monkeypatch.setattr("bcm.inference.modes.search.explore", lambda *_: 1)  # which has climbs of its own
    x, noise = np.random.default_rng(0).normal(size=(2, rows))
    slope = surveyed("y ~ dlogis(b * x, s); b ~ dnorm(0, 5); s ~ dexp(1)", {"x": x, "y": 2 * x + noise})["b"]
    assert len(starts) == climbs and slope.item() == pytest.approx(2, abs=4 / np.sqrt(rows))


def test_a_concave_density_is_climbed_no_more_once_its_mode_is_found(monkeypatch):
    counts, gradients = [], EmbeddedSession.gradients
    monkeypatch.setattr(EmbeddedSession, "gradients", lambda s, at: counts.append(len(at)) or gradients(s, at))
    g = np.arange(400) % 40
    y = np.random.default_rng(0).poisson(20, 400)
    found = surveyed("y ~ dpois(exp(a[g])); a[g] ~ dnorm(0, 70)", {"y": y, "g": g + 1})["a"]
    np.testing.assert_allclose(found.ravel(), np.log(y.reshape(10, 40).mean(axis=0)), atol=1e-4)
    assert sum(counts) < 2 * 40 * 10  # ten Newton steps
