"""Time and memory of crossed effects, from 100,000 rows to a million, with ten times as many people."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import BCM, Check, forget_fits, measure

SMALL, LARGE, GOAL = 100_000, 1_000_000, 12
_TERMS = "~ x + (1 | person) + (1 | item)"
_FITS = {
    "Gaussian by sample": f"'y {_TERMS}'",
    "Gaussian by laplace": f"'y {_TERMS}' --method laplace",
    "Bernoulli by sample": f"'yes {_TERMS}' --family bernoulli",
    "Bernoulli by laplace": f"'yes {_TERMS}' --family bernoulli --method laplace",
}


def checks(folder: Path) -> Iterator[Check]:
    for rows in (SMALL, LARGE):
        _table(rows).to_csv(folder / f"{rows}.csv", index=False)
    for title, line in _FITS.items():
        forget_fits(folder)
        small, large = (measure(f"{BCM} fit {line} --data {rows}.csv", folder) for rows in (SMALL, LARGE))
        what = f"{title}, {LARGE:,} rows / {SMALL:,}"
        yield Check(f"{what}: time", large.seconds / small.seconds, GOAL, detail=f"{large.seconds:.3g} s")
        yield Check(f"{what}: memory", large.gigabytes / small.gigabytes, GOAL, detail=f"{large.gigabytes:.2g} GB")


def _table(rows: int) -> pd.DataFrame:
    """Fifty answers for each person on average, to 200 items."""
    rng = np.random.default_rng(rows)
    person, item, x = rng.integers(rows // 50, size=rows), rng.integers(200, size=rows), rng.normal(size=rows)
    eta = 0.3 + 0.5 * x + rng.normal(0, 0.8, rows // 50)[person] + rng.normal(0, 0.5, 200)[item]
    columns = {"person": person + 1, "item": item + 1, "x": x, "y": rng.normal(eta), "yes": 1 * (rng.logistic(eta) > 0)}
    return pd.DataFrame(columns).round(5)
