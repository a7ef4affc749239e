"""A simplex or cutpoints for each group, against closed forms and against a fit of each group alone."""

from dataclasses import fields

import numpy as np
import pytest
from scipy import special, stats

import bcm
from agreement import assert_agrees, with_weights
from bcm.language.parser import parse
from bcm.language.source import Source, SpecError
from bcm.model.checker import check_spec
from bcm.model.evaluation.density import log_density
from bcm.model.evaluation.simulate import complete_draws
from bcm.tables.saved import SavedTable
from support import problem

COUNTS = np.array([[20, 10, 25, 15], [8, 14, 18, 30], [33, 12, 9, 16]])
GROUPS = ["a", "b", "c"]
DATA = {
    "g": np.repeat(GROUPS, COUNTS.sum(axis=1)),
    "y": np.concatenate([np.repeat([1, 2, 3, 4], row) for row in COUNTS]),
    "x": np.random.default_rng(0).normal(size=COUNTS.sum()),
}
SHARES = "y ~ dcategorical(p[g]); simplex[4]:p[g] ~ ddirichlet(2)"
RATINGS = "y ~ dordlogit(x / 2, cut[g]); ordered[3]:cut[g] ~ dnorm(0, 1.5)"
ENGINES = ["embedded", pytest.param("cmdstan", marks=[pytest.mark.cmdstan, pytest.mark.slow])]


def alone(group):
    return {name: values[DATA["g"] == group] for name, values in DATA.items() if name != "g"}


@pytest.mark.parametrize("engine", ENGINES)
def test_each_simplex_has_its_conjugate_posterior(engine):
    table = bcm.fit(SHARES, DATA, engine=engine).precis()
    exact = [stats.dirichlet(2 + row) for row in COUNTS]
    np.testing.assert_allclose(table["mean"], np.ravel([each.mean() for each in exact]), atol=0.005)
    np.testing.assert_allclose(table["sd"], np.sqrt(np.ravel([each.var() for each in exact])), rtol=0.08)


@pytest.mark.parametrize(
    ("spec", "method", "tolerance"), [(RATINGS, "sample", 0.03), (RATINGS, "laplace", 1e-4), (SHARES, "laplace", 0.005)]
)
@pytest.mark.parametrize("engine", ENGINES)
def test_estimates_are_those_of_each_group_alone(engine, spec, method, tolerance):
    table = bcm.fit(spec, DATA, method=method, engine=engine).precis()
    apart = [bcm.fit(spec.replace("[g]", ""), alone(group), method=method).precis() for group in GROUPS]
    for column in ("mean", "sd"):
        np.testing.assert_allclose(table[column], np.concatenate([each[column] for each in apart]), atol=tolerance)


@pytest.mark.parametrize("spec", [SHARES, RATINGS])
def test_predictions_and_scores_are_those_of_each_group_alone(spec):
    fitted = bcm.fit(spec, DATA)
    apart = [bcm.fit(spec.replace("[g]", ""), alone(group)) for group in GROUPS]
    for group, own in zip(GROUPS, apart, strict=True):
        at = {"x": [0]} if spec == RATINGS else {}
        expected = own.sim(at=at).groupby("quantity")["mean"].mean()
        np.testing.assert_allclose(fitted.sim(at=at | {"g": [group]})["mean"], expected, rtol=0.03, atol=0.025)
    assert bcm.compare(fitted)["score"].item() == pytest.approx(
        sum(bcm.compare(f)["score"].item() for f in apart), abs=1
    )


def test_the_density_is_normalised_for_each_group():
    cuts = np.array([[-1, 0, 1], [-2, -1, 0.5], [0, 1, 2]])
    edges = np.pad(cuts, [(0, 0), (1, 1)], constant_values=(-np.inf, np.inf))[np.searchsorted(GROUPS, DATA["g"])]
    chances = np.diff(special.expit(edges - DATA["x"][:, None] / 2))[np.arange(COUNTS.sum()), DATA["y"] - 1]
    expected = np.log(chances).sum() + stats.norm.logpdf(cuts, 0, 1.5).sum() + 3 * np.log(6)
    assert log_density(problem(RATINGS, DATA).bound, {"cut": cuts[..., None]}) == pytest.approx(expected)


def test_prior_draws_are_order_statistics_within_each_group():
    spec = "y ~ dordlogit(x, cut[g]); ordered[3]:cut[g] ~ dnorm(m[g], 1); m[g] ~ dnorm(0, 3)"
    draws = complete_draws(problem(spec, DATA).bound, {}, np.random.default_rng(1), 20_000)
    largest = 1.5 / np.sqrt(np.pi)  # the mean of the largest of three standard normals
    np.testing.assert_allclose(
        (draws["cut"] - draws["m"][:, None]).mean(axis=-1), [[-largest, 0, largest]] * 3, atol=0.03
    )


@pytest.mark.parametrize(
    "spec",
    [
        "y ~ dordlogit(x, cut[g]); vector[3]:cut[g] ~ dnorm(0, 1)",
        "y ~ dordlogit(x, cut[g, ]); matrix[g, 3]:cut ~ dnorm(0, 1)",
        "y ~ dordlogit(x, own); own <- cut[g]; vector[K]:cut[g] ~ dnorm(0, 1)",
        "y ~ dordlogit(x, cut[g]); vector[3]:cut[g] ~ multi_normal(0, R, s); R ~ dlkjcorr(2); s ~ dexp(1)",
    ],
)
def test_their_use_orders_cutpoints(spec):
    bound = problem(spec, DATA).bound
    assert bound.model.nodes["cut"].structure == "ordered"
    assert_agrees(bound)


@pytest.mark.parametrize("kind", ["ordered", "vector"])
def test_a_list_in_the_prior_runs_along_the_cutpoints_even_with_as_many_groups(kind):
    bound = problem(f"y ~ dordlogit(x, cut[g]); {kind}[3]:cut[g] ~ dnorm(c(-1, 0, 2), 1)", DATA).bound
    at_means = {"cut": np.tile([-1.0, 0, 2], (3, 1))[..., None]}
    assert log_density(bound, at_means, [bound.model.priors["cut"]]) == pytest.approx(
        9 * stats.norm.logpdf(0) + 3 * np.log(6)
    )


@pytest.mark.parametrize(
    "spec",
    [
        SHARES,
        RATINGS,
        "y ~ dcategorical(p[g]); p[g] ~ ddirichlet(k * q); q ~ ddirichlet(2); k ~ dexp(1)",
        "y | x > 0 ~ dordlogit(x, s * cut[g]); positive_ordered[3]:cut[g] ~ dexp(1); s ~ dexp(1)",
        'x ~ dnorm(p[g, 2] + p["b", 1] + sum(p["c"] * p["a"]) + sum(p[, 3]), 1); simplex[4]:p[g] ~ ddirichlet(2)',
        "x ~ dnorm(p[g, y], 1); simplex[4]:p[g] ~ ddirichlet(2)",
    ],
)
def test_stan_agrees_with_numpy(spec):
    bound = problem(spec, DATA).bound
    assert_agrees(bound)
    assert_agrees(with_weights(bound))


def test_rows_used_as_a_simplex_need_a_prior_that_gives_one():
    with pytest.raises(SpecError, match="'p' must be a simplex"):
        problem("y ~ dcategorical(p[g]); vector[4]:p[g] ~ dnorm(0, 1)", DATA)


def test_a_fit_of_format_1_keeps_its_free_cutpoints():
    spec = "y ~ dordlogit(x, cut[g]); vector[3]:cut[g] ~ dnorm(0, 1)"
    plain = problem(spec, DATA).bound.table
    table = SavedTable(**{f.name: getattr(plain, f.name) for f in fields(plain) if f.init}, is_format_1=True)
    assert check_spec(parse(Source("model.bcm", spec)), table, {}).nodes["cut"].is_free


def test_codes_from_0_label_each_simplex():
    table = bcm.fit(SHARES, DATA | {"y": DATA["y"] - 1}, method="optimize").precis()
    assert list(table["parameter"][:5]) == ["p[a,0]", "p[a,1]", "p[a,2]", "p[a,3]", "p[b,0]"]


@pytest.mark.parametrize("how", ["mean", "draw"])
def test_the_cutpoints_of_a_new_group_are_in_order(how):
    table = bcm.fit(RATINGS, DATA, method="laplace").link(at={"g": ["new"]}, new_levels=how)
    largest = 1.5 * 1.5 / np.sqrt(np.pi)
    np.testing.assert_allclose(
        table["mean"][table["quantity"].str.startswith("cut")], [-largest, 0, largest], atol=0.06
    )
