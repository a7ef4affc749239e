"""Bayes factors against closed forms and quadrature."""

import math

import numpy as np
import pytest
from scipy import integrate, special, stats

Y = np.array([0.9, -0.3, 1.4, 0.2, 0.8, 1.1, -0.6, 0.5, 1.9, 0.1])
MEAN = "y ~ dnorm(m, 1)\nm ~ dnorm(0, 2)"
GROUPS = "y ~ dnorm(a[g], 1)\na[g] ~ dnorm(0, 2)"
POOLED = "y ~ dnorm(a[g], 1)\na[g] ~ dnorm(m, tau)\nm ~ dnorm(0, 2)\ntau ~ dexp(1)"
THREE = {"y": np.r_[Y, Y[:7] + 0.8, Y[:5] - 0.4], "g": np.repeat(["Adelie", "John Foy", "x-2"], [10, 7, 5])}
DESIGN = (THREE["g"][:, None] == np.unique(THREE["g"])) * 1.0


def gaussian(y, covariance, mean=0.0):
    """The log evidence of unit noise on top of a Gaussian mean."""
    return stats.multivariate_normal.logpdf(y - mean, cov=np.eye(len(y)) + covariance)


def log_integral(log_f, low, high, count=4001):
    x = np.linspace(low, high, count)
    logs = np.array([log_f(each) for each in x])
    return logs.max() + math.log(integrate.simpson(np.exp(logs - logs.max()), x=x))


def mean_posterior(y, sd=2.0):
    precision = len(y) + sd**-2
    return stats.norm(y.sum() / precision, precision**-0.5)


@pytest.mark.parametrize(("wins", "null"), [(7, 0.5), (0, 0.0), (10, 1.0)])
def test_binomial_with_no_parameter_left(weighed, is_right, wins, null):
    factor = weighed("w ~ dbinom(n, p)\np ~ dbeta(2, 3)", {"w": [wins], "n": [10]}, f"p={null}")
    is_right(factor, stats.betabinom.logpmf(wins, 10, 2, 3) - stats.binom.logpmf(wins, 10, null))
    assert factor.zero.evidence.method == "exact"


@pytest.mark.parametrize("shift", [0, 4, 60])
def test_null_far_in_the_tail(weighed, is_right, shift):
    y = Y + shift
    truth = gaussian(y, 4.0) - gaussian(y, 0.0)
    assert truth > 50 or not shift
    factor = weighed(MEAN, {"y": y}, "m=0")
    is_right(factor, truth)
    assert factor.one.evidence.log == pytest.approx(gaussian(y, 4.0), abs=0.01)


def test_truncated_prior(weighed, is_right):
    factor = weighed(MEAN + " & T[0.25, 3]", {"y": Y}, "m=0.25")
    prior = stats.truncnorm(0.125, 1.5, scale=2)
    whole = log_integral(lambda m: stats.norm.logpdf(Y, m).sum() + prior.logpdf(m), 0.25, 3, 401)
    is_right(factor, whole - stats.norm.logpdf(Y, 0.25).sum())


def test_truncated_likelihood_and_a_bound_that_comes_from_use(weighed, is_right):
    y = np.abs(Y)
    factor = weighed("y ~ dnorm(0, s) & T[0, ]\ns ~ dcauchy(0, 1)", {"y": y}, "s=2")
    whole = log_integral(lambda s: stats.halfnorm.logpdf(y, 0, s).sum() + stats.halfcauchy.logpdf(s), 0.1, 10, 801)
    is_right(factor, whole - stats.halfnorm.logpdf(y, 0, 2).sum())


def test_prior_that_depends_on_the_tested_parameter(weighed, is_right):
    factor = weighed("y ~ dnorm(m, 1)\nm ~ dnorm(centre, 0.3)\ncentre ~ dnorm(0, 2)", {"y": Y}, "centre=-1")
    is_right(factor, gaussian(Y, 4.09) - gaussian(Y, 0.09, -1))


def test_tested_parameter_whose_prior_depends_on_another(weighed, is_right):
    """The other keeps its own prior, which a Savage-Dickey ratio would change."""
    factor = weighed("y ~ dnorm(m, s)\nm ~ dnorm(0, 2 * s)\ns <- 1 / sqrt(t)\nt ~ dgamma(3, 2)", {"y": Y}, "m=0")
    one, zero = (stats.multivariate_t.logpdf(Y, shape=(np.eye(10) + v) * 2 / 3, df=6) for v in (4, 0))
    is_right(factor, one - zero)


@pytest.mark.parametrize(
    ("rows", "null", "dropped"), [(60, "b[3]=0", [2]), (500, "b[1:10]=0, b[30]=0", [*range(10), 29])]
)
def test_regression_with_thirty_coefficients(weighed, is_right, rows, null, dropped):
    rng = np.random.default_rng(4)
    x = rng.standard_normal((rows, 30)) + rng.standard_normal((rows, 1))
    y = x @ rng.normal(0, 0.3, 30) + rng.standard_normal(rows)
    spec = "y ~ dnorm(x %*% b, s)\nb ~ dnorm(0, s / 2)\ns <- 1 / sqrt(t)\nt ~ dgamma(2, 2)"
    one, zero = (
        stats.multivariate_t.logpdf(y, shape=np.eye(rows) + each @ each.T / 4, df=4)
        for each in (x, np.delete(x, dropped, axis=1))
    )
    is_right(weighed(spec, {"x": x, "y": y}, null), one - zero)


def test_many_rows(weighed, is_right):
    y = np.random.default_rng(1).normal(0.01, 1, 200_000)
    is_right(weighed(MEAN, {"y": y}, "m=0"), stats.norm.logpdf(0, 0, 2) - mean_posterior(y).logpdf(0))


@pytest.mark.parametrize(
    ("null", "tied"),
    [
        ("a[Adelie]=a[John Foy]", [[1, 0], [1, 0], [0, 1]]),
        ("a[John Foy]==a['Adelie']", [[1, 0], [1, 0], [0, 1]]),
        ("a[Adelie]-a[x-2]=0", [[1, 0], [0, 1], [1, 0]]),
        ("a[Adelie]=a[John Foy]=a[x-2]", [[1], [1], [1]]),
        ("a[x-2]=-2*a[Adelie], a[John Foy]=0", [[1], [0], [-2]]),
        ("a=0", [[0], [0], [0]]),
    ],
)
def test_elements_and_equalities(weighed, is_right, null, tied):
    one, zero = (gaussian(THREE["y"], 4 * x @ x.T) for x in (DESIGN, DESIGN @ tied))
    is_right(weighed(GROUPS, THREE, null), one - zero)


@pytest.mark.parametrize(("null", "kept", "variance"), [("a=b", "b", 0.25), ("b=a", "a", 4)])
def test_equality_says_whose_prior_it_keeps(weighed, is_right, null, kept, variance):
    x = np.arange(10.0) % 2
    factor = weighed("y ~ dnorm(a * x + b * (1 - x), 1)\na ~ dnorm(0, 2)\nb ~ dnorm(0, 0.5)", {"x": x, "y": Y}, null)
    is_right(factor, gaussian(Y, 4 * np.outer(x, x) + np.outer(1 - x, 1 - x) / 4) - gaussian(Y, variance))
    assert factor.zero.words.endswith(f"keeping the prior of {kept}")


def test_cell_of_a_matrix(weighed, is_right):
    h = np.arange(22) % 2
    cells = np.hstack([DESIGN * (h == level)[:, None] for level in (0, 1)])
    one, zero = (gaussian(THREE["y"], 4 * x @ x.T) for x in (cells, np.delete(cells, 3, axis=1)))
    is_right(weighed("y ~ dnorm(a[g, h], 1)\na[g, h] ~ dnorm(0, 2)", THREE | {"h": h}, "a[Adelie,1]=0"), one - zero)


def test_element_of_a_joint_prior_leaves_the_other_its_marginal(weighed, is_right):
    x = np.c_[np.ones(10), np.linspace(-1, 2, 10)]
    covariance = np.array([[1, 0.8], [0.8, 2]])
    spec = "y ~ dnorm(a + b * x, 1)\nc(a, b) ~ multi_normal(c(0, 0), S)"
    factor = weighed(spec, {"y": Y, "x": x[:, 1], "S": covariance}, "b=0")
    is_right(factor, gaussian(Y, x @ covariance @ x.T) - gaussian(Y, 1.0))


def test_group_level_sd_of_zero(weighed, is_right):
    whole = log_integral(lambda tau: gaussian(THREE["y"], 4 + tau**2 * DESIGN @ DESIGN.T) - tau, 0, 15, 601)
    factor = weighed(POOLED, THREE, "tau=0")
    is_right(factor, whole - gaussian(THREE["y"], 4.0))
    assert "leaves a no spread" in factor.zero.words


def test_pooled_binomial_by_bridge_sampling(weighed, is_right, engine_or_slow):
    wins = np.array([2, 9, 5, 7, 1, 6, 8, 4])
    spec = "w ~ dbinom(10, p)\nlogit(p) <- a[g]\na[g] ~ dnorm(0.2, tau)\ntau ~ dexp(1)"
    z, weights = special.roots_hermitenorm(400)

    def given(tau):
        terms = stats.binom.pmf(wins[:, None], 10, special.expit(0.2 + tau * z)) @ weights / math.sqrt(2 * math.pi)
        return np.log(terms).sum()

    factor = weighed(spec, {"w": wins, "g": np.arange(8)}, "tau=0", engine=engine_or_slow)
    is_right(factor, log_integral(lambda tau: given(tau) - tau, 0, 8, 201) - given(0))
    assert factor.method == "bridge sampling"


def test_sd_of_zero_for_one_of_two_correlated_effects(weighed):
    lines = "y ~ dnorm(a[g] + b[g] * x, 1)\nc(a, b)[g] ~ multi_normal(c(0, 0), Rho, s)\ns ~ dexp(1)\nRho ~ lkj_corr(2)"
    factor = weighed(lines, THREE | {"x": np.linspace(-1, 1, 22)}, "s[2]=0")
    truth = log_integral(lambda s: gaussian(THREE["y"], s**2 * DESIGN @ DESIGN.T) - s, 0, 15, 601)
    assert factor.zero.evidence.log == pytest.approx(truth, abs=0.02)


def test_sd_of_zero_for_one_of_three_correlated_effects(weighed):
    x = np.linspace(-1, 1, 22)
    spec = (
        "y ~ dnorm(a[g] + b[g] * x + d[g] * x^2, 1)\nc(a, b, d)[g] ~ multi_normal(c(0, 0, 0), Rho, c(1, 0.5, s))\n"
        "s ~ dexp(1)\nRho ~ lkj_corr(2)"
    )

    def given(r):  # under LKJ(2) in three dimensions, each correlation is a Beta(2.5, 2.5) on (-1, 1)
        covariance = DESIGN @ DESIGN.T * (1 + r * (x + x[:, None]) / 2 + np.outer(x, x) / 4)
        return gaussian(THREE["y"], covariance) + stats.beta.logpdf(r, 2.5, 2.5, -1, 2)

    factor = weighed(spec, THREE | {"x": x}, "s=0")
    assert factor.zero.evidence.log == pytest.approx(log_integral(given, -0.999, 0.999, 101), abs=0.02)


def test_correlation_of_zero(weighed, is_right):
    pairs = np.c_[Y, np.roll(Y, 2) - 0.3]
    spec = "c(x, y) ~ multi_normal(c(0, 0), Rho, c(1, 1))\nRho ~ lkj_corr(1)"

    def given(r):
        return stats.multivariate_normal.logpdf(pairs, cov=[[1, r], [r, 1]]).sum()

    data, truth = {"x": pairs[:, 0], "y": pairs[:, 1]}, log_integral(given, -0.999, 0.999, 801) - math.log(2) - given(0)
    is_right(weighed(spec, data, "Rho[1,2]=0"), truth)
    is_right(weighed(spec, data, "Rho[1,2]=0", "Rho[1,2]>0"), log_integral(given, 0, 0.999, 401) - given(0))


def test_simplex(weighed, is_right):
    counts = np.array([12, 5, 8])
    spec, data = "y ~ dcategorical(p)\np ~ ddirichlet(c(2, 2, 2))", {"y": np.repeat([1, 2, 3], counts)}
    whole = special.gammaln(counts + 2).sum() - special.gammaln(31) + special.gammaln(6)
    is_right(weighed(spec, data, "p[1]=p[2]=p[3]"), whole + 25 * math.log(3))
    is_right(weighed(spec, data, "p=c(0.5,0.25,0.25)"), whole - counts @ np.log([0.5, 0.25, 0.25]))


def test_ordered_cutpoints(weighed):
    counts, grid = np.array([6, 9, 4]), np.linspace(-7, 7, 1401)
    low, high = special.expit(grid)[:, None], special.expit(grid)
    prior = 2 * np.outer(*[stats.norm.pdf(grid, 0, 1.5)] * 2)
    truth = math.log((prior * low**6 * np.maximum(high - low, 0) ** 9 * (1 - high) ** 4).sum() * 0.01**2)
    spec = "y ~ dordlogit(b * x, k)\nk ~ dnorm(0, 1.5)\nb ~ dnorm(0, 1)"
    factor = weighed(spec, {"y": np.repeat([1, 2, 3], counts), "x": np.arange(19) % 2}, "b=0")
    assert factor.zero.evidence.log == pytest.approx(truth, abs=0.01)


def test_two_models(weighed, is_right):
    y = np.array([0, 3, 1, 4, 2, 2, 7, 1])
    specs = ["y ~ dpois(rate)\nrate ~ dgamma(2, 1)", "y ~ dbinom(12, p)\np ~ dbeta(1, 1)"]
    one = special.gammaln(22) - 22 * math.log(9) - special.gammaln(y + 1).sum()
    zero = np.log(special.comb(12, y)).sum() + special.betaln(21, 77)
    is_right(weighed(specs, {"y": y}), one - zero)


def test_joint_outcome_against_separate_lines(weighed, is_right):
    joint = "c(x, y) ~ multi_normal(c(m, 0), diag_matrix(c(1, 1)))\nm ~ dnorm(0, 2)"
    apart = "y ~ dnorm(k, 1)\nx ~ dnorm(m, 1)\nc(m, k) ~ dnorm(0, 2)"
    is_right(weighed([joint, apart], {"x": Y - 1, "y": Y}), gaussian(Y, 0.0) - gaussian(Y, 4.0))


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_mirrored_modes_both_count(weighed, is_right, seed):
    y = Y + 4
    factor = weighed("y ~ dnorm(m^2, 1)\nm ~ dnorm(1, 2)", {"y": y}, "m=2", seed=seed)
    whole = log_integral(lambda m: -np.sum((y - m**2) ** 2) / 2 + stats.norm.logpdf(m, 1, 2), -4, 4, 801)
    is_right(factor, whole + np.sum((y - 4) ** 2) / 2)


def test_heavy_tail_under_separation(weighed, is_right):
    x = np.array([-2, -1, -0.5, 0.5, 1, 2])
    factor = weighed("y ~ dbern(p)\nlogit(p) <- b * x\nb ~ dcauchy(0, 2.5)", {"x": x, "y": x > 0}, "b=0")
    whole = log_integral(lambda t: special.log_expit(2.5 * math.tan(t) * np.abs(x)).sum(), -1.57, math.pi / 2)
    is_right(factor, whole - math.log(math.pi) + 6 * math.log(2))


@pytest.mark.parametrize("shift", [0, 30])
@pytest.mark.parametrize(
    ("restrict", "intervals"),
    [
        ("m<0", [(-np.inf, 0)]),
        ("m<-0.1", [(-np.inf, -0.1)]),
        ("-0.1<m<0.1", [(-0.1, 0.1)]),
        ("abs(m - 1) <= 1e-6", [(1 - 1e-6, 1 + 1e-6)]),
        ("abs(m)>0.7", [(-np.inf, -0.7), (0.7, np.inf)]),
        ("m<0.2 | m<0.4 | m>80", [(-np.inf, 0.4), (80, np.inf)]),
        ("2*m>90", [(45, np.inf)]),
    ],
)
def test_intervals_of_any_mass(weighed, is_right, restrict, intervals, shift):
    def log_mass(normal):
        ends = [
            (normal.logsf(a), normal.logsf(b)) if a > normal.mean() else normal.logcdf([b, a]) for a, b in intervals
        ]
        return special.logsumexp([big + math.log(-math.expm1(small - big)) for big, small in ends])

    truth = log_mass(mean_posterior(Y + shift)) - log_mass(stats.norm(0, 2))
    is_right(weighed(MEAN, {"y": Y + shift}, restrict=restrict), truth)


@pytest.mark.parametrize("stretch", [1, 12])
@pytest.mark.parametrize("order", [("x-2", "Adelie", "John Foy"), ("John Foy", "x-2", "Adelie")])
def test_order_of_three(weighed, is_right, order, stretch):
    data = THREE | {"y": THREE["y"] * stretch}
    low, middle, high = (mean_posterior(data["y"][data["g"] == level]) for level in order)
    x = np.linspace(-10, 25, 20_001)
    inside = special.logsumexp(middle.logpdf(x) + low.logcdf(x) + high.logsf(x)) + math.log(x[1] - x[0])
    is_right(weighed(GROUPS, data, restrict="<".join(f"a[{level}]" for level in order)), inside + math.log(6))


def test_order_with_a_tiny_prior_probability(weighed, is_right):
    data = {"y": np.repeat(np.arange(12.0), 100) - 6, "g": np.repeat(np.arange(12), 100)}
    is_right(weighed(GROUPS, data, restrict="<".join(f"a[{k}]" for k in range(12))), math.lgamma(13))


def test_order_of_separate_parameters_with_gaps(weighed, is_right):
    """For uniform priors on (0, 10), gaps of 1 between six leave the volume of an order on (0, 5)."""
    spec = "y ~ dnorm(x %*% c(a, b, d, e, f, h), 0.01)\nc(a, b, d, e, f, h) ~ dunif(0, 10)"
    data = {"y": np.tile(1 + 1.5 * np.arange(6), 2), "x": np.tile(np.eye(6), (2, 1))}
    is_right(weighed(spec, data, restrict="a<b-1<d-2<e-3<f-4<h-5"), math.lgamma(7) + 6 * math.log(2))


def test_curved_ridge_with_two_modes(weighed):
    """Neither method suits it well. The value is right, and an error that is too small must be owned up to."""
    grid, mean = np.linspace(-8, 8, 1601), Y.mean() + 1
    joint = np.exp(-5 * (np.outer(grid, grid) - mean) ** 2) * np.outer(*[stats.norm.pdf(grid, 0, 2)] * 2)
    factor = weighed("y ~ dnorm(a * b, 1)\nc(a, b) ~ dnorm(0, 2)", {"y": Y + 1}, "a=0")
    miss = abs(factor.log - math.log(joint.sum() * 0.01**2) - 5 * mean**2)
    assert miss < 0.0198
    assert factor.doubts or miss < 4 * factor.error


def test_restriction_that_is_not_linear(weighed, is_right):
    posterior, prior = mean_posterior(Y), stats.norm(0, 2)
    truth = math.log((posterior.cdf(0.5) - posterior.cdf(-0.5)) / (prior.cdf(0.5) - prior.cdf(-0.5)))
    is_right(weighed(MEAN, {"y": Y}, restrict="m^2<0.25"), truth)


def test_order_of_pooled_effects(weighed, is_right):
    contrast, y = np.array([1.0, -1, 0]), THREE["y"]

    def given(tau, share):
        prior = 4 + tau**2 * np.eye(3)
        covariance = np.linalg.inv(np.linalg.inv(prior) + DESIGN.T @ DESIGN)
        score = contrast @ covariance @ DESIGN.T @ y / math.sqrt(contrast @ covariance @ contrast)
        return gaussian(y, DESIGN @ prior @ DESIGN.T) - tau + share(score)

    inside, whole = (log_integral(lambda t, s=s: given(t, s), 1e-4, 15, 601) for s in (stats.norm.logcdf, lambda _: 0))
    is_right(weighed(POOLED, THREE, restrict="a[Adelie]>a[John Foy]"), inside - whole + math.log(2))


def test_equality_and_order_in_one_hypothesis(weighed, is_right):
    y, tied = THREE["y"], THREE["g"] != "John Foy"
    low, high = mean_posterior(y[tied]), mean_posterior(y[~tied])
    inside = stats.norm.logcdf((high.mean() - low.mean()) / math.hypot(high.std(), low.std()))
    truth = gaussian(y[tied], 4.0) + gaussian(y[~tied], 4.0) + inside + math.log(2) - gaussian(y, 0.0)
    is_right(weighed(GROUPS, THREE, "a=0", "a[Adelie]=a[x-2]<a[John Foy]"), truth)


def test_missing_predictor_is_integrated_out(weighed, is_right):
    x = np.array([0.3, np.nan, 1.1, -0.2, np.nan, 0.9, -1.2, 0.1, 1.5, -0.4])
    known, specs = (
        ~np.isnan(x),
        [f"y ~ dnorm({mean}, 1)\nx ~ dnorm(0, 1.5 + 0 * b)\nb ~ dnorm(0, 1)" for mean in ("b * x", "b")],
    )

    def given(b):
        return stats.norm.logpdf(Y, b * np.nan_to_num(x), np.hypot(1, 1.5 * b * ~known)).sum()

    whole = log_integral(lambda b: given(b) + stats.norm.logpdf(b), -4, 4, 201)
    factor = weighed(specs[0], {"x": x, "y": Y}, "b=0")
    is_right(factor, whole - given(0))
    assert factor.one.evidence.log == pytest.approx(whole + stats.norm.logpdf(x[known], 0, 1.5).sum(), abs=0.02)
    is_right(weighed(specs, {"x": x, "y": Y}), whole - gaussian(Y, 1.0))


def test_missing_category_is_summed_out(weighed, is_right):
    x = np.array([1, np.nan, 1, 0, np.nan, 1, 0, 0, 1, 0])
    known = ~np.isnan(x)

    def given(b):
        mixed = np.log(0.3 * stats.norm.pdf(Y[~known], b) + 0.7 * stats.norm.pdf(Y[~known]))
        return stats.norm.logpdf(Y[known], b * x[known]).sum() + mixed.sum()

    factor = weighed("y ~ dnorm(b * x, 1)\nx ~ dbern(0.3 + 0 * b)\nb ~ dnorm(0, 1)", {"x": x, "y": Y}, "b=0")
    is_right(factor, log_integral(lambda b: given(b) + stats.norm.logpdf(b), -4, 4, 201) - given(0))


def test_gaussian_process_against_none(weighed, is_right):
    x = np.linspace(0, 3, 10)
    spec = "y ~ dnorm(k, 1)\nD <- distance(x, 0 * x)\nk ~ multi_normal(0, cov_GPL2(D, eta, 0.7, 0.01))\neta ~ dexp(1)"
    kernel = np.exp(-0.7 * (x - x[:, None]) ** 2)
    whole = log_integral(lambda eta: gaussian(Y, eta * kernel + 0.01 * np.eye(10)) - eta, 0, 15, 601)
    is_right(weighed(spec, {"x": x, "y": Y}, "eta=0"), whole - gaussian(Y, 0.01 * np.eye(10)))
