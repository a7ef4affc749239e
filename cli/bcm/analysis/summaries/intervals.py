"""Summaries of draws."""

import math
from dataclasses import dataclass

import numpy as np

from bcm.errors import InputError
from bcm.numerics.arrays import Array, row_blocks

SUMMARY_COLUMNS = ("mean", "sd", "lower", "upper")


@dataclass(frozen=True)
class Interval:
    prob: float = 0.89
    kind: str = "percentile"
    median: bool = False
    """Whether tables have it too."""

    def __post_init__(self) -> None:
        if not 0 < self.prob < 1:
            hint = f"for {self.prob:g}%, write {self.prob / 100:g}." if 1 < self.prob < 100 else ""
            raise InputError(f"--prob must be above 0 and below 1, not {self.prob:g}", hint)
        if self.kind not in ("percentile", "hdi"):
            raise InputError(f"--interval is percentile or hdi, not '{self.kind}'")

    def __str__(self) -> str:
        return f"{100 * self.prob:g}% {'highest-density' if self.kind == 'hdi' else self.kind}"

    @property
    def caption(self) -> str:
        return f"Intervals are {self} intervals."

    @property
    def columns(self) -> tuple[str, ...]:
        return SUMMARY_COLUMNS + ("median",) * self.median

    def figures(self, draws: Array) -> Array:
        """From (quantity, draw) to the `columns` of each quantity."""
        return np.concatenate([self._figures(block) for block in row_blocks(draws)])

    def _figures(self, draws: Array) -> Array:
        summary = self.summarise(draws)
        with np.errstate(invalid="ignore"):
            return np.column_stack([summary, np.median(draws, axis=1)]) if self.median else summary

    def summarise(self, draws: Array) -> Array:
        """From (quantity, draw) to the SUMMARY_COLUMNS of each quantity. One draw has only its mean."""
        count = draws.shape[1]
        summary = np.full((len(draws), 4), np.nan)
        with np.errstate(all="ignore"):
            summary[:, 0] = draws.mean(axis=1)
            if count > 1:
                ordered = draws.astype(float, order="C")
                summary[:, 2], summary[:, 3] = (self._narrowest if self.kind == "hdi" else self._central)(ordered)
                summary[np.isnan(ordered.max(axis=1)), 2:] = np.nan
                ordered -= summary[:, :1]
                summary[:, 1] = np.sqrt(np.einsum("qs,qs->q", ordered, ordered) / (count - 1))
                huge = np.isinf(summary[:, 1])  # their squares overflow
                summary[huge, 1] = np.hypot.reduce(ordered[huge] / math.sqrt(count - 1), axis=1)
        return summary

    def _central(self, ordered: Array) -> list[Array]:
        """It reorders each row, but no further than it must."""
        ends, done = [], 0
        for share in ((1 - self.prob) / 2, (1 + self.prob) / 2):
            fraction, below = math.modf(share * (ordered.shape[1] - 1))
            ordered[:, done:].partition(int(below) - done, axis=1)
            done = int(below)
            left, right = ordered[:, done], ordered[:, min(done + 1, ordered.shape[1] - 1) :].min(axis=1)
            ends.append(np.where(left == right, left, left + fraction * (right - left)))
        return ends

    def _narrowest(self, ordered: Array) -> list[Array]:
        """It sorts each row."""
        ordered.sort(axis=1)
        span = max(1, int(self.prob * ordered.shape[1]))
        first, rows = np.argmin(ordered[:, span:] - ordered[:, :-span], axis=1), np.arange(len(ordered))
        return [ordered[rows, first], ordered[rows, first + span]]
