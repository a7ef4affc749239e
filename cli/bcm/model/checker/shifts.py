"""Reading `y - shift ~ ...`, also where the difference has a name, as a line for `y`."""

from collections.abc import Collection

from bcm.language.source import SpecError
from bcm.language.syntax import Assignment, Call, Expression, Name, Passed, Sampling, Spec, names_in
from bcm.model.checker.roles import Roles, assign_roles, is_computed

SHIFT = "`shift"
"""The modifier that holds what was subtracted. No spec can write it."""
JACOBIAN_HINT = (
    "a column or named data may be shifted, as in y - shift ~ ... Any other change by parameters needs its Jacobian: "
    "move the parameters to the right, as y ~ dnorm(s * m, s) stands for y / s ~ dnorm(m, 1)."
)


def with_shifts_read(spec: Spec, columns: Collection[str]) -> Spec:
    written_out = {line: _shifted(line, line.target) for line in spec.statements if isinstance(line, Sampling)}
    computed = [line for line, new in written_out.items() if not new and is_computed(line.target)]
    spec = spec._replace(statements=tuple(written_out.get(line) or line for line in spec.statements))  # type: ignore[arg-type]
    roles = assign_roles(spec._replace(statements=tuple(each for each in spec.statements if each not in computed)), {})
    for line in computed:
        if _holds_parameter(line.target, roles, columns):
            raise SpecError("the left of this line depends on a parameter", line.target.span, JACOBIAN_HINT)
    changed: dict[Assignment | Sampling, Sampling | None] = {}
    for name, lines in roles.sampled.items():
        definition = roles.assigned.get(name)
        if not definition or name in roles.used or not _is_difference(definition.value, roles, columns):
            continue
        if all(isinstance(line.statement.target, Name) for line in lines):
            changed |= {line.statement: _shifted(line.statement, definition.value) for line in lines}
            changed |= {} if definition.statement.block else {definition.statement: None}
    return spec._replace(statements=tuple(filter(None, (changed.get(line, line) for line in spec.statements))))


def _split(left: Expression) -> tuple[Name, Expression] | None:
    """`y - a - b` is `y` and `a + b`."""
    match left:
        case Call(Name("-" | "+") as sign, (first, second)):
            if isinstance(first.value, Name):
                negated = Call(sign._replace(name="negate"), (second,), second.value.span)
                return first.value, second.value if sign.name == "-" else negated
            if earlier := _split(first.value):
                outcome, shift = earlier
                opposite = sign._replace(name="+" if sign.name == "-" else "-")
                return outcome, Call(opposite, (Passed(None, shift), second), shift.span.through(second.value.span))
    return None


def _shifted(line: Sampling, left: Expression) -> Sampling | None:
    if not (parts := _split(left)):
        return None
    outcome, shift = parts
    modifier = Call(Name(SHIFT, left.span), (Passed(None, shift),), left.span)
    return line._replace(target=outcome, modifiers=(*line.modifiers, modifier))


def _is_difference(value: Expression, roles: Roles, columns: Collection[str]) -> bool:
    """Data minus parameters. A sum is a linear model with an offset, and a `~` line for that is a slip."""
    parts = _split(value)
    if not (parts and isinstance(value, Call) and value.function.name == "-"):
        return False
    return not _holds_parameter(parts[0], roles, columns) and _holds_parameter(parts[1], roles, columns)


def _holds_parameter(value: Expression, roles: Roles, columns: Collection[str]) -> bool:
    pending, seen = [value], set[str]()
    while pending:
        for name in {used.name for used in names_in(pending.pop())} - seen:
            seen.add(name)
            if name in roles.assigned:
                pending.append(roles.assigned[name].value)
            elif name in roles.sampled and name not in columns:
                return True
    return False
