"""`u[area] ~ dicar(W, tau)`, which becomes a basis times independent normal weights.

So its constraints hold exactly, its density is proper, and all that bcm does for a penalised basis applies.
"""

from bcm.language import syntax
from bcm.language.source import SpecError
from bcm.model.arguments import POSITIVE, Argument, match_arguments
from bcm.model.checker.declarations import indexed
from bcm.model.checker.names import Scope
from bcm.model.checker.roles import Sampled
from bcm.model.distributions import DISTRIBUTIONS
from bcm.model.functions import FUNCTIONS
from bcm.model.functions.adjacency import ICAR_BASIS, ICAR_SDS
from bcm.model.graph.editor import key_for
from bcm.model.graph.expressions import Literal, Origin
from bcm.model.graph.model import reference
from bcm.model.graph.nodes import Data, Deterministic, Factor, Parameter

ICAR = "dicar"
_SCALED = FUNCTIONS["*"]._replace(arguments=(Argument("tau", POSITIVE), Argument("sd")))
"""Its domain bounds a scale whose prior does not."""


def is_icar(statement: syntax.Sampling) -> bool:
    return isinstance(statement.distribution, syntax.Call) and statement.distribution.function.name == ICAR


def define_icar(scope: Scope, line: Sampled) -> Factor:
    """Adds the nodes, and gives the weights' prior."""
    statement, (name, span) = line.statement, line.name
    assert isinstance(statement.distribution, syntax.Call)
    passed = match_arguments(statement.distribution, (Argument("W"), Argument("tau", aliases=("sd",))))
    weights, tau = (scope.require_number(scope.check(each)) for each in passed)
    dims = indexed(scope, line.target.indices).dims
    if statement.modifiers or statement.condition or statement.declaration or len(dims) != 1:
        raise SpecError(
            f"{ICAR} takes one index and nothing more", statement.span, f"write {name}[area] ~ {ICAR}(W, tau)."
        )
    if not (weights.is_data and len(weights.dims) == 2 and len(set(weights.dims)) == 1):
        raise SpecError("this must be a square matrix of the data", weights.span, 'read one with data(W = "file").')
    if tau.dims:
        raise SpecError(f"the scale of {ICAR} is one number", tau.span)
    scope.shapes.require_same(weights.dims[0], dims[0], weights, weights)
    origin, drawn = Origin("added", f"{name}_basis"), Origin("added", f"{name}_weights")
    basis = scope.nodes[key_for(origin)] = Data(key_for(origin), scope.apply(ICAR_BASIS, [weights], span), span, origin)
    sds = scope.apply(ICAR_SDS, [reference(basis, span), weights], span)
    parameter = scope.nodes[key_for(drawn)] = Parameter(key_for(drawn), sds.dims, span, origin=drawn)
    value = reference(parameter, span)
    scope.nodes[name] = Deterministic(
        name, scope.expand("B %*% w", {"B": reference(basis, span), "w": value}, span), span
    )
    scale = scope.apply(_SCALED, [tau, sds], tau.span)
    return Factor(value.name, value, DISTRIBUTIONS["dnorm"], (Literal(span, (), 0.0), scale), statement.span, False)
