"""A large map's `dicar` by the differences between neighbours, whose cost grows with the areas and not their square.

`u` becomes `tau` times `z` less its mean in each part. Those means are standard normal and used by nothing, so the
constraints stay exact, and so does the evidence.
"""

from typing import NamedTuple

import numpy as np

from bcm.errors import listing
from bcm.model.arguments import CATEGORY, Argument
from bcm.model.binding.bound import Bound
from bcm.model.binding.draft import Applied, Draft, Skipped
from bcm.model.checker.formula import formula
from bcm.model.distributions.record import CONCAVE_IN_BOTH, Distribution
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.functions.adjacency import ICAR_SDS
from bcm.model.graph.building import computed
from bcm.model.graph.expressions import Expr, is_call
from bcm.model.graph.nodes import Factor
from bcm.model.queries.dependence import Lineage
from bcm.numerics.arrays import Array
from bcm.numerics.special import LOG_ROOT_TWO_PI

FEWEST_AREAS = 200  # chosen: with fewer the basis is quick, and can be centred or integrated out
_ARGUMENTS = (
    *(Argument(name, CATEGORY, core="e") for name in ("first", "second")),
    Argument("w", core="e"),
    Argument("parts", core="pa"),
)


class _Map(NamedTuple):
    prior: Factor
    """Of the basis's weights."""
    effect: str
    tau: Expr
    sds: Expr


def maps_in(bound: Bound) -> list[_Map]:
    found = []
    for name, prior in bound.model.priors.items():
        if (
            prior.arguments[1:]
            and is_call(scale := prior.arguments[1], "*")
            and is_call(scale.operands[1], ICAR_SDS.name)
        ):
            (effect,) = (child for child, parents in Lineage(bound.model).parents.items() if name in parents)
            found.append(_Map(prior, effect, *scale.operands))
    return found


def by_neighbours(bound: Bound) -> Applied | Skipped:
    if not (maps := [each for each in maps_in(bound) if len(bound.value(each.sds)) >= FEWEST_AREAS]):
        return Skipped(f"no map has {FEWEST_AREAS} areas")
    draft = Draft(bound)
    for each in maps:
        _restate(draft, each)
    rewritten = draft.rebound()

    def recover(draws: Draws, _: object) -> Draws:
        evaluate = Evaluator(rewritten, draws)
        weights = {
            e.prior.name: bound.value(e.sds.operands[0]).T @ evaluate(rewritten.model.ref(e.effect)) for e in maps
        }
        return {each.name: (weights | dict(draws))[each.name] for each in bound.model.parameters}

    return Applied(rewritten, f"for {listing([each.effect for each in maps])}", recover)


def _restate(draft: Draft, found: _Map) -> None:
    from scipy.sparse.csgraph import connected_components

    prior, (areas,) = found.prior, draft.nodes[found.effect].dims
    basis, weights = map(draft.bound.value, found.sds.operands)
    first, second = np.nonzero(np.triu(weights, 1) > 0)
    count, part = connected_components(np.triu(weights, 1) > 0, directed=False)
    sums = (part == np.arange(count)[:, None]) / np.sqrt(np.bincount(part))[:, None]
    pairs, parts = draft.add_dim("pairs", len(first), prior.span), draft.add_dim("parts", count, prior.span)
    arguments = (
        computed(prior, "first", (pairs,), first + 1.0, "of each pair of neighbours"),
        computed(prior, "second", (pairs,), second + 1.0),
        computed(prior, "w", (pairs,), weights[first, second]),
        computed(prior, "parts", (parts, areas), sums, "1 / sqrt(size) for the areas of each connected part"),
    )
    z = draft.add_parameter(f"{found.effect}_z", (areas,), prior.span)
    spread = computed(prior, "parts_by_area", (areas, parts), sums.T)
    centred = formula("tau * (z - back %*% (parts %*% z))", tau=found.tau, z=z, back=spread, parts=arguments[-1])
    draft.define(found.effect, centred)
    draft.remove([prior.name])
    family = _family(basis, draft.bound.value(found.sds))
    draft.factors.append(
        Factor(z.name, z, family, arguments, prior.span, False, comment="dicar, by pairs of neighbours")
    )


def _family(basis: Array, sds: Array) -> Distribution:
    constant = -np.log(sds).sum() - len(basis) * LOG_ROOT_TWO_PI

    def log_density(z: Array, first: Array, second: Array, w: Array, parts: Array) -> Array:
        gaps = z[first[:, 0].astype(np.intp) - 1] - z[second[:, 0].astype(np.intp) - 1]
        return np.asarray(constant - (np.sum(w * gaps**2, axis=0) + np.sum((parts[..., 0] @ z) ** 2, axis=0)) / 2)

    def draw(rng: np.random.Generator, shape: tuple[int, ...], *arguments: Array) -> Array:
        return np.asarray(np.hstack([basis * sds, arguments[-1][..., 0].T]) @ rng.standard_normal(shape))

    variate = Argument("z", core="a")
    return Distribution(("icar",), "ICAR", variate, _ARGUMENTS, "icar", log_density, draw, concavity=CONCAVE_IN_BOTH)
