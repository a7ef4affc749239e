"""Effects of levels and rows that were not fitted, and which fits can be compared."""

import numpy as np
import pytest

import bcm
from bcm.errors import InputError
from support import fit

_RNG = np.random.default_rng(2)
G = np.arange(60) % 12
DATA = {"g": G, "u": G / 4, "y": G / 4 + _RNG.normal(size=12)[G] + 0.5 * _RNG.normal(size=60)}
PRIORS = "m ~ dnorm(0, 3)\nc(tau, sigma) ~ dexp(1)\n"
LEVELS = "y ~ dnorm(mu, sigma)\nmu <- a[g]\na[g] ~ dnorm(m, tau)\n" + PRIORS


@pytest.mark.parametrize(("prior_mean", "at"), [("m", {}), ("m * u", {"u": [1]})])
def test_two_new_levels_differ_by_two_independent_effects(prior_mean, at):
    fitted = fit(LEVELS.replace("(m, tau)", f"({prior_mean}, tau)"), DATA, method="laplace")
    found = fitted.contrast("mu", at, between={"g": [98, 99]}, new_levels="draw")
    assert found["sd"].item() == pytest.approx(np.sqrt(2 * np.mean(fitted.fit.draws["tau"] ** 2)), rel=0.05)


def test_optimize_puts_new_effects_at_their_mean():
    fitted = fit(LEVELS, DATA, method="optimize")
    np.testing.assert_allclose(fitted.link({"g": [98, 99]}, new_levels="draw")["mean"], fitted.fit.draws["m"][0])
    by_row = "y ~ dnorm(mu, 0.1)\nmu <- 2 * e\ne[i] ~ dnorm(m * u, tau)\nm ~ dnorm(0, 3)\ntau ~ dexp(1)"
    fitted = fit(by_row, DATA, method="optimize")
    assert fitted.link({"u": [3]})["mean"].item() == pytest.approx(6 * fitted.fit.draws["m"][0])


@pytest.mark.filterwarnings("ignore::bcm.BcmWarning")
def test_a_censored_fit_is_not_compared_with_an_uncensored_one():
    specs = [f"y ~ dnorm(m, 2){how}\nm ~ dnorm(0, 3)" for how in ("", " & censored(right = y > 2)")]
    plain, censored = (fit(spec, DATA, method="laplace") for spec in specs)
    with pytest.raises(InputError, match="as censored"):
        bcm.compare(plain, censored)
    assert len(bcm.compare(censored, censored)) == 2
