"""`compare`."""

from collections.abc import Mapping, Sequence
from typing import Any

from bcm.analysis.result import Result
from bcm.analysis.scoring.compare import Entry, require_same_observations
from bcm.analysis.scoring.scores import FEWEST_DRAWS
from bcm.errors import InputError
from bcm.workflow.comparison import Comparison
from bcm.workflow.opening import Models, posteriors
from bcm.workflow.parallel.executor import Executor
from bcm.workflow.project import Project
from bcm.workflow.provenance import NamedFit
from bcm.workflow.scoring import Scoring


def compare(
    models: Models, scoring: Mapping[str, Any], executor: Executor, pointwise: bool, label: Sequence[str]
) -> Result:
    """`scoring` holds the fields of a Scoring that were given. A project that names no model compares all its fits."""
    if label and not pointwise:
        raise InputError("--label goes with --pointwise")
    if pointwise and "weights" in scoring:
        raise InputError("--pointwise shows no weights, so it does not go with --weights")
    how = Scoring(**scoring)
    if isinstance(models, Project) and not models.names:
        fits, entries = _scorable(models, how)
    else:
        fits = posteriors(models)
        entries = [how.entry(each) for each in fits]
    entries = how.narrowed(entries)
    if models.names or pointwise:
        require_same_observations(entries)
    comparison = Comparison(fits, entries, how, executor)
    return comparison.pointwise(label) if pointwise else comparison.table()


def _scorable(project: Project, how: Scoring) -> tuple[list[NamedFit], list[Entry]]:
    """Every saved fit that can be scored. The others are named, with the reason."""
    fits, entries = [], []
    for name in project.saved_names():
        try:
            saved = project.open(str(project.root / name))
            if saved.fit.draw_count < FEWEST_DRAWS:
                raise InputError(f"{name} has too few draws to score, by {saved.fit.settings.method}")
            entries.append(how.entry(saved))
            fits.append(saved)
        except InputError as error:
            project.say(f"{name} is left out: {error.reason}. {error.hint}".strip(), "warning")
    if not fits:
        raise InputError(f"there are no saved fits to compare in {project.root}", "fit some first, or name the models.")
    return fits, entries
