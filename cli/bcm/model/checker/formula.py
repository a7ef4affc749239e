"""Building graph expressions from spec text, for rewrites."""

import math

from bcm.language import syntax
from bcm.language.source import Span
from bcm.model.checker.expressions import ExpressionChecker
from bcm.model.checker.shapes import Shapes
from bcm.model.graph.expressions import Expr, Literal
from bcm.model.graph.nodes import Factor
from bcm.tables.table import NO_TABLE


class _Closed(ExpressionChecker):
    def lookup(self, name: syntax.Name) -> Expr:
        return Literal(name.span, (), {"pi": math.pi}[name.name])

    def knows(self, name: str) -> bool:
        return name in self.locals

    def source_column(self, column: str, named_by: Expr, span: Span) -> Expr:
        raise KeyError(column)


def formula(text: str, /, **names: Expr) -> Expr:
    """The expression `text`, over operands whose dimensions already agree."""
    return _Closed(NO_TABLE, Shapes()).expand(text, names, next(iter(names.values())).span)


def stan_arguments(factor: Factor) -> tuple[Expr, ...]:
    """A factor's arguments as its distribution's Stan form takes them."""
    texts = factor.distribution.stan_arguments
    return factor.arguments if texts is None else tuple(formula(text, **factor.named_arguments) for text in texts)
