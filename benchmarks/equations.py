"""Differential equations: a fit against a hand-written program, and whole commands."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.integrate import solve_ivp

from benchmarks.hand_written import Pair, against_hand_written
from benchmarks.harness import Check, against_pandas


def checks(folder: Path) -> Iterator[Check]:
    t = np.arange(21.0)
    path = solve_ivp(lambda _, y: y * [0.55 - 0.028 * y[1], 0.024 * y[0] - 0.8], (0, 20), [34, 6], t_eval=t, rtol=1e-8)
    hare, lynx = path.y * np.random.default_rng(1).lognormal(0, 0.25, path.y.shape)
    table = {"t": t, "hare": hare, "lynx": lynx}
    names = ["birth", "death", "eaten", "fed", "u0", "v0", "s_hare", "s_lynx"]
    yield against_hand_written(Pair("predators", table, {"N": len(t), **table}, names))
    yield from against_pandas({"fit outbreak-sir": None}, folder, rounds=3)
    yield from against_pandas({"link outbreak-sir --at day=0:30:500": None}, folder, rounds=3, before=lambda _: None)
