"""Each effect is worked out again from the fit's own draws, by a closed form or a sum."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import bcm
from support import fit

pytestmark = pytest.mark.filterwarnings("ignore::bcm.BcmWarning")
RNG, N = np.random.default_rng(3), 80
D = pd.DataFrame({"x": RNG.normal(size=N), "q": RNG.lognormal(size=N), "t": RNG.integers(0, 2, N)})
D["g"], D["w"], D["k"] = RNG.choice(["a", "b", "c"], N), RNG.uniform(1, 5, N), np.arange(N) % 5
D["y"], D["yes"], D["rank"] = D.x + RNG.normal(size=N), RNG.binomial(1, expit(D.x)), RNG.integers(1, 4, N)
D["share"] = RNG.beta(2, 3, N)
X, Q, T = (D[name].to_numpy(float)[:, None] for name in "xqt")


def fitted(lines, names, data=D, method="laplace"):
    made = fit(f"{lines}\nc({names}) ~ dnorm(0, 0.5)", data, method=method, draws=100)
    return made, {name: values.to_numpy() for name, values in made.draws().items()}


def assert_draws(made, terms, expected, rtol=1e-6, **options):
    found = made.effect(terms, per_draw=True, **options).value
    np.testing.assert_allclose(found, np.ravel(expected), rtol=rtol, atol=rtol / 100)


@pytest.fixture(scope="module")
def logistic():
    made, p = fitted(
        "yes ~ dbern(p)\nlogit(p) <- a[g] + b * x + c * t + d * x * t + 0 * w\na[g] ~ dnorm(0, 1)", "b, c, d"
    )
    own = np.array([p[f"a[{level}]"] for level in D.g])
    return made, p, lambda x=X, t=T, a=own: expit(a + p["b"] * x + p["c"] * t + p["d"] * x * t)


def test_a_slope_is_the_mean_derivative(logistic):
    made, p, chance = logistic
    slopes = chance() * (1 - chance()) * (p["b"] + p["d"] * T)
    assert_draws(made, "x", slopes.mean(axis=0))
    assert_draws(made, "x", np.average(slopes, axis=0, weights=D.w), weight_by="w")
    assert_draws(made, "x", [slopes[D.g == level].mean(axis=0) for level in "abc"], by="g")
    assert_draws(made, "x", slopes[:7].mean(axis=0), newdata=D[:7])
    along = [(chance(x) * (1 - chance(x)) * (p["b"] + p["d"] * T)).mean(axis=0) for x in (-9, 0)]
    assert_draws(made, "x", along, at={"x": [-9, 0]})


def test_levels_are_compared_by_their_averages(logistic):
    made, p, chance = logistic
    a, b, c = (chance(a=p[f"a[{level}]"]).mean(axis=0) for level in "abc")
    assert_draws(made, "g", [b - a, c - a])
    assert_draws(made, "g", [b / a, c / a, c / b], pairwise=True, ratio=True)
    assert made.effect("g", pairwise=True).contrast.tolist() == ["b - a", "c - a", "c - b"]
    gain = chance(t=1) - chance(t=0)
    assert_draws(made, "t", [gain[D.t == t].mean(axis=0) for t in (0, 1)], by="t")
    assert_draws(made, "t", [(chance(x, 1) - chance(x, 0)).mean(axis=0) for x in (0, 2)], at={"x": [0, 2]})
    assert_draws(made, {"x": [-1, 2]}, (chance(2) - chance(-1)).mean(axis=0))
    assert_draws(made, "x", chance(X + 1).mean(axis=0) / chance().mean(axis=0), ratio=True)


def test_the_table_has_its_columns_in_order(logistic):
    table = logistic[0].effect(["x", "t"], by="g", at={"w": [1, 2]})
    assert list(table)[:8] == ["term", "contrast", "g", "quantity", "mean", "sd", "lower", "upper"]
    assert table.term.tolist() == ["x"] * 6 + ["t"] * 6
    assert "within each g, with w set as shown" in table.attrs["caption"]
    assert set(logistic[0].effect().term) == {"g", "x", "t", "w"}


@pytest.mark.parametrize(
    ("mean", "term", "slope"),
    [
        ("a + b * log(q)", "q", lambda p: p["b"] / Q),
        ("a + b * standardize(q)", "q", lambda p: p["b"] / Q.std(ddof=1) + 0 * Q),
        ("a * k + b * k^2", "k", lambda p: p["a"] + 2 * p["b"] * D.k.to_numpy()[:, None]),
        ("a * k + b * (k == 0)", "k", lambda p: p["a"] + 0 * Q),
        ("a * k + b * (k > 2)", "k", lambda p: p["a"] + 0 * Q),
        ("a + b * (x - mean(x)) / 1e-6", "x", lambda p: p["b"] * 1e6 + 0 * Q),
    ],
)
def test_a_slope_goes_through_transforms_and_around_jumps(mean, term, slope):
    made, p = fitted(f"y ~ dnorm({mean}, 1)", "a, b")
    assert_draws(made, term, slope(p).mean(axis=0), rtol=1e-4)


def test_a_number_that_is_read_in_steps_is_compared():
    made, p = fitted("y ~ dnorm(a * (k > 2) + b * (x > 0), 1)", "a, b")
    assert_draws(made, "k", [0 * p["a"], 0 * p["a"], p["a"], p["a"]])
    with pytest.raises(bcm.InputError, match="no slope"):
        made.effect("x")
    assert_draws(made, {"x": "-1,1"}, p["b"])


def test_an_ordered_outcome_has_each_categorys_probability():
    made, p = fitted("rank ~ dordlogit(b * t, cut)\ncut ~ dnorm(0, 1)", "b")
    below = [expit(p[f"cut[{k}]"] - p["b"]) - expit(p[f"cut[{k}]"]) for k in (1, 2)]
    assert_draws(made, "t", [below[0], below[1] - below[0], -below[1]])
    assert made.effect("t").quantity.tolist() == ["rank[1]", "rank[2]", "rank[3]"]


def test_a_slope_leaves_out_the_rows_where_its_predictor_is_imputed():
    data = D.assign(x=D.x.where(D.index >= 5))
    made, p = fitted("y ~ dnorm(a * x + b * x^2, 1)\nx ~ dnorm(0, 1)", "a, b", data, "sample")
    assert_draws(made, "x", p["a"] + 2 * p["b"] * D.x[5:].mean())


@pytest.mark.parametrize(
    ("line", "use", "mean"),
    [
        ("q ~ dnorm(a * x, 2)", "q", lambda a, x: a * x),
        ("q ~ dnorm(a * x, 2)", "q^2", lambda a, x: (a * x) ** 2 + 4),
        ("q ~ dnorm(a * x, 2)", "(q > 1)", lambda a, x: stats.norm.sf(1, a * x, 2)),
        ("log(q) ~ dnorm(a * x, 1)", "q", lambda a, x: np.exp(a * x + 0.5)),
        ("q ~ dlnorm(a * x, 1)", "q", lambda a, x: np.exp(a * x + 0.5)),
        ("q ~ dgamma(exp(a * x), 2)", "q", lambda a, x: np.exp(a * x) / 2),
        ("q ~ dstudent(5, a * x, 1)", "q^2", lambda a, x: (a * x) ** 2 + 5 / 3),
        ("share ~ dbeta2(inv_logit(a * x), 5)", "share", lambda a, x: expit(a * x)),
        ("yes ~ dbern(inv_logit(a * x))", "yes", lambda a, x: expit(a * x)),
        ("k ~ dpois(exp(a * x))", "k^2", lambda a, x: np.exp(a * x) + np.exp(2 * a * x)),
        ("rank ~ dordlogit(a * x, c(-1, 1))", "(rank == 3)", lambda a, x: expit(a * x - 1)),
    ],
)
def test_a_total_effect_integrates_over_the_mediator(line, use, mean):
    made, p = fitted(f"y ~ dnorm(b * {use} + c * x, 1)\n{line}", "a, b, c", D[:20])

    def outcome(x):
        return np.mean(p["b"] * mean(p["a"], x + 0 * X[:20]) + p["c"] * x, axis=0)

    assert_draws(made, "x", p["c"])
    for terms, expected in [
        ({"x": [0, 1]}, outcome(1) - outcome(0)),
        ("x", (outcome(X[:20] + 1e-5) - outcome(X[:20] - 1e-5)) / 2e-5),
    ]:
        found = made.effect(terms, total=True, per_draw=True).value
        np.testing.assert_allclose(found, expected, atol=0.02 * expected.std())


def test_two_mediators_in_a_chain_follow():
    made, p = fitted("y ~ dnorm(c * yes, 1)\nyes ~ dbern(Phi(b * q))\nq ~ dnorm(a * t, 1)", "a, b, c", D[:20])
    chance = stats.norm.cdf(p["a"] * p["b"] / np.hypot(1, p["b"]))
    assert_draws(made, "t", p["c"] * (chance - 0.5), total=True, rtol=1e-5)
    assert_draws(made, "t", chance - 0.5, total=True, only="yes", rtol=1e-5)


PIPE = "x -> q -> y, x -> y"
JOINT = "c(y, x) ~ multi_normal(c(a * x, b * q), R, s)\nR ~ dlkjcorr(2)\ns ~ dexp(1)"


@pytest.mark.parametrize(
    ("arrows", "lines", "option", "status", "words"),
    [
        ("x <- q -> y, x -> y", "y ~ dnorm(a * x + b * log(q), 1)", "", 0, "identifies the total effect of x on y"),
        ("x <- q -> y, x -> y", "z <- log(q)\ny ~ dnorm(a * x + b * z, 1)", "", 0, "identifies the total"),
        ("x <- q -> y, x -> y", "y ~ dnorm(a * x + b, 1)", "", 3, "x <- q -> y is open. Adjusting for q would"),
        ("x <- g -> y, x -> y", "y ~ dnorm(a * x + b + u[g], 1)\nu[g] ~ dnorm(0, 1)", "", 0, "identifies"),
        ("x -> q <- y <- x", "y ~ dnorm(a * x + b * q, 1)", "", 3, "q is conditioned on, and is a collider"),
        (PIPE, "y ~ dnorm(a * x + b * q, 1)", "", 0, "identifies the direct effect of x on y, with q held"),
        (PIPE, "y ~ dnorm(a * x + b * q, 1)", "--total", 3, "is a mediator on x -> q -> y"),
        (PIPE, "y ~ dnorm(a * x + b * q, 1)\nq ~ dnorm(b * x, 1)", "--total", 0, "identifies the total"),
        (PIPE, "y ~ dnorm(a * q, 1)\nq ~ dnorm(b * x, 1)", "--total", 3, "the line for y leaves out x"),
        ("x -> q -> y", "y ~ dnorm(a * q, 1)\nq ~ dnorm(b * x, 1)", "--total", 0, "identifies the total"),
        (f"{PIPE}, q <-> y", "y ~ dnorm(a * x + b * q, 1)", "", 3, "on the collider q"),
        (f"{PIPE}, q <-> y", "y ~ dnorm(a * x + b * q, 1)\nq ~ dnorm(b * x, 1)", "--total", 0, "identifies"),
        (f"{PIPE}, x <- w -> q", "y ~ dnorm(a * x + b * q + w, 1)\nq ~ dnorm(b * x, 1)", "--total", 3, "x <- w -> q"),
        ("q -> x -> y, x <-> y", JOINT, "", 0, "the instrument q identifies"),
        ("q -> x -> y, x <-> y, q -> y", JOINT, "", 3, "does not identify"),
        ("q -> x -> y, x <-> y", "y ~ dnorm(a * x + b * q, 1)", "", 3, "No adjustment"),
        ("x -> q <- y <- x", "filter(q > 1)\ny ~ dnorm(a * x + b, 1)", "", 3, "the rows are chosen by q"),
        ("x -> q <- y <- x", "filter(!is.na(q))\ny ~ dnorm(a * x + b, 1)", "", 0, "identifies"),
        ("x -> y", "filter(y > 0)\ny ~ dnorm(a * x + b, 1)", "", 3, "chosen by the outcome"),
        ("x <- q -> y, x -> y", "filter(q > 1)\ny ~ dnorm(a * x + b, 1)", "", 3, "x <- q -> y is open"),
        ("x <- t -> y, x -> y", "filter(t == 1 & x > -2)\ny ~ dnorm(a * x + b, 1)", "", 0, "identifies"),
        ("x <- q -> y, x -> y", "y ~ dnorm(a * x, exp(b * q))", "", 3, "x <- q -> y is open"),
        ("x <- q -> y, x -> y", "y ~ dnorm(a * x + b * lag(q), 1)", "", 3, "x <- q -> y is open"),
        ("x <- q -> y, x -> y", "p <- lag(q)\ny ~ dnorm(a * x + b * p, 1)", "", 3, "x <- q -> y is open"),
        ("x <- p -> y, x -> y", "p <- lag(y)\ny ~ dnorm(a * x + b * p, 1)", "", 0, "identifies"),
        ("x <- q -> y, x -> y", "y ~ dnorm(a * x + b * is.na(q), 1)", "", 3, "x <- q -> y is open"),
        ("x <- q -> y, x -> y", "y ~ dnorm(a * x + b * w, 1) & weights(q)", "", 3, "x <- q -> y is open"),
        ("q -> y", "y ~ dnorm(a * x + b * q, 1)", "", 0, "the diagram has no 'x'"),
    ],
)
def test_the_diagram_checks_the_model(run, arrows, lines, option, status, words):
    D.to_csv("d.csv", index=False)
    Path("m.bcm").write_text(f'data("d.csv")\ndag({arrows})\n{lines}\nc(a, b) ~ dnorm(0, 1)')
    assert words in run(f"effect m.bcm x --method laplace --draws 50 {option}", status).output


@pytest.mark.parametrize(
    "lines",
    [
        "y ~ dnorm(a * x + b * lag(x), 1)",
        "y ~ dnorm(a * x + b * lag(x) + 0.3 * lag(y), 1)",
        "m <- a * x\ny ~ dnorm(m + b * lag(y - m, first = 0), 1)",
        "m <- a * x + b * lag(y - m, first = 0, by = g, order = w)\ny ~ dnorm(m, 1)",
        "z <- x / 1\ne <- y - a * z - b * lag(e, first = 0)\ny ~ dnorm(a * z + b * lag(e, first = 0), 1)",
    ],
)
@pytest.mark.parametrize("gaps", [[], [9]])
def test_in_a_series_the_past_is_held(lines, gaps):
    made, p = fitted(lines, "a, b", D.assign(y=D.y.mask(D.index.isin(gaps))), "sample" if gaps else "laplace")
    assert_draws(made, "x", p["a"])
    assert_draws(made, {"x": [0, 2]}, 2 * p["a"])


def test_the_past_that_is_held_is_the_observed_one():
    made, p = fitted("m <- a * x + b * lag(y - m, first = 0)\nyes ~ dbern(inv_logit(m))", "a, b")
    slopes, error = [], 0
    for x, y in zip(D.x, D.y, strict=True):
        m = p["a"] * x + p["b"] * error
        slopes, error = [*slopes, p["a"] * expit(m) * expit(-m)], y - m
    assert_draws(made, "x", np.mean(slopes, axis=0))
    with pytest.raises(bcm.InputError, match="leave out --newdata"):
        made.effect("x", newdata=D)


def test_one_outcome_of_a_joint_line_can_be_chosen():
    made, p = fitted("c(y, w) ~ multi_normal(c(a * x, b * x), R, s)\nR ~ dlkjcorr(2)\ns ~ dexp(1)", "a, b")
    assert_draws(made, "x", p["b"], only="w")


def test_long_levels_keep_the_sign_between_them():
    made, _ = fitted("y ~ dnorm(u[g] + a, 1)\nu[g] ~ dnorm(0, 1)", "a", D.assign(g=D.g + " is a long label" * 4))
    labels = [each.get_text() for each in made.plot_effect("g").axes[0].get_yticklabels()]
    assert [[side[0] for side in label.split(" - ")] for label in labels] == [["b", "a"], ["c", "a"]]


def test_the_pictures_show_the_tables_figures(logistic):
    made = logistic[0]
    forest, table = made.plot_effect(["g", "x"]), made.effect(["g", "x"])
    dots = [x for axes in forest.axes for line in axes.lines if line.get_gid() == "mean" for x in line.get_xdata()]
    np.testing.assert_allclose(dots, table["mean"])
    asked = {"terms": "t", "at": {"x": "-2:2:5"}, "by": "g"}
    curves = [line.get_ydata() for line in made.plot_effect(**asked).axes[0].lines if line.get_gid() == "mean"]
    np.testing.assert_allclose(np.transpose(curves).ravel(), made.effect(**asked)["mean"])


@pytest.mark.slow
def test_the_reference_effects(run, references):
    for case in json.loads((references / "effects.json").read_text()):
        spec = references / f"formulas/{case['model']}.bcm"
        run(shlex.join(["effect", str(spec), *case["options"], "-o", "effect.csv"]))
        found, expected = pd.read_csv("effect.csv"), pd.DataFrame(case["rows"])
        assert (abs(found["mean"] - expected["mean"]) < 0.2 * expected.sd).all(), case
        np.testing.assert_allclose(found.sd, expected.sd, rtol=0.15)


def test_the_first_level_is_a_formulas_reference():
    made = fit("y ~ age", D.assign(age=D.g.map({"a": "25-29", "b": "<25", "c": ">35"})), method="laplace", draws=100)
    assert made.effect("age").contrast.tolist() == [">35 - <25", "25-29 - <25"]
