"""The named nodes of the model graph, and the factors of its density."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from bcm.language.source import Span
from bcm.model.arguments import CORE_RANKS, Structure
from bcm.model.distributions.record import Distribution
from bcm.model.graph.expressions import Dim, Dims, Expr, Origin, Ref, shown_name


class _Defined(NamedTuple):
    name: str
    expr: Expr
    span: Span
    origin: Origin | None = None

    @property
    def shown(self) -> str:
        return shown_name(self.name, self.origin)

    @property
    def dims(self) -> Dims:
        return self.expr.dims


class Data(_Defined):
    """A source column, a constant or derived data."""


class Deterministic(_Defined):
    """A value that depends on parameters, such as a linear model."""


class Categories(NamedTuple):
    """The values of a hidden category: whole numbers from `first`, one for each element of `dim`."""

    dim: Dim
    first: int


class Parameter(NamedTuple):
    name: str
    dims: Dims
    span: Span
    lower: Expr | None = None
    upper: Expr | None = None
    structure: Structure | None = None
    origin: Origin | None = None
    hidden: Categories | None = None

    @property
    def shown(self) -> str:
        return shown_name(self.name, self.origin)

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
    within: Expr | None = None
    up_to: Expr | None = None
    """In those of the cells of `at_least` that are `within` an interval, its upper end."""
    is_strict: bool = False
    """A count that is `at_least` the given one is not equal to it."""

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
        observing = (self.where, self.at_least, self.at_most, self.weight, self.within, self.up_to)
        return (self.value, *self.inputs, *filter(None, observing))

    @property
    def own_limits(self) -> tuple[Expr | None, Expr | None]:
        """The arguments that bound the support below and above, as those of `dunif` do."""
        lower, upper = self.distribution.lower, self.distribution.upper
        return None if lower is None else self.arguments[lower], None if upper is None else self.arguments[upper]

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
            within=self.within and next(new),
            up_to=self.up_to and next(new),
        )

    def uncensored(self) -> "Factor":
        return self._replace(at_least=None, at_most=None, within=None, up_to=None)

    def of(self, parameter: Ref) -> "Factor":
        """As the prior of this parameter."""
        return self._replace(name=parameter.name, value=parameter, observed=False)

    def mapped(self, change: Callable[[Expr], Expr]) -> "Factor":
        return self.with_expressions([change(expr) for expr in self.expressions])
