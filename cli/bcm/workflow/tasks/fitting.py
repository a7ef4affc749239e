"""Making, opening and saving fits."""

from pathlib import Path
from typing import NamedTuple

from bcm.analysis.result import Result
from bcm.analysis.summaries.intervals import Interval
from bcm.analysis.summaries.precis import precis
from bcm.errors import BcmError, InputError, Say
from bcm.workflow.in_memory import AtHand, Unfitted
from bcm.workflow.opening import Rows, Specs, posteriors, scenario_for
from bcm.workflow.prior_rows import prior_at
from bcm.workflow.provenance import Made, NamedFit
from bcm.workflow.store.fit_files import holds_fit
from bcm.workflow.store.folders import finish_saving, open_folder
from bcm.workflow.store.guarding import Guard
from bcm.workflow.store.workspace import Workspace


class Batch(NamedTuple):
    fits: list[NamedFit]
    failures: list[BcmError]
    """One model's does not stop the others."""

    def tables(self, interval: Interval) -> dict[str, Result]:
        return {each.name: precis(each.fit, interval) for each in self.fits}


def fit(specs: Specs) -> Batch:
    outcomes = list(specs.fit_each())
    return Batch([x for x in outcomes if isinstance(x, NamedFit)], [x for x in outcomes if isinstance(x, BcmError)])


def prior(spec: Unfitted, rows: Rows) -> NamedFit:
    inputs = spec.inputs()
    return NamedFit(inputs.name, prior_at(inputs, scenario_for(rows), spec.say))


def load(folder: Path, say: Say) -> NamedFit:
    if not holds_fit(folder):
        raise InputError(f"{folder} holds no saved fit")
    finish_saving(folder, Guard(say))
    return NamedFit(folder.resolve().name, *open_folder(folder))


def save(model: AtHand, folder: Path) -> None:
    [each] = posteriors(model)
    assert each.origin
    Workspace(folder.parent, model.say).save(folder, Made(each.fit, each.origin))
