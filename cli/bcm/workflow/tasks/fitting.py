"""Making fits."""

from typing import NamedTuple

from bcm.analysis.result import Result
from bcm.analysis.summaries.intervals import Interval
from bcm.analysis.summaries.precis import precis
from bcm.errors import BcmError
from bcm.workflow.in_memory import Unfitted
from bcm.workflow.project import Project
from bcm.workflow.provenance import NamedFit


class Batch(NamedTuple):
    fits: list[NamedFit]
    failures: list[BcmError]
    """One model's does not stop the others."""

    def tables(self, interval: Interval) -> dict[str, Result]:
        return {each.name: precis(each.fit, interval) for each in self.fits}


def fit(specs: Project | Unfitted) -> Batch:
    outcomes = list(specs.fit_each())
    return Batch([x for x in outcomes if isinstance(x, NamedFit)], [x for x in outcomes if isinstance(x, BcmError)])
