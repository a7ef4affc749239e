"""Missing cells, against posteriors and predictive densities that are known in closed form."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import bcm
from bcm.analysis.scoring.scores import log_likelihoods, observations
from bcm.errors import InputError
from bcm.inference.target import open_target
from bcm.model.evaluation.density import log_density
from bcm.model.evaluation.simulate import complete_draws
from bcm.rewrites import rewrite
from support import estimates, fit, problem

_RNG = np.random.default_rng(11)
N, GAPS = 40, [2, 7, 30]
X = _RNG.normal(size=N)
Y = 1 + 0.8 * X + 0.5 * _RNG.normal(size=N)
LINEAR = """y ~ dnorm(mu, sigma)
mu <- a + b * x
x ~ dnorm(nu, tau)
c(a, b, nu) ~ dnorm(0, 2)
c(sigma, tau) ~ dexp(1)
"""


def blanked(values, at=GAPS):
    values = np.array(values)
    values = values.astype(object if values.dtype.kind == "U" else float)
    values[at] = None
    return values


def terms(fitted, **options):
    return np.concatenate(list(log_likelihoods(fitted.fit, observations(fitted.fit, **options))))


@pytest.fixture(scope="module")
def linear():
    return fit(LINEAR, {"x": blanked(X), "y": Y}, draws=500)


def test_an_imputed_predictor_has_its_conditional_distribution(linear):
    d = linear.fit.draws
    precision = 1 / d["tau"] ** 2 + d["b"] ** 2 / d["sigma"] ** 2
    mean = (d["nu"] / d["tau"] ** 2 + d["b"] * (Y[GAPS, None] - d["a"]) / d["sigma"] ** 2) / precision
    found = estimates(linear).loc[[f"x_impute[{row + 1}]" for row in GAPS]]
    np.testing.assert_allclose(found["mean"], mean.mean(axis=1), atol=0.05)
    np.testing.assert_allclose(found["sd"], np.sqrt(np.mean(1 / precision) + mean.var(axis=1)), rtol=0.08)


def test_scores_integrate_an_imputed_cell_out_unless_conditional(linear):
    d = linear.fit.draws
    x = np.repeat(X[:, None], len(d["a"]), axis=1)
    x[GAPS] = d["x_impute"]
    expected = stats.norm.logpdf(Y[:, None], d["a"] + d["b"] * x, d["sigma"])
    np.testing.assert_allclose(terms(linear, conditional=True), expected)
    spread = np.hypot(d["sigma"], d["b"] * d["tau"])
    expected[GAPS] = stats.norm.logpdf(Y[GAPS, None], d["a"] + d["b"] * d["nu"], spread)
    np.testing.assert_allclose(terms(linear), expected, atol=1e-4)
    assert len(terms(linear, outcome="x")) == N - len(GAPS)


def test_predictions_use_imputed_cells_at_fitted_rows_and_given_values_at_new_ones(linear, tmp_path):
    d = linear.fit.draws
    fitted = linear.link()
    assert fitted["x"].isna().sum() == len(GAPS)
    assert fitted["mean"][GAPS[0]] == pytest.approx(np.mean(d["a"] + d["b"] * d["x_impute"][0]))
    assert linear.link({"x": [2]})["mean"].item() == pytest.approx(np.mean(d["a"] + 2 * d["b"]))
    assert linear.link({"x": [2]}, average=True)["mean"].item() == pytest.approx(np.mean(d["a"] + 2 * d["b"]))
    assert linear.contrast("mu", between={"x": [1, 0]})["mean"].item() == pytest.approx(d["b"].mean())
    assert linear.sim()["mean"].notna().sum() == 2 * N
    with pytest.raises(InputError, match="'x' is missing in row 2"):
        linear.link(newdata={"x": [1, np.nan]})
    linear.save(tmp_path)
    assert bcm.load(tmp_path).precis().equals(linear.precis())


def test_laplace_integrates_imputed_cells_out(linear):
    quick, exact = estimates(fit(LINEAR, {"x": blanked(X), "y": Y}, method="laplace")), estimates(linear)
    assert (np.abs(quick["mean"] - exact["mean"]) < 0.5 * exact["sd"]).all()


def test_what_derives_from_an_imputed_column_follows_it_but_summaries_and_gaps_do_not():
    spec = LINEAR.replace("b * x", "b * z + e * is.na(x)\nz <- square(x - mean(x))\ne ~ dnorm(0, 1)")
    fitted = fit(spec, {"x": blanked(X), "y": Y}, draws=50, chains=2)
    d = fitted.fit.draws
    expected = d["a"] + d["b"] * (d["x_impute"] - np.delete(X, GAPS).mean()) ** 2 + d["e"]
    np.testing.assert_allclose(fitted.link()["mean"][GAPS], expected.mean(axis=1))


def test_a_curved_and_bounded_unknown_is_integrated_as_scipy_does():
    spec = LINEAR.replace("b * x", "b * square(x - 1)").replace("dnorm(nu, tau)", "dlnorm(nu, tau)")
    y = 1 + (np.exp(X / 2) - 1) ** 2 + 0.2 * np.cos(np.arange(N))
    fitted = fit(spec, {"x": blanked(np.exp(X / 2)), "y": y}, draws=100, chains=2)
    assert fitted.fit.draws["x_impute"].min() > 0
    found = terms(fitted)
    for draw in range(0, 200, 40):
        a, b, nu, tau, sigma = (fitted.fit.draws[name][draw] for name in ("a", "b", "nu", "tau", "sigma"))
        x = np.linspace(1e-6, 12, 20001)
        joint = stats.lognorm.pdf(x, tau, scale=np.exp(nu)) * stats.norm.pdf(y[GAPS, None], a + b * (x - 1) ** 2, sigma)
        np.testing.assert_allclose(found[GAPS, draw], np.log(integrate.trapezoid(joint, x)), atol=0.01)


@pytest.mark.parametrize("options", [{"method": "laplace"}, {"literal": True}])
def test_missing_counts_are_drawn_afterwards(options):
    counts = np.arange(N) % 5
    fitted = fit("k ~ dpois(rate)\nrate ~ dgamma(2, 1)", {"k": blanked(counts)}, **options)
    shape, rate = 2 + np.delete(counts, GAPS).sum(), 1 + N - len(GAPS)
    found = estimates(fitted).loc["k_impute[3]"]
    assert [found["mean"], found["sd"]] == pytest.approx([shape / rate, np.sqrt(shape * (rate + 1)) / rate], rel=0.05)
    assert len(terms(fitted)) == N - len(GAPS)


@pytest.mark.parametrize(
    ("lines", "labels"),
    [
        ("mu <- a[g]\na[g] ~ dnorm(0, 3)\ng ~ dbern(p)\np ~ dbeta(2, 2)", [0, 1]),
        ("mu <- a[g]\na[g] ~ dnorm(0, 3)\ng ~ dcategorical(p)\np ~ ddirichlet(2)", ["ant", "bee", "cow"]),
    ],
)
def test_a_missing_category_is_summed_out(lines, labels, engine_or_slow):
    codes = np.arange(N) % len(labels)
    y = codes + 0.6 * X
    data = {"g": blanked(np.array(labels)[codes]), "y": y}
    fitted = fit(f"y ~ dnorm(mu, sigma)\nsigma ~ dexp(1)\n{lines}", data, engine=engine_or_slow, draws=500)
    d = fitted.fit.draws
    p = d["p"] if d["p"].ndim == 2 else np.array([1 - d["p"], d["p"]])
    joint = np.log(p) + stats.norm.logpdf(y[GAPS, None, None], d["a"], d["sigma"])
    np.testing.assert_allclose(terms(fitted)[GAPS], special.logsumexp(joint, axis=1))
    last = [f"g_impute[{row + 1}{',cow' * (len(labels) > 2)}]" for row in GAPS]
    chances = special.softmax(joint, axis=1)
    np.testing.assert_allclose(estimates(fitted)["mean"][last], chances[:, -1].mean(axis=1), atol=0.04)
    np.testing.assert_allclose(fitted.link()["mean"][GAPS], (chances * d["a"]).sum(axis=1).mean(axis=1), atol=0.06)
    assert len(fitted.link({"g": labels})) == len(labels)


def test_a_category_that_is_all_but_certain_raises_no_doubt():
    spec = "y ~ dnorm(b * g, 1)\nb ~ dnorm(4, 0.1)\ng ~ dbern(p)\np ~ dbeta(9, 9)"
    g = np.arange(N) % 2
    fitted = fit(spec, {"g": blanked(g, np.arange(20)), "y": 4 * g + np.linspace(-0.3, 0.3, N)})
    assert not fitted.doubts
    assert 0.99 < estimates(fitted)["mean"]["g_impute[2]"] <= 1


def test_the_summed_density_is_the_sum_of_the_whole_one():
    spec = """y ~ dordlogit(a * g + b * x + e[h], cuts)
    x ~ dstudent(4, nu[g], 1)
    g ~ dbern(inv_logit(a * (h == "u")))
    h ~ dcategorical(p)
    c(a, b) ~ dnorm(0, 1)
    nu[g] ~ dnorm(0, 1)
    e[h] ~ dnorm(0, 1)
    cuts ~ dnorm(0, 2)
    p ~ ddirichlet(2)"""
    rows = np.arange(N)
    data = {"y": blanked(1 + rows % 3, [1, 9]), "x": blanked(X, [0, 5]), "g": blanked(rows % 2, [0, 1])}
    bound = problem(spec, data | {"h": blanked(np.array(list("uvwv"))[rows % 4], [1])}).bound
    rng = np.random.default_rng(0)
    draws, rewritten = complete_draws(bound, {}, rng, 3), rewrite(bound, "sample", literal=True)
    factors = [factor for factor in bound.model.factors if factor.name != "y_impute"]
    cases = [
        draws | {"g_impute": np.array([[g0] * 3, [g1] * 3]), "h_impute`code": np.full((1, 3), h)}
        for g0, g1, h in np.ndindex(2, 2, 4)
        if h
    ]
    expected = special.logsumexp([log_density(bound, case, factors) for case in cases], axis=0)
    np.testing.assert_allclose(log_density(rewritten.bound, draws), expected)
    left = {parameter.name: draws[parameter.name] for parameter in rewritten.bound.model.parameters}
    assert np.isfinite(log_density(bound, rewritten.recover(left, rng))).all()
    with open_target(rewritten, "embedded") as target:
        target.check_density(rng.normal(0, 0.5, (target.coordinates.size, 4)))


@pytest.mark.parametrize(
    "lines",
    [
        "x_all <- merge_missing(x, holes)\nx_all ~ dnorm(nu, 1)",
        "x_all <- merge_missing(x, holes)\nx ~ dnorm(nu, 1)",
        "x_all <- merge_missing(x, holes)\nholes ~ dnorm(nu, 1)",
    ],
)
def test_merge_missing(lines):
    spec = f"y ~ dnorm(1 + nu + x_all, 0.5)\nnu ~ dnorm(0, 0.001)\n{lines}"
    fitted = fit(spec, {"x": blanked(X), "y": Y}, draws=500)
    np.testing.assert_allclose(
        estimates(fitted)["mean"][["holes[3]", "holes[8]", "holes[31]"]], 0.8 * (Y[GAPS] - 1), atol=0.05
    )
    np.testing.assert_allclose(terms(fitted, outcome="y")[GAPS, 0], stats.norm.logpdf(Y[GAPS], 1, 1.25**0.5), atol=0.01)


def test_jointly_normal_columns_inform_each_other():
    spec = "y ~ dnorm(a + x, 100)\nc(x, w) ~ multi_normal(0, Rho, s)\nRho ~ dlkjcorr(1)\ns ~ dexp(1)\na ~ dnorm(0, 1)"
    w = X + 0.1 * np.cos(np.arange(N))
    fitted = fit(spec, {"x": blanked(X), "w": w, "y": Y}, draws=200, chains=2)
    np.testing.assert_allclose(fitted.fit.draws["x_impute"].mean(axis=1), w[GAPS], atol=0.1)
    expected = stats.norm.logpdf(Y[GAPS, None], fitted.fit.draws["a"] + w[GAPS, None], 100)
    np.testing.assert_allclose(terms(fitted, outcome="y")[GAPS], expected, atol=1e-3)


def test_measurement_errors_are_integrated_out_of_scores():
    spec = """y ~ dnorm(y_true, 0.3)
    y_true[i] ~ dnorm(a + b * x_true, sigma)
    x ~ dnorm(x_true, 0.5)
    x_true[i] ~ dnorm(0, 1)
    c(a, b) ~ dnorm(0, 1)
    sigma ~ dlnorm(-1, 0.3)"""
    fitted = fit(spec, {"x": X, "y": Y}, draws=60, chains=2)
    d = fitted.fit.draws
    sd = np.sqrt(0.3**2 + d["sigma"] ** 2 + 0.2 * d["b"] ** 2)
    expected = stats.norm.logpdf(Y[:, None], d["a"] + d["b"] * 0.8 * X[:, None], sd)
    np.testing.assert_allclose(terms(fitted, outcome="y"), expected, atol=2e-3)


@pytest.mark.parametrize("index", ["tank <- row_number()", "tank <- 100 - id"])
def test_an_effect_for_each_row_is_integrated_out_however_it_is_indexed(index):
    spec = f"{index}\nk ~ dbinom(10, inv_logit(a[tank]))\na[tank] ~ dnorm(m, s)\nm ~ dnorm(0, 1)\ns ~ dexp(1)"
    k = np.arange(N) * 7 % 11
    fitted = fit(spec, {"k": k, "id": np.arange(N)}, draws=60, chains=2)
    nodes, weights = np.polynomial.hermite_e.hermegauss(200)
    p = special.expit(fitted.fit.draws["m"][:, None] + fitted.fit.draws["s"][:, None] * nodes)
    expected = np.log(stats.binom.pmf(k[:, None, None], 10, p) @ weights / weights.sum())
    np.testing.assert_allclose(terms(fitted), expected, atol=2e-3)


@pytest.mark.parametrize(
    ("spec", "x", "message"),
    [
        (LINEAR, np.full(N, np.nan), "every cell of 'x' is missing"),
        (
            LINEAR.replace("dnorm(nu, tau)", "dpois(tau + exp(nu))"),
            blanked(np.arange(N)),
            "count that is missing in rows 3, 8",
        ),
        (LINEAR + "x <- log(x)", blanked(X), "missing in rows|not a finite number"),
        (LINEAR + "x <- log(x)", X, "not a finite number"),
        (LINEAR.replace("b * x", "b * floor(x)"), blanked(X), "cannot follow 'x'"),
        (LINEAR.replace("b * x", "b * x + bspline(x, knots = 3) %*% w\nw ~ dnorm(0, 1)"), blanked(X), "cannot follow"),
        (LINEAR + "x_impute <- 1", blanked(X), "'x_impute' is needed"),
    ],
)
def test_what_cannot_be_imputed_is_refused_with_the_reason(spec, x, message):
    with pytest.raises(InputError, match=message):
        problem(spec, {"x": x, "y": Y})


def test_a_line_with_no_parameter_imputes():
    fitted = fit("y ~ dnorm(a + x, 0.5)\nx ~ dnorm(0, 1)\na ~ dnorm(1, 0.001)", {"x": blanked(X), "y": Y}, draws=500)
    np.testing.assert_allclose(fitted.fit.draws["x_impute"].mean(axis=1), 0.8 * (Y[GAPS] - 1), atol=0.05)
    fitted = fit("y ~ dnorm(a + g, 1)\ng ~ dbern(0.3)\na ~ dnorm(1, 0.001)", {"g": blanked(X > 0), "y": Y}, draws=500)
    expected = special.expit(special.logit(0.3) + Y[GAPS] - 1.5)
    np.testing.assert_allclose(fitted.fit.draws["g_impute"].mean(axis=1), expected, atol=0.04)
    with pytest.raises(InputError, match="nothing to estimate"):
        fit("x ~ dnorm(0, 1)", {"x": blanked(X)})


def test_no_gap_and_one_gap():
    assert "x_impute" not in problem(LINEAR, {"x": X, "y": Y}).model.nodes
    fitted = fit("filter(row_number() > 1)\n" + LINEAR, {"x": blanked(X, [4]), "y": Y}, method="laplace")
    assert [name for name in estimates(fitted).index if "impute" in name] == ["x_impute[5]"]
