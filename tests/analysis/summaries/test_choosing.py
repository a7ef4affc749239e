import numpy as np
import pandas as pd
import pytest

import bcm

pytestmark = pytest.mark.filterwarnings("ignore::bcm.BcmWarning")
RNG = np.random.default_rng(3)
G, X = np.repeat(np.arange(8), 10), RNG.normal(size=80)
DATA = {"g": G + 1, "x": X, "y": RNG.normal(size=8)[G] + RNG.normal(size=8)[G] * X + RNG.normal(size=80)}
REST = "\ntau ~ dexp(1); sigma ~ dexp(1); a0 ~ dnorm(0, 1); b0 ~ dnorm(0, 1)"
JOINT = "y ~ dnorm(a[g] + b[g] * x, sigma); c(a, b)[g] ~ multi_normal(c(a0, b0), Rho, tau); Rho ~ dlkjcorr(2)" + REST
COLUMNS = """y ~ dnorm(a[g] + b[g] * x, sigma); a <- a0 + v[, 1]; b <- b0 + v[, 2]
vector[2]:v[g] ~ multi_normal(0, Rho, tau); Rho ~ dlkjcorr(2)"""
CHOLESKY = """y ~ dnorm(a0 + a[g] + (b0 + b[g]) * x, sigma); a <- v[, 1]; b <- v[, 2]
transpars> matrix[g, 2]:v <- compose_noncentered(tau, L, z); matrix[2, g]:z ~ dnorm(0, 1); vector[2]:tau ~ dexp(1)
cholesky_factor_corr[2]:L ~ lkj_corr_cholesky(2); gq> matrix[2, 2]:Rho <<- Chol_to_Corr(L)
sigma ~ dexp(1); a0 ~ dnorm(0, 1); b0 ~ dnorm(0, 1)"""
MEANS = "y ~ dnorm(v[g, 1] + v[g, 2] * x, sigma); vector[2]:v[g] ~ multi_normal(c(a0, b0), Rho, tau); Rho ~ dlkjcorr(2)"
OUTCOMES = "c(x, y) ~ multi_normal(c(a0, b0 * sigma), Rho, tau); Rho ~ dlkjcorr(2)"


@pytest.fixture(scope="module")
def joint():
    return bcm.fit(JOINT, DATA, draws=200)


@pytest.mark.parametrize(
    ("spec", "a", "b"),
    [
        (JOINT, "a", "b"),
        (COLUMNS + REST, "a", "b"),
        (CHOLESKY, "a", "b"),
        (MEANS + REST, "a0", "b0"),
        (OUTCOMES + REST, "x", "y"),
    ],
    ids=["joint", "columns", "cholesky", "means", "outcomes"],
)
def test_components_are_named_and_the_population_comes_first(spec, a, b):
    names = list(bcm.prior(spec, DATA, draws=50).precis()["parameter"])
    population = {f"Rho[{a},{b}]", f"tau[{a}]", f"tau[{b}]", "sigma", "a0", "b0"}
    population |= {"L[b,a]", "L[b,b]"} if spec is CHOLESKY else set()
    assert set(names[: len(population)]) == population
    assert not [name for name in names[len(population) :] if name.startswith(("Rho", "L", "tau"))]


def test_either_spelling_selects_an_element_with_its_diagnostics(joint):
    named, numbered = (joint.precis(pars) for pars in (["tau[b]", "Rho[b,a]"], ["tau[2]", "Rho[2,1]"]))
    pd.testing.assert_frame_equal(named, numbered)
    assert list(named["parameter"]) == ["tau[b]", "Rho[b,a]"]
    assert named["ess_bulk"][0] == joint.fit.convergence["tau[2]"][0]
    draws = joint.draws()
    assert {"Rho[1,1]", "Rho[2,1]", "tau[2]"} <= set(draws)
    assert list(joint.draws("tau[b]")["tau[b]"]) == list(draws["tau[2]"])
    wanted = (draws["Rho[1,2]"] * draws["tau[1]"] / draws["tau[2]"]).mean()
    assert joint.contrast("Rho[a,b] * tau[a] / tau[2]")["mean"][0] == pytest.approx(wanted)


def test_names_serve_for_starts_true_values_and_hypotheses():
    fit = bcm.fit("c(x, y) ~ multi_normal(0, Rho, tau); Rho ~ dlkjcorr(2); tau ~ dexp(1)", DATA, init={"tau[y]": 2})
    named, numbered = (bcm.bf(fit, null=text).select_dtypes("number") for text in ("Rho[x,y]=0", "Rho[1,2]=0"))
    pd.testing.assert_frame_equal(named, numbered)
    true = {"tau[a]": 0, "tau[b]": 0, "a0": 1, "b0": 2, "sigma": 1e-9}
    made = bcm.simulate(JOINT, DATA, true={**true, "tau[a]": 1e-6, "tau[b]": 1e-6})
    assert np.allclose(made["y"], 1 + 2 * made["x"], atol=1e-3)


def test_the_population_can_be_had_alone(joint):
    assert list(joint.precis(population=True)["parameter"]) == ["Rho[a,b]", "tau[a]", "tau[b]", "sigma", "a0", "b0"]


def test_medians_are_on_offer(joint):
    tau = joint.draws()["tau[1]"]
    assert joint.precis("tau[a]", median=True)["median"][0] == np.median(tau)
    assert joint.contrast("2 * tau[a]", median=True)["median"][0] == pytest.approx(2 * np.median(tau))
    assert bcm.describe(DATA, "x", median=True)["median"][0] == np.median(X)
    each = joint.effect("x", per_draw=True)["value"]
    assert joint.effect("x", median=True)["median"][0] == pytest.approx(np.median(each))
    assert "median" not in joint.precis()


@pytest.mark.slow
def test_predictions_calibration_doubts_and_traces_name_components(joint):
    assert list(joint.contrast("tau")["quantity"]) == ["tau[a]", "tau[b]"]
    titles = [axes.get_title(loc="left") for axes in bcm.plot(joint, kind="trace", pars="tau[b]").axes]
    assert titles[0] == "tau[b]" and f"{joint.fit.convergence['tau[2]'][2]:.3f}" in titles[1]
    spec = "c(x, y) ~ multi_normal(m, Rho, tau); m <- c(a * r, r); Rho ~ dlkjcorr(2); tau ~ dexp(1); a ~ dnorm(0, 1)"
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=["x", "y", "r"])
    short = bcm.fit(spec, data, draws=10, chains=2)
    assert list(short.link(at={"r": 1})["quantity"]) == ["m[x]", "m[y]"]
    assert "[x" in (said := " ".join(short.fit.doubts)) and "[1" not in said
    table = bcm.fit(spec, data, method="laplace").calibrate(10, workers=1)
    assert {"tau[x]", "Rho[x,y]"} <= set(table.iloc[:, 0])
