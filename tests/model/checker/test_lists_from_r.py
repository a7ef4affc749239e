"""Calls of ulam whose data holds lengths, and a matrix with names, beside its columns."""

import numpy as np
import pandas as pd
import pytest

from support import estimates, fit

RNG = np.random.default_rng(8)
NAMES = [f"lake {letter}" for letter in "mcxaqeubzk"]
PLACES = RNG.uniform(0, 3, 10)
KINSHIP = np.exp(-np.abs(PLACES[:, None] - PLACES))
DEPTH, CLARITY = RNG.normal(size=(2, 10))
DATA = {"n_lakes": 10, "lake": np.arange(1, 11), "depth": DEPTH, "clarity": CLARITY}
DATA["kinship"] = pd.DataFrame(KINSHIP, NAMES, NAMES)


@pytest.mark.parametrize(
    "lines",
    [
        "clarity ~ multi_normal(mu, V), mu <- b * depth, matrix[n_lakes, n_lakes]:V <- kinship + diag_matrix(noise),"
        "vector[n_lakes]:noise <- 0.25",
        "clarity ~ normal(b * depth + u[lake], 0.5), vector[n_lakes]:u ~ multi_normal(0, kinship)",
        "clarity ~ normal(b * depth + u[lake], 0.5), u[lake] ~ multi_normal('rep_vector(0, n_lakes)', kinship)",
    ],
)
def test_a_named_matrix_beside_numbered_rows_gives_generalised_least_squares(lines):
    fitted = fit(f"m <- ulam(alist({lines}, b ~ normal(0, 2), depth ~ normal(0, 1)), data = lakes)", DATA)
    weighted = np.linalg.solve(KINSHIP + 0.25 * np.eye(10), DEPTH)
    precision = weighted @ DEPTH + 0.25
    expected = [weighted @ CLARITY / precision, precision**-0.5]
    np.testing.assert_allclose(estimates(fitted).loc["b", ["mean", "sd"]].astype(float), expected, atol=0.02)
