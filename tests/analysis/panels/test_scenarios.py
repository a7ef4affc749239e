"""Pictures show the population, and belong to the model and not to its spelling."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bcm
from pictures import picture, points, ribbon_at
from support import fit

pytestmark = pytest.mark.filterwarnings("ignore::bcm.BcmWarning")

rng = np.random.default_rng(5)
G = np.repeat(np.arange(1, 13), 10)
DATA = pd.DataFrame({"x": rng.uniform(0, 4, 120), "g": G, "z": rng.normal(size=12)[G - 1]})
DATA["k"], DATA["w"] = rng.choice([1, 2, 3], 120, p=[0.6, 0.3, 0.1]), rng.integers(0, 2, 120)
DATA["y"] = rng.normal(0, 2, 12)[G - 1] + 3 * DATA.z + DATA.x + rng.normal(size=120)
DATA["hit"] = rng.binomial(1, expit(rng.normal(0, 2, 12)[G - 1] + DATA.x - 1))
DATA["m"] = np.exp(0.3 * DATA.x + rng.normal(0, 0.1, 120))
DATA["v"] = 2 * np.log(DATA.m) + DATA.x * DATA.w + 3 * (DATA.k == 2) + rng.normal(0, 0.2, 120)
PRIORS = "; c(a0, b, d) ~ dnorm(0, 5); tau ~ dexp(0.5)"
SPELLINGS = {
    "in the prior": "y ~ dnorm(a[g] + b * x, 1); a[g] ~ dnorm(a0 + d * z, tau)",
    "in the linear model": "y ~ dnorm(a0 + d * z + a[g] + b * x, 1); a[g] ~ dnorm(0, tau)",
    "non-centred": "y ~ dnorm(a0 + d * z + tau * a[g] + b * x, 1); a[g] ~ dnorm(0, 1)",
}


@pytest.fixture(scope="module", params=SPELLINGS)
def pooled(request):
    return fit(SPELLINGS[request.param] + PRIORS, DATA, chains=2)


def test_the_default_is_the_population(pooled):
    drawn, at = picture(pooled), pooled.fit.draws
    assert [axes.get_xlabel() for axes in drawn.figure.axes] == ["x", "z", "g"]
    mean = at["a0"] + at["d"] * DATA.z.mean() + at["b"] * DATA.x.max()
    new = mean + np.hypot(at["tau"], 1) * rng.standard_normal((50, len(mean)))
    axes = drawn.figure.axes[0]
    assert ribbon_at(axes, "interval", DATA.x.max()) == pytest.approx(np.quantile(mean, [0.055, 0.945]))
    assert ribbon_at(axes, "prediction", DATA.x.max()) == pytest.approx(np.quantile(new, [0.055, 0.945]), abs=0.4)
    assert "For the population, where no level of g is shown" in drawn.verdict.caption


@pytest.mark.parametrize("options", [{"at": {"g": 3}}, {"facet": "g"}])
def test_a_named_level_is_drawn_with_its_own_columns(pooled, options):
    axes = picture(pooled, **options).figure.axes[2 if "facet" in options else 0]
    ((x, y),), rows = points(axes, "mean"), DATA[DATA.g == 3]
    assert np.interp(rows.x.mean(), x, y) == pytest.approx(rows.y.mean(), abs=0.2)


def test_marginal_is_the_mean_over_new_levels(tmp_path):
    spec = "hit ~ dbern(p); logit(p) <- a[g] + b * x; a[g] ~ dnorm(a0, tau); c(a0, b) ~ dnorm(0, 2); tau ~ dexp(1)"
    fitted = fit(spec, DATA, chains=1, draws=500)
    at, levels = fitted.fit.draws, np.random.default_rng(0).standard_normal((4000, 1))
    linear = at["a0"] + at["b"] * DATA.x.max()
    for options, expected in (({}, expit(linear)), ({"marginal": True}, expit(linear + at["tau"] * levels))):
        (axes,) = picture(fitted, x="x", **options).figure.axes
        assert points(axes, "mean")[0][1][-1] == pytest.approx(expected.mean(), abs=0.004)
    bcm.report(fitted, output=tmp_path / "r.md", marginal=True)
    page = (tmp_path / "r.md").read_text()
    assert "the mean over new levels" in page and "--marginal" in page


@pytest.mark.parametrize("effect", ["a[k]; a[k] ~", "a + e * (k == 2) + f * (k %in% c(3)); c(a, e, f) ~"])
def test_an_index_and_its_dummies_give_one_picture(effect):
    fitted = fit(f"v ~ dnorm(mu, 1); b ~ dnorm(0, 100); mu <- b * x + {effect} dnorm(0, 100)", DATA, method="optimize")
    *intercepts, slope = np.linalg.lstsq(np.column_stack([pd.get_dummies(DATA.k), DATA.x]), DATA.v)[0]
    by_x, by_k = picture(fitted, "link").figure.axes
    assert [y[0] - slope * x[0] for x, y in points(by_x, "mean")] == pytest.approx(intercepts, abs=0.01)
    assert [label.get_text() for label in by_k.get_xticklabels()] == ["1", "2", "3"]


def test_do_lets_a_mediator_follow_and_at_holds_it():
    spec = "v ~ dnorm(a + b * log(m) + d * x, 1); lm <- log(m); lm ~ dnorm(e * x, 0.1); c(a, b, d, e) ~ dnorm(0, 5)"
    fitted = fit(spec, DATA, method="laplace")
    b, d, e = (fitted.fit.draws[name] for name in "bde")
    for option, slope in (("do", d + b * e), ("at", d)):
        drawn = picture(fitted, only=["v"], x="x", **{option: {"x": "0:4:9"}})
        x, y = points(drawn.figure.axes[0], "mean")[0]
        assert np.diff(y) / np.diff(x) == pytest.approx(slope.mean(), abs=0.01)
    assert "Held, unless --do lets it follow: m." in drawn.verdict.caption


def test_two_betweens_give_a_difference_of_differences():
    fitted = fit(
        "v ~ dnorm(mu, 1); mu <- a[k] + b * x * w * z; a[k] ~ dnorm(0, 5); b ~ dnorm(0, 5)", DATA, method="laplace"
    )
    (axes,) = picture(fitted, expression="mu", between={"x": "3,1", "w": "1,0"}, x="z", color="k").figure.axes
    z, y = points(axes, "mean")[0]
    assert y == pytest.approx(2 * z * fitted.fit.draws["b"].mean())


def test_a_measurement_tells_of_the_true_value():
    spec = "y ~ dnorm(b * u, 1); z ~ dnorm(u, 1); u[i] ~ dnorm(0, 1); b ~ dnorm(3, 0.001)"
    (axes,) = picture(fit(spec, DATA, chains=1), "link", x="z").figure.axes
    z, y = points(axes, "mean")[0]
    assert y == pytest.approx(3 * z / 2, abs=0.3)


def test_new_rows_need_no_level(pooled):
    rows, at = {"x": [0.0, 2.0], "z": [1.0, 1.0]}, pooled.fit.draws
    x, y = points(picture(pooled, newdata=rows).figure.axes[0], "mean")[0]
    assert y == pytest.approx(np.mean(at["a0"] + at["d"]) + at["b"].mean() * x)


def test_a_new_level_must_be_given_its_columns():
    spec = "y ~ dnorm(a[g] + e[half] + b * x, 1); a[g] ~ dnorm(0, tau); e[half] ~ dnorm(0, 5); b ~ dnorm(0, 5)"
    fitted = fit(spec + "; tau ~ dexp(1)", DATA.assign(half=1 + (G > 6)), chains=1, draws=200)
    with pytest.raises(bcm.InputError, match="a new level has no half"):
        picture(fitted, at={"g": 99}, new_levels="mean")
    x, y = points(picture(fitted, at={"g": 99, "half": 2}, new_levels="mean").figure.axes[0], "mean")[0]
    assert y == pytest.approx(fitted.fit.draws["e"][1].mean() + fitted.fit.draws["b"].mean() * x)


@pytest.mark.parametrize("term", ["x{}", "(x{} == 1)"])
def test_seventy_predictors_are_drawn(term):
    x = rng.integers(0, 3, (90, 70))
    data = {f"x{at}": column for at, column in enumerate(x.T)} | {"y": rng.normal(size=90)}
    terms = " + ".join(f"b{at} * {term.format(at)}" for at in range(70))
    names = ", ".join(f"b{at}" for at in range(70))
    fitted = fit(f"y ~ dnorm({terms}, 1); c({names}) ~ dnorm(0, 1)", data, method="laplace", draws=200)
    slopes = np.array([fitted.fit.draws[f"b{at}"].mean() for at in range(70)])
    axes = picture(fitted, "link", x="x0", color="x1", at={"x0": [0, 1], "x1": 0}).figure.axes[0]
    others = (x if term == "x{}" else x == 1).mean(axis=0)[2:] @ slopes[2:]
    assert points(axes, "mean")[0][1] == pytest.approx([others, others + slopes[0]])
    assert len(picture(fitted).figure.axes) == 12


@pytest.mark.parametrize("term", ["b * log(m + k)", "b * term; term <- log(m + k)"])
def test_a_term_is_held_at_its_own_mean_named_or_not(term):
    fitted = fit(f"y ~ dnorm(mu, 1); mu <- d * x + {term}; c(b, d) ~ dnorm(0, 5)", DATA)
    ((x, y),), at = points(picture(fitted, x="x").figure.axes[0], "mean"), fitted.fit.draws
    assert y == pytest.approx(at["d"].mean() * x + at["b"].mean() * np.log(DATA.m + DATA.k).mean())


def test_a_mediator_can_be_set_through_its_logarithm():
    fitted = fit("y ~ dnorm(b * m, 1); log(m) ~ dnorm(d * x, 0.1); c(b, d) ~ dnorm(0, 5)", DATA)
    axes = picture(fitted, do={"log(m)": np.linspace(0, 1, 9)}).figure.axes[0]
    ((x, y),) = points(axes, "mean")
    assert y == pytest.approx(fitted.fit.draws["b"].mean() * np.exp(x))
