"""Systems whose solutions are known in closed form, and data from them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd


class Case(NamedTuple):
    equations: str
    """They define `x`."""
    closed: str
    """The same `x` without them."""
    priors: str
    truth: dict
    exact: Callable
    """Of the table and the parameters."""
    times: np.ndarray = np.array([3, 0, 1, 7, 0.5, 3, 10, 2, 0, 5, 8.5, 4.2])
    """Unsorted, repeated, and at the initial time."""

    def spec(self, closed=False):
        return f"y ~ dlnorm(log(x), s)\n{self.closed if closed else self.equations}\n{self.priors}\ns ~ dexp(5)\n"

    def data(self, noise=0.05):
        table = pd.DataFrame({"t": self.times})
        table["y"] = self.exact(table["t"].to_numpy(), **self.truth) * np.exp(
            np.random.default_rng(1).normal(0, noise, len(table))
        )
        return table


def logistic(unit):
    return Case(
        "deriv(x, t) <- r * x * (1 - x / K)\ninitial(x) <- x0",
        "x <- K / (1 + (K / x0 - 1) * exp(-r * t))",
        f"r ~ dlnorm(0, 0.5)\nK ~ dlnorm(log({20 * unit}), 1)\nx0 ~ dlnorm(log({unit}), 1)",
        {"r": 0.8, "K": 30 * unit, "x0": unit},
        lambda t, r, K, x0: K / (1 + (K / x0 - 1) * np.exp(-r * t)),
    )


def absorption(fast):
    return Case(
        "flow <- ka * gut\nderiv(gut, t) <- -flow\nderiv(x, t) <- flow - k * x\ninitial(gut) <- 10\ninitial(x) <- 1",
        "x <- exp(-k * t) + 10 * ka / (ka - k) * (exp(-k * t) - exp(-ka * t))",
        f"ka ~ dlnorm(log({fast}), 0.3)\nk ~ dlnorm(-1, 0.3)",
        {"ka": fast, "k": 0.3},
        lambda t, ka, k: np.exp(-k * t) + 10 * ka / (ka - k) * (np.exp(-k * t) - np.exp(-ka * t)),
    )


def _infused(t, k, a):
    return np.exp(-k * t) + a * 100 / k * (np.exp(-k * np.fmax(t - 6.01, 0)) - np.exp(-k * np.fmax(t - 6, 0)))


CASES = {
    "logistic": logistic(1),
    "in moles": logistic(1e-12),
    "in molecules": logistic(1e15),
    "absorption": absorption(2.0),
    "stiff": absorption(1e5),
    "forced": Case(
        "season <- sin(t)\nderiv(x, t) <- (a * season - k) * x\ninitial(x, at = -1) <- 2",
        "x <- 2 * exp(a * (cos(1) - cos(t)) - k * (t + 1))",
        "a ~ dnorm(0, 1)\nk ~ dnorm(0, 0.5)",
        {"a": 0.7, "k": 0.1},
        lambda t, a, k: 2 * np.exp(a * (np.cos(1) - np.cos(t)) - k * (t + 1)),
    ),
    "a short dose": Case(
        "deriv(x, t) <- ifelse(t > 6 & t <= 6.01, 100 * a, 0) - k * x\ninitial(x) <- 1",
        "x <- exp(-k * t) + a * 100 / k * (exp(-k * pmax(t - 6.01, 0)) - exp(-k * pmax(t - 6, 0)))",
        "a ~ dlnorm(0, 1)\nk ~ dlnorm(-1, 0.5)",
        {"a": 2.0, "k": 0.3},
        _infused,
    ),
    "a long decay": Case(
        "deriv(x, t) <- -k * x\ninitial(x) <- x0",
        "x <- x0 * exp(-k * t)",
        "k ~ dlnorm(0.5, 0.1)\nx0 ~ dlnorm(0, 1)",
        {"k": 1.7, "x0": 2.0},
        lambda t, k, x0: x0 * np.exp(-k * t),
    ),
}

SUBJECTS = """\
conc ~ dlnorm(log(blood / volume), s)
deriv(gut, t) <- -ka * gut
deriv(blood, t) <- ka * gut - k * blood
initial(gut) <- dose
initial(blood) <- 0
k <- exp(log_k[subject])
log_k[subject] ~ dnorm(m, tau)
m ~ dnorm(-1.5, 0.5)
tau ~ dexp(4)
ka ~ dlnorm(0.5, 0.3)
volume ~ dlnorm(1, 1)
s ~ dexp(5)
"""


def in_blood(t, dose, ka, k):
    return dose * ka / (ka - k) * (np.exp(-k * t) - np.exp(-ka * t))


def subjects(count=6, seed=0):
    """Each has its own dose and times, and the rows are shuffled."""
    rng = np.random.default_rng(seed)
    who = np.repeat(np.arange(count), 6)
    t = np.tile([0.5, 1, 2, 4, 8, 12], count) * rng.uniform(0.9, 1.1, len(who))
    dose, k = rng.uniform(50, 150, count).round()[who], np.exp(rng.normal(-1.5, 0.3, count))[who]
    conc = in_blood(t, dose, 1.8, k) / 3 * np.exp(rng.normal(0, 0.1, len(who)))
    table = pd.DataFrame({"subject": [f"s{at}" for at in who], "t": t, "dose": dose, "conc": conc})
    return table.sample(frac=1, random_state=1).reset_index(drop=True)
