"""Against R's survival package."""

import json
from pathlib import Path

import numpy as np
import pytest

from bcm.numerics.survival import Lifetimes

R = {name: np.array(x, float) for name, x in json.loads(Path(__file__).with_name("survival.json").read_text()).items()}
ALWAYS, ONCE = np.full(60, -np.inf), np.ones(60)
PLAIN = Lifetimes(R["time"], np.where(R["event"], R["time"], np.inf), ALWAYS, ONCE)
LATE = PLAIN._replace(entry=R["entry"], weights=R["weight"])


def test_kaplan_meier_with_ties_late_entries_and_weights():
    assert PLAIN.estimate().at(R["at"]) == pytest.approx(R["plain"])
    assert PLAIN.at_risk(R["at"]).tolist() == R["at_risk"].tolist()
    assert LATE.estimate().at(R["at"]) == pytest.approx(R["late"])


def test_rates_are_events_over_time_at_risk():
    assert LATE._replace(weights=ONCE).rates(R["edges"]) == pytest.approx(R["rates"])


def test_turnbull():
    """R puts an interval's mass at its middle, so the two are compared where one ends. It stops at 5e-5 a step."""
    data = Lifetimes(np.where(R["low"], R["low"], -np.inf), np.nan_to_num(R["high"], nan=np.inf), ALWAYS, ONCE)
    steps = data.estimate()
    times = steps.times[steps.times <= 30]
    assert len(times) > 8 and steps.at(times) == pytest.approx(R["bracketed"][times.astype(int)], abs=0.004)


def test_turnbull_with_narrow_brackets_is_kaplan_meier():
    bracketed = LATE._replace(low=LATE.low - 0.5 * LATE.is_exact)
    assert bracketed.estimate().at(R["at"]) == pytest.approx(R["late"], abs=1e-4)


def test_other_times_are_censored_as_often():
    rng = np.random.default_rng(1)
    true, again, limit = rng.exponential([[1], [1], [2]], (3, 20_000))
    never = np.full(len(true), -np.inf)
    data = Lifetimes(np.minimum(true, limit), np.where(true < limit, true, np.inf), never, np.ones(len(true)))
    alike = data.followed_alike(again, rng)
    assert alike.is_open.mean() == pytest.approx(1 / 3, abs=0.012)
    assert alike.estimate().at(np.array([0.5, 1, 2])) == pytest.approx(np.exp([-0.5, -1, -2]), abs=0.012)
