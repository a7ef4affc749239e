"""A factor's arguments and weight, as its Stan form takes them."""

from bcm.codegen.cells import Operand, Show
from bcm.model.checker.formula import stan_arguments
from bcm.model.graph.nodes import Expr, Factor


def argument_values(factor: Factor) -> dict[str, Expr]:
    names = (argument.name for argument in factor.distribution.arguments)
    return dict(zip(names, factor.arguments, strict=True))


def argument_operands(factor: Factor) -> list[Operand]:
    distribution, exprs = factor.distribution, stan_arguments(factor)
    if distribution.stan_by_row:
        mean, root = exprs
        return [Operand(mean, core=1), Operand(root, core=2)]
    passed_on = dict(zip(factor.arguments, distribution.arguments, strict=True))
    own = [passed_on.get(expr) for expr in exprs] if distribution.stan_arguments else distribution.arguments
    return [
        Operand(expr, argument.domain.integer, len(argument.core)) if argument else Operand(expr)
        for expr, argument in zip(exprs, own, strict=True)
    ]


def weighted(factor: Factor, show: Show, term: str) -> str:
    return f"{show(Operand(factor.weight))} * {term}" if factor.weight else term
