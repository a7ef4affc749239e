"""Densities that read the past, against loops and dense normals written out here."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bcm.errors import InputError
from bcm.inference.target import open_target
from bcm.model.evaluation.density import log_density
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.integration.states import Filter
from bcm.rewrites import rewrite
from support import problem

RNG = np.random.default_rng(0)
PANEL = pd.DataFrame({"g": np.repeat(["a", "b", "c"], [9, 1, 6]), "t": np.r_[3:12, 5, 0:6]})
PANEL = PANEL.assign(y=RNG.normal(size=16), x=RNG.normal(size=16), k=RNG.poisson(3, 16)).sample(frac=1, random_state=1)
IN_SERIES = "by = g, time = t"
SCALES = "\nc(s, u) ~ dexp(1)\nb ~ dnorm(0, 1)"


def by_hand(step, first):
    """`step` takes a row, the row before and its own value there."""
    values = {}
    for _, series in PANEL.sort_values("t").groupby("g"):
        rows = list(series.itertuples())
        for before, row in zip([None, *rows], rows, strict=False):
            values[row.Index] = step(row, before, values[before.Index]) if before else first(row)
    return np.array([values[at] for at in PANEL.index])


@pytest.mark.parametrize("count", [1, 300], ids=["by doubling", "step by step"])
@pytest.mark.parametrize(
    ("lines", "step", "first"),
    [
        ("m <- x + b * lag(y - m, first = 2, @)", lambda r, p, m: r.x + 0.7 * (p.y - m), lambda r: r.x + 1.4),
        ("m <- lag(m + b * x * (y - m), first = x, @)", lambda r, p, m: m + 0.7 * p.x * (p.y - m), lambda r: r.x),
        ("m <- b * tanh(lag(m, first = 0, @)) + x", lambda r, p, m: 0.7 * np.tanh(m) + r.x, lambda r: r.x),
        ("m <- lag(e, first = 1, @)\ne <- b * m + x", lambda r, p, m: 0.7 * m + p.x, lambda r: 1),
        ("e <- b * m + x\nm <- lag(e, first = 1, @)", lambda r, p, m: 0.7 * m + p.x, lambda r: 1),
    ],
)
def test_a_recursion_follows_each_series_in_shuffled_rows(lines, step, first, count):
    bound = problem(f"y ~ dnorm(m, 1)\n{lines.replace('@', IN_SERIES)}\nb ~ dnorm(0, 1)", PANEL).bound
    values = Evaluator(bound, {"b": np.full(count, 0.7)})(bound.model.ref("m"))
    np.testing.assert_allclose(values[:, -1], by_hand(step, first), atol=1e-12)


def test_rows_without_a_past_are_conditioned_on_and_are_no_past_themselves():
    y = np.array([1.0, 3, 2, 5, 4])
    bound = problem("y ~ dnorm(m, 1)\nm <- lag(y, 2) + b * lag(y - m, first = 0)\nb ~ dnorm(0, 1)", {"y": y}).bound
    expected = stats.norm.logpdf(y[2:], [1, 3 + 0.5 * 1, 2 + 0.5 * 1.5]).sum()
    assert log_density(bound, {"b": np.array([0.5])}, bound.model.likelihoods)[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    "lines",
    [
        "y ~ dnorm(m, s * sqrt(v))\nv <- u + lag(0.5 * v + (y - m)^2, first = 1, @)\nm <- b * lag(y, 2, @)",
        "y ~ dnorm(0, s * exp(h))\nh[i] ~ dnorm(b * lag(h, first = b, @), u)",
        "k ~ dpois(s * exp(h))\nh ~ dstudent(4, b + lag(h, @), u)",
        "y ~ dnorm(a[t] + b * lag(a[t], first = 0), s)\na[t] ~ dnorm(2 * lag(a[t]) - lag(a[t], 2), u)",
        "k ~ dpois(s * exp(a[g, t]))\na[g, t] ~ dnorm(b * lag(a[g, t], first = 0), u)",
        "y ~ dnorm(l, s)\nl[i] ~ dnorm(lag(l + d, first = b, @), u)\nd[i] ~ dnorm(x * lag(d, first = 0, @), u)",
        "y ~ dnorm(l, s)\nl[i] ~ dnorm(b + lag(l, @), u)",
        "y ~ dnorm(m, s)\nm <- lag(m, first = u, by = g, order = t) * b + lag(m, 3, first = 0, time = t, by = g)",
    ],
)
@pytest.mark.parametrize("literal", [True, False])
def test_stan_has_the_same_density(lines, literal, engine_or_slow):
    bound = problem(lines.replace("@", IN_SERIES) + SCALES, PANEL).bound
    with open_target(rewrite(bound, "sample", literal), engine_or_slow) as target:
        points = np.random.default_rng(1).uniform(-1, 1, (target.coordinates.size, 4))
        assert np.ptp(target.session.gradients(points.T)[0] - target.coordinates.log_density(points)) < 1e-8


def test_the_filter_is_the_dense_normal():
    n, (s, u, b) = 12, (0.8, 0.5, 0.6)
    y, x = RNG.normal(size=(2, n))
    spec = (
        "y ~ dnorm(x * l + lag(l, first = 0), s)\nl[i] ~ dnorm(b * lag(l, first = 2) - 0.3 * lag(l, 3, first = 0), u)"
    )
    filtered = Filter(problem(spec + SCALES, {"y": y, "x": x}).bound)
    spreading = np.linalg.inv(np.eye(n) - b * np.eye(n, k=-1) + 0.3 * np.eye(n, k=-3))
    mean, among, reading = 2 * b * spreading[:, 0], u**2 * spreading @ spreading.T, np.diag(x) + np.eye(n, k=-1)
    seen = reading @ among @ reading.T + s**2 * np.eye(n)
    draws = {name: np.full(20_000, value) for name, value in zip("sub", (s, u, b), strict=True)}
    evidence = [stats.multivariate_normal.logpdf(y[:t], (reading @ mean)[:t], seen[:t, :t]) for t in range(1, n + 1)]
    assert log_density(filtered.bound, draws, [filtered.bound.model.likelihoods[0]])[0] == pytest.approx(evidence[-1])
    np.testing.assert_allclose(filtered.one_step_ahead(draws, "y")[:, 0].cumsum(), evidence)
    gain, states = among @ reading.T @ np.linalg.inv(seen), filtered.recover(draws, RNG)["l"]
    np.testing.assert_allclose(states.mean(axis=1), mean + gain @ (y - reading @ mean), atol=0.02)
    np.testing.assert_allclose(np.cov(states), among - gain @ reading @ among, atol=0.02)


@pytest.mark.parametrize(
    "times",
    [
        [10, 15, 20, 25],
        [1990, 1990.083, 1990.167, 1990.25],
        pd.date_range("2020-01-31", periods=4, freq="ME"),
        ["2019-11", "2019-12", "2020-01", "2020-02"],
        ["2019Q3", "2019Q4", "2020Q1", "2020Q2"],
    ],
)
def test_regular_times_of_any_kind(times):
    table = pd.DataFrame({"t": times, "y": [1.0, 2, 3, 4]})
    spec = "y ~ dnorm(b * before, 1)\nbefore <- lag(y, first = 0, time = t)\nb ~ dnorm(0, 1)"
    bound = problem(spec, table.iloc[[2, 0, 3, 1]]).bound
    assert bound.value(bound.model.ref("before")).tolist() == [2, 0, 3, 1]
    with pytest.raises(InputError, match="skips from"):
        problem(spec, table.iloc[[0, 1, 3]])


@pytest.mark.parametrize(
    ("lines", "words", "cured"),
    [
        ("m <- b * lag(y, time = t)", "'t' repeats", "m <- b * lag(y, time = t, by = g)"),
        ("m <- b * lag(m)", "needs 'first'", "m <- b * lag(m, first = 1)"),
        ("m <- b * lag(y, @) + lag(x)", "not ordered by 't'", "m <- b * lag(y, @) + lag(x, @)"),
        ("m <- b * lag(y, 0)", "from 1 up", "m <- b * lag(y, 1)"),
        ("m <- lag(b)", "has no past", "m <- lag(b * x)"),
        ("m <- b * lag(m - mean(m), first = 0)", "step by step", "m <- b * lag(m - mean(y), first = 0)"),
        ("m <- lag(e, first = b) + e\ne <- m", "its own causes", "m <- lag(e, first = b)\ne <- m"),
        ("m <- b * lag(y)\nfilter(g != 'b')", "cuts this", "m <- b * lag(y, order = row_number())\nfilter(g != 'b')"),
        ("m <- b * lag(y, @)\nfilter(t != 7)", "skips from 6", "m <- b * lag(y, by = g, order = t)\nfilter(t != 7)"),
    ],
)
def test_refusals_and_their_cures(lines, words, cured):
    wrong, right = (f"y ~ dnorm(m, 1)\n{each.replace('@', IN_SERIES)}\nb ~ dnorm(0, 1)" for each in (lines, cured))
    with pytest.raises(InputError, match=words):
        problem(wrong, PANEL)
    assert problem(right, PANEL).model.likelihoods
