"""The line of a hidden category, and the lines of an outcome between which one chooses."""

from dataclasses import replace

from bcm.language import syntax
from bcm.language.source import SpecError
from bcm.model.arguments import BINARY, CATEGORY, match_arguments
from bcm.model.checker.names import Scope
from bcm.model.checker.series import series_along
from bcm.model.distributions import DISTRIBUTIONS
from bcm.model.distributions.cases import one_of
from bcm.model.distributions.markov import CHAIN, MARKOV
from bcm.model.functions.record import Function
from bcm.model.graph.expressions import ROWS, Apply, Broadcast, Dim, Expr, Literal, Ref, signature
from bcm.model.graph.model import Extent, Model
from bcm.model.graph.nodes import Categories, Factor

_EVEN = Function("equal_chances", (MARKOV.arguments[1],), "", lambda ones: ones / len(ones), core="k")


def categories_named(scope: Scope, node: syntax.Expression) -> Dim | None:
    """Those of the `z` in `Gamma[z] ~`. It is not looked up, since its own line may need `Gamma`."""
    name = node.base if isinstance(node, syntax.Index) else node
    if not isinstance(name, syntax.Name) or name.name in scope.roles.assigned or scope.is_column(name.name):
        return None
    for line in scope.roles.sampled.get(name.name, ()):
        call = line.statement.distribution
        record = DISTRIBUTIONS.get(call.function.name) if isinstance(call, syntax.Call) else None
        if record and record.discrete:
            return scope.shapes.loose(line.name.span)
    return None


def hidden_categories(scope: Scope, prior: Factor) -> Categories | None:
    """None unless it has a few values that can be listed."""
    family, span = prior.distribution, prior.value.span
    dim = categories_named(scope, syntax.Name(prior.name, span))
    if dim is None or len(prior.value.dims) > 1 or family.ordered:
        return None
    if family.variate.domain == CATEGORY:
        table = prior.arguments[0]
        scope.shapes.require_same(dim, table.dims[-1], prior.value, table)
        return Categories(dim, 1)
    own_top = None if family.upper is None else prior.arguments[family.upper]
    top = Literal(span, (), 1.0) if family.variate.domain == BINARY else prior.upper or own_top
    if top is None or not top.is_data or family.variate.core:
        return None
    scope.shapes.measure(dim, Extent("labels", scope.expand("0:max(top)" if top.dims else "0:top", {"top": top}, span)))
    return Categories(dim, 0)


def chain_prior(scope: Scope, value: Ref, statement: syntax.Sampling, call: syntax.Call) -> Factor:
    if statement.modifiers or len(value.dims) > 1:
        raise SpecError("a chain has one index, and no bounds", statement.span, "write z[i] ~ dmarkov(Gamma).")
    optional = (each._replace(default="") for each in MARKOV.arguments[1:])
    gamma, *rest = match_arguments(call, (MARKOV.arguments[0], *optional))
    start, by, time = (None if node.span is call.span else node for node in rest)
    transitions = scope.require_number(scope.check(gamma))
    if len(transitions.dims) != 2:
        hint = f"give it a row for each state: simplex[2]:{gamma.span.text}[{value.name}] ~ ddirichlet(1)"
        raise SpecError("the chances of each transition must be a square matrix", transitions.span, hint)
    if start is None:
        ones = Broadcast.of(Literal(call.span, (), 1.0), transitions.dims[1:])
        first: Expr = Apply(call.span, ones.dims, _EVEN, operands=(ones,))
    else:
        first = scope.require_number(scope.check(start))
    operands, batch, _ = scope.shapes.conform(CHAIN.arguments[:2], [transitions, first], call.span)
    if batch:
        raise SpecError("'start' is one vector of chances, which all series share", first.span)
    value = replace(value, dims=value.dims or (ROWS,))
    previous = series_along(scope, value.dims[0], by, time, call.span)
    return Factor(value.name, value, CHAIN, (*operands, previous), statement.span, observed=False)


def with_cases_joined(model: Model) -> Model:
    """`y | z == 1 ~` and `y | z == 2 ~` become one line, so that every condition that is left is data."""
    factors = list(model.factors)
    for name in dict.fromkeys(line.name for line in model.likelihoods if line.where and not line.where.is_data):
        lines = [line for line in model.likelihoods if line.name == name]
        if all(line.where for line in lines):
            factors = [_joined(lines) if each is lines[0] else each for each in factors if each not in lines[1:]]
    return replace(model, factors=tuple(factors))


def _joined(lines: list[Factor]) -> Factor:
    def kind(line: Factor) -> tuple[object, ...]:
        family = line.distribution
        return family.discrete, bool(family.zeros) and not family.discrete, family.outcomes, line.dims

    def modifiers(line: Factor) -> list[str | None]:
        return [
            signature(each) if each else None
            for each in (line.lower, line.upper, line.at_least, line.at_most, line.weight)
        ]

    first = lines[0]
    for line in lines:
        if kind(line) != kind(first):
            message = f"{first.distribution.name} and {line.distribution.name} are for different kinds of outcome"
            raise SpecError(message, line.span, "a hidden category chooses among counts, or among continuous families.")
        if modifiers(line) != modifiers(first):
            message = f"the lines of '{first.shown}' differ in their bounds, censoring or weights"
            raise SpecError(message, line.span, "those that a hidden category chooses between must share them.")
    arguments = tuple(expr for line in lines for expr in (line.where, *line.arguments) if expr)
    return first._replace(distribution=one_of([line.distribution for line in lines]), arguments=arguments, where=None)
