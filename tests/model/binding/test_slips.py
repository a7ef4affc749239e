"""Specs that are more likely slips than meant are refused, and their honest neighbours are not."""

import numpy as np
import pytest

from bcm.language.parser import parse
from bcm.language.source import Source, SpecError
from bcm.model.problem import prepare
from bcm.tables.reading import table_from
from support import problem

RNG = np.random.default_rng(3)
GROUP = np.repeat(np.arange(1, 9), 5)
Y, X, OTHER = RNG.normal(size=(3, 40))
BASE = {"y": Y, "x": X, "g": GROUP}
GAPPY = np.where(np.arange(40) % 9 == 2, np.nan, np.abs(OTHER))


def normal_priors(*names):
    return "".join(f"; {name} ~ dnorm(0, 1)" for name in names)


@pytest.mark.parametrize(
    ("column", "spec"),
    [
        ("Dose", "y ~ dnorm(a + b * dose, 1); dose ~ dnorm(m, 1)" + normal_priors("a", "b", "m")),
        ("Dose", "y ~ dnorm(b * dose, 1); dose ~ dnorm(0, 1)" + normal_priors("b")),
        ("Dose", "y ~ dnorm(b * dose * x, 1); dose ~ dnorm(m, 1)" + normal_priors("b", "m")),
        ("Dose", "y ~ dnorm(a + b[g] * dose, 1)" + normal_priors("a", "b[g]", "dose")),
        ("Dose", "y ~ dnorm(a + b * log(dose), 1); dose ~ dlnorm(0, 1)" + normal_priors("a", "b")),
        ("D", "y ~ dnorm(a + b * d, 1); d ~ dnorm(m, 1)" + normal_priors("a", "b", "m")),
        ("D", "y ~ dnorm(b * d, 1); d ~ dnorm(e * x, 1)" + normal_priors("b", "e")),
        ("dose.mg", "y ~ dnorm(b * dose_mg, 1); dose_mg ~ dnorm(m, 1)" + normal_priors("b", "m")),
        ("dose_mg", "y ~ dnorm(b * doseMg, 1); doseMg ~ dnorm(m, 1)" + normal_priors("b", "m")),
        ("height", "y ~ dnorm(b * hieght, 1); hieght ~ dnorm(m, 1)" + normal_priors("b", "m")),
        ("height", "y ~ dnorm(b * heigt, 1); heigt ~ dnorm(m, 1)" + normal_priors("b", "m")),
        ("dose", "y ~ dnorm(b * doses, 1); doses ~ dnorm(m, 1)" + normal_priors("b", "m")),
        ("Dose", "filter(Dose > -9); y ~ dnorm(b * dose, 1); dose ~ dnorm(m, 1)" + normal_priors("b", "m")),
    ],
)
def test_a_misspelt_column_with_a_line_is_named(column, spec):
    with pytest.raises(SpecError, match=f"there is a column '{column}'"):
        problem(spec, BASE | {column: np.abs(OTHER)})


@pytest.mark.parametrize(
    ("column", "spec"),
    [
        ("A", "y ~ dnorm(a + b * x, 1)" + normal_priors("a", "b")),
        ("B", "y ~ dnorm(a + b * x, 1)" + normal_priors("a", "b")),
        ("Slope", "y ~ dnorm(a + slope * x, 1)" + normal_priors("a", "slope")),
        ("Age", "y ~ dnorm(a + age * Age, 1)" + normal_priors("a", "age")),
        ("S", "y ~ dnorm(a + s * z[g], 1); s ~ dexp(1)" + normal_priors("a", "z[g]")),
        ("Sigma", "y ~ dnorm(a + sigma * z[g], 1); sigma ~ dexp(1)" + normal_priors("a", "z[g]")),
        ("A", "y ~ dnorm(a[g], 1); a[g] ~ dnorm(m, 1)" + normal_priors("m")),
        ("beta1", "y ~ dnorm(beta2 * x, 1); beta2 ~ dnorm(m, 1)" + normal_priors("m")),
        ("date", "y ~ dnorm(rate * p, 1)" + normal_priors("rate", "p")),
        ("mass", "y ~ dnorm(bmass * x, 1); bmass ~ dnorm(m, 1)" + normal_priors("m")),
        ("Dose", "y ~ dnorm(b * dose, 1); real:dose ~ dnorm(m, 1)" + normal_priors("b", "m")),
        ("D", "y ~ dnorm(b * d, 1); d[i] ~ dnorm(e * x, 1)" + normal_priors("b", "e")),
    ],
)
def test_a_parameter_may_resemble_a_column(column, spec):
    assert [line.name for line in problem(spec, BASE | {column: OTHER}).model.likelihoods] == ["y"]


CLASHES = [
    "y ~ dnorm(a + k * x, 1); k ~ dnorm(0, 5)" + normal_priors("a"),
    "y ~ dnorm(mu, 1); mu <- a - x * k / 2; k ~ dnorm(0, 5)" + normal_priors("a"),
    "y ~ dnorm(a + k * (x - mean(x)), 1); k ~ dlnorm(0, 1)" + normal_priors("a"),
    "y ~ dnorm(k + b * x, 1); k ~ dnorm(0, 5)" + normal_priors("b"),
    "y ~ dnorm(a + k * x, 1); c(a, k) ~ dnorm(0, 5)",
    "y ~ dnorm(a + k * x, 1); c(a, k) ~ dnorm(m, 5)" + normal_priors("m"),
    "y ~ dnorm(a + k * x, 1); k ~ dnorm(m, 5)" + normal_priors("a", "m"),
    "y ~ dnorm(a, k); k ~ dexp(1)" + normal_priors("a"),
    "y ~ dnorm(a * exp(-k * x), 1); k ~ dexp(1)" + normal_priors("a"),
    "y ~ dnorm(a * abs(x)^k, 1); k ~ dexp(1)" + normal_priors("a"),
    "y ~ dnorm(a * x / (k + abs(x)), 1); k ~ dexp(1)" + normal_priors("a"),
    "y ~ dnorm(k + u[g] + b * x, 1); k ~ dnorm(0, 5); u[g] ~ dnorm(0, s); s ~ dexp(1)" + normal_priors("b"),
    "y ~ dnorm((k + u[g]) * x, 1); k ~ dnorm(0, 5); u[g] ~ dnorm(0, s); s ~ dexp(1)",
    "y ~ dnorm(a + k * z[g], 1); k ~ dexp(1)" + normal_priors("a", "z[g]"),
]


@pytest.mark.parametrize("values", [GAPPY, np.abs(OTHER)], ids=["with gaps", "complete"])
@pytest.mark.parametrize("spec", CLASHES)
def test_a_parameter_with_the_name_of_a_column_is_named(spec, values):
    with pytest.raises(SpecError, match="'k' is a column of the data, but has a prior"):
        problem(spec, BASE | {"k": values})


@pytest.mark.parametrize("values", [GAPPY, np.abs(OTHER)], ids=["with gaps", "complete"])
@pytest.mark.parametrize(
    "mean", ["b * k", "k * b * x", "b * (k - mean(k))", "b * log(k)", "b * k^2", "(b + u[g]) * k", "u[g] * k + b"]
)
def test_a_predictor_may_have_a_line_with_no_parameter(mean, values):
    spec = f"y ~ dnorm({mean}, 1); k ~ dnorm(1, 1); b ~ dnorm(0, 1)" + normal_priors("u[g]") * ("u[" in mean)
    assert [line.name for line in problem(spec, BASE | {"k": values}).model.likelihoods] == ["y", "k"]


@pytest.mark.parametrize(
    "spec", ["y ~ dnorm(a, k); k[i] ~ dexp(1)", "y ~ dnorm(a + k, 1); k ~ dexp(1)", "y ~ dnorm(a, k); k ~ dexp(exp(a))"]
)
def test_standard_errors_and_offsets_can_be_imputed(spec):
    assert "k_impute" in problem(spec + normal_priors("a"), BASE | {"k": GAPPY}).model.reported


def test_the_dose_of_a_saturating_curve_can_be_imputed():
    spec = "y ~ dnorm(top * k / (half + k), 1); k ~ dlnorm(0, 1); c(top, half) ~ dexp(1)"
    assert "k_impute" in problem(spec, BASE | {"k": GAPPY}).model.reported


def test_varying_effects_with_the_name_of_a_column_are_named():
    with pytest.raises(SpecError, match=r"(?s)'x' is a column of the data.*a name that no column has"):
        problem("y ~ dnorm(x[g], 1); x[g] ~ dnorm(0, s); s ~ dexp(1)", BASE)


MEASURED = "y ~ dnorm(b * t[g], 1); {} ~ dnorm(t[g], 0.5); t[g] ~ dnorm(0, 1); b ~ dnorm(0, 1)"


@pytest.mark.parametrize(
    "values", [X[GROUP], X[GROUP].round(1), (3 * X[GROUP]).round(), np.where(np.isnan(GAPPY), np.nan, X[GROUP])]
)
def test_a_measurement_copied_into_its_groups_rows_is_named(values):
    data = BASE | {"w": values}
    with pytest.raises(SpecError, match=r"(?s)'w' is the same in all rows of each level of g.*write w\[g\] ~"):
        problem(MEASURED.format("w"), data)
    by_level, by_row = (problem(MEASURED.format(left), data).bound for left in ("w[g]", "w[i]"))
    assert by_level.shape(by_level.model.likelihoods[1].dims) == (8,)
    assert by_row.shape(by_row.model.likelihoods[1].dims) == (40,)


def test_a_count_copied_into_its_groups_rows_is_named():
    spec = "y ~ dnorm(b * p[g], 1); k ~ dbinom(50, p[g]); p[g] ~ dbeta(1, 1); b ~ dnorm(0, 1)"
    with pytest.raises(SpecError, match="'k' is the same in all rows"):
        problem(spec, BASE | {"k": 5 * GROUP})


def test_a_control_group_may_count_nothing_in_every_row():
    data = {"k": [0, 0, 0, 0, 0, 150, 340, 20, 900], "g": [1, 1, 1, 1, 1, 2, 3, 4, 5], "plate": np.arange(9)}
    assert len(problem("k ~ dpois(exp(a[g])); a[g] ~ dnorm(0, 5)", data).model.likelihoods) == 1


def test_honest_data_that_repeats_is_not_refused():
    """Few small groups of rounded values, far apart, often tie throughout."""
    spec, tied = "y ~ dnorm(a[g], 1); a[g] ~ dnorm(0, 5)", 0
    for _ in range(150):
        g = np.repeat(np.arange(RNG.integers(2, 6)), 2)
        y = (RNG.normal(0, 2, g.max() + 1)[g] + RNG.normal(0, 0.25, g.size)).round()
        tied += (y[::2] == y[1::2]).all()
        problem(spec, {"y": y, "g": g, "visit": np.resize([1, 2], g.size)})
    assert tied > 20
    problem("y ~ dbern(p[g]); p[g] ~ dbeta(1, 1)", BASE | {"y": GROUP % 2})


@pytest.mark.parametrize(
    ("cutpoints", "line", "message"),
    [
        ("cut[g] * s", "vector[2]:cut[g] ~ dnorm(0, 1); s ~ dexp(1)", "'cut' makes the cutpoints"),
        ("cut[g]", "cut[g] ~ dnorm(0, 1)", "has one value per row, not one per cutpoint"),
        ("cut * s", "vector[2]:cut ~ dnorm(0, 1); s ~ dexp(1)", "'cut' makes the cutpoints"),
    ],
)
def test_cutpoints_that_nothing_orders_are_named(cutpoints, line, message):
    with pytest.raises(SpecError, match=message):
        problem(f"k ~ dordlogit(x, {cutpoints}); {line}", BASE | {"k": np.arange(40) % 3 + 1})


@pytest.mark.parametrize(
    "spec",
    [
        "k ~ dordlogit(x, cut * s); ordered[2]:cut ~ dnorm(0, 1); s ~ dexp(1)",
        "k ~ dordlogit(x, cut[g] * s); ordered[2]:cut[g] ~ dnorm(0, 1); s ~ dexp(1)",
        "k | g == 1 ~ dordlogit(x, cut1); k | g != 1 ~ dordlogit(x, cut2); c(cut1, cut2) ~ dnorm(0, 1)",
    ],
)
def test_the_advice_on_cutpoints_works(spec):
    parameters = problem(spec, BASE | {"k": np.arange(40) % 3 + 1}).model.parameters
    assert {each.structure for each in parameters if each.dims} == {"ordered"}


def test_a_saved_fit_is_not_held_to_the_guards():
    spec, table = parse(Source("model.bcm", MEASURED.format("w"))), table_from(BASE | {"w": X[GROUP]})
    assert len(prepare(spec, table, {}, learnt={}).model.likelihoods) == 2


def test_a_label_that_the_data_lacks_does_not_give_its_place_to_the_next():
    line, data = "y ~ dcategorical(softmax(0, a, b))" + normal_priors("a", "b"), {"y": list("bcbcc")}
    with pytest.raises(SpecError, match="3 categories, and 'y' only 2"):
        problem(line, data)
    bound = problem(f"y <- factor(y, levels = c('a', 'b', 'c')); {line}", data).bound
    assert bound.value(bound.model.likelihoods[0].value).tolist() == [2, 3, 2, 3, 3]
