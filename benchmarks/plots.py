"""A picture should cost little more than starting matplotlib, however many rows lie under it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import BCM, PYTHON, Check, alternate, measure

_EMPTY_FIGURE = f"{PYTHON} -c \"import matplotlib.pyplot as plt; plt.plot([0, 1]); plt.savefig('empty.png')\""
_SPEC = 'data("rows.csv"); method(laplace); y ~ dnorm(a + b * x, s); c(a, b) ~ dnorm(0, 5); s ~ dexp(1)'
_GOALS = {"plot ch08-rugged-slope": 2, "plot rows": 2.5, "report ch08-rugged-slope": 4}


def checks(folder: Path) -> Iterator[Check]:
    x, noise = np.random.default_rng(1).normal(size=(2, 100_000))
    np.savetxt(folder / "rows.csv", np.column_stack([x, x + noise]), delimiter=",", header="x,y", comments="")
    (folder / "rows.bcm").write_text(_SPEC)
    measure(f"{BCM} fit rows.bcm ch08-rugged-slope", folder)
    commands = {"": _EMPTY_FIGURE, **{line: f"{BCM} {line}" for line in _GOALS}}
    times = alternate(commands, folder, rounds=3, before=lambda _: None)
    for line, goal in _GOALS.items():
        seconds = times[line].seconds
        yield Check(f"bcm {line} / a bare figure", seconds / times[""].seconds, at_most=goal, detail=f"{seconds:.2f} s")
