"""Other ways to write one line, which leave the joint distribution as it is."""

from bcm.model.checker.formula import formula, stan_arguments
from bcm.model.distributions.cases import each_case
from bcm.model.distributions.continuous import NORMAL
from bcm.model.graph.editor import Editor
from bcm.model.graph.expressions import Expr, Literal, Origin, is_call
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Factor, Parameter
from bcm.model.queries.series import conditioning


def location_and_scale(line: Factor) -> tuple[Expr, ...]:
    """Empty unless the family is closed under both. A joint normal's scale is the root of its covariance."""
    if positions := line.distribution.location_scale:
        return tuple(line.arguments[position] for position in positions)
    return stan_arguments(line) if line.distribution.is_joint_normal else ()


def standardise(editor: Editor, prior: Factor, shown: str) -> Factor:
    """`a ~ dnorm(m, s)` becomes `a <- m + s * z`. Gives the prior of `z`."""
    z = editor.add(Origin("standard", shown, of=prior.name), Parameter("", prior.value.dims, prior.value.span))
    zero, one = Literal(prior.span, (), 0.0), Literal(prior.span, (), 1.0)
    standard = prior.of(z)._replace(comment=f"non-centred: this gives {prior.shown} its prior")
    if positions := prior.distribution.location_scale:
        unit = dict(zip(positions, (zero, one), strict=True))
        standard = standard._replace(arguments=tuple(unit.get(at, expr) for at, expr in enumerate(prior.arguments)))
    else:
        standard = standard._replace(distribution=NORMAL, arguments=(zero, one))
    value = scaled_and_shifted(prior, z)
    if has_past := conditioning(prior):  # a first step without a prior stays as it is
        value = formula("ifelse(has_past, value, z)", has_past=has_past, value=value, z=z)
    editor.define(prior.name, value, standard)
    return standard


def scaled_and_shifted(prior: Factor, z: Expr, scale: Expr | None = None) -> Expr:
    """`scale` stands for the prior's own, where that already has a name."""
    location, own = location_and_scale(prior)
    by_matrix = "z %*% t(scale)" if prior.dims else "scale %*% z"
    spread = formula(by_matrix if prior.distribution.is_joint_normal else "scale * z", scale=scale or own, z=z)
    is_zero = isinstance(location, Literal) and location.value == 0
    return spread if is_zero else formula("location + spread", location=location, spread=spread)


def unshifted(factor: Factor) -> Factor:
    if not factor.distribution.unshifted:
        return factor
    *arguments, shift = factor.arguments

    def moved(expr: Expr) -> Expr:
        is_sum = is_call(expr, "+") and expr.operands[1] is shift
        return expr.operands[0] if is_sum else formula("y - shift", y=expr, shift=shift)

    return factor._replace(
        value=moved(factor.value),
        distribution=factor.distribution.unshifted,
        arguments=tuple(arguments),
        lower=factor.lower and moved(factor.lower),
        upper=factor.upper and moved(factor.upper),
        up_to=factor.up_to and moved(factor.up_to),
    )


def case_lines(line: Factor) -> list[Factor]:
    """Those between which a hidden category chooses, each with its condition. Any other line is its own one case."""
    cases = each_case(line.distribution.cases, line.arguments)
    return [line._replace(distribution=case, where=test, arguments=tuple(own)) for case, test, own in cases] or [line]


def with_fused_link(model: Model, factor: Factor) -> Factor:
    """The link as part of the density, which is exact where the probability would round to 0 or 1."""
    if not factor._replace(weight=None, where=None).is_plain:
        return factor
    for link, fused in factor.distribution.linked:
        if is_call(source := model.definition(factor.arguments[-1]), link):
            arguments = (*factor.arguments[:-1], *source.operands)
            return factor._replace(distribution=fused, arguments=arguments, comment=f"{link} is part of this density")
    return factor
