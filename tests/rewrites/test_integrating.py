"""Gaussian effects are integrated out exactly, however the mean is spelt."""

import numpy as np
import pytest
from scipy import optimize, stats

from bcm.errors import InputError
from bcm.inference.target import open_target
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.evaluation.density import log_density
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.evaluation.simulate import complete_draws
from bcm.model.integration.effects import Integration, integrations
from bcm.model.integration.missing_cells import settle_missing
from bcm.rewrites import rewrite
from support import estimates, fit, problem

_RNG = np.random.default_rng(5)
N = 36
DATA = {
    "g": np.arange(N) % 6,
    "h": _RNG.integers(0, 4, N),
    "x": _RNG.normal(size=N),
    "w": _RNG.uniform(0.5, 2, N),
    "y": _RNG.normal(size=N) + np.arange(N) % 6 / 2,
}
DATA |= {"region": DATA["g"] // 2, "place": DATA["g"] * 0.4}
COMMON = "y ~ dnorm(mu, sigma)\nsigma ~ dexp(1)\nm ~ dnorm(0, 1)\ntau ~ dexp(1)\n"
CORRELATED = "Rho ~ dlkjcorr(2)\nvector[2]:s ~ dexp(tau)\n"
SPELLINGS = {
    "intercepts": "mu <- a[g]\na[g] ~ dnorm(m, tau)",
    "by hand": "mu <- m + tau * x * z[g] - x / 2\nz[g] ~ dnorm(0, 1)",
    "by hand, by level": "mu <- a[g] * 2\na <- m + z * tau\nz[g] ~ dnorm(0, 1)",
    "slopes": "mu <- m * x + a[g] - b[g] * x\na[g] ~ dnorm(0, tau)\nb[g] ~ dnorm(1, 2 * tau)",
    "crossed": "mu <- a[g] + b[h] + c[region]\na[g] ~ dnorm(m, tau)\nb[h] ~ dnorm(0, tau)\nc[region] ~ dnorm(0, 1)",
    "nested": "mu <- a[g]\na[g] ~ dnorm(b[region], tau)\nb[region] ~ dnorm(m, 2 * tau)",
    "correlated": "mu <- a[g] + b[g] * x + e[h]\nc(a, b)[g] ~ multi_normal(c(m, 1), Rho, s)\ne[h] ~ dnorm(0, tau)\n"
    + CORRELATED,
    "composed": "mu <- m + v[g, 1] + v[g, 2] * x\nv <- compose_noncentered(s, L, z)\nmatrix[2, 6]:z ~ dnorm(0, 1)\n"
    "cholesky_factor_corr[2]:L ~ lkj_corr_cholesky(2)\nvector[2]:s ~ dexp(tau)",
    "smooth": "mu <- m + smooth_basis(x, k = 6) %*% u + a[g]\nu ~ dnorm(0, tau)\na[g] ~ dnorm(0, tau)",
    "wide basis": "mu <- m + (gp_basis(x, k = 50) %*% u) * w\nu ~ dnorm(0, tau)",
    "curved rest": "mu <- exp(m * x) * (1 + a[g])\na[g] ~ dnorm(0, tau)",
    "per row": "mu <- u * w + a[g]\nu[i] ~ dnorm(m * x, tau)\na[g] ~ dnorm(0, tau)",
    "process": "mu <- k * x + a[g]\nk ~ multi_normal(m, cov_matern32(distance(x, w), tau, 1, 0.01))\n"
    "a[g] ~ dnorm(0, tau)",
    "process by site": "mu <- m + k[g]\nk[g] ~ multi_normal(0, cov_GPL1(distance(place), tau, 1, 0.01))",
}


def _by_linear_algebra(bound, effects, rest):
    """The mean is probed one element at a time, and the effects' prior precision comes from second differences."""
    model = bound.model
    shapes = [bound.shape(model.nodes[name].dims) for name in effects]
    ends = np.cumsum([np.prod(shape) for shape in shapes])
    size = ends[-1]

    def at(points):
        parts = zip(effects, np.split(points, ends[:-1]), shapes, strict=True)
        tiled = {name: np.repeat(value, points.shape[1], -1) for name, value in rest.items()}
        return tiled | {name: part.reshape(*shape, -1) for name, part, shape in parts}

    units = np.eye(size)
    pairs = (units[:, :, None] + units[:, None]).reshape(size, -1)
    zero, single, double = (log_density(bound, at(p)) for p in (np.zeros((size, 1)), units, pairs))
    precision = single[:, None] + single - zero - double.reshape(size, size)
    slope = single - zero + np.diag(precision) / 2
    mean = np.linalg.solve(precision, slope)
    log_marginal = zero[0] + slope @ mean / 2 - np.linalg.slogdet(precision / (2 * np.pi))[1] / 2
    return log_marginal, mean, np.linalg.inv(precision)


@pytest.mark.parametrize("variant", ["plain", "missing outcomes", "scale by row"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_the_marginal_density_and_the_recovered_effects_are_exact(spelling, variant):
    spec, data = COMMON + SPELLINGS[spelling], dict(DATA)
    if variant == "missing outcomes":
        data["y"] = np.where(np.arange(N) % 7 == 3, np.nan, data["y"])
    if variant == "scale by row":
        spec = spec.replace("mu, sigma)", "mu, sigma * w)")
    bound = problem(spec, data).bound
    bound = settle_missing(bound).bound if variant == "missing outcomes" else bound
    (integration,), _ = integrations(bound, "laplace")
    rng = np.random.default_rng(1)
    rest = {n: v for n, v in complete_draws(bound, {}, rng, 1).items() if n not in integration.effects}
    log_marginal, mean, covariance = _by_linear_algebra(bound, integration.effects, rest)
    assert log_density(integration.bound, rest)[0] == pytest.approx(log_marginal, abs=1e-5)

    count = 4000
    drawn = integration.recover({name: np.repeat(v, count, -1) for name, v in rest.items()}, rng, groups=1)
    flat = np.concatenate([drawn[name].reshape(-1, count) for name in integration.effects])
    whitened = np.linalg.solve(np.linalg.cholesky(covariance), flat - mean[:, None])
    assert np.abs(whitened.mean(axis=1)).max() < 0.08
    assert np.abs(np.cov(whitened) - np.eye(len(mean))).max() < 0.11

    with open_target(rewrite(bound, "laplace"), "embedded") as target:
        target.check_density(rng.normal(0, 0.5, (target.coordinates.size, 4)))


@pytest.mark.parametrize("spelling", ["correlated", "process", "per row"])
def test_drawing_each_by_itself_agrees_with_drawing_in_groups(spelling):
    bound = problem(COMMON + SPELLINGS[spelling], DATA).bound
    (integration,), _ = integrations(bound, "laplace")
    rng = np.random.default_rng(1)
    rest = {
        n: np.repeat(v, 1500, -1) for n, v in complete_draws(bound, {}, rng, 1).items() if n not in integration.effects
    }
    each, grouped = (
        Evaluator(bound, rest | integration.recover(rest, rng, g))(bound.model.ref("mu")) for g in (None, 1)
    )
    assert (np.abs(each.mean(axis=1) - grouped.mean(axis=1)) < 0.15 * each.std(axis=1)).all()
    np.testing.assert_allclose(each.std(axis=1), grouped.std(axis=1), rtol=0.1)


@pytest.mark.parametrize("method", ["laplace", "optimize"])
def test_the_mode_is_that_of_the_marginal_posterior(method, engine_or_slow):
    same = DATA["g"][:, None] == DATA["g"]

    def minus_log_posterior(point):
        m, tau, sigma = point
        covariance = tau**2 * same + sigma**2 * np.eye(N)
        return m**2 / 2 + tau + sigma - stats.multivariate_normal.logpdf(DATA["y"], np.full(N, m), covariance)

    m, tau, sigma = mode = optimize.minimize(minus_log_posterior, [1, 1, 1], method="Nelder-Mead", tol=1e-9).x
    found = estimates(fit(COMMON + SPELLINGS["intercepts"], DATA, method=method, engine=engine_or_slow))["mean"]
    np.testing.assert_allclose(found[["m", "tau", "sigma"]], mode, rtol=1e-5)
    shrunk = m + (DATA["y"][DATA["g"] == 0].mean() - m) * tau**2 / (tau**2 + sigma**2 / 6)
    assert found["a[0]"] == pytest.approx(shrunk, abs=1e-4 if method == "optimize" else 0.1)


@pytest.mark.parametrize(
    "lines",
    [
        "k ~ dpois(exp(m + z[g] * tau))\nz[g] ~ dstudent(3, 0, 1)",
        "k ~ dpois(exp(a[g]) + exp(b[h]))\na[g] ~ dnorm(m, tau)\nb[h] ~ dnorm(m, tau)",
        "k ~ dnorm(a[g] * b[h], 1)\na[g] ~ dnorm(m, tau)\nb[h] ~ dnorm(m, tau)",
    ],
)
def test_laplace_refuses_effects_that_it_cannot_integrate(lines):
    with pytest.raises(InputError, match="no useful mode") as refusal:
        fit(f"{lines}\nm ~ dnorm(0, 1)\ntau ~ dexp(1)", DATA | {"k": DATA["h"]}, method="laplace")
    assert "--method sample" in refusal.value.hint


def test_effects_are_drawn_only_when_they_are_asked_for(monkeypatch):
    calls, recover = [], Integration.recover
    monkeypatch.setattr(Integration, "recover", lambda *given: calls.append(1) or recover(*given))
    fitted = fit(COMMON + SPELLINGS["process by site"], DATA, method="laplace")
    fitted.precis("tau")
    assert not calls
    assert fitted.draws("k").equals(fitted.draws("k"))
    assert calls == [1]


def _long_index(levels):
    rng, g = np.random.default_rng(0), np.repeat(np.arange(levels), 3)
    return {
        "g": g,
        "h": np.arange(len(g)) % 4,
        "x": rng.normal(size=len(g)),
        "y": rng.normal(size=levels)[g] + rng.normal(size=len(g)),
    }


@pytest.mark.parametrize(
    ("spelling", "levels", "pays"),
    [("intercepts", 150, True), ("correlated", 150, True), ("intercepts", 20, False), ("curved rest", 150, False)],
)
def test_sampling_integrates_a_long_index_out_if_that_leaves_little_work(spelling, levels, pays):
    bound = problem(COMMON + SPELLINGS[spelling], _long_index(levels)).bound
    assert rewrite(bound, "sample").did("integrating out") == pays


def test_sampling_without_the_effects_gives_the_literal_posterior():
    spec, data = COMMON + SPELLINGS["intercepts"], _long_index(120)
    ours, literal = (estimates(fit(spec, data, sampler="nuts", literal=flag)) for flag in (False, True))
    assert (abs(ours["mean"] - literal["mean"]) < 0.12 * literal["sd"]).all()
    np.testing.assert_allclose(ours["sd"], literal["sd"], rtol=0.1)


def test_rounding_makes_no_peaks_at_absurd_scales():
    """No normal density of these rows can exceed that of a perfect fit."""
    bound = rewrite(problem(COMMON + SPELLINGS["correlated"], DATA).bound, "laplace").bound
    coordinates, rng = Coordinates(bound), np.random.default_rng(0)
    points = rng.uniform(-1, 1, (coordinates.size, 4000))
    points[coordinates.slices["s"]] = rng.uniform(-5, 18, (2, 4000))
    points[coordinates.slices["sigma"]], points[coordinates.slices["m"]] = -6, 1000
    likelihoods = log_density(bound, coordinates.constrain(points)[0], bound.model.likelihoods)
    assert likelihoods.max() < N * stats.norm.logpdf(0, 0, np.exp(-6))
