"""The brm calls of two chapters of notes on Statistical Rethinking, read where they lie and fitted as they stand."""

import re

import numpy as np
import pytest

from support import estimates, fit

COLUMNS = {
    "data_adults": "data(Howell1); filter(age >= 18); weight_centered <- weight - mean(weight)",
    "data_model": "data(Howell1); weight_s <- standardize(weight); weight_s2 <- weight_s^2",
    "data_cherry": "data(cherry_blossoms)",
    "data_cherry_B": "data(cherry_blossoms); filter(!is.na(doy)); B <- bspline(year, 15)",
    "data_matrix_columns": "data(matrix_columns); X <- cbind(x1, x2, x3, x4, x5, x6, x7, x8, x9, x10)",
    "data_rugged_centered": """data(rugged); filter(!is.na(rgdppc_2000))
        log_gdp_std <- log(rgdppc_2000) / mean(log(rgdppc_2000))
        rugged_std_centered <- center(rugged / max(rugged))
        cont_idx <- factor(2 - cont_africa)""",
    "data_tulips": """data(tulips); blooms_std <- blooms / max(blooms)
        water_cent <- center(water); shade_cent <- center(shade)""",
}
SIGMAS = {  # of the nearest model by rethinking's quap or by mgcv, and for the simulated rows the true one
    "ch04": [7.73, 5.07, 5.07, 5.77, 5.88, 6.03, 6.01, 2.0],
    "ch08": [0.136, 0.136, 0.112, 0.109, 0.109, 0.158, 0.125],
}


@pytest.mark.slow
@pytest.mark.parametrize(("chapter", "place"), [(key, at) for key, each in SIGMAS.items() for at in range(len(each))])
def test_a_call_fits_as_it_was_pasted(references, example_data, chapter, place):
    text = (references.parent / f"seeds/rethinking-{chapter}.txt").read_text(encoding="utf-8")
    calls = re.findall(r'^\w+ <- brm\(.*?file = "[^"]*"\)', text, re.MULTILINE | re.DOTALL)
    assert len(calls) == len(SIGMAS[chapter])
    header = COLUMNS[re.search(r"data = (\w+)", calls[place])[1]]
    example_data(re.match(r"data\((\w+)", header)[1])
    fitted = fit(f"{header}\n{calls[place]}")
    assert not fitted.fit.doubts
    sigma = estimates(fitted).loc["sigma"]
    assert np.abs(sigma["mean"] - SIGMAS[chapter][place]) < sigma["sd"]
