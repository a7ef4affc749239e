"""The typed expressions of the model graph, and their named dimensions."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal as OneOf
from typing import NamedTuple, TypeGuard

from bcm.language.source import Span
from bcm.model.arguments import Kind
from bcm.model.functions.record import Function
from bcm.numerics.arrays import Array

_LONGEST_NAME = 120
"""Of a dimension that is named after a call, in messages and comments."""


class Dim(NamedTuple):
    """A named dimension. Two axes match only if they have the same Dim, whatever their lengths.

    A `loose` one (a declared length, a `c(...)`) takes the dimension that it is used with.
    """

    kind: OneOf["rows", "levels", "columns", "subset", "loose"]
    name: str
    site: int = 0
    """Tells apart those that are written alike."""

    def words(self, plural: bool = False) -> str:
        if self.kind == "loose" and self.name.isdecimal():  # named after a length or a position
            return "element"
        noun = {"rows": "row", "levels": "level", "columns": "column"}.get(self.kind, "element") + "s" * plural
        name = self.name if len(self.name) <= _LONGEST_NAME else f"{self.name.partition('(')[0]}(...)"
        return noun if self.kind == "rows" else f"{noun} of {name}".strip()

    def __str__(self) -> str:
        return self.words()


ROWS = Dim("rows", "")
Dims = tuple[Dim, ...]


class Origin(NamedTuple):
    """Why a node exists that no line of the spec names. Its key is then only a key, and means nothing."""

    kind: OneOf["source", "frozen", "standard", "joint", "imputed", "asked", "added"]
    """A column that the spec redefines; data as it was before it was let vary; the z of a non-centred effect; the
    vector behind `c(a, b) ~`; a column's missing cells; an expression given to a command; or a step of a rewrite."""
    shown: str
    """Its name in tables, messages and programs."""
    of: str = ""
    """The key of the node that one of the first three kinds stands beside."""


def shown_name(name: str, origin: Origin | None) -> str:
    """The name that the user knows a node by."""
    return origin.shown if origin else name


@dataclass(frozen=True, eq=False, repr=False)
class Expr:
    """Compared by identity, so that values can be cached by node."""

    span: Span
    dims: Dims
    operands: "tuple[Expr, ...]" = field(default=(), kw_only=True)
    kind: Kind = field(default="number", kw_only=True)
    is_data: bool = field(default=True, kw_only=True)
    """Depends on no parameter."""
    depth: int = field(default=1, kw_only=True)
    terms: int = field(default=1, kw_only=True)
    """With `depth`, its size when every name is written out. These three follow from the operands, if any."""

    def __post_init__(self) -> None:
        if self.operands:
            object.__setattr__(self, "is_data", all(operand.is_data for operand in self.operands))
            object.__setattr__(self, "depth", 1 + max(operand.depth for operand in self.operands))
            object.__setattr__(self, "terms", 1 + sum(operand.terms for operand in self.operands))


@dataclass(frozen=True, eq=False, repr=False)
class Literal(Expr):
    value: float | str


@dataclass(frozen=True, eq=False, repr=False)
class Column(Expr):
    """A value of the user's table."""

    name: str


@dataclass(frozen=True, eq=False, repr=False)
class Computed(Expr):
    """Data that bcm worked out, such as sufficient statistics."""

    name: str
    value: Array
    comment: str = ""


@dataclass(frozen=True, eq=False, repr=False)
class Ref(Expr):
    """The value of a named node."""

    name: str
    origin: Origin | None = field(default=None, kw_only=True)

    @property
    def shown(self) -> str:
        return shown_name(self.name, self.origin)


@dataclass(frozen=True, eq=False, repr=False)
class Apply(Expr):
    function: Function
    key: str = field(default="", kw_only=True)
    """What a summary or basis is saved under: the call as it was first built, whatever is substituted later."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.function.learn and not self.key:
            object.__setattr__(self, "key", signature(self))

    @property
    def learns(self) -> bool:
        """Takes something from the fitted rows, which is then frozen."""
        return self.is_data and self.function.learn is not None

    @property
    def is_summary(self) -> bool:
        return self.is_data and self.function.reduces


@dataclass(frozen=True, eq=False, repr=False)
class Codes(Expr):
    """The position, from 1, of each value of the operand among the labels of `among`."""

    among: Dim

    @property
    def are_ranks(self) -> bool:
        """As those of `as.integer(f)`, which are numbers in their own right."""
        return self.among.kind == "levels" and self.among.site > 0


@dataclass(frozen=True, eq=False, repr=False)
class Gather(Expr):
    """The first operand, with each of `axes` indexed by one of the other operands, which are codes."""

    axes: tuple[int, ...]


class PerLevel(Expr):
    """The one value that the first operand has within each level, whose codes are the second."""


class RowNumber(Expr):
    """1, 2, ... over the fitted rows, and onward from there over new ones."""


@dataclass(frozen=True, eq=False, repr=False)
class Previous(Expr):
    """The position, from 1, of the cell before each in its series, and 0 where a series starts.

    The operands are `by` and `time`, or a constant for one that is not given.
    """

    has_gaps: bool = field(default=False, kw_only=True)
    """The times only order the cells, and need not be evenly spaced."""

    @property
    def by(self) -> Expr | None:
        return self.operands[0] if self.operands[0].dims else None

    @property
    def time(self) -> Expr | None:
        return self.operands[1] if self.operands[1].dims else None


class Broadcast(Expr):
    """The operand, repeated along the dimensions that it lacks."""

    @classmethod
    def of(cls, value: Expr, dims: Dims) -> "Broadcast":
        return cls(value.span, dims, operands=(value,), kind=value.kind)


class Stack(Expr):
    """The operands side by side along the last dimension. One without that axis fills one place."""


def signature(expr: Expr) -> str:
    """The same text wherever and however the expression is typed. Part of the saved format."""
    if isinstance(expr, Literal):
        return repr(expr.value)
    if isinstance(expr, Ref | Column | Computed):
        return f"`{expr.name}`"
    name = expr.function.name if isinstance(expr, Apply) else type(expr).__name__.lower()
    along = expr.axes if isinstance(expr, Gather) else [expr.among.name] if isinstance(expr, Codes) else ()
    return f"{name}{list(along) or ''}({', '.join(map(signature, expr.operands))})"


def is_call(expr: Expr, *functions: str) -> TypeGuard[Apply]:
    return isinstance(expr, Apply) and expr.function.name in functions


def is_summary(expr: Expr) -> bool:
    return isinstance(expr, Apply) and expr.is_summary


def substitute(expr: Expr, change: Callable[[Expr], Expr | None]) -> Expr:
    """The expression with each outermost part for which `change` has an answer replaced by it."""
    if changed := change(expr):
        return changed
    operands = tuple([substitute(operand, change) for operand in expr.operands])
    return expr if operands == expr.operands else replace(expr, operands=operands)
