"""Time and memory on many rows."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import BCM, PYTHON, Check, alternate, measure
from benchmarks.workloads import SPECS, regression_file

_PLAIN_NUMPY = """
import sys
import numpy as np, pandas as pd
x = pd.read_csv(sys.argv[1]).filter(like="x").to_numpy()
draws = pd.read_csv("results/linear/draws.csv")
a, b, sigma = draws["a"].to_numpy(), draws.filter(regex="^b").to_numpy().T, draws["sigma"].to_numpy()
rng, parts = np.random.default_rng(1), []
for block in np.array_split(x, len(x) // 250):
    values = a + block @ b
    if sys.argv[2] == "sim":
        values += sigma * rng.standard_normal(values.shape)
    parts.append(np.column_stack([values.mean(1), values.std(1, ddof=1), *np.quantile(values, [0.055, 0.945], axis=1)]))
pd.DataFrame(np.hstack([x, np.concatenate(parts)])).to_csv("plain.csv", index=False)
"""


def checks(folder: Path) -> Iterator[Check]:
    files = {rows: regression_file(folder, rows) for rows in (10_000, 100_000, 1_000_000)}
    yield from _growth(folder, files)
    yield from _against_numpy(folder, files[100_000])


def _growth(folder: Path, files: dict[int, Path]) -> Iterator[Check]:
    usages = {}
    for rows, path in files.items():
        usages["fit", rows] = measure(f"{BCM} fit {SPECS / 'linear.bcm'} --data {path}", folder)
        for command in ("link", "compare"):
            usages[command, rows] = measure(f"{BCM} {command} linear", folder)
    for (command, rows), usage in usages.items():
        if smaller := usages.get((command, rows // 10)):
            what = f"{command}, {rows:,} rows / {rows // 10:,}"
            yield Check(f"{what}: time", usage.seconds / smaller.seconds, 12, detail=f"{usage.seconds:.3g} s")
            yield Check(f"{what}: memory", usage.gigabytes / smaller.gigabytes, 12)
        if rows == max(files):
            yield Check(f"{command}, {rows:,} rows: GB", usage.gigabytes, 4)
    yield Check("PSIS, 100,000 rows by 4,000 draws: GB", usages["compare", 100_000].gigabytes, 1.5)


def _against_numpy(folder: Path, new_rows: Path) -> Iterator[Check]:
    measure(f"{BCM} export {SPECS / 'linear.bcm'} --data {regression_file(folder, 1000)}", folder)
    (folder / "plain.py").write_text(_PLAIN_NUMPY)
    for command in ("link", "sim"):
        lines = {
            "bcm": f"{BCM} {command} linear --newdata {new_rows}",
            "plain": f"{PYTHON} plain.py {new_rows} {command}",
        }
        ours, plain = alternate(lines, folder, rounds=1, before=lambda _: None).values()
        what = f"{command}, 100,000 new rows by 4,000 draws"
        yield Check(f"{what} / plain NumPy", ours.seconds / plain.seconds, 3, detail=f"{ours.seconds:.3g} s")
        yield Check(f"{what}: GB", ours.gigabytes, 1)
