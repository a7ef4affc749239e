import numpy as np
import pytest
from scipy import stats

import bcm
from support import estimates, fit

GLOBE = "W <- 6; W ~ dbinom(9, p); p ~ dunif(0, 1)"
SCHOOLS = """
    y <- c(28, 8, -3, 7, -1, 1, 18, 12)
    se <- c(15, 10, 16, 11, 9, 11, 10, 18)
    y ~ dstudent(1e6, theta, se)
    vector[8]:theta ~ dnorm(mu, tau)
    mu ~ dnorm(0, 5)
    tau ~ dhalfcauchy(0, 5)
"""


def runs(fitted):
    return [line for line in fitted.fit.history if "chains of" in line]


def test_the_tuned_path_samples_the_exact_posterior():
    fitted = fit(GLOBE, draws=4000)
    (run,) = runs(fitted)
    assert "from the Laplace approximation, warm-up 100" in run
    assert stats.kstest(fitted.draws()["p"][::8], stats.beta(7, 4).cdf).pvalue > 0.001


def test_the_laplace_metric_beats_the_literal_run_on_a_ridge():
    x = np.linspace(1990, 2010, 40)
    spec = "y ~ dnorm(a + b * x, 1); a ~ dnorm(0, 1000); b ~ dnorm(0, 10)"
    tuned, literal = (fit(spec, {"x": x, "y": x / 10}, literal=flag) for flag in (False, True))
    assert "from dispersed starts, warm-up 1,000" in runs(literal)[0]
    assert estimates(tuned)["ess_bulk"].min() > 3 * estimates(literal)["ess_bulk"].min()
    assert tuned.fit.sampler["treedepth"].mean() < 3


def test_a_run_that_falls_short_is_retried_unless_the_user_fixed_its_settings():
    banana = "y <- 0; y ~ dnorm(b - a^2, 0.3); a ~ dnorm(0, 1); b ~ dnorm(0, 2)"
    retried = fit(banana)
    assert runs(retried)[0].startswith("set aside") and "warm-up 1,000" in runs(retried)[-1]
    assert not retried.doubts
    (fixed,) = runs(fit(banana, warmup=100, adapt_delta=0.8))
    assert "warm-up 100, adapt_delta 0.8" in fixed


def test_one_parameter_may_be_known_to_many_decimals():
    fitted = fit("y <- 2; y ~ dnorm(m, 1e-6); m ~ dnorm(0, 10)")
    assert not fitted.doubts and fitted.draws()["m"].std() == pytest.approx(1e-6, rel=0.1)


def test_non_centring_keeps_the_posterior():
    """Against quadrature over mu and tau, with the schools integrated out by hand."""
    y, se = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])
    mu, tau = np.meshgrid(np.linspace(-15, 25, 200), np.linspace(0.025, 50, 1000))
    weight = stats.norm.pdf(y, mu[..., None], np.hypot(se, tau[..., None])).prod(axis=-1)
    weight *= stats.norm.pdf(mu, 0, 5) * stats.cauchy.pdf(tau, 0, 5)
    first = (y[0] * tau**2 + mu * se[0] ** 2) / (tau**2 + se[0] ** 2)
    fitted = fit(SCHOOLS, draws=2500)
    assert "non-centring for theta" in fitted.fit.history and not fitted.fit.sampler["divergent"].any()
    table = estimates(fitted).loc[["mu", "tau", "theta[1]"]]
    expected = [np.average(values, weights=weight) for values in (mu, tau, first)]
    assert (abs(table["mean"] - expected) < 4 * table["sd"] / np.sqrt(table["ess_bulk"])).all()


def test_divergences_are_a_doubt_when_nothing_may_be_retried():
    assert any("diverged" in doubt for doubt in fit(SCHOOLS, literal=True, adapt_delta=0.3).doubts)


def test_options_are_used_and_recorded():
    fitted = fit(SCHOOLS, max_treedepth=2, chains=3, draws=150, seed=7)
    assert fitted.fit.sampler["treedepth"].shape == (3, 150) and fitted.fit.sampler["treedepth"].max() == 2
    assert "max_treedepth 2" in runs(fitted)[0]
    assert fitted.draws().equals(fit(SCHOOLS, max_treedepth=2, chains=3, draws=150, seed=7).draws())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "laplace", "chains": 2}, "--chains does not apply"),
        ({"method": "grid", "max_treedepth": 3}, "--max-treedepth does not apply"),
        ({"method": "optimize", "draws": 10}, "--draws does not apply"),
        ({"draws": 0}, "whole number from 1"),
        ({"draws": 10.5}, "whole number"),
        ({"seed": -1}, "whole number from 0"),
        ({"adapt_delta": 1}, "below 1"),
        ({"method": "nuts"}, "no method"),
        ({"chain": 2}, "did you mean 'chains'"),
        ({"draws": 10_000_000, "chains": 200}, "more than the limit"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(bcm.InputError, match=message):
        fit(GLOBE, **options)


@pytest.mark.parametrize("options", [{"draws": 1, "chains": 1}, {"draws": 3}, {"draws": 20, "warmup": 0}])
def test_too_few_draws_are_a_doubt(options):
    assert fit(GLOBE, **options).doubts


def _two_opinions(gap):
    """Of ten levels, the first has half its rows on each side of a gap."""
    rng, g = np.random.default_rng(0), np.repeat(np.arange(1, 11), 8)
    y = np.linspace(-gap, gap, 10)[g - 1] + rng.normal(0, 0.8, 80)
    y[:8] = np.tile([-gap / 2, gap / 2], 4)
    return {"g": g, "y": y}


@pytest.mark.slow
@pytest.mark.parametrize(("gap", "is_crossed"), [(4, True), (40, False)])
def test_the_modes_of_one_level_need_no_word_if_chains_cross_between_them(gap, is_crossed):
    spec = "y ~ dstudent(2, a[g], 1); a[g] ~ dnorm(0, s); s ~ dexp(0.1)"
    fitted = fit(spec, _two_opinions(gap), sampler="nuts")
    assert bool(fitted.doubts or fitted.fit.cautions) != is_crossed
    assert fitted.doubts or (fitted.fit.draws["a"][0] > 0).mean() == pytest.approx(0.5, abs=0.1)


def test_chains_that_are_short_of_draws_are_extended_to_the_same_posterior():
    spec = "y <- 0; y ~ dnorm(a + b, 0.35); c(a, b) ~ dnorm(0, 1)"
    fitted = fit(spec, literal=True, max_treedepth=2)
    (run,) = runs(fitted)
    assert "times as long and thinned" in run and not fitted.doubts
    assert len(fitted.draws()) == 4000 and estimates(fitted)["ess_bulk"].min() > 400
    assert fitted.draws()["a"].std() == pytest.approx(np.sqrt(1 - 1 / (2 + 0.35**2)), rel=0.1)


def test_a_retry_that_would_cost_too_much_is_stopped(monkeypatch):
    banana = "y <- 0; y ~ dnorm(b - a^2, 0.3); a ~ dnorm(0, 1); b ~ dnorm(0, 2)"
    for name in ("_TO_POLISH", "_TO_RESCUE"):
        monkeypatch.setattr(f"bcm.inference.sampling.budget.{name}", (1, 0))
    *stopped, made = runs(fit(banana))
    assert stopped and all(line.startswith("stopped early") for line in stopped)
    assert "from the Laplace approximation" in made
