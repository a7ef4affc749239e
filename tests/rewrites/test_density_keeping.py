"""Each rewrite against the literal program, on seeded random data and many spellings of a model."""

import numpy as np
import pytest
from scipy import special, stats

from bcm.inference.target import open_target
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.graph.expressions import ROWS
from bcm.rewrites import rewrite
from support import estimates, fit, problem

PRIORS = {
    "a[g]": "a[g] ~ dnorm(0, 1)",
    "s[g]": "s[g] ~ dnorm(0, 1)",
    "k[many]": "k[many] ~ dnorm(0, 1)",
    "t[many]": "t[many] ~ dnorm(0, 1)",
    "v[many,": "vector[2]:v[many] ~ dnorm(0, 1)",
    "%*% w": "w ~ dnorm(0, 1)",
    "cuts": "cuts ~ dnorm(0, 1.5)",
    **{name: f"{name} ~ dnorm(0, 1)" for name in ("b0", "b1", "b2", "b3")},
    **{name: f"{name} ~ dexp(1)" for name in ("sigma", "phi")},
}
LINEAR_MODELS = [
    "b0 + b1 * x + b2 * z",
    "x * b1 - z / 2 * b2 + 3",
    "-(b0 - b1 * (x - mean(x))) + b2 * x * z + b3 * x^2",
    "(b0 + b1 * x) * (1 + z) + z",
    "b0 + exp(b1) * x + z / exp(b2)",
    "b0 + b1 * (x - b2) + b3 * z",
    "a[g] + s[g] * x + b1 * z + b2 * x",
    "b0 + b3 * a[g] + exp(s[g] + b1) * x + b2 * z + b2 * x",
    "k[many] + b1 * x + b2 * z",
    "k[many] + t[many] * x + a[g] + b1 * z + b2 * x",
    "k[many] + t[many] * constant_within + b1 * z + b2 * x",
    "v[many, 1] + v[many, 2] * z + b1 * z + b2 * x",
    "b0 + cbind(x, z, x * z) %*% w",
    "(cbind(x, z) %*% w) * z + b1 * x + b1 * x",
]


def table(seed, coarse=False, rows=1500):
    rng = np.random.default_rng(seed)
    x, z = rng.integers(0, 2, (2, rows)).astype(float) if coarse else rng.normal(size=(2, rows))
    many = rng.integers(0, 3 if coarse else 40, rows) * 3
    many[0] = 1000  # a level with one row
    trials = rng.integers(1, 6, rows)
    return {
        "x": x,
        "z": z,
        "g": rng.choice(["p", "q"], rows),
        "many": many,
        "constant_within": np.sqrt(many) / 10,
        "weight": rng.uniform(0.5, 2, rows),
        "y": rng.normal(size=rows),
        "hit": rng.integers(0, 2, rows),
        "trials": trials,
        "hits": rng.binomial(trials, 0.4),
        "count": rng.poisson(1, rows),
        "grade": rng.integers(1, 4, rows),
    }


def spec_of(likelihood, linear):
    text = f"{likelihood} <- {linear}"
    return "\n".join([text, *(prior for use, prior in PRIORS.items() if use in text)])


def assert_same_density(spec, data, expected_rewrite, threads=1):
    """In NumPy with every constant; and in Stan, gradients too."""
    bound = problem(spec, data).bound
    literal, rewritten = (rewrite(bound, "sample", flag, threads=threads) for flag in (True, False))
    assert rewritten.did(expected_rewrite), rewritten.outcomes[expected_rewrite]
    points = np.random.default_rng(1).uniform(-0.5, 0.5, (Coordinates(bound).size, 4))
    with open_target(literal, "embedded") as first, open_target(rewritten, "embedded") as second:
        np.testing.assert_allclose(second.coordinates.log_density(points), first.coordinates.log_density(points), 1e-11)
        np.testing.assert_allclose(
            second.session.gradients(points.T)[1], first.session.gradients(points.T)[1], 1e-8, 1e-8
        )
        second.check_density(points)
        return second.code


@pytest.mark.parametrize("scale", ["sigma", "sigma * sqrt(weight)", "weight"])
@pytest.mark.parametrize(("seed", "linear"), list(enumerate(LINEAR_MODELS)))
def test_sufficient_statistics(seed, linear, scale):
    assert_same_density(spec_of(f"y ~ dnorm(mu, {scale}); mu", linear), table(seed), "sufficient statistics")


@pytest.mark.parametrize("linear", ["b0", "k[many]"])
def test_sufficient_statistics_of_means_alone(linear):
    assert_same_density(spec_of("y ~ dnorm(mu, sigma); mu", linear), table(0, rows=2500), "sufficient statistics")


FAMILIES = [
    "hit ~ dbern(p); logit(p)",
    "hit ~ dbern(p); probit(p)",
    "hits ~ dbinom(trials, p); logit(p)",
    "count ~ dpois(rate); log(rate)",
    "count ~ dpois(2 * rate); log(rate)",
    "count ~ dgampois(rate, phi); log(rate)",
    "count ~ dzipois(inv_logit(phi), rate); log(rate)",
    "grade ~ dordlogit(eta, cuts); eta",
]


@pytest.mark.parametrize("family", [FAMILIES[0], *FAMILIES[5:]])
@pytest.mark.parametrize("linear", ["center(cbind(x, D)) %*% w", "b1 * x + cbind(z, D, D * x) %*% w + a[g]"])
def test_dummies_are_looked_up(linear, family):
    data = table(0, rows=400)
    data["D"] = np.eye(100)[np.random.default_rng(1).integers(0, 100, 400), 1:]
    assert "excess" in assert_same_density(spec_of(family, linear), data, "design matrix")


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("seed", [0, 7, 11, 12])
def test_merging_equal_rows(seed, family):
    assert_same_density(spec_of(family, LINEAR_MODELS[seed]), table(seed, coarse=True), "merging equal rows")


@pytest.mark.parametrize(
    "lines",
    [
        "trials ~ dexp(rate) & censored(right = hit == 0)",
        "trials ~ dweibull(phi, rate) & censored(left = trials == 1, right = trials == 4)",
        "trials ~ dpois(rate) & censored(right = trials == 5)",
        "trials ~ dpois(rate) & T[1, ]",
        "trials ~ dnorm(rate, sigma) & T[0, 6]",
        "trials | hit == 1 ~ dpois(rate)",
        "trials | hit == 1 ~ dpois(rate) & weights(weight)",
        "hits | hit == 1 ~ dbinom(trials, rate / (1 + rate)); hits | hit == 0 ~ dpois(rate)",
        "trials | hit == 1 ~ exponential(rate); trials | hit == 0 ~ custom(exponential_lccdf(!Y | rate))",
    ],
)
def test_merging_under_censoring_and_conditions(lines):
    spec, data = spec_of(f"{lines}; log(rate)", "a[g] + b1 * x"), table(0, coarse=True)
    assert_same_density(spec, data, "merging equal rows")
    assert all(ROWS not in factor.dims for factor in rewrite(problem(spec, data).bound, "sample").bound.model.factors)


@pytest.mark.parametrize("family", [each for each in FAMILIES if "2 * rate" not in each and "zip" not in each])
@pytest.mark.parametrize("seed", [1, 4, 9, 13])
def test_design_matrix(seed, family):
    assert_same_density(spec_of(family, f"({LINEAR_MODELS[seed]}) / 4"), table(seed), "design matrix")


@pytest.mark.parametrize("family", ["hit ~ dbern(p); logit(p)", "count ~ dpois(rate); log(rate)"])
def test_rows_are_shared_among_idle_cores(family):
    spec, data = spec_of(family, LINEAR_MODELS[0]), table(0, rows=20_000)
    assert "reduce_sum" in assert_same_density(spec, data, "design matrix", threads=2)
    exact = estimates(fit(spec, data, method="laplace"))
    sampled = estimates(fit(spec, data, chains=1, draws=300))
    assert (abs(sampled["mean"] - exact["mean"]) < 0.3 * exact["sd"]).all()


def test_fused_link_is_exact_where_the_probability_rounds_to_one():
    bound = problem("hit ~ dbern(p); logit(p) <- b * x; b ~ dflat()", {"hit": [0, 1], "x": [1.0, 1.0]}).bound
    assert Coordinates(rewrite(bound, "laplace").bound).log_density(np.array([[50.0]])) == pytest.approx(-50)


LOG_CHANCES = {
    "probit": (stats.norm.logcdf, stats.norm.logsf, [-60, -36, -9, 0.5, 9, 36, 60]),
    "cloglog": (stats.gumbel_l.logcdf, stats.gumbel_l.logsf, [-60, -9, 0.5, 4, 7]),
}


@pytest.mark.parametrize("link", LOG_CHANCES)
@pytest.mark.parametrize("copies", [1, 60])
@pytest.mark.parametrize(
    "line", ["y ~ dbern(p)", "y ~ dbinom(n, p)", "y ~ dbern(p) & weights(w)", "y | w > 0 ~ dbern(p)"]
)
def test_binary_links_are_exact_in_both_tails(line, copies, link):
    of_hit, of_miss, slopes = LOG_CHANCES[link]
    x, y = np.tile([1, 1, 0.5], copies), np.tile([0, 1, 1], copies)
    trials = np.full(len(y), 2 if "dbinom" in line else 1)
    data = {"x": x, "y": y, "n": trials, "w": np.ones(len(y))}
    bound = problem(f"{line}; {link}(p) <- b * x; b ~ dflat()", data).bound
    points = np.array([slopes], float)

    def expected(b):
        return (y * of_hit(b.T * x) + (trials - y) * of_miss(b.T * x) + np.log(special.comb(trials, y))).sum(axis=1)

    with open_target(rewrite(bound, "sample"), "embedded") as target:
        np.testing.assert_allclose(target.coordinates.log_density(points), expected(points), 1e-10)
        differences = (expected(points + 1e-5) - expected(points - 1e-5)) / 2e-5
        np.testing.assert_allclose(target.session.gradients(points.T)[1][:, 0], differences, 1e-6)
        target.check_density(points)


@pytest.mark.parametrize("how", [{"sampler": "nuts"}, {"sampler": "auto"}, {"method": "laplace"}], ids=str)
def test_a_probit_slope_is_not_held_back_by_one_miss_far_out(how):
    rng = np.random.default_rng(2)
    x = rng.normal(size=1000)
    y = (rng.normal(size=1000) < 1.5 * x) * 1
    x[0], y[0] = 11, 0
    grid = np.linspace(0.5, 1.5, 201)
    shares = special.softmax(special.log_ndtr(np.outer(grid, (2 * y - 1) * x)).sum(axis=1) - grid**2 / 8)
    spec = "y ~ dbern(Phi(u[g] + b * x)); u[g] ~ dnorm(0, s); s ~ dexp(1000); b ~ dnorm(0, 2)"
    found = fit(spec, {"x": x, "y": y, "g": rng.integers(1, 5, 1000)}, **how)
    assert estimates(found)["mean"]["b"] == pytest.approx(shares @ grid, abs=0.01)


@pytest.mark.parametrize(
    ("likelihood", "linear", "reason"),
    [
        ("y ~ dnorm(mu, sigma); mu", "b0 + exp(b1 * x)", "not a design"),
        ("y ~ dnorm(mu, sigma); mu", "a[g] * k[many]", "not a design"),
        ("y ~ dnorm(mu, exp(b2 * x)); mu", "b0 + b1 * x", "scale"),
        ("y ~ dnorm(mu, sigma * x); mu", "b0 + b1 * x", "scale"),
        ("y ~ dnorm(mu, sigma) & T[-9, ]; mu", "b0 + b1 * x", "truncated"),
        ("y ~ dstudent(3, mu, sigma); mu", "b0 + b1 * x", "not Gaussian"),
    ],
)
def test_says_why_there_are_no_sufficient_statistics(likelihood, linear, reason):
    outcomes = rewrite(problem(spec_of(likelihood, linear), table(0)).bound, "sample").outcomes
    assert reason in outcomes["sufficient statistics"].reason


def test_many_levels_need_no_dense_matrix():
    rng = np.random.default_rng(0)
    data = {"many": rng.integers(0, 3000, 30_000), "x": rng.normal(size=30_000), "y": rng.normal(size=30_000)}
    rewritten = rewrite(problem(spec_of("y ~ dnorm(mu, sigma); mu", "k[many] + b1 * x"), data).bound, "sample")
    with open_target(rewritten, "embedded") as target:
        cells = sum(np.size(target.coordinates.bound.value(e)) for e in data_of(rewritten.bound.model))
    assert cells < 15_000


def data_of(model):
    reached = model.reach((e for factor in model.factors for e in factor.expressions), stop=lambda e: e.is_data)
    return [expr for expr in reached if expr.is_data]


def test_rows_are_merged_through_a_column_of_a_matrix():
    linear = "b0 + cbind(b1 * x, exp(b2 * z))[, 2] + b1 * x"
    assert_same_density(spec_of("hit ~ dbern(p); logit(p)", linear), table(0, coarse=True), "merging equal rows")


def test_a_summary_of_a_linear_model_goes_with_it():
    spec = spec_of("y ~ dnorm(mu, sigma); mu", "b0 + b1 * x") + "\naverage <- mean(mu)"
    assert_same_density(spec, table(0), "sufficient statistics")
