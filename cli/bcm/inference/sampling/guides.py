"""From the slope and bend of a likelihood to guidance, by integrating out one effect after another, finest first.

That is exact for nested effects. Crossed ones are taken to meet only through the population coefficients, which is
exact in a balanced design. The scales are held at their typical values.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bcm.inference.sampling.probing import Block, Coefficients
from bcm.numerics.arrays import Array
from bcm.rewrites.guidance import Guidance, Guide, Nest, Normal

_FURTHEST_PEAK_IN_SDS = 30  # chosen, in the prior's sds
_LEAST_EIGENVALUE = 1e-9  # of a bend with unit diagonal: the differences are good to no more


def guidance_from(
    blocks: Mapping[str, Block], top: Coefficients, free: list[str], bounded: list[str], count: int
) -> Guidance:
    """`count` is the number of elements of the free coefficients. The blocks are used up."""
    left, guides = sorted(blocks, key=lambda name: (-len(blocks[name].ties), -len(blocks[name].centre))), {}
    top = replace(top, bend=_positive(top.bend))
    while left and all(name in blocks[left[0]].ties for name in left[1:]):
        name = left.pop(0)
        guides[name], top = _integrated(blocks[name], {other: blocks[other] for other in left}, top)
    top = replace(top, bend=_positive(top.bend))
    chains = sorted(_chains(blocks, left), key=lambda chain: len(blocks[chain[-1]].centre)) or [[]]
    inverse = np.linalg.inv(top.bend)
    shares = {name: blocks[name].coupling @ inverse for name in left}
    passed = {name: np.einsum("jkp,jk->p", shares[name], blocks[name].centre) for name in left}
    views = []
    for chain in chains:
        view = replace(top, centre=top.centre + sum(passed[name] for name in left if name not in chain))
        for at, name in enumerate(chain):
            guides[name], view = _integrated(blocks[name], {other: blocks[other] for other in chain[at + 1 :]}, view)
        views.append((view, {name: shares[name] for name in chain}))
    (main, own), *crossed = views
    mean, bend = _normal(main, top.bend).mean, _positive(main.bend)
    slopes = -np.linalg.solve(bend[:count, :count], bend[:count, count:])
    seen = Normal(mean[:count] - slopes @ mean[count:], _root(bend[:count, :count], top.bend[:count, :count]))
    nests = [Nest(each, _normal(view, top.bend)) for view, each in crossed]
    total = _normal(replace(top, centre=top.centre + sum(passed.values())), top.bend)
    return Guidance(guides, free, bounded, Nest(own, seen), slopes, nests, total)


def _chains(blocks: Mapping[str, Block], names: list[str]) -> list[list[str]]:
    """The effects, in lists in which each is nested in all that follow."""
    chains: list[list[str]] = []
    for name in names:
        if chain := next((each for each in chains if all(name in blocks[fine].ties for fine in each)), None):
            chain.append(name)
        else:
            chains.append([name])
    return chains


def _integrated(block: Block, coarser: Mapping[str, Block], top: Coefficients) -> tuple[Guide, Coefficients]:
    """The effect's guide, and the coefficients without it. The coarser blocks lose it too, in place."""
    ties, precision = [block.ties[name] for name in coarser], _concave(block)
    at_zero = block.slope + _applied(precision, block.centre)
    pull = at_zero + block.coupling @ top.centre
    pull += sum(_applied(tie.bend, coarser[tie.effect].centre[tie.levels]) for tie in ties)
    variance = np.linalg.solve(np.eye(precision.shape[1]) + block.covariance @ precision, block.covariance)
    move, response = _applied(variance, at_zero) - block.centre, variance @ block.coupling
    for at, tie in enumerate(ties):
        outer, across = coarser[tie.effect], tie.bend.swapaxes(1, 2)
        np.subtract.at(outer.slope, tie.levels, _applied(across, move))
        np.subtract.at(outer.bend, tie.levels, across @ variance @ tie.bend)
        np.subtract.at(outer.coupling, tie.levels, across @ response)
        for further in (each for each in ties[at + 1 :] if each.effect in outer.ties):
            np.subtract.at(outer.ties[further.effect].bend, tie.levels, across @ variance @ further.bend)
    slope = top.slope - np.einsum("jkp,jk->p", block.coupling, move)
    bend = top.bend - np.tensordot(block.coupling, response, ((0, 1), (0, 1)))
    return Guide(precision, pull, block.coupling, tuple(ties), block.axes), Coefficients(top.centre, slope, bend)


def _concave(block: Block) -> Array:
    """Heavy tails can bend the wrong way, or hardly at all. The quadratic must still have a peak within reach."""
    sds = np.sqrt(np.einsum("jkk->jk", block.covariance))
    units = sds[:, :, None] * sds[:, None]
    values, vectors = np.linalg.eigh((block.bend + block.bend.swapaxes(1, 2)) / 2 * units)
    least = np.abs(np.einsum("jik,ji->jk", vectors, block.slope * sds)) / _FURTHEST_PEAK_IN_SDS
    return (vectors * np.maximum(values, np.maximum(least - 1, 0))[:, None]) @ vectors.swapaxes(1, 2) / units


def _positive(bend: Array) -> Array:
    """With the sizes of its eigenvalues, taken in units in which its diagonal is 1."""
    sizes = np.sqrt(np.abs(np.diagonal(bend)))
    units = np.outer(*[np.where(sizes > 0, sizes, 1)] * 2)
    values, vectors = np.linalg.eigh((bend + bend.T) / 2 / units)
    return (vectors * np.maximum(np.abs(values), _LEAST_EIGENVALUE)) @ vectors.T * units


def _normal(top: Coefficients, whole: Array) -> Normal:
    root = _root(top.bend, whole)
    return Normal(top.centre + root @ root.T @ top.slope, root)


def _root(bend: Array, whole: Array) -> Array:
    """Of the inverse, along the axes that it shares with the `whole` bend, from which the effects took a part.

    Other scales would change little but the lengths of those axes, which the sampler's metric can mend.
    """
    inverse = np.linalg.inv(np.linalg.cholesky(whole))
    values, vectors = np.linalg.eigh(inverse @ bend @ inverse.T)
    return inverse.T @ vectors / np.sqrt(np.maximum(np.abs(values), _LEAST_EIGENVALUE))


def _applied(matrices: Array, vectors: Array) -> Array:
    return np.einsum("jik,jk->ji", matrices, vectors)
