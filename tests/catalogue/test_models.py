"""Each model against expected.json, which holds [mean or mode, sd] of its parameters.

Sources: `quap` is R's rethinking 2.42, with WAIC from 4,000 draws; `exact` and `quadrature` have no noise.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import bcm
from bcm.workflow.catalogue import catalogue
from support import estimates, fit

pytestmark = pytest.mark.filterwarnings("ignore::bcm.BcmWarning")

EXPECTED = json.loads(Path(__file__).with_name("expected.json").read_text())
COMPILED_IN_CI = [
    *("ch04-height", "ch04-height-weight"),
    *(f"ch08-rugged-{name}" for name in ("draft", "restricted", "index", "slope", "robust")),
    *(name for name in EXPECTED if name.startswith("ttest")),
]
# REML fits by mgcv 1.9-4 of doy ~ s(year) and doy ~ s(year, bs = "bs", k = 19), at the years of `mu_by_year`.
MGCV = {
    "ch04-cherry-smooth": [100.29, 104.12, 105.71, 105.99, 106.41, 101.19, 96.29],
    "ch04-cherry-smooth-bspline": [100.40, 104.10, 105.64, 105.90, 106.29, 101.23, 95.98],
}


def assert_close(table, expected, exactly):
    """A mode to 0.02 sd and its sd to 1%; from draws, to 0.15 sd and 10%."""
    mean, sd = np.array(list(expected)).T
    np.testing.assert_allclose((table["mean"] - mean) / sd, 0, atol=0.02 if exactly else 0.15)
    np.testing.assert_allclose(table["sd"], sd, rtol=0.01 if exactly else 0.1)


def check_model(name, engine):
    expected, fitted = EXPECTED[name], fit(name, engine=engine)
    table = estimates(fitted)
    assert not fitted.doubts
    assert ("cmdstan" in fitted.fit.engine.lower()) == (engine == "cmdstan") or name == "ch04-globe"
    assert fitted.fit.settings.method == {"quap": "laplace", "exact": "grid"}.get(expected["source"], "sample")
    assert_close(
        table.loc[list(expected["parameters"])],
        expected["parameters"].values(),
        expected["source"] in ("quap", "exact"),
    )
    if "rows" in expected:
        scores = bcm.compare(fitted, criterion="waic").iloc[0]
        assert scores["rows"] == expected["rows"]
        if "waic" in expected:
            assert scores["score"] == pytest.approx(expected["waic"], abs=2)
    if name in MGCV:
        check_smooth(fitted, expected["mu_by_year"], MGCV[name])
    else:
        assert set(table.index) == set(expected["parameters"])


def check_smooth(fitted, exact, mgcv):
    assert not fitted.fit.sampler["divergent"].any()
    assert not fitted.fit.cautions
    curve = fitted.link(at={"year": list(map(int, exact))})
    assert_close(curve, exact.values(), exactly=False)
    # mgcv fixes the smoothness at its best value and has no prior on it, which moves the exact curve by up to 0.38 sd.
    np.testing.assert_allclose((curve["mean"] - mgcv) / curve["sd"], 0, atol=0.5)


@pytest.mark.parametrize("name", COMPILED_IN_CI)
def test_model_matches_its_reference(name, engine):
    check_model(name, engine)


@pytest.mark.parametrize("name", [name for name in EXPECTED if name not in COMPILED_IN_CI])
def test_further_model_matches_its_reference(name, engine_or_slow):
    check_model(name, engine_or_slow)


def test_every_model_of_the_books_has_a_reference():
    assert set(EXPECTED) == {name for name in catalogue() if name.startswith(("ch04", "ch08", "ttest"))}
