"""Which of a model's outcomes is scored, and which come after it."""

from bcm.errors import InputError, did_you_mean, listing
from bcm.model.graph.expressions import ROWS, Expr, Ref, Stack, is_summary
from bcm.model.graph.model import Model
from bcm.model.queries.dependence import Lineage, references


def scored_outcome(model: Model, wanted: str | None) -> str:
    """Unless one is wanted, that on which no other depends."""
    names = list(dict.fromkeys(line.shown for line in model.likelihoods))
    if wanted is not None:
        spellings = {name.replace(", ", ","): name for name in names}  # of `c(x, y)`
        if not (found := spellings.get(wanted.replace(", ", ","))):
            raise InputError(f"'{wanted}' is not an outcome", did_you_mean(wanted, names, "outcomes"))
        return found
    last = [name for name, readers in _readers(model).items() if not readers]
    by_row = {line.shown for line in model.likelihoods if ROWS in line.value.dims}
    last = [name for name in last if name in by_row] or last
    if len(last) != 1:
        raise InputError(
            f"there are several outcomes to score: {listing(sorted(last or names))}", "choose with --outcome."
        )
    return last[0]


def with_later_outcomes(model: Model, outcome: str) -> set[str]:
    """The outcome, and those that depend on it by any path."""
    readers, found = _readers(model), {outcome}
    for _ in readers:
        found = found.union(*(readers.get(name, ()) for name in found))
    return found


def _readers(model: Model) -> dict[str, set[str]]:
    """For each outcome, the others whose lines read all the columns that make it, or that make a part of a joint one.

    So a line that reads `m` depends on the outcome `log_m`, but one that reads `before` not on `after - before`.
    """
    lineage = Lineage(model, model.priors.values(), stop=is_summary)

    columns = {name for name, parents in lineage.parents.items() if not any(model.nodes[p].dims for p in parents)}
    columns = {name for name in columns if model.nodes[name].dims}
    read = [
        (line.shown, lineage.ancestors(ref.name for ref in references(line.inputs, is_summary)))
        for line in model.likelihoods
    ]
    found = {}
    for line in model.likelihoods:
        parts = [lineage.ancestors([name]) & columns or {name} for name in _parts(line.value)]
        found[line.shown] = {name for name, seen in read if any(part <= seen for part in parts)} - {line.shown}
    return found


def _parts(value: Expr) -> list[str]:
    """The names on the left of a line, without its index."""
    if isinstance(value, Ref):
        return [value.name]
    return [name for each in value.operands[: None if isinstance(value, Stack) else 1] for name in _parts(each)]
