"""Drawing from a prior, opening and saving a fit, and writing a table, for the models that Python holds in memory."""

from pathlib import Path

from bcm.analysis.result import Result
from bcm.errors import InputError, Say
from bcm.workflow.in_memory import AtHand, Unfitted
from bcm.workflow.opening import Rows, posteriors, scenario_for
from bcm.workflow.prior_rows import prior_at
from bcm.workflow.provenance import Made, NamedFit
from bcm.workflow.store.fit_files import holds_fit
from bcm.workflow.store.folders import finish_saving, open_folder
from bcm.workflow.store.guarding import Guard
from bcm.workflow.store.outputs import table_paths, write_chosen
from bcm.workflow.store.staging import table_content
from bcm.workflow.store.workspace import Workspace


def prior(spec: Unfitted, rows: Rows) -> NamedFit:
    inputs = spec.inputs()
    return NamedFit(inputs.name, prior_at(inputs, scenario_for(rows), spec.say))


def write_table(result: Result, chosen: Path, say: Say) -> None:
    write_chosen({path: table_content(result, path.suffix) for path in table_paths(chosen)}, Guard(say))


def load(folder: Path, say: Say) -> NamedFit:
    if not holds_fit(folder):
        raise InputError(f"{folder} holds no saved fit")
    finish_saving(folder, Guard(say))
    return NamedFit(folder.resolve().name, *open_folder(folder))


def save(model: AtHand, folder: Path) -> None:
    [each] = posteriors(model)
    assert each.origin
    Workspace(folder.parent, model.say).save(folder, Made(each.fit, each.origin))
