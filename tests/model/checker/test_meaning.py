"""What specs mean, where tools of this kind go wrong without a word."""

import numpy as np
import pytest
from scipy import special, stats

import bcm
from agreement import assert_agrees, assert_valid_stan
from bcm.codegen.program import stan_program
from bcm.model.evaluation.density import log_density
from bcm.model.evaluation.elements import element_names
from support import estimates, fit, problem

X = np.array([-1.5, -0.5, 0.25, 1.0, 2.0, 3.0])
DATA = {"x": X, "y": X / 2 + [0.3, -0.2, 0.1, 0.4, -0.5, 0], "g": list("bacabc"), "k": [3, 1, 2, 2, 1, 3]}


def value_of(expression, data=DATA):
    bound = problem(f"z <- {expression}\ny ~ dnorm(m, 1)\nm ~ dnorm(0, 1)", data).bound
    return bound.value(bound.model.ref("z"))


def likelihood(spec, data=DATA, **values):
    """At these values. Stan is held to the same density on the way."""
    bound = problem(spec, data).bound
    assert_agrees(bound, gradient_tolerance=1e-3)
    draws = {name: np.asarray(value, float)[..., None] for name, value in values.items()}
    return log_density(bound, draws, bound.model.likelihoods).item()


def names(spec, data=DATA):
    bound = problem(spec, data).bound
    return [label for name in bound.model.reported for label in element_names(bound, name)]


NA = np.nan
AS_IN_R = {
    "-2^2": -4,
    "2^3^2": 512,
    "2^-1": 0.5,
    "2 ** 3": 8,
    "1 - 2 - 3": -4,
    "12 / 2 / 3": 2,
    "7L / 2L": 3.5,
    "-1:2": [-1, 0, 1, 2],
    "1:3 * 2": [2, 4, 6],
    "2 * 7 %% 4": 6,
    "-7 %% 4": 1,
    "-7 %/% 4": -2,
    "!1 == 2": 1,
    "1 | 0 & 0": 1,
    "1 + 1 > 1 & 2 <= 2": 1,
    "NA & FALSE": 0,
    "NA | TRUE": 1,
    "NA > 1": NA,
    "is.na(c(1, NA))": [0, 1],
    "round(c(0.5, 1.5, 2.567), 0)": [0, 2, 3],
    "round(2.567, digits = 2)": 2.57,
    "c(floor(-1.5), ceiling(-1.5), trunc(-1.5), sign(-1.5), as.integer(2.9))": [-2, -1, -1, -1, 2],
    "rep(c(1, 2), 2)": [1, 2, 1, 2],
    "cloglog(0.3)": np.log(-np.log(0.7)),
    "logistic(x)": special.expit(X),
    "scale(x)": stats.zscore(X, ddof=1),
    "center(x)": X - X.mean(),
    "normalize(x)": (X + 1.5) / 4.5,
    "c(sum(x), min(x), max(x), median(x), length(x), nrow())": [4.25, -1.5, 3, 0.625, 6, 6],
    "c(sd(x), var(x), quantile(x, 0.3))": [stats.tstd(X), stats.tvar(X), -0.125],
    "mean(c(1, NA, 3), na.rm = TRUE)": 2,
    'mean(x[g == "a"])': 0.25,
    'g %in% c("a", "c")': [0, 1, 1, 1, 0, 1],
    "ifelse(x > 0, k, NA)": [NA, NA, 2, 2, 1, 3],
    "complete.cases(x, ifelse(k > 1, k, NA))": [1, 0, 1, 1, 0, 1],
    "length(unique(g))": 3,
    "coerce_index(g)": [2, 1, 3, 1, 2, 3],
    "as.integer(factor(k * 10))": [3, 1, 2, 2, 1, 3],
    'as.integer(factor(g, levels = c("c", "b", "a")))': [2, 3, 1, 3, 2, 1],
    "c(10, 20, 30)[k]": [30, 10, 20, 20, 10, 30],
    "1:nrow(d)": [1, 2, 3, 4, 5, 6],
    'column("k") + column("0.5")': [3.5, 1.5, 2.5, 2.5, 1.5, 3.5],
    'as.Date("1970-02-01")': 31,
    "cumsum(c(1, 2, 3))": [1, 3, 6],
    "softmax(0, log(3))": [0.25, 0.75],
    "cbind(1, k) %*% c(1, 2)": [7, 3, 5, 5, 3, 7],
    "quad_form_diag(diag_matrix(c(1, 2)) + 1, c(1, 3))": [[2, 3], [3, 27]],
    "cholesky_decompose(diag_matrix(c(0, 4)) + 1)": [[1, 0], [1, 2]],
    "Chol_to_Corr(cholesky_decompose(diag_matrix(c(0, 4)) + 1))": [[1, 1], [1, 5]],
    "t(diag_pre_multiply(c(1, 3), diag_matrix(c(1, 2)) + 1))": [[2, 3], [1, 9]],
    "poisson_lpmf(k | 2)": stats.poisson.logpmf(DATA["k"], 2),
    "normal_lccdf(x | 1, 2) - normal_lcdf(x | 1, 2)": stats.norm(1, 2).logsf(X) - stats.norm(1, 2).logcdf(X),
}


@pytest.mark.parametrize("expression", AS_IN_R)
def test_derived_data_is_computed_as_in_r(expression):
    np.testing.assert_allclose(value_of(expression), AS_IN_R[expression])


@pytest.mark.parametrize(
    ("lines", "mean"),
    [
        ("y ~ dnorm(3 * mu, 1); mu <- b + b * x", 3 * (0.7 + 0.7 * X)),
        ("y ~ dnorm(x - mu, 1); mu <- b - x", 2 * X - 0.7),
        ("y ~ dnorm(x / (b * x + 9) / 2, 1)", X / (0.7 * X + 9) / 2),
        ("y ~ dnorm(-b^2 - -b - (x - (b - 1)), 1)", -0.49 + 0.7 - X - 0.3),
        ("y ~ dnorm(2^b^2, 1)", 2**0.49),
        ("y ~ dnorm(k / 2 * b + 1 / 2, 1)", np.array(DATA["k"]) * 0.35 + 0.5),
        ("y ~ dnorm(c(b, 1, 2 * b)[k], 1)", np.array([1.4, 0.7, 1, 1, 0.7, 1.4])),
        ("y ~ dnorm((diag_matrix(x) + b * x)[, 2], 1)", np.diag(X)[:, 1] + 0.7 * X),
        ("y ~ dnorm(mu, 1); exp(mu) <- b^2 + 1", np.log(1.49)),
        ("y ~ dnorm(mu, 1); probit(mu) <- b * x", stats.norm.cdf(0.7 * X)),
        ("y[i] ~ dnorm(mu[i], 1); mu[i] <- b * x[i]", 0.7 * X),
        ("y ~ dnorm(b * x, 1); x <- x - mean(x)", 0.7 * (X - X.mean())),
        ("y ~ dnorm(sum(v[1:k]), 1); v <- append_row(0, c(b, 2))", np.array([2.7, 0, 0.7, 0.7, 0, 2.7])),
        (
            'y ~ dnorm(sum(v[1:f]), 1); v <- c(0, b, 2); f <- factor(g, levels = c("c", "a", "b"))',
            np.array([2.7, 0.7, 0, 0.7, 2.7, 0]),
        ),
    ],
)
def test_a_mean_of_parameters(lines, mean):
    found = likelihood(f"{lines}; b ~ dnorm(0, 1)", b=0.7)
    assert found == pytest.approx(stats.norm.logpdf(DATA["y"], mean).sum())


def test_two_indexes_pick_one_cell_and_two_columns_share_levels():
    a = np.arange(9.0).reshape(3, 3)
    by_hand = a[[1, 0, 2, 0, 1, 2], np.array(DATA["k"]) - 1]
    for left in ("a[g, k]", "matrix[g, k]:a", "vector[3]:a[g]"):
        found = likelihood(f"y ~ dnorm(a[g, k], 1); {left} ~ dnorm(0, 1)", a=a)
        assert found == pytest.approx(stats.norm.logpdf(DATA["y"], by_hand).sum())
    games = {"y": [1.0, 0.0], "home": ["b", "c"], "away": ["a", "b"]}
    spec = "y ~ dnorm(skill[home] - skill[away], 1); skill[home] ~ dnorm(0, 1)"
    assert likelihood(spec, games, skill=[1, 3, 7]) == pytest.approx(stats.norm.logpdf([1, 0], [2, 4]).sum())


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        ([1, 0, 1], ["0", "1"]),
        ([7, 1, 2], ["1", "2", "7"]),
        (["12", "2", "1"], ["1", "2", "12"]),
        (["plot10", "Plot9", "plot2"], ["plot2", "Plot9", "plot10"]),
    ],
)
def test_each_level_gets_its_own_coefficient(cells, levels):
    y = [float(levels.index(str(cell))) for cell in cells]
    table = estimates(fit("y ~ dnorm(a[g], 0.001); a[g] ~ dnorm(0, 9)", {"y": y, "g": cells}, method="laplace"))
    assert table["mean"].round(3).to_dict() == {f"a[{level}]": at for at, level in enumerate(levels)}


def test_near_identical_levels_are_pointed_out():
    (note,) = problem("y ~ dnorm(a[g], 1); a[g] ~ dnorm(0, 1)", {"y": [1, 2], "g": ["Control", "control"]}).notes()
    assert "'Control' and 'control'" in note


def test_shapes_come_from_use_wherever_the_line_is():
    assert names("gq> total <- sum(w); w ~ dnorm(0, 1); y ~ dnorm(cbind(x, k) %*% w, 1)") == ["total", "w[1]", "w[2]"]
    assert names("y ~ dnorm(b[3] * x + b[1], 1); b ~ dnorm(0, 1)") == ["b[1]", "b[2]", "b[3]"]
    pairs = (
        "y ~ dnorm(v[k, 2], 1); n <- 4; vector[2]:v[n] ~ multi_normal(0, diag_matrix(rep_vector(s, 2))); s ~ dexp(1)"
    )
    assert names(pairs)[-2:] == ["v[4,2]", "s"]


def test_data_of_several_lengths_still_has_rows():
    data = {"k": DATA["k"], "x": X, "prior": [1.0, 2.0]}
    spec = "k ~ dcategorical(softmax(0, b[1] * x, b[2])); b ~ dnorm(0, prior)"
    scores = special.log_softmax(np.column_stack([0 * X, 0.5 * X, 0 * X - 1]), axis=1)
    assert likelihood(spec, data, b=[0.5, -1]) == pytest.approx(scores[range(6), np.array(DATA["k"]) - 1].sum())


def test_cutpoints_may_be_listed_by_name():
    listed = fit("k ~ dordlogit(0, c(a1, a2)); c(a1, a2) ~ dnorm(0, 100)", {"k": DATA["k"] * 200}, method="optimize")
    assert estimates(listed)["mean"].to_dict() == pytest.approx({"a1": -np.log(2), "a2": np.log(2)}, abs=1e-3)


def test_a_bound_of_the_outcome_stays_beyond_the_data():
    """With a flat prior, the top of n uniforms is Pareto with shape n - 1."""
    fitted = fit("y ~ dunif(0, top); top ~ dflat()", {"y": np.linspace(0.1, 2, 9)})
    assert not fitted.fit.sampler["divergent"].any()
    assert np.median(fitted.draws()["top"]) == pytest.approx(stats.pareto(8, scale=2).median(), abs=0.03)


def test_a_count_may_be_written_with_a_point():
    assert likelihood("n ~ dpois(r); r ~ dexp(1)", {"n": [3.0, 0.0]}, r=2) == pytest.approx(
        3 * np.log(2) - 4 - np.log(6)
    )


def test_cells_that_the_model_does_not_use_may_be_missing():
    data = {"y": [1.0, NA, 2.0], "seen": [1, 0, 1], "unused": [NA, NA, np.inf]}
    found = likelihood("y | seen == 1 ~ dnorm(m, 1); m ~ dnorm(0, 1)", data, m=0)
    assert found == pytest.approx(stats.norm.logpdf([1, 2]).sum())


def test_prior_draws_honour_names_and_bounds_and_ignore_the_outcome():
    spec = "k ~ dordlogit(m, cut); y ~ dnorm(m, s); m ~ dnorm(sd = 2, mean = 50); s ~ dcauchy(0, 1); cut ~ dnorm(0, 1)"
    draws = bcm.prior(spec, DATA).draws()
    assert stats.kstest(draws["m"], stats.norm(50, 2).cdf).pvalue > 0.001
    assert stats.kstest(draws["s"], stats.halfcauchy.cdf).pvalue > 0.001
    assert stats.kstest(draws["cut[2]"], lambda at: stats.norm.cdf(at) ** 2).pvalue > 0.001
    assert draws.equals(bcm.prior(spec, DATA | {"y": 9 * X}).draws())


def test_numbered_elements_are_bounded_only_if_all_are_scales():
    scales = bcm.prior("y ~ dnorm(0, s[1]); x ~ dnorm(0, s[2]); s ~ dcauchy(0, 1)", DATA).draws()
    assert stats.kstest(scales["s[2]"], stats.halfcauchy.cdf).pvalue > 0.001
    assert problem("y ~ dnorm(v[1], v[2]); v ~ dnorm(0, 1)", DATA).model.nodes["v"].lower is None


def test_a_truncated_outcome_has_one_density_in_fit_sim_and_compare():
    y = stats.truncnorm(0.5, np.inf, -0.5).ppf(np.linspace(0.001, 0.999, 2000))
    fitted = fit("y ~ dnorm(m, 1) & T[0, ]; m ~ dnorm(0, 10)", {"y": y}, method="laplace", draws=400)
    assert estimates(fitted)["mean"]["m"] == pytest.approx(-0.5, abs=0.02)
    assert fitted.sim()["mean"].mean() == pytest.approx(y.mean(), abs=0.01)
    deviance = -2 * stats.truncnorm(0.5, np.inf, -0.5).logpdf(y).sum()
    assert bcm.compare(fitted, criterion="waic")["score"].item() == pytest.approx(deviance + 2, abs=1)


def test_what_is_no_simplex_or_no_covariance_has_no_density():
    specs = [
        "k ~ dcategorical(inv_logit(c(b, b, 1)))",
        "k ~ dordlogit(0, c(b, b - 1))",
        "c(x, y) ~ multi_normal(0, diag_pre_multiply(c(1, 2), diag_matrix(exp(c(b, b))) + 0.1))",
        "c(x, y) ~ multi_normal_cholesky(0, diag_matrix(exp(c(b, b))) + 0.1)",
    ]
    for spec in specs:
        assert log_density(problem(f"{spec}; b ~ dnorm(0, 1)", DATA).bound, {"b": np.array([0.3])}) == -np.inf


CLASHING = [
    *("body.mass", "body_mass", "body mass", "target", "lower", "real", "data", "N", "i_", "j", "e", "x_", "2nd"),
    *("class", "double", "exp", "normal", "rep_vector", "a__", "lp__", "y_lpdf", "β", "beta", "体重", "身長", "é"),
    *("}\t// */ #include <x>", 'print("x");', "{{ 7 * 7 }}", "categorical_logit_rows", "model", "model_model"),
]


def _with_clashing_names(as_columns):
    quoted = [f"`{name}`" for name in CLASHING]
    terms = " + ".join(f"{name} * x^{at % 3}" for at, name in enumerate(quoted))
    rest = "b ~ dnorm(0, 1)" if as_columns else f"c(b, {', '.join(quoted)}) ~ dnorm(0, 1)"
    data = DATA | (dict.fromkeys(CLASHING, X) if as_columns else {})
    terms = terms.replace("* x^", "* b * x^") if as_columns else terms
    title = "# */ } \\ #include <x> \u2028 reject(1);"
    return problem(f"{title}\ny ~ dnorm(ifelse(x > 0, b, 0) + exp(b) + {terms}, 9)\n{rest}", data).bound


@pytest.mark.parametrize("as_columns", [False, True])
def test_any_name_works_and_stays_text_in_stan(as_columns):
    bound = _with_clashing_names(as_columns)
    assert_agrees(bound)
    assert bound.model.reported == ("b", *CLASHING * (not as_columns))
    code = stan_program(bound).code
    statements = "\n".join(line.partition("//")[0] for line in code.splitlines())
    assert code.isascii() and "#" not in code and not {'"', "\\"} & set(statements) and "reject" not in statements


@pytest.mark.cmdstan
@pytest.mark.parametrize("as_columns", [False, True])
def test_cmdstan_takes_those_names_too(as_columns, tmp_path):
    assert_valid_stan(_with_clashing_names(as_columns), tmp_path)


def test_a_name_that_differs_only_in_case_or_dots_is_the_column_with_a_note():
    prepared = problem("y ~ dnorm(a * body.mass, 1); a ~ dnorm(0, 1)", {"y": X, "Body Mass": X, "A": X})
    assert prepared.notes() == ["'body.mass' is taken to be the column 'Body Mass'"]
    assert prepared.model.reported == ("a",)
