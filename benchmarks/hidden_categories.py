"""A mixture and a hidden chain, against programs that sum their categories out by hand."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.hand_written import Pair, against_hand_written
from benchmarks.harness import Check


def pairs() -> Iterator[Pair]:
    rng = np.random.default_rng(0)
    y = rng.normal(rng.choice([-2.75, 2.75], 1000, p=[0.6, 0.4]))
    yield Pair("mixture", {"y": y}, {"N": len(y), "y": y}, ["p", "mu", "sigma"])
    states = [0]
    while len(states) < 100:
        states.append(int(rng.random() < (0.3, 0.9)[states[-1]]))
    y = rng.normal(np.array([3, 9])[states])
    yield Pair("chain", {"y": y}, {"N": len(y), "y": y}, ["Gamma", "mu"])


def checks(folder: Path) -> Iterator[Check]:
    return map(against_hand_written, pairs())
