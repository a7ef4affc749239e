"""A Stan program as a tree. Every decision has been made by now, but for where parentheses go."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, NewType

Identifier = NewType("Identifier", str)


class Invocation(NamedTuple):
    """Of a function, or of an operator that `printing.py` lists."""

    function: str
    arguments: "Sequence[StanExpr]"


class Subscript(NamedTuple):
    base: "StanExpr"
    indices: "Sequence[StanExpr]"


class RowVector(NamedTuple):
    elements: "Sequence[StanExpr]"


StanExpr = Identifier | float | Invocation | Subscript | RowVector


class StanType(NamedTuple):
    name: str
    sizes: Sequence[StanExpr] = ()
    bounds: Mapping[str, StanExpr] = {}
    array: Sequence[StanExpr] = ()
    """The sizes of the array of which it is the element. Among a function's arguments, only their number counts."""


class StanVariable(NamedTuple):
    type: StanType
    name: Identifier
    value: StanExpr | None = None
    comment: str = ""


class Assign(NamedTuple):
    target: StanExpr
    value: StanExpr
    comment: str = ""


class Sample(NamedTuple):
    variate: StanExpr
    distribution: Invocation
    comment: str = ""


class Increment(NamedTuple):
    value: StanExpr
    comment: str = ""


class Loop(NamedTuple):
    counter: Identifier
    over: StanExpr
    body: "Sequence[Statement]"
    comment: str = ""


class Branch(NamedTuple):
    condition: StanExpr
    body: "Sequence[Statement]"
    comment: str = ""


Statement = StanVariable | Assign | Sample | Increment | Loop | Branch


class Definition(NamedTuple):
    """Of a function."""

    returns: StanType
    name: Identifier
    arguments: Sequence[StanVariable]
    body: Sequence[Statement]
    result: StanExpr
    comment: str = ""


Blocks = Mapping[str, Sequence[Statement | Definition]]
"""By Stan's names for them, in Stan's order."""


def call(function: str, *arguments: StanExpr) -> Invocation:
    return Invocation(function, arguments)


def functions_called(blocks: Blocks) -> Iterator[str]:
    pending: list[object] = list(blocks.values())
    while pending:
        node = pending.pop()
        if isinstance(node, Invocation):
            yield node.function
        if isinstance(node, tuple | list | dict):
            pending.extend(node.values() if isinstance(node, dict) else node)
