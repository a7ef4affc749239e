"""Draws that are made as they are read give the answers of whole arrays, and are never whole themselves."""

import io

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pandas.testing import assert_frame_equal

from bcm.analysis.explained.r_squared import r_squared
from bcm.analysis.prediction import predict
from bcm.analysis.prediction.scenario import Scenario
from bcm.analysis.prediction.tabulate import interval_table
from bcm.analysis.scoring.lone_levels import with_rows_for_lone_levels
from bcm.analysis.summaries.intervals import Interval
from bcm.analysis.summaries.precis import chosen_elements, covariances, draws_table, precis
from bcm.api.frames import frame_of
from bcm.inference.methods import run_method
from bcm.inference.multilevel.sampling import running
from bcm.inference.sampling.diagnosis import diagnose
from bcm.inference.settings import Settings
from bcm.model.evaluation import some_levels
from bcm.numerics import deferred
from bcm.output import csv_text
from bcm.output.netcdf import to_arviz, write_netcdf
from test_blocks import SPEC, made_up, peak_of

NONCENTRED = (
    "y ~ dnorm(v[g, 1] + v[g, 2] * x, sigma); transpars> v <- t(Rho %*% z); matrix[2, g]:z ~ dnorm(0, 1); "
    "corr_matrix[2]:Rho ~ dlkjcorr(2); sigma ~ dexp(1)"
)
CROSSED = SPEC.replace("* x", "* x + w[g, k]") + "; matrix[g, k]:w ~ dnorm(0, 1)"


def defer_beyond(cells, monkeypatch):
    monkeypatch.setattr(deferred, "_HELD_CELLS", cells)
    monkeypatch.setattr(some_levels, "_LARGE_CELLS", cells)


def at_new_levels(fit, **levels):
    scenario = Scenario(at={"g": [2, 9999], "x": [1.0], **levels}, new_levels="draw")
    return interval_table(predict.link(fit, scenario), Interval())


def contrast(fit, text):
    return interval_table(predict.contrast(fit, text, Scenario()), Interval(), with_sign=True)


@pytest.mark.parametrize(
    "key",
    [3, -1, np.s_[2:9], np.array([8, 0, 8]), np.array([[1], [7]]), np.s_[..., 1::2], np.s_[:, 1], np.s_[:, [2, 0]]],
)
@pytest.mark.parametrize("axis", [0, 1])
def test_it_is_indexed_as_an_array(key, axis, monkeypatch):
    defer_beyond(0, monkeypatch)
    parts, order = list(np.random.default_rng(1).normal(size=(3, 10, 4, 5))), np.arange(20) * 7 % 10
    joined, whole = deferred.joined(parts, axis), np.concatenate(parts, axis)
    assert np.array_equal(joined[key], whole[key])
    assert np.array_equal(deferred.picked(joined, order)[key], whole[order][key])
    assert np.array_equal(list(joined), whole)


@pytest.mark.parametrize(("spec", "vector"), [(SPEC, "a - b"), (NONCENTRED, "2 * v")])
def test_parts_agree_with_the_whole(spec, vector, monkeypatch):
    fit = made_up(30, 50, 400, spec)[0]

    def answers():
        tables = [precis(fit, Interval(), fit.quantities[::-1]), covariances(fit), draws_table(fit)]
        tables += [contrast(fit, vector), at_new_levels(fit), r_squared(fit, Interval())]
        figures = [x for table in tables for x in table.columns.values() if x.dtype.kind == "f"]
        return [*figures, diagnose(fit.bound, fit.draws, 4).rhat]

    whole = answers()
    defer_beyond(100, monkeypatch)
    for found, expected in zip(answers(), whole, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)


def test_computed_effects_are_exported_in_parts(tmp_path, monkeypatch):
    fit = made_up(301, 400, 400, NONCENTRED)[0]
    table = draws_table(fit).to_frame()
    defer_beyond(100, monkeypatch)
    monkeypatch.setattr(csv_text, "_CHUNK_ROWS", 133)  # which leaves one for the last
    assert_frame_equal(frame_of(draws_table(fit)), table, check_frame_type=False)
    assert_frame_equal(
        pd.read_csv(io.StringIO("".join(csv_text.csv_chunks(draws_table(fit))))), table, check_dtype=False
    )
    write_netcdf(fit, tmp_path / "draws.nc")
    tree = xr.load_datatree(tmp_path / "draws.nc", engine="h5netcdf")
    xr.testing.assert_identical(tree, to_arviz(fit))
    z, v = (tree["posterior"][name].values[0] for name in "zv")
    np.testing.assert_array_equal(z, np.moveaxis(fit.draws["z"], -1, 0)[: len(z)])
    np.testing.assert_allclose(v, np.einsum("jks,kgs->sgj", fit.draws["Rho"], fit.draws["z"])[: len(v)], atol=1e-12)


def test_the_block_samplers_draws_are_the_same_in_batches(monkeypatch):
    made, settings = made_up(30, 300, 2)[0].problem, Settings(method="sample", draws=200)
    whole = run_method(made, settings)
    monkeypatch.setattr(running, "_BATCH_CELLS", 9000)
    in_batches = run_method(made, settings)
    assert "sweep" in whole.sampler
    for name, draws in whole.draws.items():
        np.testing.assert_allclose(in_batches.draws[name], draws, atol=1e-12)


def test_new_levels_of_two_factors_at_once(monkeypatch):
    fit = made_up(30, 50, 2000, CROSSED.replace("[g, k]", "[g, h]") + "; h <- k + 1")[0]
    defer_beyond(100, monkeypatch)
    table = at_new_levels(fit, h=[1, 99]).columns
    unknowns = 2 * (table["g"].astype(float) > 30) + ((table["g"].astype(float) > 30) | (table["h"].astype(float) > 9))
    np.testing.assert_allclose(table["sd"], np.sqrt(unknowns), atol=0.13)


@pytest.fixture(scope="module")
def large():
    return {spec: made_up(4000, 4100, 2000, spec)[0] for spec in (SPEC, NONCENTRED)}


@pytest.mark.parametrize(
    ("spec", "work"),
    [
        (SPEC, lambda fit: with_rows_for_lone_levels(fit.bound, fit.draws, beside_others=True)),
        (SPEC, lambda fit: contrast(fit, "a - b")),
        (SPEC, at_new_levels),
        (NONCENTRED, at_new_levels),
        (NONCENTRED, lambda fit: precis(fit, Interval(), ["v"])),
        (NONCENTRED, draws_table),
        (NONCENTRED, lambda fit: chosen_elements(fit, ["v"])[1][7]),
    ],
)
def test_no_second_copy_of_the_effects_is_held(large, spec, work, monkeypatch):
    defer_beyond(2**20, monkeypatch)
    monkeypatch.setattr("bcm.analysis.prediction.unknowns._DRAWN_CELLS", 2**20)
    monkeypatch.setattr("bcm.engines.threads.usable_cores", lambda: 1)
    assert peak_of(lambda: work(large[spec]))[1] < 0.45 * 8000 * 2000 * 8
