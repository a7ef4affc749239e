"""The model graph: typed expressions, the named nodes that they define, and the factors of the density."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal as OneOf
from typing import NamedTuple, TypeGuard

from bcm.language.source import Span
from bcm.model.arguments import CORE_RANKS, Kind, Structure
from bcm.model.distributions.record import Distribution
from bcm.model.functions.record import Function
from bcm.numerics.arrays import Array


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
        return noun if self.kind == "rows" else f"{noun} of {self.name}".strip()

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


def _shown(named: "Ref | _Defined | Parameter") -> str:
    """The name that the user knows it by."""
    return named.origin.shown if named.origin else named.name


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
        return _shown(self)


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


class Broadcast(Expr):
    """The operand, repeated along the dimensions that it lacks."""

    @classmethod
    def of(cls, value: Expr, dims: Dims) -> "Broadcast":
        return cls(value.span, dims, operands=(value,), kind=value.kind)


class Stack(Expr):
    """The operands side by side along the last dimension. One without that axis fills one place."""


class _Defined(NamedTuple):
    name: str
    expr: Expr
    span: Span
    origin: Origin | None = None

    @property
    def shown(self) -> str:
        return _shown(self)

    @property
    def dims(self) -> Dims:
        return self.expr.dims


class Data(_Defined):
    """A source column, a constant or derived data."""


class Deterministic(_Defined):
    """A value that depends on parameters, such as a linear model."""


class Parameter(NamedTuple):
    name: str
    dims: Dims
    span: Span
    lower: Expr | None = None
    upper: Expr | None = None
    structure: Structure | None = None
    origin: Origin | None = None

    @property
    def shown(self) -> str:
        return _shown(self)

    @property
    def batch(self) -> Dims:
        """The leading dimensions, along which it is one number or one structure after another."""
        return self.dims[: len(self.dims) - CORE_RANKS[self.structure]]

    @property
    def core(self) -> Dims:
        """The trailing dimensions, which each structure spans."""
        return self.dims[len(self.batch) :]

    @property
    def is_ordered(self) -> bool:
        return self.structure in ("ordered", "positive_ordered")

    @property
    def is_free(self) -> bool:
        """Each element can be any real number."""
        return not (self.lower or self.upper or self.structure)


Node = Data | Deterministic | Parameter


class Factor(NamedTuple):
    """One term of the log density: the prior of a parameter, or the likelihood of an outcome."""

    name: str
    value: Expr
    distribution: Distribution
    arguments: tuple[Expr, ...]
    span: Span
    observed: bool
    lower: Expr | None = None
    upper: Expr | None = None
    """With `lower`, the truncation."""
    where: Expr | None = None
    """The terms that count, if not all do."""
    at_least: Expr | None = None
    at_most: Expr | None = None
    """With `at_least`, the censoring: where the true value is only known to lie beyond the given one."""
    weight: Expr | None = None
    """How many times each term counts."""
    comment: str = ""
    """Why a rewrite gave it this form."""

    @property
    def shown(self) -> str:
        return self.value.shown if isinstance(self.value, Ref) and self.value.name == self.name else self.name

    @property
    def dims(self) -> Dims:
        """Those along which the terms are independent."""
        return self.value.dims[: len(self.value.dims) - len(self.distribution.variate.core)]

    @property
    def named_arguments(self) -> dict[str, Expr]:
        return {each.name: expr for each, expr in zip(self.distribution.arguments, self.arguments, strict=True)}

    @property
    def inputs(self) -> tuple[Expr, ...]:
        """Everything that the distribution of the value depends on."""
        return (*self.arguments, *filter(None, (self.lower, self.upper)))

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return (self.value, *self.inputs, *filter(None, (self.where, self.at_least, self.at_most, self.weight)))

    @property
    def is_plain(self) -> bool:
        """Not truncated, censored, conditional or weighted."""
        return len(self.expressions) == 1 + len(self.arguments)

    def with_expressions(self, expressions: Iterable[Expr]) -> "Factor":
        """With these in place of its `expressions`."""
        new = iter(expressions)
        return self._replace(
            value=next(new),
            arguments=tuple(next(new) for _ in self.arguments),
            lower=self.lower and next(new),
            upper=self.upper and next(new),
            where=self.where and next(new),
            at_least=self.at_least and next(new),
            at_most=self.at_most and next(new),
            weight=self.weight and next(new),
        )

    def of(self, parameter: Ref) -> "Factor":
        """As the prior of this parameter."""
        return self._replace(name=parameter.name, value=parameter, observed=False)

    def mapped(self, change: Callable[[Expr], Expr]) -> "Factor":
        return self.with_expressions([change(expr) for expr in self.expressions])


class Extent(NamedTuple):
    """One thing that decides a dimension's labels: an index, its order, a list, an axis, a length or a least."""

    by: OneOf["levels", "order", "labels", "axis", "length", "least"]
    expr: Expr
    axis: int = -1


@dataclass(frozen=True, eq=False)
class Model:
    title: str
    nodes: Mapping[str, Node]
    """Each after those that it depends on."""
    factors: tuple[Factor, ...]
    extents: Mapping[Dim, tuple[Extent, ...]]
    filters: tuple[Expr, ...]
    reported: tuple[str, ...]
    """What the precis shows, in the spec's order."""
    notes: tuple[str, ...] = ()

    @property
    def parameters(self) -> list[Parameter]:
        return [node for node in self.nodes.values() if isinstance(node, Parameter)]

    @property
    def likelihoods(self) -> list[Factor]:
        return [factor for factor in self.factors if factor.observed]

    @property
    def priors(self) -> dict[str, Factor]:
        return {factor.name: factor for factor in self.factors if not factor.observed}

    @property
    def inputs(self) -> list[Expr]:
        return [expr for factor in self.factors for expr in factor.inputs]

    @property
    def expressions(self) -> list[Expr]:
        return [expr for factor in self.factors for expr in factor.expressions]

    def shown(self, name: str) -> str:
        """The user's name for a node. Any other name, such as a joint outcome's, is the user's already."""
        return self.nodes[name].shown if name in self.nodes else name

    def is_made(self, name: str, kind: str) -> bool:
        """Whether it is a node whose origin is of this kind."""
        origin = self.nodes[name].origin if name in self.nodes else None
        return origin is not None and origin.kind == kind

    def companions(self, kind: OneOf["source", "frozen", "standard"]) -> dict[str, str]:
        """For each node that has one of this kind beside it, the key of that."""
        return {n.origin.of: n.name for n in self.nodes.values() if n.origin and n.origin.kind == kind}

    def ref(self, name: str) -> Ref:
        return reference(self.nodes[name], self.nodes[name].span)

    def definition(self, expr: Expr) -> Expr:
        return definition(self.nodes, expr)

    def reach(self, roots: Iterable[Expr], stop: Callable[[Expr], bool] = lambda _: False) -> Iterator[Expr]:
        return reach(self.nodes, roots, stop)

    def varying(self, roots: Iterable[Expr]) -> Iterator[Expr]:
        """All that depends on parameters, among the roots and what they are computed from."""
        return (expr for expr in self.reach(roots, stop=lambda expr: expr.is_data) if not expr.is_data)

    def parameters_of(self, *roots: Expr) -> set[str]:
        """The parameters that the expressions are computed from."""
        return {e.name for e in self.varying(roots) if isinstance(e, Ref) and isinstance(self.nodes[e.name], Parameter)}


def reference(node: Node, span: Span) -> Ref:
    ref = Ref(span, node.dims, node.name, is_data=isinstance(node, Data), origin=node.origin)
    if isinstance(node, Parameter):
        return ref
    return replace(ref, kind=node.expr.kind, depth=node.expr.depth + 1, terms=node.expr.terms)


def definition(nodes: Mapping[str, Node], expr: Expr) -> Expr:
    """What an expression stands for once names are looked through."""
    while isinstance(expr, Ref) and not isinstance(node := nodes[expr.name], Parameter):
        expr = node.expr
    return expr


def reach(nodes: Mapping[str, Node], roots: Iterable[Expr], stop: Callable[[Expr], bool]) -> Iterator[Expr]:
    """The roots and all that they are computed from, not looking inside what `stop` accepts."""
    pending = list(roots)[::-1]
    seen: set[Expr] = set()
    while pending:
        expr = pending.pop()
        if expr in seen:
            continue
        seen.add(expr)
        yield expr
        if not stop(expr):
            pending.extend(reversed(expr.operands))
            if isinstance(expr, Ref) and not isinstance(node := nodes[expr.name], Parameter):
                pending.append(node.expr)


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
