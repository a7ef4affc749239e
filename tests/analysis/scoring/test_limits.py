"""A row that sets the edge of a parameter's support cannot be left out by weights."""

import numpy as np
import pytest
from scipy import integrate

import bcm
from support import fit


@pytest.mark.filterwarnings("ignore::bcm.BcmWarning")
def test_the_row_is_named_and_a_refit_gives_the_exact_score():
    y = np.array([0.4, 2.9, 1.1, 3.0, 0.2, 2.2, 4.6, 1.7, 0.9, 2.5, 3.3, 1.4])

    def evidence(values):
        return integrate.quad(lambda top: np.exp(-0.1 * top) / top ** len(values), values.max(), 60, epsabs=0)[0]

    exact = -2 * sum(np.log(evidence(y) / evidence(np.delete(y, row))) for row in range(len(y)))
    fitted = fit("y ~ dunif(0, top)\ntop ~ dexp(0.1)", {"y": y}, draws=10_000)
    assert np.flatnonzero(bcm.compare(fitted, pointwise=True)["pareto_k"] > 0.7).tolist() == [y.argmax()]
    assert bcm.compare(fitted, refit=True, workers=1)["score"][0] == pytest.approx(exact, abs=0.4)
