"""Whole fits of systems, and the commands on them."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import bcm
from equations import CASES, SUBJECTS, in_blood, subjects
from support import estimates, fit, printed

pytestmark = pytest.mark.filterwarnings("ignore::bcm.BcmWarning")

# By quadrature, in data/simulate_outbreak.R.
OUTBREAK = {"beta": (1.20573, 0.02748), "gamma": (0.39977, 0.00787), "I0": (1.8802, 0.3126), "R0": (3.0169, 0.0787)}
CYCLES = """
hare ~ dlnorm(log(u), s); lynx ~ dlnorm(log(v), s)
deriv(u, t) <- (birth - 0.028 * v) * u; deriv(v, t) <- (0.024 * u - death) * v
initial(u) <- 34; initial(v) <- 6
c(birth, death) ~ dlnorm(0, 1); s ~ dexp(1)
"""


def assert_matches(fitted, expected):
    mean, sd = np.array(list(expected.values())).T
    table = estimates(fitted).loc[list(expected)]
    assert not fitted.doubts
    np.testing.assert_allclose((table["mean"] - mean) / sd, 0, atol=0.15)
    np.testing.assert_allclose(table["sd"], sd, rtol=0.1)


def test_the_outbreak_matches_quadrature():
    assert_matches(fit("outbreak-sir"), OUTBREAK)


def test_hares_and_lynxes_match_their_reference(references, engine_or_slow):
    spec = references / "dynamic/lynx-hare.bcm"
    assert_matches(fit(spec, engine=engine_or_slow), json.loads(spec.with_suffix(".json").read_text()))


@pytest.mark.parametrize("name", ["in moles", "stiff", "a short dose"])
def test_a_fit_with_missing_outcomes_is_that_of_the_closed_form(name):
    case = CASES[name]
    table = case.data()
    table.loc[[2, 5], "y"] = np.nan
    solved, closed = (fit(case.spec(is_closed), table, method="optimize") for is_closed in (False, True))
    np.testing.assert_allclose(*(estimates(each).loc[list(case.truth), "mean"] for each in (solved, closed)), rtol=1e-4)
    times = {"t": [30, 0, 6.005]}
    np.testing.assert_allclose(*(each.link(times, only="x")["mean"] for each in (solved, closed)), rtol=1e-3)


def test_a_hidden_category_may_choose_a_systems_rate():
    case = CASES["a long decay"]
    table = case.data().assign(g=list("ab") * 6)
    table["y"] *= np.exp(-0.3 * table["t"] * (table["g"] == "b"))
    chosen = [case.spec(each).replace("-k *", "-k * (1 + z[g] / 6) *") + "z[g] ~ dbern(0.5)" for each in (False, True)]
    np.testing.assert_allclose(*(fit(each, table, method="optimize").precis()["mean"] for each in chosen), rtol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2])
def test_the_search_finds_the_period_among_many_cycles(seed):
    t = np.arange(50.0)
    path = solve_ivp(lambda _, y: y * [0.55 - 0.028 * y[1], 0.024 * y[0] - 0.8], (0, 50), [34, 6], t_eval=t, rtol=1e-8)
    hare, lynx = path.y * np.random.default_rng(seed).lognormal(0, 0.2, path.y.shape)
    found = fit(CYCLES, {"t": t, "hare": hare, "lynx": lynx}, method="optimize", seed=seed)
    np.testing.assert_allclose(found.precis()["mean"], [0.55, 0.8, 0.2], atol=0.05)


def test_subjects_are_predicted_at_their_own_dose_or_another():
    table = subjects(3)
    fitted = fit(SUBJECTS, table, draws=50, chains=2, warmup=60, adapt_delta=0.8, max_treedepth=6)
    draws, own = fitted.draws(), table.groupby("subject")["dose"].first()
    for at, dose in (({}, own["s1"]), ({"dose": [7]}, 7)):
        found = fitted.link({"subject": ["s1"], "t": [3], **at}, only="blood", per_draw=True)
        np.testing.assert_allclose(
            found["value"], in_blood(3, dose, draws["ka"], np.exp(draws["log_k[s1]"])), rtol=1e-6
        )
    typical = fitted.link({"t": [3], "dose": [7]}, only="blood", population=True)
    assert typical["mean"][0] == pytest.approx(in_blood(3, 7, draws["ka"], np.exp(draws["m"])).mean())
    new = fitted.link({"subject": ["new"], "t": [3], "dose": [7]}, only="blood", new_levels="draw")
    assert new["sd"][0] > typical["sd"][0]


def test_the_commands_work_on_a_saved_fit(run):
    case = CASES["logistic"]
    case.data().to_csv("d.csv", index=False)
    Path("solved.bcm").write_text(case.spec())
    Path("closed.bcm").write_text(case.spec(closed=True))
    run("fit solved.bcm closed.bcm --data d.csv --draws 300")
    for line in ("sim {} --at t=4", "contrast {} x --between t=6,2"):
        solved, closed = (printed(run(line.format(name) + " --format csv")).iloc[0] for name in ("solved", "closed"))
        assert solved["mean"] == pytest.approx(closed["mean"], abs=0.2 * closed["sd"])
    assert printed(run("compare solved closed --format csv"))["delta"].max() < 1.5
    run("report solved")
    report = Path("results/solved/report.md").read_text()
    assert r"\frac{\mathrm{d} x}{\mathrm{d} t} &= r \cdot x" in report


@pytest.mark.slow
def test_calibration_and_folds_refit_the_system():
    case = CASES["logistic"]
    fitted = fit(case.spec(), case.data())
    assert len(fitted.calibrate(runs=20, workers=1)) == 5
    folds, psis = (bcm.compare(fitted, criterion=each, workers=1)["score"][0] for each in ("kfold", "psis"))
    assert folds == pytest.approx(psis, abs=5)
