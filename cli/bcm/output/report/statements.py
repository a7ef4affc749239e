"""What a `~` line says beyond its distribution, for a report's mathematics and its words alike."""

from bcm.model.graph.expressions import Expr, Gather
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Deterministic, Factor, Parameter


def stated_bounds(model: Model, factor: Factor) -> tuple[Expr | None, Expr | None]:
    """Those that the distribution's name does not tell."""
    node, family = model.nodes.get(factor.name), factor.distribution
    if family.truncated_at_zero:
        return None, None
    if isinstance(node, Parameter) and not (factor.lower or factor.upper) and family.location_scale:
        return node.lower, node.upper  # from its use, as when it is a scale
    return factor.lower, factor.upper


def joint_members(model: Model, factor: Factor) -> list[Deterministic]:
    """The `a` and `b` of `c(a, b)[g] ~`."""
    if not model.is_made(factor.name, "joint"):
        return []
    uses = (n for n in model.nodes.values() if isinstance(n, Deterministic) and isinstance(n.expr, Gather))
    return [n for n in uses if getattr(n.expr.operands[0], "name", "") == factor.name]
