import numpy as np
import pytest
import xarray as xr
from scipy import stats

import bcm

pytestmark = pytest.mark.filterwarnings("ignore::bcm.BcmWarning")
RNG = np.random.default_rng(1)
X = RNG.normal(size=40)
DATA = {
    "x": X,
    "g": list("abcd") * 10,
    "y": 3 * X + RNG.normal(size=40),
    "gappy": np.where(np.arange(40) % 10 == 2, np.nan, X + RNG.normal(size=40)),
    "n": RNG.poisson(np.exp(1 + X)),
    "pick": RNG.choice(["cat", "dog", "eel"], 40),
}


def exported(spec, make=bcm.fit, **options):
    return make(spec, DATA, **{"method": "laplace", "draws": 400, **options}).to_arviz()


def test_the_groups_line_up_and_arviz_runs_its_checks(tmp_path):
    import arviz_stats

    exported("y ~ dnorm(a[g] + b * x, 1); a[g] ~ dnorm(0, 1); b ~ dnorm(0, 5)").to_netcdf(
        tmp_path / "a.nc", engine="h5netcdf"
    )
    tree = xr.load_datatree(tmp_path / "a.nc", engine="h5netcdf")
    data, draws = tree["constant_data"], tree["posterior"]
    assert list(tree["observed_data"]["y"]) == list(DATA["y"]) and list(data["g"]) == DATA["g"]
    mu = draws["a"].sel(g=data["g"]) + draws["b"] * data["x"]
    assert np.allclose(tree["log_likelihood"]["y"], stats.norm.logpdf(mu - tree["observed_data"]["y"]))
    noise = tree["posterior_predictive"]["y"] - mu
    assert (float(noise.mean()), float(noise.std())) == pytest.approx((0, 1), abs=0.03)
    assert 0.3 < float(arviz_stats.loo_pit(tree)["y"].mean()) < 0.7


@pytest.mark.parametrize(
    ("spec", "name", "seen"),
    [
        ("n ~ dpois(exp(a + b * x)); c(a, b) ~ dnorm(0, 2)", "n", DATA["n"]),
        ("gappy ~ dnorm(b * x, 1); b ~ dnorm(0, 2)", "gappy", DATA["gappy"][~np.isnan(DATA["gappy"])]),
        (
            "pick ~ dcategorical(softmax(0, a, b)); c(a, b) ~ dnorm(0, 2)",
            "pick",
            1 + np.unique(DATA["pick"], return_inverse=True)[1],
        ),
        ("c(x, y) ~ multi_normal(0, Rho, s); Rho ~ dlkjcorr(2); s ~ dexp(1)", "c(x, y)", np.c_[X, DATA["y"]]),
    ],
    ids=["counts", "missing", "categories", "joint"],
)
def test_predictive_draws_are_like_the_observations(spec, name, seen):
    tree = exported(spec, method="sample", draws=100)
    observed, drawn = tree["observed_data"][name], tree["posterior_predictive"][name]
    assert np.array_equal(observed, seen) and drawn.shape[2:] == seen.shape and drawn.dtype.kind == seen.dtype.kind
    assert float(drawn.mean()) == pytest.approx(seen.mean(), abs=0.3 * seen.std())


def test_what_cannot_be_had_is_left_out():
    assert "posterior_predictive" not in exported("y ~ custom(-(y - a)^2); a ~ dnorm(0, 1)")
    assert set(exported("y ~ dnorm(b * x, 1); b ~ dnorm(0, 1)", bcm.prior)) == {
        "prior",
        "prior_predictive",
        "constant_data",
    }
    assert set(bcm.prior("y ~ dnorm(b * x, 1); b ~ dnorm(0, 1)", at={"x": [0, 1]}).to_arviz()) >= {"prior"}
