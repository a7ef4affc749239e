import itertools

import numpy as np
import pytest

from bcm.model.evaluation.density import log_density
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.integration.loadings import Unsuited
from bcm.model.multilevel.recognition import multilevel_form
from multilevel_specs import EFFECTS, FAMILIES, POPULATIONS, spec_of, table
from support import problem

TABLE = table()
_rng = np.random.default_rng(0)
CASES = [(family, _rng.choice(list(POPULATIONS)), _rng.choice(list(EFFECTS))) for family in [*FAMILIES] * 3]
CASES += [(_rng.choice(list(FAMILIES)), *pair) for pair in itertools.product(POPULATIONS, EFFECTS)]


def points(form, count=3):
    rng = np.random.default_rng(1)
    effects = [rng.normal(0, 0.3, each.shape) for each in form.zero_effects(count)]
    return rng.normal(0, 0.4, (count, form.hyper.size)), rng.uniform(0.1, 0.5, (count, form.design.shape[1])), effects


def log_jacobian(form, hyper, coefficients, effects):
    """From the form's linear unknowns to the spec's, by unit steps."""
    flat = np.concatenate([coefficients, *(each.ravel() for each in effects)])
    moved = flat + np.eye(len(flat) + 1, len(flat), k=-1)
    first, *parts = np.split(moved, np.cumsum([len(coefficients), *(each.size for each in effects)])[:-1], axis=1)
    parts = [part.reshape(-1, *each.shape) for part, each in zip(parts, effects, strict=True)]
    named = form.named(np.tile(hyper, (len(moved), 1)), first, parts)
    linear = np.vstack([v.reshape(-1, len(moved)) for k, v in named.items() if k not in form.hyper.coordinates.slices])
    return np.linalg.slogdet(linear[:, 1:] - linear[:, :1])[1]


@pytest.mark.parametrize(("family", "population", "effects"), CASES)
def test_the_form_has_the_graphs_density(family, population, effects):
    bound = problem(spec_of(family, population, effects), TABLE).bound
    form = multilevel_form(bound)
    hyper, coefficients, values = points(form)
    expected = log_density(bound, form.named(hyper, coefficients, values))
    expected += form.hyper.coordinates.constrain(hyper.T)[1]
    expected += [log_jacobian(form, hyper[at], coefficients[at], [each[at] for each in values]) for at in range(3)]
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(form.log_density(hyper, coefficients, values), expected, rtol=1e-10)


@pytest.mark.parametrize("family", FAMILIES)
def test_slopes_and_bends_are_those_of_the_terms(family):
    form = multilevel_form(problem(spec_of(family, "normal", "crossed"), TABLE).bound)
    hyper, *linear = points(form)
    rows, eta, step = form.likelihood.given(hyper), 3 * form.predictor(*linear), 1e-4
    terms, slope, bend = rows.expansion(eta)
    above, below = rows.log_terms(eta + step), rows.log_terms(eta - step)
    np.testing.assert_allclose(terms, rows.log_terms(eta))
    np.testing.assert_allclose(slope, (above - below) / (2 * step), rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(bend, (2 * terms - above - below) / step**2, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("family", ["normal", "bernoulli", "binomial", "poisson", "gamma-poisson"])
def test_rows_that_differ_only_in_their_outcome_are_merged(family):
    bound = problem(spec_of(family, "chained", "nested"), TABLE).bound
    form = multilevel_form(bound)
    assert len(form.offset) == len(TABLE.groupby(["g", "k"]))
    hyper, *linear = points(form)
    whole = Evaluator(bound, form.named(hyper, *linear))(bound.model.ref("eta"))
    np.testing.assert_allclose(form.predictor(*linear), whole[form.likelihood.rows].T)


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ("mu <- a[g] * b[h]\nb[h] ~ dnorm(1, s)", "not a sum of effects"),
        ("mu <- a[g] * b\nb ~ dnorm(1, 1)\nx ~ dnorm(b, 1)", "not one line"),
        ("mu <- a[g] + exp(b) * x\nb ~ dnorm(1, 1)", "not linear in its parameters"),
        ("mu <- a[g] + b * b * x\nb ~ dnorm(1, 1)", "not linear in its parameters"),
        ("mu <- a[g] + b[h]\nb[h] ~ dstudent(3, 0, s)", "no fixed prior"),
        ("mu <- a[g] + exp(-b * x)\nb ~ dnorm(1, 1)", "neither a linear model nor its link"),
        ("mu <- sin(a[g])", "neither a linear model nor its link"),
        ("mu <- a[g] + b[h]\nb[h] ~ dnorm(lag(b, first = 0), s)", "not a sum of effects"),
        ("mu <- a[g] + s * x", "both in the linear model and elsewhere"),
        ("mu <- a[g] + b[h]\nb[h] ~ dnorm(0, t[h])\nt[h] ~ dexp(1)", "not one scale"),
        ("mu <- a[g] + v[h, 1]\nvector[2]:v[h] ~ multi_normal(0, R, c(s, s))\nR ~ dlkjcorr(2)", "a part of"),
    ],
)
def test_other_models_are_turned_down_with_the_reason(lines, reason):
    with pytest.raises(Unsuited, match=reason):
        multilevel_form(problem(f"y ~ dnorm(mu, 1)\na[g] ~ dnorm(0, s)\ns ~ dexp(1)\n{lines}", TABLE).bound)


def test_concavity_is_claimed_only_where_the_record_shows_it():
    forms = {family: multilevel_form(problem(spec_of(family, "normal", "twice"), TABLE).bound) for family in FAMILIES}
    assert {family for family in forms if not forms[family].likelihood.is_concave} == {"student", "truncated", "gamma"}


def test_hyperparameters_that_share_a_prior_are_one_block():
    spec = "y ~ dnorm(a[g] + b[h], 1)\na[g] ~ dnorm(0, s)\nb[h] ~ dnorm(0, t * u)\nc(s, t) ~ dexp(r)\nc(r, u) ~ dexp(1)"
    hyper = multilevel_form(problem(spec, TABLE).bound).hyper
    names = np.array(list(hyper.coordinates.slices))
    assert sorted(sorted(names[block]) for block in hyper.blocks) == [["r", "s", "t"], ["u"]]
