import numpy as np
import pytest
from scipy import stats

import bcm
import support
from bcm.analysis.scoring.outcomes import scored_outcomes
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
    assert scored_outcomes(problem(lines + PRIORS, DATA).bound, None) == ["y"]


@pytest.mark.parametrize(
    ("lines", "first"),
    [
        ("gain <- m - x; gain ~ dnorm(a, 1); y ~ dnorm(b * x, 1)", "gain"),
        ("m ~ dnorm(a, 1); y ~ dnorm(b * mean(m), 1)", "m"),
    ],
)
def test_outcomes_that_only_share_a_column_are_both_scored(lines, first):
    assert scored_outcomes(problem(lines + PRIORS, DATA).bound, None) == [first, "y"]


@pytest.mark.parametrize(
    "lines",
    [
        "m ~ dnorm(a + u, 1); y ~ dnorm(b + u, 1); u[i] ~ dnorm(0, 1)",
        "m ~ dnorm(a + u[x], 1); y ~ dnorm(b + u[x], 1); u[x] ~ dnorm(0, 1)",
        "m ~ dnorm(a * k, 1); y ~ dnorm(b * k, 1); k[i] ~ dbern(0.5)",
        "m ~ dnorm(a * gappy, 1); y ~ dnorm(b * gappy, 1); gappy ~ dnorm(0, 1)",
        "gappy ~ dnorm(a, 1); y ~ dnorm(b, 1)",
    ],
)
def test_outcomes_whose_terms_do_not_add_up_by_row_must_be_chosen_between(lines):
    data = DATA | {"x": np.arange(1, 9), "gappy": np.append(np.nan, DATA["x"][1:])}
    fit = Fit(problem(lines + PRIORS, data), Settings(), {})
    with pytest.raises(InputError, match="several outcomes"):
        observations(fit)
    assert len(observations(fit, "y").rows) == 8


@pytest.mark.parametrize("options", [{}, {"criterion": "kfold", "folds": 8}, {"criterion": "future"}])
def test_a_row_is_left_out_with_all_its_outcomes(options):
    """Two measurements of one mean, which given the other rows are jointly normal."""
    pairs = np.column_stack([DATA["m"], DATA["y"]])
    fitted = support.fit("m ~ dnorm(a, 2); y ~ dnorm(a, 2); a ~ dnorm(0, 3)", DATA, method="laplace", draws=20000)
    rows = bcm.compare(fitted, pointwise=True, workers=1, **options)
    assert len(rows) == (4 if options.get("criterion") == "future" else 8)
    for row, score in zip(rows["row"] - 1, rows["score"], strict=True):
        seen = pairs[:row] if len(rows) == 4 else np.delete(pairs, row, axis=0)
        variance = 1 / (1 / 9 + seen.size / 4)
        given = stats.multivariate_normal([variance * seen.sum() / 4] * 2, variance + 4 * np.eye(2))
        assert score == pytest.approx(-2 * given.logpdf(pairs[row]), abs=0.04)


def test_separate_lines_score_as_the_same_joint_one_does():
    specs = {
        "apart": "y ~ dnorm(b, 2); m ~ dnorm(a, 2)",
        "joint": "c(m, y) ~ multi_normal(c(a, b), rbind(c(1, 0), c(0, 1)), c(2, 2))",
    }
    fits = {name: support.fit(spec + PRIORS, DATA, method="laplace") for name, spec in specs.items()}
    assert np.ptp(bcm.compare(fits)["score"]) < 0.2


def test_a_count_is_not_set_against_a_density_beside_another_outcome():
    lines = {"count": "g ~ dpois(exp(b))", "density": "g ~ dnorm(b, 1)"}
    fits = {name: support.fit(f"y ~ dnorm(a, 1); {x}{PRIORS}", DATA, method="laplace") for name, x in lines.items()}
    with pytest.raises(InputError, match="by a density"):
        bcm.compare(fits)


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
