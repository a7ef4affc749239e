"""Against the importance sampling of data/simulate_maps_and_items.R, which integrates the effects out."""

import numpy as np
import pytest

from support import estimates, fit

EXPECTED = {
    "districts-icar": {"a": (5.086, 0.0671), "tau": (0.666, 0.2185), "sigma": (0.4669, 0.0658)},
    "quiz-rasch": {"difficulty[q1]": (-1.210, 0.407), "difficulty[q4]": (1.287, 0.416), "spread": (1.663, 0.353)},
}


@pytest.mark.parametrize("name", EXPECTED)
def test_model_matches_its_reference(name):
    fitted, (mean, sd) = fit(name), np.array(list(EXPECTED[name].values())).T
    table = estimates(fitted).loc[list(EXPECTED[name])]
    assert not fitted.doubts
    np.testing.assert_allclose((table["mean"] - mean) / sd, 0, atol=0.15)
    np.testing.assert_allclose(table["sd"], sd, rtol=0.1)
