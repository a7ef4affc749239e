"""Recursions explode at some values of their coefficients. Chains keep clear of those, or give up soon."""

import numpy as np
import pytest
from scipy.signal import lfilter

from bcm.engines.embedded import EmbeddedSession
from bcm.inference.methods import run_method
from bcm.inference.settings import BriefSettings, Settings
from support import problem

VOLATILITY = """y ~ dnorm(0, exp(h / 2)); h[i] ~ dnorm(mu + phi * (lag(h, first = mu) - mu), tau)
mu ~ dcauchy(0, 10); phi ~ dnorm(0, 1); tau ~ dcauchy(0, 5)"""
ARMA = """y ~ dnorm(nu, sigma); nu <- mu + phi * lag(y, first = mu) + theta * lag(y - nu, first = 0)
mu ~ dnorm(0, 10); phi ~ dnorm(0, 2); sigma ~ dcauchy(0, 2.5); theta ~ """
NOISE = np.random.default_rng(1).normal(size=300)
AT_THE_EDGE = {"y": lfilter([1, -1.03], [1, -0.2], NOISE[:200])}


class Planned(Exception):
    pass


@pytest.fixture
def planning(monkeypatch):
    """A fit ends just before its first run, with the session and the starts."""

    def stop(session, plan, progress):
        if len(plan.starts) > 1:
            raise Planned(session, plan.starts)
        return sample(session, plan, progress)

    sample = EmbeddedSession.sample
    monkeypatch.setattr(EmbeddedSession, "sample", stop)


@pytest.mark.parametrize(("level", "is_pinned"), [(1, False), (7, True)])
def test_a_walk_is_centred_only_if_counts_pin_its_steps_down(planning, level, is_pinned):
    # A count of e^level gives the level to e^(-level / 2), which is 0.6 or 0.03, beside steps of 0.1.
    counts = np.random.default_rng(2).poisson(np.exp(level + 0.1 * (NOISE - NOISE.mean()).cumsum()))
    spec = "k ~ dpois(exp(h)); h[i] ~ dnorm(lag(h, first = a), tau); a ~ dnorm(0, 5); tau ~ dexp(1)"
    with pytest.raises(Planned) as planned:
        run_method(problem(spec, {"k": counts}), Settings())
    assert ("h" in planned.value.args[0]._shapes) == is_pinned


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_no_chain_starts_where_a_walk_explodes(planning, seed):
    with pytest.raises(Planned) as planned:
        run_method(problem(VOLATILITY, {"y": NOISE}), Settings(seed=seed, warmup=20))
    # At the truth, each of 300 rows and 300 steps costs about a half.
    session, starts = planned.value.args
    assert session.gradients(starts)[0].min() > -10 * 300


def test_a_moving_average_at_its_edge_ends_soon_in_doubt_with_advice_that_works():
    stuck = run_method(problem(ARMA + "dnorm(0, 2)", AT_THE_EDGE), BriefSettings(draws=250))
    assert "dunif(-1, 1)" in stuck.doubts[0]
    assert stuck.sampler["treedepth"].max() <= 6
    assert sum("chains of" in line for line in stuck.history) == 1
    bounded = run_method(problem(ARMA + "dunif(-1, 1)", AT_THE_EDGE), Settings(draws=250))
    assert not bounded.doubts
    assert bounded.draws["theta"].mean() == pytest.approx(-1 / 1.03, abs=0.06)  # its invertible twin
