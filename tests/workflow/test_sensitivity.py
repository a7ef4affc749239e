import numpy as np
import pytest
from scipy import integrate, stats

from bcm.analysis.sensitivity import top_level_priors
from bcm.workflow.sensitivity import sensitivity
from support import fit, printed, problem


def test_a_strong_prior_on_height_is_flagged_and_a_wide_one_is_not(run, example_data):
    example_data("Howell1")
    strong = run("sensitivity ch04-height-strong-prior --format csv")
    assert printed(strong).set_index("parameter").diagnosis["mu"] == "prior-data conflict"
    assert "conflict over mu" in strong.stderr
    wide = run("sensitivity ch04-height --format csv")
    assert printed(wide).diagnosis.isna().all() and "warning" not in wide.stderr


def test_the_figures_are_those_of_the_exactly_scaled_posteriors():
    def distance(prior_power, likelihood_power):
        """The posterior of one observation, 3, under a standard normal prior and an error of sd 1."""
        precision, x = prior_power + likelihood_power, np.linspace(-1.4, 4.4, 4001)
        curves = stats.norm(1.5, 0.5**0.5), stats.norm(3 * likelihood_power / precision, precision**-0.5)
        found = []
        for p, q in ([each.cdf(x) for each in curves], [each.sf(x) for each in curves]):
            divergence = p * np.log2(2 * p / (p + q)) + q * np.log2(2 * q / (p + q))
            found.append(np.sqrt(integrate.trapezoid(divergence, x) / integrate.trapezoid(p + q, x)))
        return max(found) / np.log2(1.01)

    fitted = fit("y <- 3; y ~ dnorm(a, 1); a ~ dnorm(0, 1)", draws=10000)
    columns = sensitivity(fitted.fit, (), print).columns
    assert [columns["prior"][0], columns["likelihood"][0]] == pytest.approx(
        [distance(1.01, 1), distance(1, 1.01)], rel=0.1
    )


def test_a_parameter_that_the_data_hardly_touch_is_named_and_a_flat_prior_is_not():
    fitted = fit("y <- 0; y ~ dnorm(a + p, 30); a ~ dnorm(0, 1); p ~ dunif(0, 1)", method="laplace")
    assert sensitivity(fitted.fit, (), print).columns["diagnosis"].tolist() == ["strong prior, weak likelihood", ""]


@pytest.mark.parametrize(
    ("effects", "scaled"),
    [
        ("mu <- a[g]; a[g] ~ dnorm(m, tau); m ~ dnorm(0, 1); tau ~ dexp(1)", "m tau sigma"),
        ("mu <- a[g]; a[g] ~ dnorm(m, 1); m ~ dnorm(0, 1)", "m sigma"),
        ("mu <- z[g] * tau; z[g] ~ dnorm(0, 1); tau ~ dexp(1)", "tau sigma"),
        ("mu <- a[g] * x; a[g] ~ dnorm(0, 1)", "a sigma"),
        ("mu <- a[g]; a[g] ~ dnorm(0, 2 * sigma)", "a sigma"),
        ("mu <- b * w; w ~ dnorm(m, s); c(b, m) ~ dnorm(0, 1); s ~ dexp(1)", "b m s sigma"),
    ],
)
def test_only_top_level_priors_are_scaled(effects, scaled):
    model = problem(
        f"y ~ dnorm(mu, sigma); {effects}; sigma ~ dexp(1)", {"y": [1, 2], "x": [0, 1], "g": [1, 2], "w": [1, np.nan]}
    ).model
    assert [prior.name for prior in top_level_priors(model)] == scaled.split()
