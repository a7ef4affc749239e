"""What a call pasted from R says of the model outside its list: `data = list(...)` and `constraints`."""

import re
from collections.abc import Collection, Iterator

from bcm.errors import did_you_mean
from bcm.language.source import SpecError
from bcm.language.syntax import Assignment, Call, Expression, Index, Name, Number, Sampling, Spec, Text, names_in
from bcm.model.checker.roles import assign_roles, named_left, target_of

_BOUND = r"\s*=\s*(-?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*"
_CONSTRAINT = re.compile(rf"\s*(?:lower{_BOUND},?\s*)?(?:upper{_BOUND})?", re.ASCII)


def with_call_read(spec: Spec, columns: Collection[str]) -> tuple[Spec, list[str]]:
    """The spec with both as statements, and notes on those that were added."""
    given = {key.name: value for key, value in spec.wrapper.arguments if key} if spec.wrapper else {}
    apart = [each for each in spec.statements if isinstance(each, Assignment) and _entries(each.value)]
    lists = [given.get("data"), *(each.value for each in apart)]
    spec = spec._replace(statements=tuple(each for each in spec.statements if each not in apart))
    if not any(lists) and "constraints" not in given:
        return spec, []
    roles = assign_roles(spec, {})
    statements = list(spec.statements)
    for name, constraint in _entries(given.get("constraints")):
        if name.name not in roles.sampled:
            hint = did_you_mean(name.name, roles.sampled, "parameters")
            raise SpecError(f"'{name.name}' has a constraint, but no prior", name.span, hint)
        statements = [new for old in statements for new in _constrained(old, name, _truncation(constraint))]
    wanted = {*roles.used, *roles.sampled} - roles.assigned.keys()
    added = [
        Assignment(name, value, name.span.through(value.span))
        for each in lists
        for name, value in _entries(each)
        if name.name in wanted and _adds_to(columns, name, value)
    ]
    notes = [f"the data list defines {each.span.text}" for each in added]
    return spec._replace(statements=(*statements, *added)), notes


def _entries(value: Expression | None) -> list[tuple[Name, Expression]]:
    if isinstance(value, Call) and value.function.name == "list":
        return [(key, each) for key, each in value.arguments if key]
    return []


def _adds_to(columns: Collection[str], name: Name, value: Expression) -> bool:
    """The table may be the source of the list, or the list itself written out."""
    if isinstance(value, Name) and value.name == name.name:
        return False
    return name.name not in columns or all(used.name in columns for used in names_in(value))


def _truncation(constraint: Expression) -> Index:
    span = constraint.span
    found = _CONSTRAINT.fullmatch(constraint.value) if isinstance(constraint, Text) else None
    if not found:
        raise SpecError("this is not a constraint", span, 'write "lower=0", "upper=1" or "lower=0,upper=1".')
    return Index(
        Name("T", span), tuple(Number(float(bound), span) if bound else None for bound in found.groups()), span
    )


def _constrained(statement: Assignment | Sampling, name: Name, truncation: Index) -> Iterator[Assignment | Sampling]:
    names, indices = target_of(named_left(statement.target)) if isinstance(statement, Sampling) else ((), ())
    if isinstance(statement, Assignment) or all(each.name != name.name for each in names):
        yield statement
        return
    for each in names:  # `c(a, b) ~ ...` becomes a line for each
        modifiers = statement.modifiers + (truncation,) * (each.name == name.name)
        yield statement._replace(target=Index(each, indices, each.span) if indices else each, modifiers=modifiers)
