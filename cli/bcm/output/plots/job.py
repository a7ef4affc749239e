"""One picture in the making: what it is of, and what must be said of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from bcm.analysis.scoring import compare as comparing
from bcm.analysis.scoring import same_rows
from bcm.analysis.scoring.scores import score
from bcm.inference.evidence import Refit
from bcm.inference.methods import run_method
from bcm.inference.posterior import Fit
from bcm.numerics.arrays import Array
from bcm.output.plots.request import Request


class Aids(NamedTuple):
    labels: Array | None = None
    """The column that `label` names."""
    scorer: comparing.Scorer = score
    refit: Refit = run_method


@dataclass(frozen=True)
class Job:
    fits: Mapping[str, Fit]
    request: Request
    aids: Aids
    cautions: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)

    @property
    def fit(self) -> Fit:
        return next(iter(self.fits.values()))

    def entries(self) -> list[comparing.Entry]:
        entries = same_rows.aligned(
            [comparing.entry(name, fit, self.request.outcome) for name, fit in self.fits.items()]
        )
        comparing.require_same_observations(entries)
        return entries
