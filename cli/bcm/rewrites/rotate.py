"""Rotating the coefficients of a Gaussian regression, so that they are independent given its scale.

Let y ~ dnorm(R b, sigma) and b ~ dnorm(m, s), with R square, and let R diag(s) = U D V'. Then b = m + s * V u gives
u ~ dnorm(0, 1) and U'(y - R m) ~ dnorm(D u, sigma). Neither the gradient nor the sampler's metric needs a matrix.
"""

from collections.abc import Collection

import numpy as np

from bcm.errors import listing
from bcm.model.binding.bound import Bound
from bcm.model.binding.draft import Applied, Draft, Skipped
from bcm.model.checker.formula import formula
from bcm.model.distributions.continuous import NORMAL
from bcm.model.evaluation.evaluate import Draws
from bcm.model.graph.building import computed
from bcm.model.graph.expressions import Computed, Expr, Literal, Ref, Stack, is_call
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Factor, Parameter
from bcm.numerics.arrays import unstacked

FEWEST_COLUMNS = 50
"""With fewer, a dense metric costs little, and the program keeps the user's parameters."""
_WIDEST_PRIOR = 1e6
"""As a multiple of the outcome's size. Beyond it, rounding in the rotation could blur the weaker directions."""


def rotate(bound: Bound, kept: Collection[str]) -> Applied | Skipped:
    """`kept` names the parameters to leave as they are."""
    outcome: Applied | Skipped = Skipped(f"there are no sufficient statistics of {FEWEST_COLUMNS} coefficients or more")
    for factor in filter(_is_wide_regression, bound.model.likelihoods):
        names = _plain_coefficients(bound.model, factor)
        if not names:
            outcome = Skipped("a coefficient is used elsewhere, or its prior is not a fixed normal")
        elif set(names) & set(kept):
            outcome = Skipped("a coefficient has a start value")
        elif isinstance(outcome := _rotated(bound, factor, names), Applied):
            break
    return outcome


def _is_wide_regression(factor: Factor) -> bool:
    """Of the shape that sufficient statistics leave."""
    if not factor.distribution.is_normal or not is_call(factor.arguments[0], "%*%"):
        return False
    design, coefficients = factor.arguments[0].operands
    if not (isinstance(design, Computed) and isinstance(coefficients, Stack) and factor.is_plain):
        return False
    is_square = design.value.shape[0] == design.value.shape[-1]
    return is_square and len(design.value) >= FEWEST_COLUMNS and factor.value.is_data and not factor.arguments[1].dims


def _plain_coefficients(model: Model, factor: Factor) -> list[str]:
    """Their names, if each is a parameter with a fixed normal prior and no other use."""
    parts = _end_to_end(model, factor.arguments[0].operands[1])
    names = [part.name for part in parts if isinstance(part, Ref)]
    own = [factor, *(model.priors[name] for name in names)]
    uses = [expr for each in model.factors if not any(each is mine for mine in own) for expr in each.expressions]
    if len(set(names)) < len(parts) or model.parameters_of(factor.arguments[1], *uses) & set(names):
        return []
    for prior in own[1:]:
        node = model.nodes[prior.name]
        is_free = isinstance(node, Parameter) and node.is_free and prior.is_plain
        if not (is_free and prior.distribution is NORMAL and all(expr.is_data for expr in prior.arguments)):
            return []
    return names


def _end_to_end(model: Model, vector: Expr) -> list[Expr]:
    source = model.definition(vector)
    is_joined = isinstance(source, Stack) and len(source.dims) == 1
    return [each for part in source.operands for each in _end_to_end(model, part)] if is_joined else [source]


def _rotated(bound: Bound, factor: Factor, names: list[str]) -> Applied | Skipped:
    model, design = bound.model, bound.value(factor.arguments[0].operands[0])
    shapes, priors = {name: bound.shape(model.nodes[name].dims) for name in names}, model.priors
    means, sds = np.hstack(
        [[np.broadcast_to(bound.value(e), shapes[name]).ravel() for e in priors[name].arguments] for name in names]
    )
    outcome = bound.value(factor.value) - design @ means
    if not np.abs(design * sds).max() <= _WIDEST_PRIOR * np.abs(outcome).max():
        return Skipped("a prior is too wide to rotate accurately")
    left, singular, right = np.linalg.svd(design * sds)
    dims, span, shown = factor.dims, factor.span, listing([model.shown(name) for name in names], most=4)
    draft = Draft(bound)
    u = draft.add_parameter("rotated", dims, span)
    standard = (Literal(span, (), 0.0), Literal(span, (), 1.0))
    prior = Factor(u.name, u, NORMAL, standard, span, False, comment=f"a rotation of {shown}")
    lengths = computed(factor, "singular_values", dims, singular, "of the design, times the priors' sds")
    diagonal = factor._replace(
        value=computed(factor, f"{factor.shown}_rotated", dims, left.T @ outcome),
        arguments=(formula("d * u", d=lengths, u=u), factor.arguments[1]),
    )
    draft.replace_factor(factor, diagonal)
    draft.remove_with_dependents(names)
    draft.factors.insert(0, prior)

    def recover(draws: Draws, _: object) -> Draws:
        found = unstacked(means[:, None] + sds[:, None] * (right.T @ draws[u.name]), shapes)
        return {each.name: found[each.name] if each.name in found else draws[each.name] for each in model.parameters}

    return Applied(draft.rebound(), f"of {shown}", recover)
