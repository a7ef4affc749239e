"""Which sampler runs, for how long, and that its fits serve as any other's do."""

import numpy as np
import pandas as pd
import pytest

from bcm.errors import InputError
from bcm.inference.methods import run_method
from bcm.inference.multilevel.sampling import fitting, running
from bcm.inference.multilevel.sampling.chains import FellShort
from bcm.inference.posterior import Fit
from bcm.inference.settings import Settings
from bcm.inference.target import TargetDensity
from bcm.model.multilevel.recognition import multilevel_form
from multilevel_specs import spec_of, table
from support import printed, problem

TABLE = table(60)
POOLED = "y ~ dnorm(c0 + a[g], sigma)\na[g] ~ dnorm(0, s)\n"


def sampled(spec, data=TABLE, **settings):
    return run_method(problem(spec, data), Settings(**settings))


def ran_in_blocks(posterior):
    return "sweep" in posterior.sampler


@pytest.mark.parametrize(
    "settings", [{"sampler": "nuts"}, {"literal": True}, {"warmup": 150}, {"max_treedepth": 8}, {"init": {"s": 1.0}}]
)
def test_options_of_nuts_get_nuts(settings):
    assert "divergent" in sampled(spec_of("poisson", "normal", "nested"), draws=20, chains=1, **settings).sampler


def test_the_sampler_is_an_option_of_sample_alone():
    with pytest.raises(InputError, match="--sampler does not apply to the method laplace"):
        Settings(method="laplace", sampler="nuts")
    with pytest.raises(InputError, match="there is no sampler 'gibbs'"):
        Settings(sampler="gibbs")


def test_only_a_large_regression_leaves_nuts():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=3000), "yes": rng.integers(0, 2, 3000)})
    spec = "yes ~ dbern(inv_logit(a + b * x))\nc(a, b) ~ dflat()"
    assert not ran_in_blocks(sampled(spec, data[:300]))
    large = sampled(spec, data)
    assert ran_in_blocks(large)
    # With even odds, the slope's sd is 2 / sqrt(sum of squares).
    assert large.draws["b"].std() == pytest.approx(2 / np.sqrt(3000 * data["x"].var()), rel=0.06)


@pytest.mark.parametrize(("levels", "rows", "in_blocks"), [(20, 100, False), (5, 100, True), (20, 400, True)])
def test_nuts_keeps_a_small_table_of_many_levels(levels, rows, in_blocks):
    rng = np.random.default_rng(0)
    data = {"g": np.arange(rows) % levels + 1, "x": rng.normal(size=rows), "n": rng.poisson(5, rows)}
    spec = "n ~ dpois(exp(a + u[g] + b * x))\nu[g] ~ dnorm(0, s)\nc(a, b) ~ dnorm(0, 2)\ns ~ dexp(1)"
    assert ran_in_blocks(sampled(spec, data)) == in_blocks


@pytest.mark.parametrize(("draws", "chains"), [(1, 1), (30, 3), (700, 2)])
def test_it_gives_the_draws_asked_for(draws, chains):
    posterior = sampled(spec_of("normal", "normal", "nested"), draws=draws, chains=chains)
    assert posterior.sampler["sweep"].shape == (chains, draws)
    assert posterior.draws["a"].shape == (8, chains * draws)


def test_a_seed_gives_the_same_draws_on_any_cores(monkeypatch):
    monkeypatch.setattr(running, "_GROUPINGS", {0: 2})
    spec, runs = spec_of("normal", "normal", "centred"), []
    for cores, seed in (("1", 1), ("2", 1), ("2", 2)):
        monkeypatch.setenv("BCM_CORES", cores)
        runs.append(sampled(spec, seed=seed, draws=50, chains=2).draws["a"])
    np.testing.assert_array_equal(runs[0], runs[1])
    assert not np.isin(runs[2], runs[0]).any()


def test_the_stan_program_is_kept_and_checked(monkeypatch):
    checked = []
    monkeypatch.setattr(TargetDensity, "check_density", lambda target, _: checked.append(target.code))
    posterior = sampled(spec_of("normal", "normal", "nested"))
    assert ran_in_blocks(posterior)
    assert checked == [posterior.program]


def test_nuts_takes_over_from_chains_that_do_not_mix(monkeypatch):
    monkeypatch.setattr(fitting, "GOOD_ESS", 10**7)
    posterior = sampled(spec_of("normal", "normal", "nested"), draws=100, chains=1)
    assert "divergent" in posterior.sampler
    assert "NUTS took over from the block sampler" in posterior.history[0]


def test_an_outcome_far_from_zero_and_in_any_units_keeps_its_digits():
    def spread(shift, unit):
        spec = POOLED + f"c0 ~ dnorm({shift}, {10 * unit})\nc(s, sigma) ~ dexp({1 / unit})"
        posterior = sampled(spec, TABLE.assign(y=shift + unit * (TABLE["y"] + TABLE["z"])))
        assert ran_in_blocks(posterior)
        return np.median([posterior.draws["s"], posterior.draws["sigma"]], axis=1) / unit

    plain = spread(0, 1)
    for shift, unit in ((1e8, 1), (0, 1e-9), (0, 1e9)):
        np.testing.assert_allclose(spread(shift, unit), plain, rtol=0.06)


def test_an_improper_posterior_is_not_passed_as_a_wide_one():
    model = problem(POOLED + "c0 <- c1 * (x / 3) + c2 * x\nc(c1, c2) ~ dflat()\nc(s, sigma) ~ dexp(1)", TABLE)
    with pytest.raises(FellShort):
        fitting.sample_in_blocks(Fit(model, Settings(), {}), multilevel_form(model.bound))


def test_two_scales_that_the_data_cannot_tell_apart_have_one_posterior():
    data = table(40).assign(g=np.arange(40) + 1)
    posterior = sampled(POOLED + "c0 ~ dnorm(0, 1)\nc(s, sigma) ~ dexp(1)", data, draws=2000)
    assert ran_in_blocks(posterior)
    assert np.mean(posterior.draws["s"] > posterior.draws["sigma"]) == pytest.approx(0.5, abs=0.03)


def test_a_second_mode_of_the_scales_is_not_missed():
    # The intercept is either near the data, against its prior, or near its prior, with large effects.
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.repeat(np.arange(20), 5) + 1, "y": 12 + rng.normal(size=100)})
    grid = np.geomspace(1e-3, 60, 4000)
    means, variances = data.groupby("g")["y"].mean().to_numpy(), grid**2 + 1 / 5
    logs = -19 / 2 * np.log(variances) - np.sum((means - means.mean()) ** 2) / (2 * variances) - grid / 10
    logs += np.log(grid) - np.log(variances / 20 + 1.21) / 2 - means.mean() ** 2 / (2 * (variances / 20 + 1.21))
    share = np.exp(logs)[grid > 2].sum() / np.exp(logs).sum()
    assert 0.02 < share < 0.98
    posterior = sampled(
        "y ~ dnorm(c0 + a[g], 1)\na[g] ~ dnorm(0, s)\nc0 ~ dnorm(0, 1.1)\ns ~ dexp(0.1)", data, draws=250
    )
    assert posterior.doubts or np.mean(posterior.draws["s"] > 2) == pytest.approx(share, abs=0.06)


def test_later_commands_work_on_its_fits(run, tmp_path):
    TABLE.to_csv(tmp_path / "rows.csv", index=False)
    for name in ("nested", "crossed"):
        (tmp_path / f"{name}.bcm").write_text('data("rows.csv")\n' + spec_of("poisson", "normal", name))
        assert "From the block sampler" in run(f"fit {name}.bcm").stdout
    assert len(printed(run("compare nested crossed --format csv"))) == 2
    run("report nested")
    assert "by its block sampler" in (tmp_path / "results/nested/report.md").read_text()
    assert "From NUTS" in run("fit nested.bcm --sampler nuts --chains 2").stdout
