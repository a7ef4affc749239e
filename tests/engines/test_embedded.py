"""stanli's own traps."""

import json

import numpy as np
import pytest
import stanli
from numpy.testing import assert_allclose, assert_array_equal

from bcm.engines import cores, embedded, open_session
from bcm.engines.interface import EngineRefusal, Program
from bcm.engines.stan_json import stan_json


def opened(code, **data):
    return open_session("embedded", Program(code, data, {"a": ()}, None, None))


def test_a_program_that_does_not_build_is_refused(capfd):
    with pytest.raises(EngineRefusal, match="nowhere"):
        opened("parameters { real a; } model { a ~ normal(nowhere, 1); }")
    assert capfd.readouterr() == ("", "")


def test_an_empty_integer_outcome_is_refused_unless_guarded():
    code = "data { int N; array[N] int y; } parameters { real a; } model { %s y ~ bernoulli_logit(a); }"
    empty = {"N": np.array(0), "y": np.empty(0, dtype=int)}
    with pytest.raises(EngineRefusal):
        opened(code % "", **empty)
    assert opened(code % "if (N > 0)", **empty).gradients(np.zeros((1, 1)))[0] == 0


def test_draws_blanked_by_generated_quantities_are_refused(plan):
    code = """parameters { real a; } model { a ~ normal(0, 1); }
              generated quantities { real b = normal_rng(0, a); }"""
    with pytest.raises(EngineRefusal, match="not numbers"):
        opened(code).sample(plan([0.0]), lambda fraction: None)


def test_the_optimiser_carries_on_from_leg_to_leg(monkeypatch):
    monkeypatch.setattr(embedded, "ITERATIONS_PER_LEG", 2)
    session = opened("parameters { real a; } model { target += 4 * a - exp(a); }")
    assert_allclose(session.optimize(np.array([5.0])), np.log(4), atol=1e-3)


def test_draws_do_not_depend_on_the_number_of_cores(program, plan, monkeypatch):
    def draws(count):
        monkeypatch.setattr(embedded, "usable_cores", lambda: count)
        return open_session("embedded", program()).sample(plan(), lambda fraction: None).values["x"]

    assert_array_equal(draws(1), draws(2))


def test_stanli_still_prints_for_other_callers(capsys):
    stanli.Model(stan_code="parameters { real a; } model { a ~ normal(0, 1); }").sample(chains=1)
    assert "Iteration" in capsys.readouterr().out


def test_a_containers_quota_limits_the_cores(tmp_path, monkeypatch):
    monkeypatch.setattr(cores, "CGROUP", tmp_path)
    unlimited = cores.usable_cores()
    for quota, expected in [("max 100000", unlimited), ("50000 100000", 1)]:
        (tmp_path / "cpu.max").write_text(quota)
        assert cores.usable_cores() == expected


def test_data_keep_their_shapes_types_and_digits():
    data = {
        "count": np.array(3, dtype=np.uint8),
        "flags": np.array([True, False]),
        "strided": (np.arange(12.0).reshape(3, 4) / 7).T[::2],
        "bounds": np.array([-np.inf, 0.1, np.inf]),
        "empty": np.empty((2, 0)),
    }
    assert json.loads(stan_json(data)) == {name: value.tolist() for name, value in data.items()}
    assert stan_json(data).startswith(b'{"count":3,"flags":[1,0],')
