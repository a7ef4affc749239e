"""Simulation-based calibration (Talts et al., 2018): the verdict on each quantity."""

import math
from typing import NamedTuple

import numpy as np

from bcm.analysis.checks.ranks import FALSE_ALARMS, RANKED_DRAWS, Uniformity
from bcm.analysis.result import Result
from bcm.errors import counted, listing
from bcm.numerics.arrays import Array

PASSES = "passes"


class Calibration(NamedTuple):
    table: Result
    ranks: Array
    """As (row of the table, run)."""

    @property
    def level(self) -> float:
        """At which each quantity is tested."""
        return FALSE_ALARMS / len(self.ranks)


def judged(
    title: str, names: list[str], ranks: Array, method: str, cautions: tuple[str, ...], doubts: tuple[str, ...]
) -> Calibration:
    """`ranks` is (quantity, run)."""
    count, runs = ranks.shape
    uniformity = Uniformity(runs)
    p_values = np.minimum(1, count * np.array([uniformity.p_value(each) for each in ranks]))
    positions = (ranks + 0.5) / (RANKED_DRAWS + 1)
    failed = p_values < FALSE_ALARMS
    columns = {
        "parameter": np.array(names),
        "verdict": np.where(failed, [_fault(each) for each in positions], PASSES),
        "p_value": p_values,
        "mean_rank": positions.mean(axis=1),
        "coverage": np.mean(np.abs(positions - 0.5) < 0.45, axis=1),
        "runs": np.repeat(runs, count),
    }
    if failed.any():
        which = listing(columns["parameter"][failed].tolist())
        doubts += (
            f"the posterior by {method} is not calibrated for {which}" + ". Try --method sample" * (method != "sample"),
        )
    caption = (
        f"Ranks of the true values in {counted(runs, 'fit')} by {method} to data simulated from the prior. "
        "mean_rank should be near 0.5, and coverage, of 90% intervals, near 0.9. p_value is multiplied by the "
        f"number of quantities, and one below {FALSE_ALARMS} fails."
    )
    readable = {name: [f"{value:.2f}" for value in columns[name]] for name in ("mean_rank", "coverage")}
    readable["p_value"] = [f"{value:.2g}" for value in p_values]
    return Calibration(Result(title, columns, caption, {"method": method}, cautions, doubts, readable=readable), ranks)


def _fault(positions: Array) -> str:
    """Whichever of the ranks' mean and spread is more standard errors from that of a uniform."""
    shift = np.mean(positions - 0.5) * math.sqrt(12)
    spread = (np.var(positions) - 1 / 12) * math.sqrt(180)
    if abs(shift) > spread and abs(shift) * (1 + 2 * abs(shift)) > -spread:  # a large shift itself bunches the ranks
        return "too low" if shift > 0 else "too high"
    return "too narrow" if spread > 0 else "too wide"
