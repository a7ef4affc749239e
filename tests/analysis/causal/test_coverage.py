"""On simulated systems with known effects, intervals cover the truth as often as they claim."""

import numpy as np
import pytest

from support import fit

RUNS, ROWS = 200, 150
PRIORS = "\nc(a, b, c) ~ dnorm(0, 10)\ns ~ dexp(0.5)"


def fork(e):
    x = e[0] + e[1]
    return {"z": e[0], "x": x, "y": 0.5 * x - e[0] + e[2]}, {False: 0.5}


def pipe(e):
    m = 0.8 * e[0] + e[1]
    return {"x": e[0], "m": m, "y": 0.5 * e[0] + m + e[2]}, {False: 0.5, True: 1.3}


def collider(e):
    y = 0.5 * e[0] + e[1]
    return {"x": e[0], "y": y, "k": e[0] + y + e[2]}, {False: 0.5, True: 0.5}


def instrument(e):
    x = e[0] + e[1] + e[2]
    return {"q": e[0], "x": x, "y": 0.5 * x - e[1] + e[3]}, {False: 0.5}


def bent_mediator(e):
    x = 1 + e[0]
    m = 0.8 * x + e[1]
    total = 0.5 + np.mean(0.8 * 0.5 * np.exp(0.5 * 0.8 * x + 0.5**2 / 2))
    return {"x": x, "m": m, "y": 0.5 * x + np.exp(0.5 * m) + e[2]}, {False: 0.5, True: total}


SPECS = {
    fork: "dag(x <- z -> y <- x)\ny ~ dnorm(a + b * x + c * z, s)",
    pipe: "dag(x -> m -> y <- x)\ny ~ dnorm(b * x + c * m, s)\nm ~ dnorm(a * x, t)\nt ~ dexp(1)",
    collider: "dag(x -> k <- y <- x)\ny ~ dnorm(b * x, s)\nk ~ dnorm(a * x + c * y, 1)",
    instrument: "dag(q -> x -> y <-> x)\nc(y, x) ~ multi_normal(c(a + b * x, c * q), R, s)\nR ~ dlkjcorr(1)",
    bent_mediator: "dag(x -> m -> y <- x)\ny ~ dnorm(b * x + c * exp(m / 2), s)\nm ~ dnorm(a * x, t)\nt ~ dexp(1)",
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bcm.BcmWarning")
@pytest.mark.parametrize("system", SPECS, ids=lambda system: system.__name__)
def test_intervals_cover_the_true_effect(system):
    rng, covered = np.random.default_rng(1), []
    for _ in range(RUNS):
        data, truths = system(rng.normal(size=(4, ROWS)))
        made = fit(SPECS[system] + PRIORS, data, draws=100)
        rows = [(made.effect("x", total=total, only="y").iloc[0], true) for total, true in truths.items()]
        assert not any("warning" in row and "diagram" in row.warning for row, _ in rows)
        covered.append([row.lower < true < row.upper for row, true in rows])
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.89, atol=3 * np.sqrt(0.89 * 0.11 / RUNS))
