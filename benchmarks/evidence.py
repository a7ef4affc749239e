"""A Bayes factor, with its fit, as a whole process."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import Check, against_pandas

_T_TESTS = ("ttest-one-sample", "ttest-order-restricted", "ttest-two-sample")
_MANY_ROWS = 100_000


def checks(folder: Path) -> Iterator[Check]:
    yield from against_pandas({f"bf {name} --null delta=0": 4 for name in _T_TESTS}, folder)
    rng = np.random.default_rng(1)
    groups = rng.integers(2, size=_MANY_ROWS)
    table = np.column_stack([groups, rng.normal(0.02 * groups)])
    np.savetxt(folder / "many.csv", table, "%g", ",", header="group,score", comments="")
    larger = {
        "bf ttest-two-sample --null delta=0 --data many.csv": 6,
        "bf ttest-two-sample --null delta=0 --vary width=0.1:2:20": 12,
    }
    yield from against_pandas(larger, folder, rounds=3)
