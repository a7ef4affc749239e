"""`bf` on a formula's coefficients, against the Gaussian evidence with a known sigma."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bcm
from formula_support import TABLE

DATA = pd.read_csv(TABLE)
PRIORS = ["normal(0, 1), class = b", "normal(0, 2), class = Intercept", "constant(1.5), class = sigma"]
DESIGN = np.column_stack([np.ones(len(DATA)), DATA.z, DATA.a == "low", DATA.a == "mid"])
MEANS = DESIGN.mean(axis=0) * [0, 1, 1, 1]
CENTRED = (DESIGN - MEANS) * [2, 1, 1, 1]


def evidence(loadings):
    return stats.multivariate_normal.logpdf(DATA.y2, cov=loadings @ loadings.T + 1.5**2 * np.eye(len(DATA)))


@pytest.mark.parametrize("widest", [2, 48])
@pytest.mark.parametrize(
    ("null", "loadings"),
    [
        ("b_z = 0", CENTRED[:, [0, 2, 3]]),
        ("b_alow = 0, b_amid = 0", CENTRED[:, :2]),
        ("b_Intercept = 0", DESIGN[:, 1:]),
    ],
)
def test_a_null_gives_the_exact_ratio(null, loadings, widest, monkeypatch):
    monkeypatch.setattr("bcm.formulas.predictors._WIDE", widest)
    found = bcm.bf(bcm.fit("y2 ~ z + a", DATA, prior=PRIORS, method="laplace"), null=null)
    assert found["log_bf10"].item() == pytest.approx(evidence(CENTRED) - evidence(loadings), abs=0.02)
