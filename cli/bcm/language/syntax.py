"""The syntax tree. It records what was written, and knows nothing of what names mean."""

from collections.abc import Iterator
from typing import NamedTuple

from bcm.language.source import Source, Span


class Number(NamedTuple):
    value: float
    span: Span


class Text(NamedTuple):
    value: str
    span: Span


class Name(NamedTuple):
    name: str
    span: Span


class Passed(NamedTuple):
    """An argument of a call."""

    keyword: Name | None
    value: "Expression"


class Call(NamedTuple):
    """A call, or an operator: `a + b` calls `+`, and `-a` calls `negate`."""

    function: Name
    arguments: tuple[Passed, ...]
    span: Span


class Index(NamedTuple):
    base: "Expression"
    indices: "tuple[Expression | None, ...]"
    """None where an index is left blank."""
    span: Span


Expression = Number | Text | Name | Call | Index


class Declaration(NamedTuple):
    """`vector[N]:` and the like."""

    type: Name
    lengths: tuple[Expression, ...]


class Assignment(NamedTuple):
    target: Expression
    value: Expression
    span: Span
    declaration: Declaration | None = None
    block: Name | None = None
    """`gq`, `transpars`, `save` or `transdata`."""
    is_asked: bool = False
    """Added for an expression that a command was given."""


class Sampling(NamedTuple):
    """`target | condition ~ distribution & modifier & ...`"""

    target: Expression
    distribution: Expression
    modifiers: tuple[Expression, ...]
    span: Span
    declaration: Declaration | None = None
    condition: Expression | None = None


class Arrow(NamedTuple):
    cause: str
    effect: str
    is_confounding: bool
    """Written `<->`: the two share a hidden cause."""
    span: Span


class Drawing(NamedTuple):
    """A causal diagram."""

    variables: dict[str, Span]
    arrows: list[Arrow]
    roles: dict[str, list[Name]]
    positions: dict[str, tuple[float, float]]


class Spec(NamedTuple):
    source: Source
    title: str
    directives: tuple[Call, ...]
    statements: tuple[Assignment | Sampling, ...]
    wrapper: Call | None
    """The `quap(...)` or `ulam(...)` around a pasted list, with its other arguments."""
    diagram: Drawing | None = None


def listed(value: Expression) -> list[Expression]:
    """The parts of `c(...)`, or else the value alone."""
    if isinstance(value, Call) and value.function.name == "c" and value.arguments:
        return [passed.value for passed in value.arguments]
    return [value]


def names_in(expression: Expression | None) -> Iterator[Name]:
    pending = [expression]
    while pending:
        match node := pending.pop():
            case Name():
                yield node
            case Call():
                pending.extend(passed.value for passed in reversed(node.arguments))
            case Index():
                pending.extend([*reversed(node.indices), node.base])
