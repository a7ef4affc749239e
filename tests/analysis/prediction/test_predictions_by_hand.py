"""New levels, averages and interventions, against the same worked out from the draws."""

import numpy as np
import pytest
from scipy.special import expit

from support import fit

RNG = np.random.default_rng(3)
GROUP, X = np.repeat(np.arange(1, 9), 10), RNG.normal(size=80)
MEDIATOR = 0.8 * X + RNG.normal(size=80)
DATA = {"g": GROUP, "x": X, "m": MEDIATOR, "y": RNG.random(80) < expit(RNG.normal(size=9)[GROUP] + X + MEDIATOR)}


@pytest.fixture(scope="module")
def fitted():
    spec = """
        y ~ dbern(p); logit(p) <- eta; eta <- a[g] + b[g] * x + bm * m
        m ~ dnorm(bx * x, s)
        c(a, b)[g] ~ multi_normal(c(a_bar, b_bar), Rho, tau)
        c(a_bar, b_bar, bm, bx) ~ dnorm(0, 1); s ~ dexp(1); tau ~ dexp(1); Rho ~ dlkjcorr(2)
    """
    return fit(spec, DATA, adapt_delta=0.9)


def by_row(draws, name):
    return draws[[f"{name}[{level}]" for level in GROUP]].to_numpy()


def test_a_new_level_at_its_mean(fitted):
    draws = fitted.draws()
    (found,) = fitted.link({"g": [99], "x": [2], "m": [0]}, only="p", new_levels="mean")["mean"]
    assert found == pytest.approx(expit(draws["a_bar"] + 2 * draws["b_bar"]).mean())


def test_a_new_level_drawn_keeps_the_correlation(fitted):
    d = fitted.draws()
    table = fitted.link({"g": [99, 1], "x": [-2, 2], "m": [0]}, only="eta", new_levels="draw")
    for (_, row), x in zip(table[table["g"].astype(int) == 99].iterrows(), (-2, 2), strict=True):
        mean = d["a_bar"] + x * d["b_bar"]
        within = d["tau[1]"] ** 2 + (x * d["tau[2]"]) ** 2 + 2 * x * d["Rho[1,2]"] * d["tau[1]"] * d["tau[2]"]
        assert row["mean"] == pytest.approx(mean.mean(), abs=4 * np.sqrt(within.mean() / len(d)))
        assert row["sd"] == pytest.approx(np.sqrt(mean.var() + within.mean()), rel=0.08)
    old = table[table["g"].astype(int) == 1]["mean"]
    assert old.tolist() == pytest.approx([(d["a[1]"] + x * d["b[1]"]).mean() for x in (-2, 2)])


def test_an_average_over_the_fitted_rows(fitted):
    d = fitted.draws()
    at_zero, at_one = (
        expit(by_row(d, "a") + by_row(d, "b") * x + np.outer(d["bm"], MEDIATOR)).mean(axis=1) for x in (0, 1)
    )
    table = fitted.link({"x": [0, 1]}, only="p", average=True)
    assert table["mean"].tolist() == pytest.approx([at_zero.mean(), at_one.mean()])
    effect = fitted.contrast("p", between={"x": [1, 0]}, average=True).iloc[0]
    assert [effect["mean"], effect["sd"]] == pytest.approx([np.mean(at_one - at_zero), np.std(at_one - at_zero)], 1e-3)


def test_an_intervention_is_carried_through_the_mediator(fitted):
    d = fitted.draws()
    table = fitted.sim({"g": [2]}, do={"x": [-1]}).set_index("quantity")
    nodes, weights = np.polynomial.hermite_e.hermegauss(30)
    mediator = -d[["bx"]].to_numpy() + np.outer(d["s"], nodes)
    chance = expit((d["a[2]"] - d["b[2]"]).to_numpy()[:, None] + d[["bm"]].to_numpy() * mediator) @ weights
    assert table["mean"]["y"] == pytest.approx(chance.mean() / weights.sum(), abs=2 / np.sqrt(len(d)))
    assert table["mean"]["m"] == pytest.approx(-d["bx"].mean(), abs=4 * d["s"].mean() / np.sqrt(len(d)))
    assert table["sd"]["m"] == pytest.approx(np.sqrt(d["bx"].var() + np.mean(d["s"] ** 2)), rel=0.05)


def test_a_summary_of_a_linear_model_stays_that_of_the_fitted_rows():
    fitted = fit("m ~ dnorm(mu, 1); mu <- raw - mean(raw); raw <- b * x; b ~ dnorm(0, 1)", DATA, method="laplace")
    expected = fitted.draws()["b"].mean() * (3 - X.mean())
    for xs in ([3], [3, 10]):
        assert fitted.link({"x": xs}, only="mu")["mean"][0] == pytest.approx(expected)
