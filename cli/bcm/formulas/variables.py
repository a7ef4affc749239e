"""Which columns a model reads, and so which rows are complete."""

from collections.abc import Iterator

from bcm.formulas.groups import groupings
from bcm.formulas.parsing import is_call, matched, within
from bcm.formulas.request import Outcome, Request
from bcm.formulas.terms import Terms
from bcm.language.syntax import Expression, Name, names_in
from bcm.tables.table import Table


def names_read(request: Request, table: Table) -> list[Name]:
    return [name for outcome in request.outcomes for node in _read(outcome, request, table) for name in names_in(node)]


def names_needed(request: Request, table: Table) -> list[Name]:
    """Not what is imputed, what the formula itself asks `is.na` of, or the end of a censored interval."""
    spared = []
    for outcome in request.outcomes:
        spared += [outcome.response] * ("mi" in outcome.additions)
        spared += [part for node in _read(outcome, request, table) for part in within(node) if is_call(part, "is.na")]
        if "cens" in outcome.additions:
            spared += filter(None, [matched(outcome.additions["cens"], ["x", "y2"]).get("y2")])
    names = {name.name for node in spared for name in names_in(node)}
    return [name for name in names_read(request, table) if name.name not in names]


def _read(outcome: Outcome, request: Request, table: Table) -> Iterator[Expression]:
    yield from filter(None, [outcome.response, *outcome.additions.values(), outcome.precision])
    for name, right in [("mu", outcome.right), *((name, right) for name, (_, right) in outcome.formulas.items())]:
        if name in outcome.nonlinear:
            yield from (each for each in names_in(right) if each.name not in outcome.formulas)
        elif name not in outcome.fixed:
            yield from _variables(outcome.terms(right, table), request)


def _variables(terms: Terms, request: Request) -> Iterator[Expression]:
    """In `lm` and its like, one that was subtracted counts too."""
    for name, node in terms.variables.items():
        if is_call(node, "|"):
            for grouping in groupings(node, request.has_brms_terms):
                yield from (*grouping.effects.variables.values(), *grouping.columns)
        elif not request.has_brms_terms or any(name in term for term in terms.terms):
            yield node
