"""Work that is done in blocks gives the answers of the whole, and holds no second copy of the draws."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from scipy import stats

from bcm.analysis.checks import left_out
from bcm.analysis.panels.responses import evenly_spaced, thinned
from bcm.analysis.prediction.unknowns import admit, evaluator_at
from bcm.analysis.summaries.intervals import Interval
from bcm.analysis.summaries.precis import covariances, draws_table, precis
from bcm.errors import InputError
from bcm.inference.posterior import Fit
from bcm.inference.settings import Settings
from bcm.model.binding.new_rows import NewRows
from bcm.model.queries.predictors import Predictors
from bcm.output.netcdf import to_arviz, write_netcdf
from bcm.workflow.store.packing import Rows, pack, unpack
from support import problem

SPEC = "y ~ dnorm(a[g] + b[g] * x, sigma); c(a, b)[g] ~ multi_normal(0, Rho, c(1, 1)); Rho ~ dlkjcorr(2)"
SPEC += "; sigma ~ dexp(1)"


def made_up(groups, rows, draws, spec=SPEC):
    """The draws are near 0, or near 1 for a scale, whatever the data say."""
    rng = np.random.default_rng(1)
    data = {"g": np.arange(rows) % groups + 1, "x": rng.normal(size=rows), "y": rng.normal(size=rows)}
    made = problem(spec, data | {"k": rng.poisson(1, rows)})
    found = {p.name: rng.normal(0, 0.05, (*made.bound.shape(p.dims), draws)) for p in made.model.parameters}
    found["sigma"] += 1
    found["Rho"] = np.eye(2)[..., None] + (1 - np.eye(2))[..., None] * found["Rho"][0, 1]
    return Fit(made, Settings(), found), data


def peak_of(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def large():
    return made_up(3000, 3100, 2000)[0]


def test_precis_of_many_effects(large):
    table, peak = peak_of(lambda: precis(large, Interval(median=True), ["a"]).columns)
    draws = large.values(["a"])[0]
    expected = [draws.mean(axis=1), draws.std(axis=1, ddof=1), *np.quantile(draws, [0.055, 0.945, 0.5], axis=1)]
    np.testing.assert_allclose([table[name] for name in ("mean", "sd", "lower", "upper", "median")], expected)
    assert peak < draws.nbytes / 2


def test_the_table_of_draws_is_no_copy(large):
    table, peak = peak_of(lambda: draws_table(large))
    assert np.array_equal(table.columns["b[3000]"], large.values(["b"])[0][-1])
    assert peak < large.values(["a"])[0].nbytes / 2


def test_too_many_covariances_are_refused_with_advice_that_works(large):
    with pytest.raises(InputError, match="not 6,002"):
        covariances(large)
    assert len(covariances(large, ["a[1]", "sigma"])) == 2


def test_saved_rows_come_back_as_one_matrix(large):
    parts = [np.arange(2000)[None], large.values(["a"])[0][:700], np.asfortranarray(large.values(["b"])[0][:3])]
    assert np.array_equal(unpack(pack({"draws": Rows(parts)}))["draws"], np.vstack(parts))


@pytest.mark.parametrize(("groups", "rows"), [(2, 3), (401, 1001)])
def test_the_netcdf_file_is_the_tree(tmp_path, groups, rows):
    fit, data = made_up(groups, rows, 400, SPEC + "; k ~ dpois(exp(a[g]))")
    write_netcdf(fit, tmp_path / "draws.nc")
    tree = xr.load_datatree(tmp_path / "draws.nc", engine="h5netcdf")
    xr.testing.assert_identical(tree, to_arviz(fit))
    a, b = (values[data["g"] - 1] for values in fit.values(["a", "b"]))
    expected = stats.norm.logpdf(data["y"][:, None], a + b * data["x"][:, None], fit.draws["sigma"])
    np.testing.assert_allclose(tree["log_likelihood"]["y"].values.reshape(400, rows), expected.T)
    assert tree["posterior_predictive"]["k"].dtype == np.int64


def test_the_netcdf_file_is_never_whole_in_memory(tmp_path, large):
    write_netcdf(made_up(2, 3, 400)[0], tmp_path / "first.nc")  # for its imports
    assert peak_of(lambda: write_netcdf(large, tmp_path / "draws.nc"))[1] < large.values(["a"])[0].nbytes / 2


def test_rows_are_left_out_alike_in_batches_of_draws(monkeypatch):
    fit, data = made_up(30, 90, 1000)
    monkeypatch.setattr(left_out, "_BATCH_CELLS", 90 * 300)
    (found,) = left_out.left_out(fit, "y")
    np.testing.assert_allclose(np.mean(found.ranks(), axis=0), stats.norm.cdf(data["y"]), atol=0.07)


def test_a_new_level_among_many_is_drawn_at_each_draws_own_correlation(large):
    rho = np.where(np.arange(2000) < 1000, -0.9, 0.9)
    fit = replace(large, draws={**large.draws, "Rho": np.array([[rho**0, rho], [rho, rho**0]])})
    rows = NewRows(fit.bound, {"g": np.array([9999.0]), "x": np.zeros(1)}, 1, same_units=False)
    predictors = Predictors(fit.bound.model, fit.bound.model.likelihoods[0].inputs)
    admit([rows], predictors, "draw")
    evaluate = evaluator_at(rows, predictors, fit.draws, "draw", lambda _: np.random.default_rng(1), {}, {})
    a, b = (evaluate(rows.model.ref(name)) for name in "ab")
    assert np.array_equal(a[:-1], large.values(["a"])[0])
    np.testing.assert_allclose((a[-1] * b[-1]).reshape(2, -1).mean(axis=1), [-0.9, 0.9], atol=0.15)


@pytest.mark.parametrize("most", [3, 400, 777, 1500, 2000, 9000])
def test_weights_can_be_thinned_with_their_draws(large, most):
    kept = thinned(large, most).draws["sigma"]
    assert np.array_equal(kept, large.draws["sigma"][evenly_spaced(2000, most)])
    assert 0.9 * min(most, 2000) <= len(kept) <= most
