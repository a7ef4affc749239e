"""A sum over the rows, arranged so that its columns times coefficients are one matrix product."""

from functools import lru_cache
from typing import NamedTuple

from bcm.model.graph.expressions import ROWS, Broadcast, Expr, Literal, is_call
from bcm.model.queries.linear_form import signed_terms


class Slope(NamedTuple):
    sign: int
    coefficient: Expr
    column: Expr


class Sum(NamedTuple):
    slopes: list[Slope]
    rest: list[tuple[int, Expr]]
    """The other terms, each with its sign."""


@lru_cache(maxsize=256)  # each block of rows asks again
def as_matrix_product(expr: Expr) -> Sum | None:
    if expr.dims != (ROWS,):
        return None
    found, pending = Sum([], []), signed_terms(expr)[::-1]
    while pending:
        sign, term = pending.pop()
        if not term.is_data and (inner := signed_terms(term)):
            pending += [(sign * own, each) for own, each in reversed(inner)]
            continue
        match sorted(term.operands, key=lambda each: each.dims) if is_call(term, "*") else []:
            case [coefficient, column] if not coefficient.dims and column.dims and column.is_data:
                found.slopes.append(Slope(sign, coefficient, column))
            case _ if not term.dims:
                found.slopes.append(Slope(sign, term, Broadcast.of(Literal(term.span, (), 1.0), expr.dims)))
            case _:
                found.rest.append((sign, term))
    return found if len(found.slopes) > 1 else None
