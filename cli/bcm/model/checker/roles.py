"""Which statements define which names."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from bcm.errors import InputError, did_you_mean
from bcm.language.expressions import PRECEDENCE, parse_expression
from bcm.language.source import Source, SpecError
from bcm.language.syntax import (
    Assignment,
    Call,
    Expression,
    Index,
    Name,
    Number,
    Passed,
    Sampling,
    Spec,
    Text,
    listed,
    names_in,
)
from bcm.model.checker.equations import with_equations_joined
from bcm.model.directives import CONDITIONS
from bcm.model.distributions import DISTRIBUTIONS
from bcm.model.functions.elementwise import INVERSE_LINKS

BUILT_IN = {"TRUE": 1.0, "FALSE": 0.0, "NA": math.nan, "Inf": math.inf, "pi": math.pi}
ROW_INDEX = "i"


class LeftSide(NamedTuple):
    """The left of a statement: `a`, `a[g]`, `c(a, b)` or `c(a, b)[g]`."""

    names: tuple[Name, ...]
    indices: tuple[Expression | None, ...]

    @property
    def element(self) -> Number | Text | None:
        """The 1 of `v[1]`."""
        only = self.indices[0] if len(self.indices) == 1 else None
        return only if isinstance(only, Number | Text) else None


class Assigned(NamedTuple):
    target: LeftSide
    value: Expression
    """With the inverse link applied."""
    statement: Assignment


class Sampled(NamedTuple):
    name: Name
    """Which of the target's names this is the line of."""
    target: LeftSide
    statement: Sampling


class Roles(NamedTuple):
    assigned: dict[str, Assigned]
    sampled: dict[str, list[Sampled]]
    used: dict[str, Name]
    """The first use of each name, other than on the left of its own statement."""
    cutpoints: set[tuple[str, ...]]
    """The lists of names that an ordered distribution takes as its cutpoints."""


def assign_roles(spec: Spec, constants: Mapping[str, str]) -> Roles:
    roles = Roles({}, {}, {}, set())
    read: list[Expression | None] = [call for call in spec.directives if call.function.name in CONDITIONS]
    for statement in with_equations_joined(spec.statements):
        if isinstance(statement, Assignment):
            assigned = _assigned(statement)
            (name,) = assigned.target.names
            if earlier := roles.assigned.get(name.name):
                hint = f"line {earlier.statement.span.line} defines it too. Give one of them another name."
                raise SpecError(f"'{name.name}' is defined twice", name.span, hint)
            roles.assigned[name.name] = assigned
            read += [statement.value, *assigned.target.indices]
        else:
            target = target_of(left := named_left(statement.target))
            if isinstance(left, Name) and left is not statement.target:
                definition = Assignment(left, statement.target, left.span)
                roles.assigned[left.name] = Assigned(target, statement.target, definition)
                read.append(statement.target)
            for name in target.names:
                roles.sampled.setdefault(name.name, []).append(Sampled(name, target, statement))
            roles.cutpoints.update(_listed_cutpoints(statement.distribution))
            read += [statement.distribution, *statement.modifiers, statement.condition, *target.indices]
        read += statement.declaration.lengths if statement.declaration else ()
    for expression in read:
        for name in names_in(expression):
            roles.used.setdefault(name.name, name)
    _set_constants(roles.assigned, constants)
    return roles


def _assigned(statement: Assignment) -> Assigned:
    left, value = statement.target, statement.value
    if isinstance(left, Call) and left.function.name not in PRECEDENCE and left.function.name != "c":
        link = left.function
        if link.name not in INVERSE_LINKS or len(left.arguments) != 1:
            hint = did_you_mean(link.name, INVERSE_LINKS, "links")
            raise SpecError(f"'{left.span.text}' is not a link of one name", link.span, hint)
        left = left.arguments[0].value
        value = Call(Name(INVERSE_LINKS[link.name], link.span), (Passed(None, value),), value.span)
    target = target_of(left)
    if len(target.names) > 1 or target.element:
        raise SpecError("'<-' defines one whole name", left.span, "give each name a line of its own.")
    return Assigned(target, value, statement)


def _listed_cutpoints(distribution: Expression) -> Iterator[tuple[str, ...]]:
    if (
        isinstance(distribution, Call)
        and (record := DISTRIBUTIONS.get(distribution.function.name))
        and record.has_cutpoints
    ):
        for _, value in distribution.arguments:
            if len(parts := listed(value)) > 1 and all(isinstance(part, Name) for part in parts):
                yield tuple(name.name for name in names_in(value))


def is_computed(left: Expression) -> bool:
    return isinstance(left, Call) and left.function.name != "c"


def named_left(left: Expression) -> Expression:
    """`log(m) ~` is the line of a derived value, whose name is that text without its spaces."""
    return Name("".join(left.span.text.split()), left.span) if is_computed(left) else left


def target_of(left: Expression) -> LeftSide:
    base, indices = (left.base, left.indices) if isinstance(left, Index) else (left, ())
    parts = listed(base)
    names = tuple(part for part in parts if isinstance(part, Name))
    if len(names) < len(parts):
        hint = f"to model an expression, name it first: z <- {left.span.text}"
        raise SpecError("the left of a statement must be a name", left.span, hint)
    return LeftSide(names, indices)


def _is_constant(value: Expression) -> bool:
    return all(name.name in BUILT_IN for name in names_in(value))


def _set_constants(assigned: dict[str, Assigned], constants: Mapping[str, str]) -> None:
    settable = [name for name, definition in assigned.items() if _is_constant(definition.statement.value)]
    for name, text in constants.items():
        if name not in settable:
            hint = did_you_mean(name, settable, "constants")
            raise InputError(f"cannot set '{name}': the spec has no line like '{name} <- 1'", hint)
        old = assigned[name].statement
        if isinstance(old.value, Text):
            value: Expression = Text(text, old.value.span)
        elif not _is_constant(value := parse_expression(Source(f"--set {name}", text))):
            raise SpecError(f"'{name}' must be set to a number", value.span)
        assigned[name] = _assigned(old._replace(value=value))
