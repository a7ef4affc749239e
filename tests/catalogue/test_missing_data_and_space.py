"""The penguins and the boreal forest, against expected_in_space.json: [mean or mode, sd] of each parameter.

Sources: `quap` and `ulam` are R's rethinking 2.42; `closed form` and `integrated mode` are linear algebra in NumPy.
"""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bcm.analysis.scoring.compare import compare, entry
from support import estimates, fit, printed

pytestmark = pytest.mark.filterwarnings("ignore::bcm.BcmWarning")

EXPECTED = json.loads(Path(__file__).with_name("expected_in_space.json").read_text())
PROCESS = EXPECTED["boreal-ndvi-gp"]


@cache
def fitted_on(engine, name):
    return fit(name, engine=engine)


def conditional_waic(fits):
    return compare([[entry(name, each.fit, conditional=True) for name, each in fits.items()]], "waic").to_frame()


def assert_close(table, expected, exactly):
    mean, sd = np.array(list(expected.values())).T
    np.testing.assert_allclose((table["mean"][list(expected)] - mean) / sd, 0, atol=0.02 if exactly else 0.15)
    np.testing.assert_allclose(table["sd"][list(expected)], sd, rtol=0.01 if exactly else 0.1)


def assert_predicts(fitted):
    expected = pd.DataFrame(PROCESS["mu_at_new_points"])
    found = fitted.link(newdata=expected[["x", "y", "Wet"]])
    np.testing.assert_allclose((found["mean"] - expected["mean"]) / expected["sd"], 0, atol=0.15)
    np.testing.assert_allclose(found["sd"], expected["sd"], rtol=0.1)


@pytest.mark.parametrize("name", EXPECTED)
def test_model_matches_its_reference(name, engine_or_slow):
    expected, fitted = EXPECTED[name], fitted_on(engine_or_slow, name)
    assert not fitted.doubts
    assert ("cmdstan" in fitted.fit.engine.lower()) == (engine_or_slow == "cmdstan")
    assert_close(estimates(fitted), expected["parameters"], exactly=expected["source"] != "ulam")
    if expected is PROCESS:
        assert_predicts(fitted)
    else:
        scores = conditional_waic({name: fitted}).iloc[0]
        assert scores["rows"] == expected["rows"]
        assert scores["score"] == pytest.approx(expected["waic"], abs=3 if expected["source"] == "closed form" else 2)


@pytest.mark.slow
def test_the_process_by_sampling(engine):
    fitted = fit("boreal-ndvi-gp", method="sample", engine=engine, chains=2, draws=500)
    assert_close(estimates(fitted), PROCESS["by_sample"], exactly=False)
    assert_predicts(fitted)


@pytest.mark.parametrize(
    ("better", "worse", "errors", "difference"),
    [
        ("penguins-impute-species", "penguins-impute", [27.3, 27.2], [10.3, 3.2]),
        ("boreal-ndvi-spline", "boreal-ndvi-no-space", [60.6, 53.8], [264.6, 42.8]),
    ],
)
def test_rethinkings_waic_tables(better, worse, errors, difference):
    fits = {name: fitted_on("embedded", name) for name in (worse, better)}
    table = conditional_waic(fits)
    assert table["model"].tolist() == [better, worse]
    np.testing.assert_allclose(table["se"], errors, atol=0.7)
    assert table["delta"][1] == pytest.approx(difference[0], abs=2)
    assert table["delta_se"][1] == pytest.approx(difference[1], abs=0.7)


def test_imputed_masses_are_named_by_their_row_in_the_source_table():
    names = estimates(fitted_on("embedded", "penguins-impute")).index
    imputed = [name for name in names if "impute" in name]
    # Rows 4 and 272 of the source have no bill depth, and are filtered out.
    assert (len(imputed), imputed[0], imputed[-1]) == (20, "body_mass_g_impute[12]", "body_mass_g_impute[274]")


def test_one_spec_kriges_as_the_chain_of_two_does_but_with_the_uncertainty_of_wetness(run):
    grid = "--at x=1500:2000:3 --at y=3000:5000:3"
    run(f"link boreal-wetness-spline {grid} -o wetness.csv")
    chained = printed(run("link boreal-ndvi-spline --newdata wetness.csv --rename mean=Wet_s --format csv"))
    wetness = "Wet_s ~ dnorm(a2 + xy_bs %*% w2, s2)\na2 ~ dnorm(0, 1)\nw2 ~ dnorm(0, 2)\ns2 ~ dexp(2)"
    Path("both.bcm").write_text(fitted_on("embedded", "boreal-ndvi-spline").fit.problem.spec.source.text + wetness)
    joint = printed(run(f"link both.bcm {grid} --format csv"))
    assert (np.abs(joint["mean"] - chained["mean"]) < 0.1 * joint["sd"]).all()
    spread = np.hypot(pd.read_csv("wetness.csv")["sd"], EXPECTED["boreal-wetness-spline"]["parameters"]["sigma"][0])
    slope = EXPECTED["boreal-ndvi-spline"]["parameters"]["b"][0]
    np.testing.assert_allclose(joint["sd"], np.hypot(chained["sd"], slope * spread), rtol=0.06)
