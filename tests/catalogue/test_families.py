"""Generalised and multilevel models sample well as written, with no options.

families/expected.json holds each parameter's mean and sd from ulam (rethinking 2.42) on an equivalent model,
non-centred where that is needed, at an ESS of 2,000 or more.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from support import estimates, fit

FOLDER = Path(__file__).with_name("families")
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


def assert_clean(fitted, engine):
    assert fitted.fit.engine.startswith("stanli" if engine == "embedded" else "CmdStan")
    assert not np.any(fitted.fit.sampler.get("divergent")) and not fitted.doubts


@pytest.mark.parametrize("name", EXPECTED)
def test_a_family_matches_ulam(name, engine_or_slow, example_data):
    example_data(EXPECTED[name]["data"])
    fitted = fit(FOLDER / f"{name}.bcm", engine=engine_or_slow)
    assert_clean(fitted, engine_or_slow)
    table = estimates(fitted)
    for parameter, (mean, sd) in EXPECTED[name]["parameters"].items():
        assert table["mean"][parameter] == pytest.approx(mean, abs=0.2 * sd), parameter
        assert table["sd"][parameter] == pytest.approx(sd, rel=0.15), parameter


def test_eight_schools_written_centred(engine_or_slow):
    y, se = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])
    spec = "y ~ dnorm(theta[school], se); theta[school] ~ dnorm(mu, tau); mu ~ dnorm(0, 5); tau ~ dcauchy(0, 5)"
    fitted = fit(spec, {"y": y, "se": se, "school": list("ABCDEFGH")}, engine=engine_or_slow)
    assert_clean(fitted, engine_or_slow)
    mu, tau = np.meshgrid(np.linspace(-15, 25, 200), np.linspace(0.025, 50, 1000))
    weight = stats.norm.pdf(y, mu[..., None], np.hypot(se, tau[..., None])).prod(axis=-1)
    weight *= stats.norm.pdf(mu, 0, 5) * stats.cauchy.pdf(tau, 0, 5)
    table = estimates(fitted).loc[["mu", "tau"]]
    expected = [np.average(values, weights=weight) for values in (mu, tau)]
    assert (abs(table["mean"] - expected) < 4 * table["sd"] / np.sqrt(table["ess_bulk"])).all()


@pytest.mark.parametrize("is_binary", [False, True], ids=["normal", "binary"])
def test_fifty_groups_of_two_thousand_rows(is_binary, engine_or_slow):
    rng = np.random.default_rng(0)
    effects, group = rng.normal(0.5, 0.8, 50), np.repeat(np.arange(50), 2000)
    y = effects[group] + rng.logistic(size=group.size)
    line = "y ~ dbern(p); logit(p) <- a[g]" if is_binary else "y ~ dnorm(a[g], sigma); sigma ~ dexp(1)"
    spec = f"{line}; a[g] ~ dnorm(a_bar, tau); a_bar ~ dnorm(0, 1.5); tau ~ dexp(1)"
    fitted = fit(spec, {"y": y > 0 if is_binary else y, "g": group}, engine=engine_or_slow)
    assert_clean(fitted, engine_or_slow)
    table = estimates(fitted)
    assert table["ess_bulk"].min() > 1000
    assert table["mean"][["a_bar", "tau"]].tolist() == pytest.approx([effects.mean(), effects.std(ddof=1)], abs=0.04)
