import numpy as np
import pytest
from scipy import integrate, stats

from bcm.analysis.checks.sensitivity import power_scaling, top_level_priors
from bcm.inference.posterior import Fit
from bcm.inference.settings import Settings
from bcm.workflow.tasks.sensitivity import sensitivity
from support import at_hand, fit, printed, problem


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
    columns = sensitivity(at_hand(fitted.fit), ()).columns
    assert [columns["prior"][0], columns["likelihood"][0]] == pytest.approx(
        [distance(1.01, 1), distance(1, 1.01)], rel=0.1
    )


def test_a_parameter_that_the_data_hardly_touch_is_named_and_a_flat_prior_is_not():
    fitted = fit("y <- 0; y ~ dnorm(a + p, 30); a ~ dnorm(0, 1); p ~ dunif(0, 1)", method="laplace")
    assert sensitivity(at_hand(fitted.fit), ()).columns["diagnosis"].tolist() == ["strong prior, weak likelihood", ""]


@pytest.mark.parametrize(
    ("effects", "scaled"),
    [
        ("mu <- a[g]; a[g] ~ dnorm(m, tau); m ~ dnorm(0, 1); tau ~ dexp(1)", "m tau sigma"),
        ("mu <- a[g]; a[g] ~ dnorm(m, 1); m ~ dnorm(0, 1)", "a m sigma"),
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


_RNG = np.random.default_rng(0)
GROUPS = {"g": np.repeat(np.arange(8), 5), "x": _RNG.normal(size=40)}
GROUPS["y"] = _RNG.normal(0, 2, 8)[GROUPS["g"]] + _RNG.normal(size=40)


@pytest.mark.parametrize(
    "line", ["y ~ dnorm({}, 1)", "k ~ dpois(exp({}))", "k ~ dgampois(exp({}), 2)", "y ~ dnorm(0, exp({}))"]
)
@pytest.mark.parametrize(
    "effects",
    [
        "e <- a[g]; a[g] ~ dnorm(0, t)",
        "e <- z[g] * t; z[g] ~ dnorm(0, 1)",
        "a[g] <- t * z[g]; e <- a[g]; z[g] ~ dnorm(0, 2)",
        "e <- z[g] * exp(-t); z[g] ~ dstudent(4, 0, 1)",
        "s <- sqrt(t); e <- x * z[g] * s; z[g] ~ dnorm(0, 1)",
        "e <- z[g] / sqrt(t); z[g] ~ dnorm(0, 1)",
        "e <- z[g] * t^-0.5; z[g] ~ dnorm(0, 1)",
        "e <- t * (z[g] - mean(z)); z[g] ~ dnorm(0, 1)",
        "e <- t * (u[g] + v[g] * x); u[g] ~ dnorm(0, 1); v[g] ~ dnorm(0, 1)",
        "e <- z * t; vector[40]:z ~ dnorm(0, 1)",
    ],
)
def test_effects_with_an_estimated_scale_are_left_out_however_they_are_written(line, effects):
    model = problem(
        f"{line.format('m + e')}; {effects}; t ~ dexp(1); m ~ dnorm(0, 1)", GROUPS | {"k": np.arange(40)}
    ).model
    assert {prior.name for prior in top_level_priors(model)} == {"m", "t"}


@pytest.mark.parametrize(
    ("effects", "scaled"),
    [
        ("mu <- v[g, 1] + v[g, 2] * x; vector[2]:v[g] ~ multi_normal(0, R, s); s ~ dexp(1); R ~ dlkjcorr(2)", "R s"),
        ("mu <- v[g, 1] + v[g, 2] * x; v <- compose_noncentered(s, L, z); vector[2]:s ~ dexp(1); {z}", "L s"),
        (
            "mu <- v[g, 1] + v[g, 2] * x; v <- t(diag_pre_multiply(exp(s), L) %*% z); vector[2]:s ~ dnorm(0, 1); {z}",
            "L s",
        ),
        ("mu <- v[1, g] + v[2, g] * x; v <- L %*% z; {z}", "L"),
        ("mu <- a[g] * exp(-k * x); a[g] ~ dnorm(0, 1); k ~ dexp(1)", "a k"),
        ("mu <- a[g] + k * a[g] * x; a[g] ~ dnorm(0, 1); k ~ dexp(1)", "a k"),
        ("mu <- z[g] * exp(s[h]); h <- g > 3; z[g] ~ dnorm(0, 1); s[h] ~ dnorm(0, 1)", "s"),
    ],
)
def test_correlated_effects_are_left_out_and_coefficients_of_a_curve_are_not(effects, scaled):
    standard = "matrix[2, 8]:z ~ dnorm(0, 1); cholesky_factor_corr[2]:L ~ lkj_corr_cholesky(2)"
    model = problem(f"y ~ dnorm(mu, 1); {effects.format(z=standard)}", GROUPS | {"g": GROUPS["g"] + 1}).model
    assert sorted(prior.name for prior in top_level_priors(model)) == scaled.split()


@pytest.mark.parametrize(
    "spellings",
    [
        [
            "y ~ dnorm(a[g], 1); a[g] ~ dnorm(m, 0.3); gq> q <- a[1] - m",
            "y ~ dnorm(m + a[g], 1); a[g] ~ dnorm(0, 0.3); gq> q <- a[1]",
            "y ~ dnorm(m + 0.3 * z[g], 1); z[g] ~ dnorm(0, 1); gq> q <- 0.3 * z[1]",
        ],
        [
            "y ~ dnorm(a[g], 1); a[g] ~ dnorm(m, q); q ~ dlnorm(-1, 0.4)",
            "y ~ dnorm(m + z[g] * q, 1); z[g] ~ dnorm(0, 1); q ~ dlnorm(-1, 0.4)",
            "y ~ dnorm(m + z[g] * exp(t), 1); z[g] ~ dnorm(0, 1); t ~ dnorm(-1, 0.4); gq> q <- exp(t)",
        ],
        [
            "y ~ dnorm(m + a[g], q); a[g] ~ dnorm(0, q / 2); q ~ dexp(1)",
            "y ~ dnorm(m + z[g] * q / 2, q); z[g] ~ dnorm(0, 1); q ~ dexp(1)",
        ],
    ],
)
def test_every_spelling_of_one_model_has_the_same_sensitivity(spellings):
    fits = [fit(f"{lines}; m ~ dnorm(0, 3)", GROUPS, draws=2500).fit for lines in spellings]
    first, *others = (sensitivity(at_hand(each), ["q"]).columns for each in fits)
    assert first["prior"][0] > 0.1
    for other in others:
        assert [other["prior"], other["likelihood"]] == [
            pytest.approx(first[c], rel=0.15) for c in ("prior", "likelihood")
        ]


def test_a_cholesky_factor_is_scaled_as_its_correlations():
    rng = np.random.default_rng(1)
    data, rho = (
        {name: rng.normal(size=6) for name in "xyz"},
        np.array([np.corrcoef(rng.normal(size=(3, 12))) for _ in range(400)]),
    )
    spellings = {
        "c(x, y, z) ~ multi_normal(0, R, c(1, 1, 1)); R ~ dlkjcorr(2)": rho,
        "c(x, y, z) ~ multi_normal_cholesky(0, R, c(1, 1, 1)); R ~ lkj_corr_cholesky(2)": np.linalg.cholesky(rho),
    }
    fits = [
        Fit(problem(f"{spec}; gq> r <- R[2, 1]", data), Settings(chains=1), {"R": np.moveaxis(draws, 0, -1)})
        for spec, draws in spellings.items()
    ]
    whole, factored = (power_scaling(each, ["r"]).columns["prior"] for each in fits)
    assert whole > 0.01 and factored == pytest.approx(whole)
