"""Against the quadrature of data/simulate_lake.R, and against reference models."""

import json

import numpy as np
import pytest

from support import estimates, fit

EXPECTED = {
    "lake-level": {"sigma": (0.3072, 0.03227), "tau": (0.1994, 0.03928), "level[120]": (13.32, 0.2128)},
    "lake-moving-average": {"theta": (-0.5316, 0.0842), "sigma": (0.4227, 0.02774)},
}


def assert_matches(table, expected):
    mean, sd = np.array(list(expected.values())).T
    np.testing.assert_allclose((table.loc[list(expected), "mean"] - mean) / sd, 0, atol=0.15)
    np.testing.assert_allclose(table.loc[list(expected), "sd"], sd, rtol=0.1)


@pytest.mark.parametrize("name", EXPECTED)
def test_model_matches_its_reference(name, engine_or_slow):
    fitted = fit(name, engine=engine_or_slow)
    assert not fitted.doubts
    assert_matches(estimates(fitted), EXPECTED[name])


def test_the_lake_a_year_ahead():
    assert_matches(fit("lake-level").sim(ahead=12).set_index("month"), {"2021-12-01": (13.32, 0.7977)})


@pytest.mark.parametrize("name", ["autoregression", "moving-average", "river-level"])
def test_reference_models(name, references, engine_or_slow):
    fitted = fit(references / f"dynamic/{name}.bcm", engine=engine_or_slow)
    assert not fitted.doubts
    assert_matches(estimates(fitted), json.loads((references / f"dynamic/{name}.json").read_text()))
    if name == "river-level":
        assert_matches(fitted.sim(ahead=10).set_index("year"), {1980: (798.9, 196.5)})
