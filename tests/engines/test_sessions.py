"""The contract of a session, on both engines, against closed forms."""

import logging
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bcm.engines import engine_version, open_session
from bcm.errors import BcmError, InputError
from bcm.numerics.differences import central_hessian

PRECISION = np.array([[2.0, 0.6], [0.6, 1.0]])
MATRIX = np.arange(1.0, 7.0).reshape(2, 3)


def ignore(fraction):
    pass


def test_the_version_is_known_without_a_session(engine, session):
    assert engine_version(engine) == session().version


def test_versions_need_no_heavy_import(engine):
    script = f"import sys, bcm.engines as e; e.engine_version('{engine}'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"cmdstanpy", "pandas", "scipy", "rattler", "filelock"} & set(loaded)


def test_an_unknown_engine_is_bad_input(program):
    with pytest.raises(InputError, match="did you mean 'cmdstan'"):
        open_session("cmdstn", program())


def test_gradients_include_the_jacobian_and_every_digit(session):
    points = np.random.default_rng(1).normal(size=(5, 3))
    offset, log_s = points[:, :2] - [1, -2], points[:, 2]
    densities, gradients = session(precision=PRECISION).gradients(points)
    expected = -0.5 * np.sum(offset @ PRECISION * offset, axis=1) + 4 * log_s - np.exp(log_s)
    assert_allclose(densities, expected, rtol=1e-14)
    assert_allclose(gradients, np.column_stack([-offset @ PRECISION, 4 - np.exp(log_s)]), rtol=1e-13)


def test_a_rejected_point_spoils_only_itself(session):
    x = np.array([9, 1, 9, 9, 2, np.nan, -1e200, 3, 9])
    good = np.isin(x, [1, 2, 3])
    densities, gradients = session(wall=5.0).gradients(np.column_stack([x, 0 * good - 2, 0 * good]))
    assert_allclose(densities, np.where(good, -0.5 * (np.where(good, x, 0) - 1) ** 2 - 1, -np.inf))
    assert_allclose(gradients[good, 0], [0, -1, -2])
    assert np.isnan(gradients[~good]).all()


def test_no_points_give_no_gradients(session):
    assert [part.shape for part in session().gradients(np.empty((0, 3)))] == [(0,), (0, 3)]


def test_optimize_finds_the_mode_with_the_jacobian(session):
    assert_allclose(session().optimize(np.zeros(3)), [1, -2, np.log(4)], atol=1e-3)


@pytest.mark.parametrize("order", ["C", "F"])
def test_optimize_keeps_matrices_in_order(session, program, order):
    mode = session(matrix=np.asarray(MATRIX, order=order)).optimize(np.zeros(15))
    values = program(matrix=MATRIX).constrain(mode)
    assert_allclose([values["A"], values["B"]], [MATRIX, -MATRIX], atol=1e-3)


def test_optimize_gives_back_a_start_that_is_rejected(session):
    assert_array_equal(session(wall=5.0).optimize(np.array([9.0, 0, 0])), [9, 0, 0])


@pytest.mark.parametrize("step", [1e-4, 1e-6])
def test_the_hessian_is_right_away_from_the_mode(session, step):
    indefinite = PRECISION - 1.5 * np.eye(2)
    hessian = central_hessian(session(precision=indefinite).gradients, np.array([0.3, 0.2, 0.5]), np.full(3, step))
    expected = np.diag([0, 0, -np.exp(0.5)]) - np.pad(indefinite, (0, 1))
    assert_allclose(hessian, expected, atol=1e-7)
    assert_array_equal(hessian, hessian.T)


def test_the_hessian_stays_within_its_steps(session):
    far = session(centre=[5e7], precision=[[100.0]], wall=5e7 + 0.01)
    assert_allclose(
        central_hessian(far.gradients, np.array([5e7, 0]), np.full(2, 1e-3)), np.diag([-100, -1]), rtol=1e-6
    )


def test_draws_have_the_declared_shapes_and_the_right_moments(session, plan):
    chains = session(precision=PRECISION, matrix=MATRIX).sample(plan(np.zeros(15), draws=1500), ignore)
    assert chains.values["A"].shape == (2, 3, 2, 1500)
    assert chains.divergent.shape == chains.treedepth.shape == chains.energy.shape == (2, 1500)
    assert_allclose(chains.values["A"].mean((-2, -1)), MATRIX, atol=0.02)
    assert_allclose(chains.values["B"].mean((-2, -1)), -MATRIX, atol=0.02)
    assert_allclose(np.cov(chains.values["x"].reshape(2, -1)), np.linalg.inv(PRECISION), atol=0.15)
    assert chains.values["s"].mean() == pytest.approx(4, abs=0.2)


def test_a_parameter_of_no_length_is_present(session, plan):
    assert session().sample(plan(), ignore).values["A"].shape == (0, 3, 2, 500)


def test_draws_near_fifty_million_keep_their_precision(session, plan):
    far = session(centre=[5e7], precision=[[100.0]])
    offsets = far.sample(plan([5e7, 1]), ignore).values["x"] - 5e7
    assert offsets.std() == pytest.approx(0.1, rel=0.15)
    assert np.mean(np.abs(offsets - offsets.round(6)) > 2e-8) > 0.8


@pytest.mark.parametrize("form", ["diagonal", "dense"])
def test_a_metric_is_kept_through_a_short_warm_up(session, plan, form):
    variances = np.array([1e6, 1e-6, 0.3])
    metric = variances if form == "diagonal" else np.diag(variances) + 1e-7 * np.eye(3, k=1)  # asymmetric
    stretched = session(precision=np.diag(1 / variances[:2]))
    chains = stretched.sample(plan(warmup=30, inverse_metric=metric), ignore)
    assert chains.treedepth.mean() < 3.5
    assert_allclose(chains.values["x"].std((1, 2)), [1e3, 1e-3], rtol=0.15)


def test_a_metric_under_150_iterations_is_not_adapted(session, plan):
    stretched = session(precision=np.diag([1e-4, 1]))
    short, standard = (
        stretched.sample(plan(warmup=warmup, draws=100, inverse_metric=np.ones(3)), ignore).treedepth.mean()
        for warmup in (149, 500)
    )
    assert short > standard + 2


def test_each_chain_has_its_own_start(session, plan):
    unmoving = plan(warmup=0, draws=1, max_treedepth=1, inverse_metric=np.full(3, 1e-20))
    unmoving.starts[1] = [5, 6, 0]
    assert_allclose(session().sample(unmoving, ignore).values["x"][..., 0].T, [[1, -2], [5, 6]], atol=1e-2)


def test_the_seed_decides_the_draws(session, plan):
    first, again, other = (session().sample(plan(seed=seed), ignore).values["s"] for seed in (0, 0, 2**32 - 1))
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)
    assert not np.array_equal(first[0], first[1])


def test_max_treedepth_and_adapt_delta_take_effect(session, plan):
    def depths(**settings):
        return session().sample(plan(**settings), ignore).treedepth

    assert depths(adapt_delta=0.999).mean() > depths(adapt_delta=0.6).mean() + 1
    assert depths(adapt_delta=0.999, max_treedepth=2).max() == 2


def test_divergences_are_marked(session, plan):
    assert session(wall=1.5).sample(plan(), ignore).divergent.any()


def test_sampling_reports_progress_and_leaves_no_trace(session, plan, capfd, caplog):
    walled = session(wall=1.5)
    capfd.readouterr()
    caplog.set_level(logging.DEBUG)
    environment, fractions = dict(os.environ), []
    walled.sample(plan(chains=3), fractions.append)
    walled.optimize(np.array([9.0, 0, 0]))
    walled.optimize(np.zeros(3))
    assert fractions == sorted(fractions) and fractions[0] < 0.1 and fractions[-1] == 1
    assert capfd.readouterr() == ("", "")
    assert not caplog.records
    assert dict(os.environ) == environment


@pytest.mark.parametrize("engine", ["embedded"])
def test_sessions_in_threads_hear_their_own_progress(session, plan):
    sessions, heard = [session(), session()], [[], []]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda one, fractions: one.sample(plan(), fractions.append), sessions, heard))
    assert all(fractions == sorted(fractions) and fractions[-1] == 1 for fractions in heard)


def test_a_failure_carries_stans_reason(session, plan):
    with pytest.raises(BcmError, match="x is beyond the wall") as caught:
        session(wall=0.0).sample(plan(), ignore)
    assert len(str(caught.value).splitlines()) < 12


def test_data_that_stan_refuses_are_named(session):
    with pytest.raises(BcmError, match="shape"):
        session(shape=-1.0).gradients(np.zeros((1, 3)))


def test_awkward_folders_work_and_are_left_clean(engine, program, plan, tmp_path, monkeypatch):
    folder = tmp_path / "week 3, é" / "try (2).d"
    folder.mkdir(parents=True)
    monkeypatch.chdir(folder)
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    opened = open_session(engine, program())
    mode = opened.optimize(np.zeros(3))
    assert_allclose(central_hessian(opened.gradients, mode, np.full(3, 1e-3)), np.diag([-1, -1, -4]), atol=1e-2)
    assert opened.sample(plan(inverse_metric=np.eye(3)), ignore).values["s"].shape == (2, 500)
    opened.close()
    assert not list(folder.glob("bcm-*"))
