"""PSIS and WAIC against R's loo 2.9.0, whose answers loo_answers.R records, and against exact leave-one-out."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import bcm
from bcm.analysis.scoring.compare import compare, entry, pointwise
from bcm.inference.posterior import Fit
from bcm.inference.settings import Settings
from support import fit, problem

LOO = json.loads(Path(__file__).with_name("loo_answers.json").read_text())


@pytest.mark.parametrize("draws", [100, 400, 4000])
def test_scores_and_warnings_are_loos(draws):
    means = 0.5 * stats.norm.ppf((np.arange(draws) + 0.5) / draws)
    model = problem("y ~ dnorm(m, 1); m ~ dnorm(0, 1)", {"y": LOO["y"]})
    entries, expected = [entry("m", Fit(model, Settings(chains=1), {"m": means}))], LOO[str(draws)]
    rows, psis, waic = pointwise(entries).columns, compare([entries]).columns, compare([entries], "waic").columns
    # loo rounds the length of the tail up, and ArviZ down.
    np.testing.assert_allclose(rows["score"] / -2, expected["elpd_loo"], atol=0.002)
    np.testing.assert_allclose(rows["penalty"], expected["p_loo"], atol=0.002)
    np.testing.assert_allclose(rows["pareto_k"], expected["k"], atol=0.005)
    np.testing.assert_allclose(rows["waic_penalty"], expected["p_waic"], atol=1e-6)
    assert [psis["score"][0], psis["se"][0]] == pytest.approx(expected["looic"], abs=0.01)
    assert [waic["score"][0], waic["se"][0]] == pytest.approx(expected["waic"], abs=1e-5)
    assert psis["n_bad_k"][0] == expected["bad_k"]


@pytest.mark.filterwarnings("ignore::bcm.BcmWarning")
@pytest.mark.parametrize(
    "line", ["multi_normal(m, R * 4)", "multi_normal(m, R, s)", "multi_normal_cholesky(m, 2 * cholesky_decompose(R))"]
)
def test_one_normal_over_the_rows_is_scored_row_by_row_however_it_is_written(line):
    rng = np.random.default_rng(0)
    R = 0.6 ** np.abs(np.arange(25)[:, None] - np.arange(25))
    y = rng.multivariate_normal(np.ones(25), 4 * R)
    precision = np.linalg.inv(4 * R + 9)  # with the mean integrated out
    exact = stats.norm.logpdf(precision @ y / np.diag(precision), 0, np.diag(precision) ** -0.5)
    fitted = fit(f"y ~ {line}; m ~ dnorm(0, 3)", {"y": y, "R": R, "s": np.full(25, 2.0)}, method="laplace")
    np.testing.assert_allclose(bcm.compare(fitted, pointwise=True)["score"], -2 * exact, atol=0.03)
