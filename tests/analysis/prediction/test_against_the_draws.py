"""Predictions against arithmetic on the draws. These are the prior's, which serve as well as a posterior's."""

import numpy as np
import pytest
from scipy import special, stats

import bcm
from bcm.analysis.prediction import predict
from bcm.analysis.prediction.scenario import Scenario
from bcm.errors import InputError

_RNG = np.random.default_rng(5)
G = np.arange(36) % 6
DATA = {
    "g": G + 1,
    "school": np.array(list("pqr"))[G // 2],
    "h": np.arange(36) // 12 + 1,
    "z": np.array([0.0, 1, 0.5, 2, -1, 1])[G],
    "x": _RNG.normal(size=36),
    "y": _RNG.normal(size=36),
    "v": _RNG.normal(size=36),
    "m": _RNG.uniform(0.5, 2, 36),
    "k": np.array(list("abc"))[np.arange(36) // 2 % 3],
    "code": np.arange(36) // 3 % 3,
    "w": _RNG.uniform(1, 5, 36),
}
Y = "y ~ dnorm(mu, 1)\n"
SCALE = "tau ~ dunif(0.5, 1)\n"


def drawn(spec, data=DATA, count=400):
    fitted = bcm.prior(spec, data, draws=count)
    return fitted, fitted.fit.draws


def values(table):
    """As (row, draw)."""
    return table["value"].to_numpy().reshape(-1, table["draw"].max())


def link(fitted, at=None, only="mu", **options):
    return values(fitted.link(at, only=only, per_draw=True, **options))


def contrast(fitted, expression, at=None, **options):
    return values(fitted.contrast(expression, at, per_draw=True, **options))


def close(found, expected, tolerance=1e-9):
    np.testing.assert_allclose(found, np.broadcast_to(expected, found.shape), rtol=tolerance, atol=tolerance)


def normal(*names):
    return "".join(f"{name} ~ dnorm(0, 0.5)\n" for name in names)


def test_an_effect_keeps_its_standardised_residual():
    fitted, d = drawn(Y + "mu <- a[g]\na[g] ~ dstudent(4, b * z, exp(c * z))\n" + normal("b", "c"))
    residual = (d["a"][3] - 2 * d["b"]) / np.exp(2 * d["c"])
    close(link(fitted, {"g": [4], "z": [2, -1]}), [d["a"][3], -d["b"] + np.exp(-d["c"]) * residual])


def test_an_effect_of_another_family_keeps_its_quantile():
    fitted, d = drawn(Y + "mu <- a[g]\na[g] ~ dgamma(3 + exp(b * z), 2)\n" + normal("b"))
    share = stats.gamma.cdf(d["a"][1], 3 + np.exp(d["b"]), scale=0.5)
    close(link(fitted, {"g": [2], "z": [3]}), stats.gamma.ppf(share, 3 + np.exp(3 * d["b"]), scale=0.5), 1e-7)


def test_correlated_effects_move_through_two_layers():
    spec = "mu <- a[g] + s[g] * x\nc(a, s)[g] ~ multi_normal(c(u[school], b * z), Rho, sd)\n"
    spec += "u[school] ~ dnorm(c * rank, 1)\nrank <- as.integer(factor(school))\nRho ~ lkj_corr(2)\nsd ~ dexp(1)\n"
    fitted, d = drawn(Y + spec + normal("b", "c"))
    close(contrast(fitted, "mu", between={"z": [1, 0]}, average=True), d["b"] * DATA["x"].mean())
    close(contrast(fitted, "mu", between={"school": ["r", "p"]}, average=True), d["u"][2] - d["u"][0])


def test_an_effect_of_each_row_moves_with_its_prior():
    fitted, d = drawn(Y + "mu <- exp(u)\nu[i] ~ dnorm(b * x, 0.3)\n" + normal("b"))
    close(link(fitted, {"x": [1]}, average=True), np.exp(d["u"] + np.outer(1 - DATA["x"], d["b"])).mean(axis=0))


def test_a_term_that_ties_levels_together_is_refused():
    fitted, _ = drawn(Y + "mu <- walk[g]\nwalk <- cumsum(step)\nstep[g] ~ dnorm(b * z, 1)\n" + normal("b"))
    with pytest.raises(InputError, match="cannot follow 'z'"):
        fitted.link({"z": [0]})
    assert len(fitted.link({"g": [1, 2]})) == 2


POOLED = {
    "centred": "eta <- a[g]\na[g] ~ dnorm(a0 + b * z, tau)\n",
    "by hand": "eta <- a0 + b * z + tau * e[g]\ne[g] ~ dnorm(0, 1)\n",
    "named by level": "eta <- a[g]\na[g] <- a0 + b * z + tau * e[g]\ne[g] ~ dnorm(0, 1)\n",
    "for each row": "eta <- u\nu[i] ~ dnorm(a0 + b * z, tau)\n",
    "for each pair": "eta <- a0 + b * z + a[g, h]\na[g, h] ~ dnorm(0, tau)\n",
    "nested": "eta <- a[g]\na[g] ~ dnorm(s[school] + b * z, 0.6 * tau)\ns[school] ~ dnorm(a0, 0.8 * tau)\n",
    "composed": "eta <- a0 + b * z + a[g, 2]\na <- compose_noncentered(tau * c(2, 1), L, e)\n"
    "matrix[2, g]:e ~ dnorm(0, 1)\ncholesky_factor_corr[2]:L ~ lkj_corr_cholesky(2)\n",
    "joint": "eta <- a[g] + 0 * s[g]\nc(s, a)[g] ~ multi_normal(c(0, a0 + b * z), Rho, tau * c(2, 1))\n"
    "Rho ~ lkj_corr(2)\n",
}


@pytest.mark.parametrize("spelling", POOLED)
def test_the_population_and_the_marginal_mean_need_no_level(spelling):
    fitted, d = drawn(Y + "mu <- exp(eta)\n" + POOLED[spelling] + SCALE + normal("a0", "b"), count=2000)
    middle = d["a0"] + 2 * d["b"]
    close(link(fitted, {"z": [2]}, population=True), np.exp(middle))
    close(link(fitted, {"z": [2]}, marginal=True), np.exp(middle + d["tau"] ** 2 / 2), 1e-6)
    close(link(fitted, {"z": [2]}, "eta", marginal=True), middle)
    close(link(fitted, population=True), np.exp(d["a0"] + np.outer(DATA["z"], d["b"])))
    outcomes = values(fitted.sim({"z": [0]}, marginal=True, per_draw=True))
    assert outcomes.mean() == pytest.approx(np.exp(d["a0"] + d["tau"] ** 2 / 2).mean(), abs=0.2)


def test_a_beta_effect_is_integrated_by_its_quantiles():
    fitted, d = drawn(Y + "mu <- p[g]^2\np[g] ~ dbeta2(0.3, theta)\ntheta ~ dunif(4, 9)\n", count=50)
    close(link(fitted, population=True, average=True), 0.09)
    close(link(fitted, marginal=True, average=True), 0.09 + 0.21 / (d["theta"] + 1), 1e-6)


def test_a_named_level_under_the_population_brings_only_its_columns():
    fitted, d = drawn(Y + "mu <- eta\n" + POOLED["centred"] + SCALE + normal("a0", "b"))
    close(link(fitted, {"g": [4]}, population=True), d["a0"] + 2 * d["b"])
    with pytest.raises(InputError, match="no effects of their own"):
        fitted.contrast("mu", between={"g": [1, 2]}, population=True)


@pytest.mark.parametrize("spelling", ["centred", "by hand", "named by level"])
def test_one_new_level_is_the_same_at_each_setting(spelling):
    fitted, d = drawn(Y + "mu <- eta\n" + POOLED[spelling] + SCALE + normal("a0", "b"))
    low, high = link(fitted, {"g": ["new"], "z": [0, 3]}, new_levels="draw")
    close(high - low, 3 * d["b"])
    assert np.std((low - d["a0"]) / d["tau"]) == pytest.approx(1, abs=0.15)
    with pytest.raises(InputError, match="add --new-levels"):
        fitted.link({"g": ["new"]})


def test_a_level_brings_what_is_constant_within_it():
    fitted, d = drawn(Y + "mu <- a[g] + s[school] + b * z + c * x\n" + normal("a[g]", "s[school]", "b", "c"))
    own = d["a"] + d["s"][np.arange(6) // 2] + np.outer(DATA["z"][:6], d["b"])
    close(link(fitted, {"x": [0]}), own)
    close(link(fitted, newdata={"g": [4, 1], "x": [0, 0]}), own[[3, 0]])
    close(contrast(fitted, "mu", between={"g": [4, 1]}, average=True), own[3] - own[0])
    table = fitted.link({"g": [4, 9]}, new_levels="mean")
    assert table["school"].tolist() == ["q", "p", "q", "r"]
    assert table["z"].tolist() == pytest.approx([2, *[DATA["z"].mean()] * 3])


@pytest.mark.parametrize(
    "terms", ["b * (code == 1) + c * (code %in% c(2))", "b * one + c * (code == 2)\none <- code == 1"]
)
def test_a_column_that_is_only_compared_is_crossed(terms):
    fitted, d = drawn(Y + f"mu <- a * x + {terms}\n" + normal("a", "b", "c"))
    close(link(fitted, {"x": [0]}), [0 * d["b"], d["b"], d["c"]])


@pytest.mark.parametrize("terms", ["b * log(m) + c * (x * log(m))", "b * lm + c * x * lm\nlm <- log(m)"])
def test_a_predictor_is_held_alike_whether_or_not_it_is_named(terms):
    fitted, d = drawn(Y + f"mu <- {terms}\n" + normal("b", "c"))
    close(link(fitted, {"x": [2]}), (d["b"] + 2 * d["c"]) * np.log(DATA["m"]).mean(), 1e-7)


def test_seventy_predictors_are_held():
    data = {f"x{at}": _RNG.normal(size=9) for at in range(70)} | {"y": np.zeros(9)}
    fitted, d = drawn(Y + "mu <- b * (" + " + ".join(list(data)[:70]) + ")\n" + normal("b"), data)
    close(link(fitted, {"x0": [1]}), d["b"] * (1 + sum(data[f"x{at}"].mean() for at in range(1, 70))))


def test_two_comparisons_give_a_difference_of_differences():
    fitted, d = drawn(Y + "mu <- a * x + b * v + c * x * v\n" + normal("a", "b", "c"))
    close(contrast(fitted, "mu", between={"x": [3, 1], "v": [1, 0]}), 2 * d["c"])


def test_summaries_are_over_the_rows_asked_for_and_the_specs_stay_as_fitted():
    fitted, d = drawn(Y + "eta <- a * x + b * v\nmu <- eta - mean(eta)\n" + normal("a", "b"))
    x, v = DATA["x"], DATA["v"]
    close(contrast(fitted, "mean(mu)", {"x": [0, 1]}), np.outer([-x.mean(), 1 - x.mean()], d["a"]))
    close(contrast(fitted, "sd(eta)", {"x": [1]}), np.abs(d["b"]) * v.std(ddof=1))
    close(contrast(fitted, "mean((eta - mean(eta))^2)", {"x": [1]}), d["b"] ** 2 * v.var())
    close(contrast(fitted, "a * mean(x)", newdata={"x": [1, 5]}), 3 * d["a"])
    close(contrast(fitted, "max(eta)", newdata={"x": [1, 1], "v": [0, 0]}), d["a"])
    close(contrast(fitted, "a * (x - mean(x))", {"x": [1]}), d["a"] * (1 - x.mean()))
    close(contrast(fitted, "mu - mean(mu)"), link(fitted))
    with pytest.raises(InputError, match="add --average"):
        fitted.contrast("eta - mean(eta)", {"x": [1]})


@pytest.mark.parametrize("rows", [{}, {"newdata": DATA}])
def test_averages_are_weighted_within_groups(rows):
    fitted, d = drawn(Y + "mu <- a * x + b * v\n" + normal("a", "b"))
    means = [np.average(DATA["v"][DATA["k"] == k], weights=DATA["w"][DATA["k"] == k]) for k in "abc"]
    expected = np.array([x * d["a"] + mean * d["b"] for x in (0, 1) for mean in means])
    options = {"weight_by": "w", "by": "k", **rows}
    close(link(fitted, {"x": [0, 1]}, average=True, **options), expected)
    close(contrast(fitted, "mean(mu)", {"x": [0, 1]}, **options), expected)
    assert fitted.link({"x": [0, 1]}, average=True, **options)["k"].tolist() == list("abcabc")
    with pytest.raises(InputError, match="numbers of 0 or more"):
        fitted.link(average=True, weight_by="x", **rows)


@pytest.mark.parametrize(
    "lines",
    [
        "m ~ dlnorm(a * x, 0.2)",
        "lm <- log(m)\nlm ~ dnorm(a * x, 0.2)",
        "lm <- 3 - log10(m) / 2\nlm ~ dnorm(3 - a * x / log(100), 0.2 / log(100))",
        "lm <- standardize(log(m))\nlm ~ dnorm((a * x - mean(log(m))) / sd(log(m)), 0.2 / sd(log(m)))",
        "lm <- log(m)\nc(lm, v) ~ multi_normal(c(a * x, 0), Rho, c(0.2, 1))\nRho ~ lkj_corr(2)",
    ],
)
@pytest.mark.parametrize("average", [False, True])
def test_a_mediator_follows_through_any_invertible_transform(lines, average):
    fitted, d = drawn(Y + f"mu <- b * log(m) + c * x\n{lines}\n" + normal("a", "b", "c"))
    close(contrast(fitted, "mu", do={"x": [2, 0]}, average=average), 2 * (d["c"] + d["a"] * d["b"]))
    close(contrast(fitted, "mu", between={"x": [2, 0]}, average=average), 2 * d["c"])


def test_a_held_mediator_is_named_and_its_imputed_cells_are_held_too():
    data = DATA | {"v": np.where(G == 0, np.nan, DATA["v"])}
    fitted = bcm.fit(Y + "mu <- b * v + c * x\nv ~ dnorm(a * x, 1)\n" + normal("a", "b", "c"), data, draws=400)
    d = fitted.fit.draws
    close(contrast(fitted, "mu", between={"x": [1, 0]}, average=True), d["c"])
    close(contrast(fitted, "mu", do={"x": [1, 0]}, average=True), d["c"] + d["a"] * d["b"])
    assert "follow): v." in predict.contrast(fitted.fit, "mu", Scenario(between={"x": [1, 0]})).caption


@pytest.mark.parametrize(
    "lines",
    ["mu <- b[k]\nb[k] ~ dnorm(0, 1)\nk", "mu <- b[code]\nb[code] ~ dnorm(0, 1)\ncode"],
)
def test_a_categorical_mediator_follows(lines):
    fitted, d = drawn(Y + lines + " ~ dcategorical(softmax(0, a * x, -a * x))\na ~ dunif(20, 21)\n")
    close(link(fitted, do={"x": [2, -2]}), d["b"][1:])


def test_a_transform_that_cannot_be_undone_is_refused():
    fitted, _ = drawn(Y + "mu <- b * v\nhigh <- v > 0\nhigh ~ dbern(inv_logit(a * x))\n" + normal("a", "b"))
    with pytest.raises(InputError, match="cannot undo"):
        fitted.sim(do={"x": [1]})


def test_a_joint_outcome_is_drawn_with_the_rest():
    spec = "c(y, v) ~ multi_normal(c(b * v, a * x), Rho, c(0.001, 0.001))\nRho ~ lkj_corr(2)\n"
    fitted, d = drawn(spec + normal("a", "b"))
    close(values(fitted.sim({"x": [2]}, per_draw=True)), [2 * d["a"] * d["b"], 2 * d["a"]], 0.01)
    close(values(fitted.sim(do={"v": [3]}, per_draw=True))[0], 3 * d["b"], 0.01)


@pytest.mark.parametrize("latent", ["t[i] ~ dnorm(1, tau)", "t <- 1 + tau * e\ne[i] ~ dnorm(0, 1)"])
def test_a_new_rows_measurement_is_conditioned_on_and_its_outcome_is_not(latent):
    fitted, d = drawn(Y + f"mu <- 2 * t\nv ~ dnorm(t, 0.3)\n{latent}\n" + SCALE, count=4000)
    precision = 1 / 0.09 + d["tau"] ** -2
    measured, lacking = link(fitted, newdata={"v": [5, np.nan], "y": [-50, -50]}) / 2
    for place in ((measured - (5 / 0.09 + d["tau"] ** -2) / precision) * precision**0.5, (lacking - 1) / d["tau"]):
        assert (place.mean(), place.std()) == pytest.approx((0, 1), abs=0.06)


def test_a_count_that_measures_an_unknown_is_conditioned_on():
    fitted, _ = drawn(Y + "mu <- 2 * t\ncode ~ dpois(exp(t))\nt[i] ~ dnorm(0, 2)\n", count=4000)
    grid = np.linspace(-12, 6, 4000)
    weights = stats.norm.pdf(grid, 0, 2) * np.exp(-np.exp(grid))
    mean = np.average(grid, weights=weights)
    found = link(fitted, {"code": [0]}) / 2
    assert (found.mean(), found.std()) == pytest.approx(
        (mean, np.average((grid - mean) ** 2, weights=weights) ** 0.5), abs=0.08
    )


def test_expected_values():
    spec = (
        "code ~ dordlogit(b * x, cuts)\ncuts ~ dnorm(0, 1)\nm ~ dnorm(b * x, 1) & T[0, ]\nh ~ dbinom(5, inv_logit(b))\n"
    )
    fitted, d = drawn(spec + "g ~ dpois(exp(b)) & T[1, ]\n" + normal("b"), count=2000)
    below = special.expit(d["cuts"] - d["b"])
    chances = np.diff(below, axis=0, prepend=0, append=1)
    close(link(fitted, {"x": [1]}, "code", expected=True), chances)
    close(link(fitted, {"x": [1]}, "m", expected=True), stats.truncnorm.mean(-d["b"], np.inf, d["b"]))
    close(link(fitted, None, "h", expected=True), 5 * special.expit(d["b"]))
    close(link(fitted, None, "g", expected=True), np.exp(d["b"]) / -np.expm1(-np.exp(d["b"])))
    shares = fitted.sim({"x": [1]}, only="code")
    assert shares["quantity"].tolist() == ["code[0]", "code[1]", "code[2]"]
    assert shares["mean"].tolist() == pytest.approx(chances.mean(axis=1), abs=0.04)


@pytest.mark.parametrize(
    ("expression", "has_sign"), [("a - b", True), ("a / 2", True), ("a / b", False), ("100 * exp(a)", False)]
)
def test_the_chance_of_being_positive_does_not_stand_beside_a_ratio(expression, has_sign):
    fitted, _ = drawn(Y + "mu <- a + b * x\n" + normal("a", "b"))
    assert ("p_positive" in fitted.contrast(expression)) == has_sign


@pytest.mark.parametrize(
    ("term", "cells"), [("log(m / w)", np.log(DATA["m"] / DATA["w"])), ("abs(m - w)", abs(DATA["m"] - DATA["w"]))]
)
@pytest.mark.parametrize("lines", ["b * ({})", "b * term\nterm <- {}"])
def test_a_term_that_no_one_value_gives_is_held_at_its_own_mean(lines, term, cells):
    fitted, d = drawn(Y + f"mu <- a * x + {lines.format(term)}\n" + normal("a", "b"))
    close(link(fitted, {"x": [0]}), d["b"] * cells.mean())


def test_a_summary_of_the_levels_takes_in_no_new_one():
    fitted, d = drawn(Y + "mu <- a[g] - mean(a)\na[g] ~ dnorm(0, tau)\n" + SCALE)
    close(link(fitted, {"g": [1, 9]}, new_levels="draw")[0], d["a"][0] - d["a"].mean(axis=0))


@pytest.mark.parametrize("lines", ["mu <- a[g]\na[g] ~ dlnorm(b, tau)", "mu <- exp(b + a[g])\na[g] ~ dnorm(0, tau)"])
def test_a_log_normal_effect_has_one_population(lines):
    fitted, d = drawn(Y + lines + "\nv ~ dnorm(mu, 1)\n" + SCALE + normal("b"))
    close(link(fitted, population=True, average=True), np.exp(d["b"]))


def test_levels_with_fixed_effects_can_be_compared_in_the_population():
    fitted, d = drawn(Y + "mu <- b[h] + a[g, h]\na[g, h] ~ dnorm(0, tau)\n" + SCALE + normal("b[h]"))
    close(contrast(fitted, "mu", between={"h": [2, 1]}, population=True), d["b"][1] - d["b"][0])


@pytest.mark.parametrize(
    "lines",
    [
        "t[g] ~ dnorm(0, tau)\nmu <- t[g]\nz[g] ~ dnorm(t[g], 1)",
        "e[g] ~ dnorm(0, 1)\nmu <- tau * e[g]\nz[g] ~ dnorm(tau * e[g], 1)",
    ],
)
def test_a_measurement_of_a_new_level_is_refused(lines):
    fitted, _ = drawn(Y + lines + "\n" + SCALE)
    with pytest.raises(InputError, match="measures a level that is new"):
        fitted.link(newdata={"g": [9], "z": [2]}, only="mu", new_levels="draw")
    assert len(fitted.link(newdata={"g": [9]}, only="mu", new_levels="draw")) == 1


def test_an_effect_at_a_fixed_level_is_refused_and_the_advice_works():
    fitted, d = drawn(Y + "mu <- a[g] + c * z\na[g] ~ dnorm(b * z, 1)\n" + normal("b", "c"))
    with pytest.raises(InputError, match="only at a row's level"):
        fitted.contrast("a[1] + c * z", between={"z": [1, 0]})
    close(contrast(fitted, "a[g] + c * z", {"g": [1]}, between={"z": [1, 0]}), d["b"] + d["c"])


@pytest.mark.parametrize("term", ["b * (k %in% c('b'))", "b * e[f]\nf <- factor(k)\ne[f] <- k == 'b'"])
def test_a_drawn_category_is_compared_and_made_a_factor(term):
    fitted, d = drawn(
        Y + f"mu <- {term}\nk ~ dcategorical(softmax(0, a * x, -a * x))\na ~ dunif(20, 21)\n" + normal("b")
    )
    close(link(fitted, do={"x": [2, -2]}), [d["b"], 0 * d["b"]])


def test_an_average_of_models_gives_each_the_levels_own_values():
    models = [Y + "mu <- a[g] + b * z + c * x\n" + normal("a[g]", "b", "c"), Y + "mu <- b * z\n" + normal("b")]
    fits = [bcm.fit(spec, DATA, method="laplace") for spec in models]
    table = bcm.link(*fits, at={"x": [0, 1]})
    assert table["z"].tolist() == [*DATA["z"][:6]] * 2
    grouped = bcm.link(*fits, at={"x": [0, 1]}, newdata=DATA, average=True, by="k", weight_by="w")
    assert list(zip(grouped["x"], grouped["k"], strict=True)) == [(x, k) for x in (0, 1) for k in "abc"]


def test_a_model_without_rows_has_no_average():
    with pytest.raises(InputError, match="no rows to average"):
        bcm.prior("W <- 6\nW ~ dbinom(9, p)\np ~ dunif(0, 1)", draws=20).link(average=True)
