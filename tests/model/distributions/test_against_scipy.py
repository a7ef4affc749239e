"""Each record's NumPy density, tails and generator, against SciPy or a closed form."""

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import expit, softmax

from bcm.analysis.prediction.expected import mean_of
from bcm.model.distributions import DISTRIBUTIONS
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.evaluation.density import log_terms
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.evaluation.simulate import complete_draws
from families import FAMILIES, X, log_density
from support import problem

WITH_TAILS = [family for family in FAMILIES if family.record.tail]
DRAWS = 20_000


def mass(twin, lower, upper, discrete):
    return twin.cdf(upper) - twin.cdf(np.ceil(lower) - 1 if discrete else lower)


def terms(spec, data, **values):
    """Those of each factor, at one value of the parameters."""
    bound = problem(spec, data).bound
    evaluate = Evaluator(bound, {name: np.asarray(value, float)[..., None] for name, value in values.items()})
    return {factor.name: log_terms(factor, evaluate)[..., 0] for factor in bound.model.factors}


def prior_draws(spec):
    return complete_draws(problem(spec).bound, {}, np.random.default_rng(0), DRAWS)


def assert_drawn_from(draws, cdf):
    """Kolmogorov's bound at a level of 1 in 100,000, which holds for counts too."""
    points = np.quantile(draws, np.linspace(0.01, 0.99, 50), method="lower")
    assert np.abs((draws <= points[:, None]).mean(axis=1) - cdf(points)).max() < 2.47 / np.sqrt(DRAWS)


def fixed_call(family):
    pairs = zip(family.record.arguments, family.typical, strict=True)
    return f"{family.record.name}({', '.join(f'{a.name} = {value}' for a, value in reversed(list(pairs)))})"


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_every_way_of_writing_a_likelihood_is_normalised(family):
    found = terms(*family.likelihoods(by_row=True), **dict.fromkeys(family.parameters, 0.3))
    twin, y, discrete = family.twin(*family.arguments(0.03 * (1 + X))), family.y, family.record.discrete
    for way, line in family.lines().items():
        lower = np.maximum(line.lower, 0) if family.record.truncated_at_zero else line.lower
        expected = log_density(twin, y)
        if family.record.tail:
            expected = np.where(line.right, np.log(mass(twin, y, line.upper, discrete)), expected)
            expected = np.where(line.left, np.log(mass(twin, lower, y, discrete)), expected)
            expected = np.where(line.within, np.log(mass(twin, y, family.high, discrete)), expected)
            expected -= np.log(mass(twin, lower, line.upper, discrete))
        np.testing.assert_allclose(found[way + family.tag], expected * line.counted, atol=1e-10, err_msg=way)


@pytest.mark.parametrize("family", WITH_TAILS, ids=repr)
def test_tails_keep_their_digits_far_out_and_beyond_the_support(family):
    twin = family.twin(*family.typical)
    y = np.array([twin.ppf(1e-12), twin.ppf(0.4), twin.isf(1e-12), twin.ppf(1e-3) - 9, twin.isf(1e-3) + 9], float)
    arguments = [np.asarray(value, float) for value in family.typical]
    with np.errstate(all="ignore"):
        for upper, expected in ((False, twin.cdf(y)), (True, twin.sf(y))):
            # SciPy takes a few of its tails as 1 minus the other, which is good to 1e-16 and no better.
            np.testing.assert_allclose(np.exp(family.record.tail(y, upper, *arguments)), expected, 1e-7, 3e-16)


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_the_generator_follows_the_density(family):
    twin, discrete = family.twin(*family.typical), family.record.discrete
    least = 0 if family.record.truncated_at_zero else -np.inf
    spans = [(least, np.inf)]
    if family.record.tail:  # the last two are too rare for rejection
        spans += [(family.low, np.inf), (least, family.high), (family.low, family.high), (twin.isf(1e-6), np.inf)]
        spans += [(least, twin.ppf(1e-4))] * (not family.record.truncated_at_zero)
    for lower, upper in spans:
        bounds = f" & T[{lower}, {upper}]".replace("inf", "Inf") if family.record.tail else ""
        draws = prior_draws(f"y ~ {fixed_call(family)}{bounds}")["y"]
        assert lower <= draws.min() and draws.max() <= upper
        whole = mass(twin, lower, upper, discrete)
        assert_drawn_from(draws, lambda y, lower=lower, whole=whole: mass(twin, lower, y, discrete) / whole)


def mean_of_line(family, bounds=""):
    bound = problem(f"y ~ {fixed_call(family)}{bounds}").bound
    mean = mean_of(bound.model.priors["y"])
    return mean and bound.value(mean).item()


@pytest.mark.parametrize("family", [each for each in FAMILIES if not each.record.truncated_at_zero], ids=repr)
def test_means(family):
    twin = family.twin(*family.typical)
    if not np.isnan(twin.mean()):
        assert mean_of_line(family) == pytest.approx(twin.mean())
    if family.record.biased_tail or family.record.lever:
        for lower, upper in ((family.low, family.high), (family.low, np.inf), (-np.inf, family.high)):
            ends = max(lower, twin.support()[0]), min(upper, twin.support()[1])
            expected = twin.expect(lb=ends[0], ub=ends[1], conditional=True)
            bounds = f" & T[{lower}, {upper}]".replace("inf", "Inf")
            assert mean_of_line(family, bounds) == pytest.approx(expected, rel=1e-6)


def test_the_skew_normal_keeps_its_light_tail():
    z = np.array([-0.7, -0.8, -2, -9])
    expected = [integrate.quad(stats.skewnorm(4).pdf, end - 3, end, epsabs=0)[0] for end in z]
    with np.errstate(all="ignore"):
        found = DISTRIBUTIONS["skew_normal"].tail(z, False, np.zeros(()), np.ones(()), np.array(4.0))
    np.testing.assert_allclose(found, np.log(expected), rtol=1e-9)


def test_categories_have_their_chances():
    y, p, cuts, phi = np.array([1, 2, 3, 3]), np.array([0.2, 0.5, 0.3]), np.array([-0.5, 1]), 0.3
    ordered = np.diff(expit(np.r_[-np.inf, cuts, np.inf] - phi))
    cases = {
        "dcategorical(c(0.2, 0.5, 0.3) + 0 * b)": p,
        "categorical_logit(c(0.2, 0.5, 0.3) + b)": softmax(p),
        "dordlogit(0.3 + 0 * b, c(-0.5, 1))": ordered,
    }
    for call, chances in cases.items():
        spec = f"y ~ {call}; b ~ dnorm(0, 1)"
        np.testing.assert_allclose(terms(spec, {"y": y}, b=0)["y"], np.log(chances[y - 1]))
        assert_drawn_from(prior_draws(spec)["y"], lambda k, chances=chances: np.cumsum(chances)[k.astype(int) - 1])


RHO = np.array([[1, 0.5, -0.3], [0.5, 1, 0.2], [-0.3, 0.2, 1]])
SIGMA, MU = np.array([0.5, 1, 2]), np.array([1.0, -1, 0.5])
COVARIANCE = RHO * np.outer(SIGMA, SIGMA)


@pytest.mark.parametrize(
    ("call", "mean"),
    [
        ("multi_normal(mu, Rho, sigma)", MU),
        ("multi_normal(mu, quad_form_diag(Rho, sigma))", MU),
        ("dmvnorm2(mu, sigma, Rho)", MU),
        ("dmvnormNC(sigma, Rho)", 0 * MU),
        ("multi_normal_cholesky(mu, cholesky_decompose(Rho), sigma)", MU),
        ("multi_normal_cholesky(mu, diag_pre_multiply(sigma, cholesky_decompose(Rho)))", MU),
    ],
)
def test_each_multivariate_normal(call, mean):
    y = np.random.default_rng(0).normal(size=(5, 3))
    priors = "sigma ~ dexp(1); Rho ~ dlkjcorr(2); " + "mu ~ dnorm(0, 1)" * ("mu," in call)
    priors = priors.replace("mu ~", "vector[3]:mu ~").replace("sigma ~", "vector[3]:sigma ~")
    known = {"mu": MU, "sigma": SIGMA, "Rho": RHO}
    found = terms(f"c(u, v, w) ~ {call}; {priors}", dict(zip("uvw", y.T, strict=True)), **known)
    np.testing.assert_allclose(found["c(u, v, w)"], stats.multivariate_normal(mean, COVARIANCE).logpdf(y))
    given = {name: value[..., None] for name, value in known.items()}
    draws = complete_draws(problem(f"y ~ {call}; {priors}").bound, given, np.random.default_rng(0), DRAWS)["y"]
    for way in (*np.eye(3), np.array([1, 1, 0]), np.array([1, 0, 1]), np.array([0, 1, -1])):
        assert_drawn_from(way @ draws, stats.norm(way @ mean, np.sqrt(way @ COVARIANCE @ way)).cdf)


def test_multivariate_student():
    y, known = np.random.default_rng(0).normal(size=(5, 3)), {"mu": MU, "sigma": SIGMA, "Rho": RHO}
    rest = "multi_student_t(4, mu, quad_form_diag(Rho, sigma))"
    rest += "; vector[3]:mu ~ dnorm(0, 1); sigma ~ dexp(1); Rho ~ dlkjcorr(2)"
    found = terms(f"c(u, v, w) ~ {rest}", dict(zip("uvw", y.T, strict=True)), **known)
    np.testing.assert_allclose(found["c(u, v, w)"], stats.multivariate_t(MU, COVARIANCE, 4).logpdf(y))
    given = {name: value[..., None] for name, value in known.items()}
    draws = complete_draws(problem(f"y ~ {rest}").bound, given, np.random.default_rng(0), DRAWS)["y"]
    assert_drawn_from(draws.sum(axis=0), stats.t(4, MU.sum(), np.sqrt(COVARIANCE.sum())).cdf)


def test_dirichlet():
    alpha, y = np.array([0.3, 2, 5]), np.array([0.1, 0.3, 0.6])
    spec = "y ~ ddirichlet(c(0.3, 2, 5))"
    assert terms(spec, None, y=y)["y"] == pytest.approx(stats.dirichlet(alpha).logpdf(y))
    for draws, own in zip(prior_draws(spec)["y"], alpha, strict=True):
        assert_drawn_from(draws, stats.beta(own, alpha.sum() - own).cdf)


@pytest.mark.parametrize("size", [2, 4])
def test_each_lkj_correlation_is_a_stretched_beta(size):
    shape = 1.5 - 1 + size / 2
    whole = prior_draws(f"corr_matrix[{size}]:R ~ dlkjcorr(1.5)")["R"]
    root = prior_draws(f"cholesky_factor_corr[{size}]:L ~ lkj_corr_cholesky(1.5)")["L"]
    for matrix in (whole, np.einsum("iks,jks->ijs", root, root)):
        for draws in matrix[np.tril_indices(size, -1)]:
            assert_drawn_from(draws, stats.beta(shape, shape, -1, 2).cdf)


@pytest.mark.parametrize(
    "spec",
    [
        "corr_matrix[3]:R ~ dlkjcorr(2.5)",
        "cholesky_factor_corr[3]:L ~ lkj_corr_cholesky(2.5)",
        "simplex[4]:p ~ ddirichlet(c(3, 4, 5, 6))",
        "ordered[3]:k ~ dnorm(0, 1)",
        "positive_ordered[3]:k ~ dgamma(6, 6)",
        "a ~ dunif(-1, 2); b ~ dnorm(0, 1) & T[a, ]; s ~ dnorm(1, 1) & T[, b]",
    ],
)
def test_a_structured_prior_integrates_to_one_over_its_coordinates(spec):
    axis = np.linspace(-11, 6, 60)
    points = np.stack(np.meshgrid(axis, axis, axis)).reshape(3, -1)
    density = np.exp(Coordinates(problem(spec).bound).log_density(points)).reshape(60, 60, 60)
    for _ in range(3):
        density = integrate.trapezoid(density, axis)
    assert density == pytest.approx(1, abs=0.005)
