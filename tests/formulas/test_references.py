"""Pasted calls against long runs of brms's own programs. Their data may not be shipped, so it is read where it lies."""

import json

import numpy as np
import pytest

import bcm
from support import estimates, fit

NAMES = """
aggression-crossed births-skewed cars-interaction cars-truncated chicks-autoregressive claims-offset crash-smooth
fruits-zero-inflated geyser-mixture herds-binomial housing-weighted inhaler-cumulative inhaler-stopping iris-categorical
iris-two-outcomes kidney-censored lake-autoregressive lung-weibull oranges-growth ozone-dropped-rows ozone-imputed
pastes-nested penicillin-crossed schools-meta seizures-poisson sleep-shifted sleep-slopes sleep-spread
sleep-uncorrelated-student swiss-beta teeth-cell-means ticks-negbinomial trees-transformed
""".split()  # noqa: SIM905


def assert_alike(ours, mean, sd):
    np.testing.assert_array_less(np.abs(ours["mean"].to_numpy() - mean) / sd, 0.25)
    np.testing.assert_allclose(ours["sd"], sd, rtol=0.25)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bcm.BcmWarning")
@pytest.mark.parametrize("name", NAMES)
def test_a_pasted_call_gives_what_brms_does(references, name):
    path = references / "formulas" / f"{name}.bcm"
    expected, fitted = json.loads(path.with_suffix(".json").read_text()), fit(path)
    assert not fitted.fit.doubts
    theirs = expected["parameters"]
    assert_alike(estimates(fitted).loc[list(theirs)], *np.array([[x["mean"], x["sd"]] for x in theirs.values()]).T)
    if outcome := expected.get("expected_outcome"):
        ours = fitted.link(expected=True)
        assert len(ours) == expected["rows"]
        assert_alike(ours.iloc[np.array(outcome["row"]) - 1], np.array(outcome["mean"]), np.array(outcome["sd"]))
    if deviance := expected.get("psis_deviance"):
        assert bcm.compare(fitted, conditional=name == "schools-meta")["score"].item() == pytest.approx(deviance, abs=2)


@pytest.mark.parametrize("name", NAMES)
def test_the_spec_that_new_writes_is_the_one_that_is_fitted(references, name, run):
    path = references / "formulas" / f"{name}.bcm"
    run(f"new elsewhere/mine --from {path}")
    assert run("stan elsewhere/mine.bcm --literal").stdout == run(f"stan {path} --literal").stdout


def test_the_spec_of_varying_slopes_is_short(references, run, tmp_path):
    run(f"new sleep --from {references / 'formulas/sleep-slopes.bcm'}")
    assert len((tmp_path / "sleep.bcm").read_text().splitlines()) <= 20


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_long_run_does_not_stick_in_a_tail(references, seed):
    path = references / "formulas/kidney-censored.bcm"
    outcome = json.loads(path.with_suffix(".json").read_text())["expected_outcome"]
    ours = fit(path, draws=10_000, seed=seed).link(expected=True)
    assert_alike(ours.iloc[np.array(outcome["row"]) - 1], np.array(outcome["mean"]), np.array(outcome["sd"]))
