"""What is wrong or not supported is refused by name, at its place in what the user wrote."""

import numpy as np
import pytest

from bcm.errors import InputError
from bcm.language.source import SpecError
from formula_support import HEADER, bare, called

CALLS = [
    ("brm(y ~ x + zz)", "no column 'zz'", "zz"),
    ("brm(y ~ x + (1 | gg))", "no column 'gg'", "gg"),
    ("brm(y ~ x + 2 * z)", "not a term", "2"),
    ("brm(y ~ cut(x, c(0, 1, 9)))", "has no level in rows", "cut(x, c(0, 1, 9))"),
    ("brm(y ~ cut(x, c(0, 1, 1)))", "different numbers", "cut(x, c(0, 1, 1))"),
    ("brm(y ~ poly(x, z, degree = 2))", "several columns", "poly(x, z, degree = 2)"),
    ("brm(y ~ cut(x, z))", "a list of values", "z"),
    ('brm(y ~ factor(k, labels = c("a", "b")))', "3 levels and 2 labels", 'factor(k, labels = c("a", "b"))'),
    ("brm(y ~ log(x))", "not a finite number in rows", "log(x)"),
    ("brm(y ~ x + I(2 * x))", "'I2MUx' cannot be told apart from 'x'", "I(2 * x)"),
    ("lm(y ~ I(0 * x + 1))", "cannot be told apart from the intercept", "I(0 * x + 1)"),
    ('filter(a != "mid" | b != "t-1")\nlm(y ~ a * b)', "the cell 'amid:btM1' is empty", "a * b"),
    ('filter(a == "mid")\nbrm(y ~ a)', "is 'mid' in every row", "a"),
    ("lm(y ~ x - offset(z))", "cannot be subtracted", "offset(z)"),
    ("brm(bf(y ~ x, mu ~ z))", "the mean has two formulas", "mu"),
    ("lm(y ~ x, weights = lost)", r"filter\(lost > 0\)", "lost"),
    ("brm(y ~ ar(h, g))", "repeats a time in a series", "h"),
    ('f <- relevel(factor(a), "mid")\nbrm(y ~ f)', "with the reference first", "relevel"),
    ("brm(y ~ x + y)", "cannot predict itself", "y"),
    ("brm(y ~ x + s(x))", "'sx_1' cannot be told apart from 'x'", "s(x)"),
    ("brm(y ~ s(x) + s(x, z))", "share a column", "s(x, z)"),
    ('brm(y ~ s(g, bs = "re"))', "basis 're' is not supported", '"re"'),
    ("brm(o ~ x + cs(x), family = acat)", "rank deficient", "x"),
    ("brm(o ~ cs(1), family = acat)", "needs a column", "cs(1)"),
    ("brm(y ~ x, prior = prior(normal(0, z)))", "cannot depend on a column", "z"),
    ("brm(y ~ x, prior = prior(lkj(2)))", "no prior for class = b, coef = x", "lkj(2)"),
    ("brm(y ~ (x | g), prior = prior(normal(0, 1), class = cor))", "no prior for class = cor", "normal(0, 1)"),
    ("brm(y ~ ar(t))", "gr = g", "t"),
    ("brm(y ~ (x | gr(1)))", "must be one group", "1"),
    ("brm(y ~ gp(10, z))", "the same in every row", "10"),
    ("brm(y ~ te(x, z))", r"te\(\) is not supported", "te"),
    ("brm(y ~ s(x, fx = TRUE))", r"'fx' of s\(\) is not supported", "fx"),
    ("brm(y ~ s(x):b)", "cannot be part of an interaction", "s(x)"),
    ("brm(y ~ gp(x, z, iso = FALSE))", "iso = FALSE is not supported", "FALSE"),
    ("brm(y ~ (1 | mm(g, h)))", r"mm\(\)", "mm(g, h)"),
    ("brm(y ~ (1 | gr(g, by = b)))", "'by' of gr", "by"),
    ("brm(y ~ (mo(o) | g))", "not supported among a group's effects", "mo(o)"),
    ("brm(y ~ (1 | g) + (x | g))", "'Intercept' varies by g twice", "x | g"),
    ("brm(y ~ (1 | gr(g, cov = K)))", "no matrix 'K'", "K"),
    ("brm(y ~ mo(a))", "ordered factor or whole numbers", "a"),
    *((f"brm(y ~ {term})", "takes one column", "M") for term in ("me(M, 1)", "mo(M)", "mi(M)")),
    ("brm(y ~ mi(gappy))", "nothing says how to impute", "mi(gappy)"),
    ("brm(y ~ I(mo(o)^2))", "inside another call", "mo(o)"),
    ("brm(y ~ cs(x))", "for an ordinal outcome", "cs(x)"),
    ("brm(y ~ ar(t, g, cov = TRUE))", "cov = TRUE is not supported", "TRUE"),
    ("brm(count ~ ar(t, g), family = poisson)", "only in the mean of a gaussian", "ar(t, g)"),
    ("brm(y ~ x, family = poisson)", "whole number", "y"),
    ("brm(a ~ x)", "must be a column of numbers", "a"),
    ("brm(a ~ x, family = bernoulli)", "must have two values", "a"),
    ("brm(a ~ x, family = cumulative)", "order is not known", "a"),
    ("brm(hits ~ x, family = binomial)", "needs the number of trials", "hits"),
    ("brm(y | trials(n) ~ x)", "does not go with the family", "trials(n)"),
    ("brm(y | thres(3) ~ x)", "'thres' is not supported", "thres(3)"),
    ("brm(pos | cens(n) ~ x)", "'5' is not a kind of censoring", "n"),
    ("brm(y ~ x, family = wiener())", "'wiener' is not supported", "wiener()"),
    ('brm(yes ~ x, family = bernoulli("softit"))', "link 'softit' is not supported", '"softit"'),
    ('brm(o ~ x, family = sratio(threshold = "equidistant"))', "equidistant thresholds", '"equidistant"'),
    ("brm(bf(y ~ x, sgima ~ z))", "no parameter 'sgima'", "sgima"),
    ("brm(bf(y ~ x, sparse = TRUE))", "'sparse' of bf", "sparse"),
    ("brm(bf(mvbind(y, y2) ~ x, sigma ~ z))", "residual correlation is supported only", "y2"),
    ("brm(y ~ x, stanvars = extra)", "'stanvars' of brm", "stanvars"),
    ('brm(y ~ x, sample_prior = "only")', "not supported", '"only"'),
    ('brm(y ~ x, algorithm = "meanfield")', "'meanfield' is not supported", '"meanfield"'),
    ("brm(y ~ x, data = subset(d, z > 2))", "plain name", "subset(d, z > 2)"),
    ("brm(y ~ x, prior = prior(horseshoe(1)))", "'horseshoe' is not supported", "horseshoe"),
    ("brm(y ~ x, prior = prior(normal(0)))", r"normal\(mu, sigma\)", "normal(0)"),
    ("brm(y ~ x, prior = prior(normal(0, -1)))", "above 0", "normal(0, -1)"),
    ("brm(y ~ x, prior = prior(normal(0, 1), coef = z))", "class = b, coef = x\n", "prior(normal(0, 1), coef = z)"),
    ("brm(y ~ x, prior = prior(normal(0, 1), class = sd))", "no parameter has", "prior(normal(0, 1), class = sd)"),
    ("brm(y ~ x, prior = prior(normal(0, 1)) + prior(normal(0, 2)))", "two priors", "prior(normal(0, 2))"),
    ("lm(y ~ a, contrasts = list(a = contr.sum))", "'contrasts' of lm", "contrasts"),
    ("lm(y ~ s(x))", r"s\(\) is not supported here", "s"),
    ("glm(count ~ x, quasipoisson)", "'quasipoisson' is not supported", "quasipoisson"),
    ("glm(share ~ x, binomial, weights = n)", "whole number", "share"),
    ("lm(y ~ x)\nlm(y ~ z)", "one model", "lm"),
    ("b ~ dnorm(0, 1)\nlm(y ~ x)", "part of a model", "b ~ dnorm(0, 1)"),
]


@pytest.mark.parametrize(("call", "message", "marked"), CALLS, ids=[each[0] for each in CALLS])
def test_a_mistake_points_into_the_call(call, message, marked):
    with pytest.raises(SpecError, match=message) as refusal:
        called(call).problem()
    assert refusal.value.span.text == marked
    assert refusal.value.span.source.text.startswith(HEADER)


def test_a_mistake_in_an_option_points_into_that_option():
    with pytest.raises(SpecError, match="--prior:1:1"):
        bare("y ~ x", prior=["nromal(0, 1), class = b"]).problem()
    with pytest.raises(SpecError, match=r"(?s)--family:1:1.*did you mean 'student'"):
        bare("y ~ x", family="studnet").problem()


def test_a_prior_settles_a_redundant_design_as_the_advice_says():
    inputs = bare("y ~ x + I(2 * x)", prior=["normal(0, 1), class = b"])
    inputs.problem()
    assert inputs.notes == [
        "the design is rank deficient: 'I2MUx' cannot be told apart from 'x', "
        "so only the priors settle these coefficients"
    ]


def test_a_nonlinear_parameter_of_a_bare_formula_needs_a_prior():
    formula = "bf(y ~ u * x, u ~ 1, nl = TRUE)"
    with pytest.raises(SpecError, match="'b_u_Intercept' needs a prior"):
        bare(formula).problem()
    assert bare(formula, prior=["normal(0, 1), nlpar = u"]).problem().model.headline[0] == "b_u_Intercept"


def test_a_stray_word_does_not_turn_a_measurement_into_a_category():
    data = {"y": np.arange(30.0), "x": [f"{at}.5" for at in range(29)] + ["n.d."]}
    with pytest.raises(SpecError, match=r"'n\.d\.'"):
        bare("y ~ x", data).problem()


def test_a_formula_that_would_be_vast_is_refused_at_once():
    data = {f"x{k}": np.arange(5.0) for k in range(40)}
    with pytest.raises(InputError, match="more than 800 terms"):
        bare("x0 ~ .^9", data).problem()
