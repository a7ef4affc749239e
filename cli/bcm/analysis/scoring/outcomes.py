"""Which of a model's outcomes are scored, and which come after one."""

from bcm.errors import InputError, did_you_mean, listing
from bcm.model.binding.bound import Bound
from bcm.model.graph.expressions import ROWS, Expr, Ref, Stack, is_summary
from bcm.model.graph.model import Model
from bcm.model.queries.dependence import Lineage, references
from bcm.model.queries.gaussian_processes import processes


def scored_outcomes(bound: Bound, wanted: str | None) -> list[str]:
    """Unless some are wanted, those on which no other depends. Several are scored together, row by row."""
    model = (bound.before_imputing or bound).model
    names = list(dict.fromkeys(line.shown for line in model.likelihoods))
    if wanted is not None:
        spellings = {name.replace(", ", ","): name for name in names}  # of `c(x, y)`
        asked = wanted.replace(", ", ",")
        listed = asked[2:-1] if asked.startswith("c(") else asked
        parts = [asked] if asked in spellings else list(dict.fromkeys(listed.split(",")))
        if not set(parts) <= set(spellings):
            raise InputError(f"'{wanted}' is not an outcome", did_you_mean(wanted, names, "outcomes"))
        found = [spellings[part] for part in parts]
    else:
        last = [name for name, readers in _readers(model).items() if not readers]
        by_row = {line.shown for line in model.likelihoods if ROWS in line.value.dims}
        found = sorted([name for name in last if name in by_row] or last or names)
    if len(found) != 1 and not _add_up(bound, found):
        raise several_outcomes(found)
    return found


def several_outcomes(names: list[str]) -> InputError:
    return InputError(f"there are several outcomes to score: {listing(names)}", "choose one with --outcome.")


def _add_up(bound: Bound, names: list[str]) -> bool:
    """Whether a row's density is the product of these outcomes' own, with nothing left to integrate out."""
    model = bound.model
    lines = [line for line in model.likelihoods if line.shown in names]
    if not lines or any(line.dims != (ROWS,) or line.value.dims != (ROWS,) or "," in line.shown for line in lines):
        return False
    read = model.parameters_of(*(expr for line in lines for expr in line.inputs))
    causes, spatial = Lineage(model, model.priors.values()).ancestors(read), processes(model)
    return not any(
        each.hidden
        or each.name in spatial
        or model.is_made(each.name, "imputed")
        or any(dim == ROWS or (dim.kind == "levels" and bound.size(dim) == bound.size(ROWS)) for dim in each.dims)
        for each in model.parameters
        if each.name in causes
    )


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
