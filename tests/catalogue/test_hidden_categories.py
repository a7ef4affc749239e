"""Against the importance sampling of data/simulate_hidden_categories.R."""

import numpy as np
import pytest

from support import estimates, fit

EXPECTED = {
    "fish-mixture": {
        "mu[1]": (13.05, 0.1935),
        "mu[2]": (21.36, 0.8515),
        "sigma[1]": (1.896, 0.1527),
        "sigma[2]": (3.264, 0.5643),
        "share[1]": (0.7093, 0.04843),
    },
    "foraging-chain": {
        "rate[1]": (0.9919, 0.1214),
        "rate[2]": (5.861, 0.3166),
        "Gamma[1,1]": (0.7927, 0.04547),
        "Gamma[2,2]": (0.7271, 0.05576),
    },
}


@pytest.mark.parametrize("name", EXPECTED)
def test_model_matches_its_reference(name, engine_or_slow):
    fitted, (mean, sd) = fit(name, engine=engine_or_slow), np.array(list(EXPECTED[name].values())).T
    table = estimates(fitted).loc[list(EXPECTED[name])]
    assert not fitted.doubts
    np.testing.assert_allclose((table["mean"] - mean) / sd, 0, atol=0.15)
    np.testing.assert_allclose(table["sd"], sd, rtol=0.1)
