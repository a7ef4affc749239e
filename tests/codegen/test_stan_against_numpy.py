"""Every record's Stan form against its NumPy form, through real specs."""

import re

import numpy as np
import pytest

from agreement import assert_agrees, assert_valid_stan, with_weights
from bcm.codegen.program import stan_program
from bcm.inference.target import open_target
from bcm.model.distributions import ALL_DISTRIBUTIONS
from bcm.model.distributions.markov import MARKOV
from bcm.model.functions import ALL_FUNCTIONS
from bcm.rewrites import Rewritten
from families import FAMILIES, SHAPED, SHAPED_DATA, is_scalar, signature
from function_cases import BY_CELL, DATA, MEANS, TWINS, spec_using
from support import problem

CONTINUOUS = [family for family in FAMILIES if family.record.tail and not family.record.discrete]
SHAPED_SPECS = [spec for specs in SHAPED.values() for spec in specs]
# Stan differentiates the normal CDF, and the incomplete gamma and beta functions, to about four digits.
CDF_GRADIENTS = 1e-3


def as_priors(family):
    """Hierarchical priors of a scalar and a vector, truncated by numbers and by a parameter."""
    tag, call, low, high = family.tag, family.call(by_row=False), family.low, family.high
    lines = {
        f"one{tag}": call,
        f"each{tag}[g]": call,
        f"above{tag}[g]": f"{call} & T[{low}, ]",
        f"below{tag}": f"{call} & T[, {high}]",
        f"between{tag}[g]": f"{call} & T[{low} + {family.parameters[0]} / 50, {high}]",
        f"by_row{tag}": f"{family.call(by_row=True)} & T[{low}, {high}]",
    }
    spec = [f"{name} ~ {line}" for name, line in lines.items()] + [f"{a} ~ dnorm(0, 1)" for a in family.parameters]
    return "\n".join([*spec, f"w ~ dnorm({' + '.join(lines)}, 30)\n"]), SHAPED_DATA


def as_matrix(family):
    """A matrix of outcomes, with bounds and a condition for each row."""
    spec, data = family.likelihoods(by_row=True, ways=["plain", "everything", "conditional"])
    outcomes = [name for name in data if re.match("plain|everything|conditional", name)]
    return spec + "".join(f"{name} <- cbind({name}, {name})\n" for name in outcomes), data


def test_every_record_has_a_case():
    in_stan = (record for record in ALL_DISTRIBUTIONS if record is not MARKOV)  # which is always summed out
    assert {signature(record) for record in in_stan if not is_scalar(record)} == SHAPED.keys()
    assert {function.name for function in ALL_FUNCTIONS if function.stan} == MEANS.keys()


@pytest.mark.parametrize("by_row", [False, True], ids=["scalars", "vectors"])
@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_likelihoods(family, by_row):
    bound = problem(*family.likelihoods(by_row)).bound
    assert_agrees(bound, gradient_tolerance=CDF_GRADIENTS)
    assert_agrees(with_weights(bound), gradient_tolerance=CDF_GRADIENTS)


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_a_single_observation_and_a_matrix_of_them(family):
    spec, data = family.likelihoods(by_row=False)
    single = problem(spec, {name: values[-2] for name, values in data.items()}).bound
    assert_agrees(with_weights(single), gradient_tolerance=CDF_GRADIENTS)
    assert_agrees(problem(*as_matrix(family)).bound, gradient_tolerance=CDF_GRADIENTS)


@pytest.mark.parametrize("family", CONTINUOUS, ids=repr)
def test_priors(family):
    assert_agrees(problem(*as_priors(family)).bound, gradient_tolerance=CDF_GRADIENTS)


@pytest.mark.parametrize("spec", SHAPED_SPECS)
def test_vectors_matrices_and_custom(spec):
    bound = problem(spec, SHAPED_DATA).bound
    assert_agrees(bound)
    assert_agrees(with_weights(bound))


@pytest.mark.parametrize("name", MEANS)
def test_functions(name):
    tolerance = CDF_GRADIENTS if name.endswith("cdf") else 1e-5
    assert_agrees(problem(spec_using(MEANS[name]), DATA).bound, gradient_tolerance=tolerance)


@pytest.mark.parametrize("function", BY_CELL, ids=lambda function: function.name)
def test_a_function_computes_what_its_name_says(function):
    operands = [np.array([[0.9], [0.6]]), np.array([[0.2], [0.5]]), np.array([[0.7], [0.1]])][: len(function.arguments)]
    twin = TWINS.get(function.name) or getattr(np, function.name)
    np.testing.assert_allclose(function.compute(*operands), twin(*operands))


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_no_loop_is_written_where_vectors_will_do(family):
    """A loop over a million rows takes the embedded engine gigabytes to build."""
    ways = ["plain", "conditional", "below", "above", "censored"][: 2 if family.record.truncated_at_zero else None]
    assert "for (" not in stan_program(problem(*family.likelihoods(True, ways)).bound).code


def test_nor_for_categories_or_joint_outcomes():
    for name in ("categorical_logit(beta)", "dordlogit(phi, cutpoints)", "multi_normal(mu, Rho, sigma)"):
        assert "for (" not in stan_program(problem(SHAPED[name][1], SHAPED_DATA).bound).code


@pytest.mark.parametrize("categories", [2, 100])
@pytest.mark.parametrize("rows", [[0], [0, 1, 2]], ids=len)
def test_adjacent_categories_take_odds_past_what_exp_can_hold(categories, rows):
    spec = f"y ~ dacat(b + x, cut); vector[{categories - 1}]:cut ~ dnorm(0, 1); b ~ dnorm(0, 1)"
    data = {"y": np.array([categories, 1, 2])[rows], "x": np.array([1000.0, -1000, 9])[rows]}
    assert_agrees(problem(spec, data).bound, gradient_tolerance=CDF_GRADIENTS)


def test_a_truncated_vector_keeps_its_normaliser():
    """The embedded engine drops that of `T[0, ]` when the vector is a parameter and the arguments are scalars."""
    bound = problem("u ~ dnorm(t[g], 1); t[g] ~ dnorm(m, s) & T[0, ]; m ~ dnorm(0, 1); s ~ dexp(1)", SHAPED_DATA).bound
    assert "T[" not in stan_program(bound).code
    assert_agrees(bound, gradient_tolerance=CDF_GRADIENTS)


@pytest.mark.parametrize("line", ["kind | x > 9 ~ dpois(r)", "kind ~ dzipois(0.5, r)", "kind ~ dpois(r) & censored(1)"])
def test_a_line_that_takes_no_rows_still_builds(line):
    """The embedded engine refuses a count of length 0."""
    assert_agrees(problem(f"{line}; u ~ dnorm(r, 1); r ~ dexp(1)", SHAPED_DATA).bound, gradient_tolerance=CDF_GRADIENTS)


@pytest.mark.parametrize("spec", [*SHAPED_SPECS[::3], spec_using(MEANS["t"] + MEANS["diag_pre_multiply"])])
def test_data_has_the_shape_that_the_program_declares(spec):
    """The embedded engine would misread data of the right size and another shape."""
    code, data, _ = stan_program(problem(spec, DATA).bound)
    block = re.search(r"^data {\n(.*?)^}", code, re.DOTALL | re.MULTILINE)[1]
    declared = re.findall(r"^  \w+(?:\[(.*?)\])?[^;]* (\w+);", block, re.MULTILINE)
    shapes = {name: tuple(int(data[size]) for size in sizes.split(", ") if size) for sizes, name in declared}
    assert shapes == {name: value.shape for name, value in data.items()}


def test_new_data_gives_the_same_program():
    spec = "W <- 2; kind ~ dzipois(0.1, r); log(r) <- a[g] + b * (x - mean(x)) / W; a[g] ~ dnorm(0, 1); b ~ dexp(1)"
    other = {"kind": [0, 0, 4], "g": ["p", "q", "p"], "x": [9, 8, 1]}
    assert stan_program(problem(spec, SHAPED_DATA).bound).code == stan_program(problem(spec, other, W="5").bound).code


def test_a_bound_that_moves_past_an_observation_leaves_no_density():
    bound = problem("y ~ dnorm(0, 1) & T[low, ]; low ~ dnorm(0, 1)", {"y": [1.0, 2.0]}).bound
    with open_target(Rewritten(bound, {}), "embedded") as target:
        points = np.array([[0.2, 0.9, 1.1]])
        stans, own = target.session.gradients(points.T)[0], target.coordinates.log_density(points)
    assert stans[1] - stans[0] == pytest.approx(own[1] - own[0])
    assert stans[2] == own[2] == -np.inf


def together(specs):
    """One spec of many. Each keeps its own outcomes and parameters, by a suffix to the names that it defines."""
    lines, data = [], {}
    for at, (spec, own) in enumerate(specs):
        model = problem(spec, own).model
        factors = " ".join(factor.span.text.partition("~")[0].partition("|")[0] for factor in model.factors)
        defined = set(re.findall(r"[A-Za-z]\w*", re.sub(r"\w*\[\w+\]:|\[g\]|\bc\(", " ", factors))) - {"x"}
        lines.append(re.sub(rf"\b({'|'.join(defined)})\b(?! =|\()", rf"\1_{at}", spec))
        data |= own | {f"{name}_{at}": own[name] for name in defined & own.keys()}
    return problem("\n".join(lines), data).bound


def _functions(names):
    return [(spec_using(MEANS[name]), DATA) for name in names]


@pytest.mark.cmdstan
def test_cmdstan_accepts_every_program(tmp_path):
    specs = [family.likelihoods(by_row) for family in FAMILIES for by_row in (False, True)]
    specs += [*map(as_matrix, FAMILIES), *map(as_priors, CONTINUOUS), *_functions(MEANS)]
    specs += [(spec, SHAPED_DATA) for spec in SHAPED_SPECS]
    for start in range(0, len(specs), 10):
        bound = together(specs[start : start + 10])
        assert_valid_stan(bound, tmp_path)
        assert_valid_stan(with_weights(bound), tmp_path)


@pytest.mark.cmdstan
@pytest.mark.slow
def test_every_transform_on_both_engines():
    """One compile, so it cannot hold every family: that takes minutes."""
    spec = """
        u ~ dnorm(sum(a) + sum(b) + p[2] + R[3, 1] + R[4, 3] + L[3, 1] + L[4, 2] + k[3] + j[2] + m[2, 1], s) & T[-5, ]
        g ~ dpois(s * exp(x)) & censored(right = x > 0)
        kind ~ categorical_logit(c(0, s * x, s))
        s ~ dexp(1); vector[2]:a ~ dnorm(0, 1) & T[, s]; vector[2]:b ~ dnorm(0, 1) & T[-1, 2]; matrix[2, 3]:m ~ dexp(1)
        simplex[4]:p ~ ddirichlet(2); ordered[3]:k ~ dnorm(0, 1); positive_ordered[3]:j ~ dexp(1)
        corr_matrix[4]:R ~ dlkjcorr(2); cholesky_factor_corr[4]:L ~ lkj_corr_cholesky(3)
    """
    for engine in ("embedded", "cmdstan"):
        assert_agrees(problem(spec, SHAPED_DATA).bound, engine, gradient_tolerance=CDF_GRADIENTS)


@pytest.mark.cmdstan
@pytest.mark.slow
def test_every_family_on_cmdstan():
    specs = [family.likelihoods(by_row=True, ways=["plain"]) for family in FAMILIES]
    specs += [(SHAPED[name][at], SHAPED_DATA) for name, at in _SHAPED_ON_CMDSTAN]
    assert_agrees(together(specs), "cmdstan")


_SHAPED_ON_CMDSTAN = [
    ("categorical_logit(beta)", 1),
    ("dordlogit(phi, cutpoints)", 0),
    ("dordlogit(phi, cutpoints)", 1),
    ("dlkjcorr(eta)", 0),
    ("lkj_corr_cholesky(eta)", 0),
    ("ddirichlet(alpha)", 2),
    ("dflat()", 1),
]
