"""A Stan program as the templates receive it. Every decision has been made by now."""

from typing import NamedTuple

from bcm.numerics.arrays import Array


class Variable(NamedTuple):
    type: str
    name: str
    value: str = ""
    comment: str = ""
    form: str = "variable"


class Assign(NamedTuple):
    target: str
    value: str
    comment: str = ""
    form: str = "assign"


class Sample(NamedTuple):
    variate: str
    distribution: str
    arguments: list[str]
    comment: str = ""
    form: str = "sample"


class Increment(NamedTuple):
    value: str
    comment: str = ""
    form: str = "increment"


class Nested(NamedTuple):
    header: str
    """Such as `for (i in 1:N)`."""
    body: "Statement"
    comment: str = ""
    form: str = "nested"


Statement = Variable | Assign | Sample | Increment | Nested


class Lowered(NamedTuple):
    title: str
    data: list[Variable]
    parameters: list[Variable]
    model: list[Statement]
    values: dict[str, Array]
    """Of the data block."""
    names: dict[str, str]
    """Each parameter's name in Stan."""
