"""Non-centring is a change of variables, whatever the guide says."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bcm.codegen.program import stan_program
from bcm.inference.sampling.guides import blank_guides, guides_near, piloted_guides
from bcm.inference.settings import Settings
from bcm.inference.starts import chain_starts
from bcm.inference.target import open_target
from bcm.model.evaluation.coordinates import Coordinates
from bcm.rewrites import rewrite
from bcm.rewrites.guided import Guide
from support import estimates, fit, problem

CORRELATED = "s ~ dexp(1); Rho ~ dlkjcorr(2)"
EFFECTS = [
    "a[g]; a[g] ~ dnorm(0, s); s ~ dexp(1)",
    "a[g] * x; a[g] ~ dnorm(m, exp(s)); c(m, s) ~ dnorm(0, 1)",
    "a[g]; a[g] ~ dnorm(m * level, s * level); m ~ dnorm(0, 1); s ~ dexp(1)",
    "a[g] + b[g] * x; a[g] ~ dnorm(0, s); b[g] ~ dnorm(a[g], s); s ~ dexp(1)",
    f"a[g] + b[g] * x; c(a, b)[g] ~ multi_normal(c(m, 2), Rho, s); m ~ dnorm(0, 1); {CORRELATED}",
    f"a[g] + b[g] * x; c(a, b)[g] ~ multi_normal(cbind(m * level, m), Rho, s); m ~ dnorm(0, 1); {CORRELATED}",
    f"v[g, 1] + v[g, 3] * x; vector[3]:v[g] ~ multi_normal(m, Rho, s); vector[3]:m ~ dnorm(0, 1); {CORRELATED}",
    f"v[g, k]; vector[4]:v[g] ~ multi_normal(0, Rho, s); {CORRELATED}",
]


def table(rows=24, levels=3):
    rng, g = np.random.default_rng(0), np.arange(rows) % levels + 1
    x, y = rng.normal(size=(2, rows))
    return {"g": g, "level": g / 2, "k": np.arange(rows) % 4 + 1, "x": x, "y": y, "hit": rng.integers(0, 2, rows)}


def arbitrary(blank, rng):
    root = rng.normal(size=blank.precision.shape)
    return Guide(root @ root.swapaxes(1, 2), rng.normal(size=blank.pull.shape))


@pytest.mark.parametrize("is_guided", [False, True])
@pytest.mark.parametrize("effects", EFFECTS)
def test_the_density_is_the_literal_one_times_the_jacobian(effects, is_guided):
    bound, rng = problem(f"hit ~ dbern(p); logit(p) <- {effects}", table()).bound, np.random.default_rng(1)
    blanks = blank_guides(bound)
    assert blanks
    guides = {name: arbitrary(blank, rng) for name, blank in blanks.items() if is_guided}
    literal, rewritten = Coordinates(bound), rewrite(bound, "sample", guides=guides)
    points, steps = rng.uniform(-1, 1, (literal.size, 4)), 1e-5 * np.eye(literal.size)
    with open_target(rewritten, "embedded") as target:
        target.check_density(points)

    def as_written(points):
        return literal.unconstrain(rewritten.recover(target.coordinates.constrain(points)[0], rng))

    jacobians = [(as_written(at[:, None] + steps) - as_written(at[:, None] - steps)) / 2e-5 for at in points.T]
    expected = literal.log_density(as_written(points)) + np.linalg.slogdet(jacobians)[1]
    assert_allclose(target.coordinates.log_density(points), expected, atol=1e-6)


def test_the_program_does_not_depend_on_the_guide():
    bound = problem(f"hit ~ dbern(p); logit(p) <- {EFFECTS[4]}", table()).bound
    blanks = blank_guides(bound)
    guides = {name: arbitrary(blank, np.random.default_rng(0)) for name, blank in blanks.items()}
    first, second = (stan_program(rewrite(bound, "sample", guides=each).bound).code for each in (blanks, guides))
    assert first == second


def test_the_guide_of_a_gaussian_likelihood_is_its_normal_equations():
    data, rng = table(), np.random.default_rng(0)
    bound = problem(f"y ~ dnorm(mu, 2); mu <- {EFFECTS[4]}", data).bound
    coordinates = Coordinates(bound)
    draws = coordinates.constrain(rng.normal(size=(coordinates.size, 20)))[0]
    (guide,) = guides_near(bound, draws, blank_guides(bound)).values()
    for level in range(3):
        rows = data["g"] == level + 1
        design = np.column_stack([np.ones(rows.sum()), data["x"][rows]])
        assert_allclose(guide.precision[level], design.T @ design / 4, atol=1e-9)
        assert_allclose(guide.pull[level], design.T @ data["y"][rows] / 4, atol=1e-9)


@pytest.mark.parametrize("values", [np.zeros((3, 20)), 50 + np.random.default_rng(0).normal(size=(3, 20))])
def test_a_stuck_or_stray_pilot_run_still_gives_a_usable_guide(values):
    bound = problem(f"y ~ dstudent(2, mu, 1); mu <- {EFFECTS[0]}", table()).bound
    guide = guides_near(bound, {"a": values, "s": np.ones(20)}, ["a"])["a"]
    assert np.isfinite(guide.pull).all() and (guide.precision >= 0).all()


def test_rows_that_have_two_levels_of_an_effect_give_it_no_guide():
    spec = "hit ~ dbern(p); logit(p) <- a[g] - a[k]; vector[4]:a ~ dnorm(0, s); s ~ dexp(1)"
    assert not blank_guides(problem(spec, table()).bound)


def test_a_guided_scale_mixes_as_well_as_independent_draws_nearly_would():
    rng, g = np.random.default_rng(0), np.repeat(np.arange(1, 41), 4)
    data = {"g": g, "y": rng.poisson(np.exp(rng.normal(0.5, 0.4, 40))[g - 1])}
    fitted = fit("y ~ dpois(exp(a[g])); a[g] ~ dnorm(m, s); m ~ dnorm(0, 1); s ~ dexp(1)", data, method="sample")
    assert "after a pilot run" in fitted.fit.history[-1]
    assert estimates(fitted).loc["s", "ess_bulk"] > 2000


UNSCALED = "y ~ dpois(exp(a[g] + b * age)); b ~ dnorm(0, 1); a[g] ~ dnorm(m, s); m ~ dnorm(0, 5); s ~ dexp(1)"


def ages():
    rng = np.random.default_rng(0)
    return {"g": np.arange(60) % 12 + 1, "age": rng.normal(50, 15, 60), "y": rng.poisson(3, 60)}


def test_a_pilot_run_that_does_not_settle_gives_no_guide():
    """A count of about 3 in each of five rows has a precision of about 15 on the log scale."""
    bound = problem(UNSCALED, ages()).bound
    with open_target(rewrite(bound, "sample"), "embedded") as target:

        def starts(count, rng):
            return chain_starts(target, count, {}, rng)

        found = [piloted_guides(target, bound, ["a"], Settings("sample", seed=seed), starts) for seed in range(20)]
    assert 0 < sum(map(bool, found)) < 20
    assert all(5 < np.median(guides["a"].precision) < 45 for guides in found if guides)


def test_a_guide_that_breaks_the_run_is_dropped(monkeypatch):
    wild = {"a": Guide(np.ones((12, 1, 1)), np.full((12, 1), 1e70))}
    monkeypatch.setattr("bcm.inference.sampling.sampler.piloted_guides", lambda *_: wild)
    fitted = fit(UNSCALED, ages(), method="sample", engine="embedded")
    assert not fitted.doubts and "pilot" not in fitted.fit.history[-1]


def test_an_effect_whose_index_is_imputed_is_non_centred():
    data = table(rows=60) | {"g": np.where(np.arange(60) % 13, np.arange(60) % 3 + 1, np.nan)}
    spec = f"hit ~ dbern(p); logit(p) <- {EFFECTS[0]}; g ~ dcategorical(q); simplex[3]:q ~ ddirichlet(2)"
    fitted = fit(spec, data, method="sample")
    assert "non-centring for a" in fitted.fit.history and not fitted.doubts
