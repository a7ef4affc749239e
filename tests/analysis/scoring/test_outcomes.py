import numpy as np
import pytest
from scipy import stats

from bcm.analysis.scoring.outcomes import scored_outcome
from bcm.analysis.scoring.scores import log_likelihoods, observations
from bcm.errors import InputError
from bcm.inference.posterior import Fit
from bcm.inference.settings import Settings
from support import problem

_RNG = np.random.default_rng(0)
DATA = {name: _RNG.lognormal(size=8) for name in ("x", "m", "y")} | {"g": np.arange(8) % 2, "z": np.arange(8) % 2 + 0.5}
PRIORS = "; c(a, b) ~ dnorm(0, 1)"
JOINT = "multi_normal(c(a, b), Rho, c(1, 1))"


@pytest.mark.parametrize(
    "lines",
    [
        "m ~ dlnorm(a * x, 1); y ~ dnorm(b * m, 1)",
        "log_m <- log(m); log_m ~ dnorm(a * x, 1); y ~ dnorm(b * m, 1)",
        "unit <- 10; log_m <- log(m / unit); log_m ~ dnorm(a * x, 1); M <- standardize(m); y ~ dnorm(b * M, 1)",
        "m <- standardize(m); m ~ dnorm(a * x, 1); y ~ dnorm(u, 1); u[i] ~ dnorm(b * m, 1)",
        "z ~ dnorm(a, 1); y ~ dnorm(u[g], 1); u[g] ~ dnorm(b * z, 1)",
        f"c(x, m) ~ {JOINT}; Rho ~ dlkjcorr(2); y ~ dnorm(b * m, 1)",
    ],
)
def test_a_mediator_is_not_the_outcome_however_it_is_written(lines):
    assert scored_outcome(problem(lines + PRIORS, DATA).model, None) == "y"


@pytest.mark.parametrize(
    "lines", ["gain <- m - x; gain ~ dnorm(a, 1); y ~ dnorm(b * x, 1)", "m ~ dnorm(a, 1); y ~ dnorm(b * mean(m), 1)"]
)
def test_outcomes_that_only_share_a_column_must_be_chosen_between(lines):
    with pytest.raises(InputError, match="several outcomes"):
        scored_outcome(problem(lines + PRIORS, DATA).model, None)


@pytest.mark.parametrize("wanted", [None, "c(x,y)", "c(x, y)"])
def test_spaces_do_not_make_two_joint_outcomes(wanted):
    spec = f"c(x,y) | g == 0 ~ {JOINT}; c(x, y) | g == 1 ~ {JOINT}; Rho ~ dlkjcorr(2){PRIORS}"
    assert len(observations(Fit(problem(spec, DATA), Settings(), {}), wanted).rows) == 8


def test_what_follows_a_transformed_outcome_is_no_measurement_of_its_row():
    spec = "log_m <- log(m); log_m ~ dnorm(a + u, 1); y ~ dnorm(b * m + u, 1); u[i] ~ dnorm(0, 1)" + PRIORS
    draws = {"a": _RNG.normal(size=100), "b": _RNG.normal(size=100), "u": _RNG.normal(size=(8, 100))}
    fit = Fit(problem(spec, DATA), Settings(), draws)
    (terms,) = log_likelihoods(fit, observations(fit, "log_m"))
    np.testing.assert_allclose(terms, stats.norm.logpdf(np.log(DATA["m"])[:, None], draws["a"], 2**0.5), atol=1e-3)
