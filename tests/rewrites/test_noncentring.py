"""Non-centring is a change of variables, whatever the guide says."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bcm.codegen.program import stan_program
from bcm.inference.sampling.pilot import Guider
from bcm.inference.target import open_target
from bcm.model.evaluation.coordinates import Coordinates
from bcm.rewrites import rewrite
from bcm.rewrites.noncentre import noncentre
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
    "v[g, 1] + v[g, 2] * x; vector[2]:v[g] ~ dnorm(0, s); s ~ dexp(1)",
    "m + a[g]; a[g] ~ dstudent(3, 0, s); s ~ dexp(1); m ~ dunif(-3, 3)",
    "a[g] - a[k]; vector[4]:a ~ dnorm(0, s); s ~ dexp(1)",
    "m + v[g, 1] + v[k, 2] + d[inner]; matrix[4, 2]:v ~ multi_normal(0, Rho, s); d[inner] ~ dnorm(0, 2 * s[1]); "
    f"m ~ dnorm(0, 1); {CORRELATED}",
    "b[k] + m * x + a[g]; a[g] ~ dnorm(0, s); b[k] ~ dnorm(0, 1); m ~ dnorm(0, 1) & T[0, ]; s ~ dexp(1)",
    "m + a[g] + b[inner]; a[g] ~ dnorm(0, s); b[inner] ~ dnorm(0, s); m ~ dnorm(0, 1); s ~ dexp(1)",
    "b[inner]; b[inner] ~ dnorm(a[g], s); a[g] ~ dnorm(m, s); m ~ dnorm(0, 1); s ~ dexp(1)",
    "m + smooth_basis(x, k = 6) %*% w; w ~ dnorm(m, s); m ~ dnorm(0, 1); s ~ dexp(1)",
]
CROSSED = "m + c * x + a[g] + b[k]; a[g] ~ dnorm(0, s); b[k] ~ dnorm(0, s); s ~ dexp(1); m ~ dnorm(0, 1); c ~ "


def table(rows=24, levels=3):
    rng, g = np.random.default_rng(0), np.arange(rows) % levels + 1
    x, y = rng.normal(size=(2, rows))
    indexes = {
        "g": g,
        "k": np.arange(rows) % 4 + 1,
        "inner": np.arange(rows) % (2 * levels) + 1,
        "row": np.arange(rows),
    }
    return indexes | {"level": g / 2, "x": x, "y": y, "hit": rng.integers(0, 2, rows)}


def guided(bound, rng, **held):
    """By the likelihood's shape at arbitrary points."""
    plain = rewrite(bound, "sample")
    coordinates = Coordinates(plain.centred)
    draws = coordinates.constrain(rng.normal(0, 0.5, (coordinates.size, 12)))[0]
    with open_target(plain, "embedded", bound) as target:
        guidance = Guider(target).near(draws | {name: np.full(12, value) for name, value in held.items()}, rng)
    assert guidance.guides
    return plain.with_noncentring(noncentre(plain.centred, (), guidance))


def jacobians(function, points):
    steps = 1e-5 * np.eye(len(points))
    return np.array([(function(at[:, None] + steps) - function(at[:, None] - steps)) / 2e-5 for at in points.T])


@pytest.mark.parametrize("is_guided", [False, True])
@pytest.mark.parametrize("effects", EFFECTS)
def test_the_density_is_the_literal_one_times_the_jacobian(effects, is_guided):
    bound, rng = problem(f"hit ~ dbern(p); logit(p) <- {effects}", table()).bound, np.random.default_rng(1)
    literal, rewritten = Coordinates(bound), guided(bound, rng) if is_guided else rewrite(bound, "sample")
    points = rng.uniform(-1, 1, (literal.size, 4))
    with open_target(rewritten, "embedded") as target:
        target.check_density(points)

    def as_written(points):
        return literal.unconstrain(rewritten.recover(target.coordinates.constrain(points)[0], rng))

    expected = literal.log_density(as_written(points)) + np.linalg.slogdet(jacobians(as_written, points))[1]
    assert_allclose(target.coordinates.log_density(points), expected, atol=1e-6)


def given_the_scale(bound, scale):
    """The log integral and the precision of a density that is Gaussian in all but `s`."""
    coordinates = Coordinates(bound)
    others, origin = ~coordinates.mask(["s"]), np.where(coordinates.mask(["s"]), np.log(scale), 0)[:, None]
    units = np.eye(coordinates.size)[:, others]
    middle, up, down = (coordinates.log_density(origin + step) for step in (0, units, -units))
    pairs = np.array([coordinates.log_density(origin + units + each[:, None]) for each in units.T])
    precision, slope = up + up[:, None] - pairs - middle, (up - down) / 2
    peak = middle + slope @ np.linalg.solve(precision, slope) / 2
    return peak - np.linalg.slogdet(precision / (2 * np.pi))[1] / 2, precision


GAUSSIAN = [
    "m + cbind(x, x + 1, x^2) %*% w; w ~ dnorm(0, s); m ~ dnorm(0, 10); s ~ dexp(1)",
    "m + c * x + a[g]; a[g] ~ dnorm(0, s); c(m, c) ~ dnorm(0, 10); s ~ dexp(1)",
    "m + a[g] + b[inner]; a[g] ~ dnorm(0, s); b[inner] ~ dnorm(0, s); m ~ dnorm(0, 10); s ~ dexp(1)",
    "b[inner]; b[inner] ~ dnorm(a[g], s); a[g] ~ dnorm(m, s); m ~ dnorm(0, 10); s ~ dexp(1)",
    "a[g] + b[g] * (x + 9); a[g] ~ dnorm(m, s); b[g] ~ dnorm(c, s); c(m, c) ~ dnorm(0, 10); s ~ dexp(1)",
    "m + a[g] + b[k]; a[g] ~ dnorm(0, s); b[k] ~ dnorm(0, s); m ~ dnorm(0, 100); s ~ dexp(1)",
    "m + a[g] + b[k] + c[row]; a[g] ~ dnorm(0, s); b[k] ~ dnorm(0, s); c[row] ~ dnorm(0, s / 20); "
    "m ~ dnorm(0, 100); s ~ dexp(1)",
]


@pytest.mark.parametrize("effects", GAUSSIAN)
def test_guidance_keeps_the_evidence_and_leaves_a_standard_normal(effects):
    """Exactly so for nested effects, and for crossed ones in a balanced design under a wide prior."""
    bound = problem(f"y ~ dnorm(mu, 0.1) & weights(level); mu <- {effects}", table()).bound
    rewritten = guided(bound, np.random.default_rng(0), s=1.5).bound
    for scale in (0.01, 1.5):
        (evidence, precision), (expected, literal) = given_the_scale(rewritten, scale), given_the_scale(bound, scale)
        assert evidence == pytest.approx(expected, abs=1e-3)
    assert np.linalg.cond(literal) > 100
    assert_allclose(precision, np.eye(len(precision)), atol=0.02)


@pytest.mark.parametrize("prior", ["dnorm(0, 1)", "dunif(-2, 2)"])
def test_the_program_does_not_depend_on_the_guidance(prior):
    bound = problem(f"hit ~ dbern(p); logit(p) <- {CROSSED}{prior}", table()).bound
    first, second = (stan_program(guided(bound, np.random.default_rng(seed)).bound) for seed in (1, 2))
    assert first.code == second.code and not np.array_equal(first.data["a_pull"], second.data["a_pull"])


@pytest.mark.cmdstan
@pytest.mark.slow
def test_cmdstan_runs_the_guided_program():
    spec = f"hit ~ dbern(p); logit(p) <- {EFFECTS[4].replace('b[g] * x;', 'b[g] * x + c * x + e[k];')}"
    fitted = fit(f"{spec}; e[k] ~ dnorm(0, t); t ~ dexp(1); c ~ dunif(-2, 2)", table(rows=60), engine="cmdstan")
    assert "after a pilot run" in fitted.fit.history[-1] and "CmdStan" in fitted.fit.engine and not fitted.doubts


def test_crossed_effects_have_the_literal_posterior():
    spec, data = f"y ~ dstudent(30, mu, 0.3); mu <- {CROSSED}dunif(-2, 2)", table(rows=90, levels=7)
    data["y"] = data["y"] / 3 + np.sin(data["g"]) + np.cos(2 * data["k"])
    fitted, literal = fit(spec, data, draws=2000, sampler="nuts"), estimates(fit(spec, data, literal=True, draws=4000))
    assert "after a pilot run" in fitted.fit.history[-1]
    errors = literal["sd"] * np.sqrt(1 / literal["ess_bulk"] + 1 / estimates(fitted)["ess_bulk"])
    assert (abs(estimates(fitted)["mean"] - literal["mean"]) < 4 * errors).all()
    assert_allclose(estimates(fitted)["sd"], literal["sd"], rtol=0.12)


def test_a_guided_scale_mixes_as_well_as_independent_draws_nearly_would():
    rng, g = np.random.default_rng(0), np.repeat(np.arange(1, 41), 4)
    data = {"g": g, "y": rng.poisson(np.exp(rng.normal(0.5, 0.4, 40))[g - 1])}
    fitted = fit("y ~ dpois(exp(a[g])); a[g] ~ dnorm(m, s); m ~ dnorm(0, 1); s ~ dexp(1)", data, sampler="nuts")
    assert "after a pilot run" in fitted.fit.history[-1]
    assert estimates(fitted).loc["s", "ess_bulk"] > 2000


UNSCALED = "y ~ dpois(exp(a[g] + b * age)); b ~ dnorm(0, 1); a[g] ~ dnorm(m, s); m ~ dnorm(0, 5); s ~ dexp(1)"


def ages():
    rng = np.random.default_rng(0)
    return {"g": np.arange(60) % 12 + 1, "age": rng.normal(50, 15, 60), "y": rng.poisson(3, 60)}


@pytest.mark.parametrize("seed", range(4))
def test_a_pilot_run_settles_though_a_predictor_is_unscaled(seed):
    fitted = fit(UNSCALED, ages(), seed=seed, sampler="nuts")
    assert not fitted.doubts and "pilot" in fitted.fit.history[-1]


def test_a_pilot_run_reaches_an_intercept_far_from_the_origin():
    data = table(rows=60, levels=6)
    spec = "y ~ dnorm(m + a[g], 1); a[g] ~ dnorm(0, s); s ~ dexp(1); m ~ dnorm(5e7, 100)"
    fitted = fit(spec, data | {"y": data["y"] + 5e7}, sampler="nuts")
    assert not fitted.doubts and fitted.draws()["m"].mean() == pytest.approx(5e7 + data["y"].mean(), abs=0.03)


def test_guidance_that_breaks_the_run_is_dropped(monkeypatch):
    near = Guider.near

    def wild(*arguments):
        guidance = near(*arguments)
        return guidance._replace(guides={"a": guidance.guides["a"]._replace(pull=np.full((12, 1), 1e70))})

    monkeypatch.setattr(Guider, "near", wild)
    fitted = fit(UNSCALED, ages(), sampler="nuts", engine="embedded")
    assert not fitted.doubts and "pilot" not in fitted.fit.history[-1]


def test_an_effect_whose_index_is_imputed_is_non_centred():
    data = table(rows=60) | {"g": np.where(np.arange(60) % 13, np.arange(60) % 3 + 1, np.nan)}
    spec = f"hit ~ dbern(p); logit(p) <- {EFFECTS[0]}; g ~ dcategorical(q); simplex[3]:q ~ ddirichlet(2)"
    fitted = fit(spec, data, sampler="nuts")
    assert "non-centring for a" in fitted.fit.history and not fitted.doubts
