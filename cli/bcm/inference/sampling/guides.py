"""What the data say about each level of a varying effect, as a quadratic fitted near some draws."""

from collections.abc import Callable, Collection

import numpy as np

from bcm.engines.interface import SamplerPlan
from bcm.errors import BcmError
from bcm.inference.posterior import generator
from bcm.inference.settings import Settings
from bcm.inference.target import TargetDensity
from bcm.model.binding.bound import Bound
from bcm.model.evaluation.density import log_terms
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.graph.expressions import Codes
from bcm.model.graph.nodes import Factor
from bcm.model.queries.hierarchy import can_be_noncentred
from bcm.numerics.arrays import Array
from bcm.numerics.differences import slope_and_bend
from bcm.progress import progress_bar
from bcm.rewrites.guided import Guide

Starts = Callable[[int, np.random.Generator], Array]

MOST_COMPONENTS = 4
"""The work for each level grows with the fourth power of their number."""
_PILOT_CHAINS, _PILOT_WARMUP, _PILOT_DRAWS, _PILOT_TREEDEPTH = 2, 60, 10, 6  # a chosen budget
_SETTLED_RANGE_IN_SDS = 8  # chosen: 20 normal draws span about 4
_STEP_IN_SDS = 0.3  # this and the next are chosen. A poor guide costs time, and never exactness
_FURTHEST_PEAK_IN_SDS = 30


def blank_guides(bound: Bound) -> dict[str, Guide]:
    """For each effect that can be guided, a guide that says nothing."""
    guides = {}
    for name in can_be_noncentred(bound.model):
        prior = bound.model.priors[name]
        if prior.distribution.gaussian and len(prior.dims) == 1:
            levels, count = (*bound.shape(prior.value.dims), 1)[:2]
            if count <= MOST_COMPONENTS and _levels_of_rows(bound, name):
                guides[name] = Guide(np.zeros((levels, count, count)), np.zeros((levels, count)))
    return guides


def piloted_guides(
    target: TargetDensity, bound: Bound, names: Collection[str], settings: Settings, starts_for: Starts
) -> dict[str, Guide]:
    """From a short run of the unguided `target`. There are none if its chains did not settle in the same place."""
    rng = generator(settings.seed, "pilot")
    try:
        starts = starts_for(_PILOT_CHAINS, rng)
        plan = SamplerPlan(starts, _PILOT_WARMUP, _PILOT_DRAWS, settings.seed, 0.8, _PILOT_TREEDEPTH)  # Stan's 0.8
        with progress_bar("Pilot run") as progress:
            chains = target.session.sample(plan, progress)
    except BcmError:  # the run proper reports it, if it fares no better
        return {}
    # On a normal posterior, the energy's variance is the number of dimensions.
    if not np.ptp(chains.energy) < _SETTLED_RANGE_IN_SDS * np.sqrt(target.coordinates.size):
        return {}
    return guides_near(bound, target.rewritten.recover(target.draws_of(chains), rng), names)


def guides_near(bound: Bound, draws: Draws, names: Collection[str]) -> dict[str, Guide]:
    with np.errstate(all="ignore"):
        return {name: _guide(bound, draws, name) for name in names}


def _guide(bound: Bound, draws: Draws, name: str) -> Guide:
    """By central differences, averaged over the draws. All levels move at once, as no row has two."""
    shape, likelihoods = draws[name].shape, _levels_of_rows(bound, name)
    effect = draws[name].reshape(shape[0], -1, shape[-1])
    steps = _STEP_IN_SDS * effect.std(axis=-1)

    def moved(direction: Array) -> Array:
        evaluate = Evaluator(bound, {**draws, name: (effect + (steps * direction)[..., None]).reshape(shape)})
        sums = np.zeros(len(effect))
        for factor, levels in likelihoods:
            for block in evaluate.blocks(factor.dims):
                np.add.at(sums, levels[block.rows], log_terms(factor, block).mean(axis=-1))
        return sums

    middle = moved(np.zeros(1))
    slope, bend = slope_and_bend(lambda direction: moved(direction) - middle, effect.shape[1], is_central=True)
    is_known = np.isfinite(bend).all(axis=(1, 2)) & (steps > 0).all(axis=1)
    slope[~is_known], bend[~is_known], steps[~is_known] = 0, 0, 1
    values, vectors = np.linalg.eigh(bend)
    # Heavy tails can bend the wrong way, or hardly at all. The quadratic must still have a peak within reach.
    least = np.abs(np.einsum("jik,ji->jk", vectors, slope)) * _STEP_IN_SDS / _FURTHEST_PEAK_IN_SDS
    bend = (vectors * np.maximum(values, least)[:, None]) @ vectors.swapaxes(1, 2)
    precision = bend / (steps[:, :, None] * steps[:, None])
    return Guide(precision, slope / steps + np.einsum("jik,jk->ji", precision, effect.mean(axis=-1)))


def _levels_of_rows(bound: Bound, name: str) -> list[tuple[Factor, Array]]:
    """The likelihoods in which each row has one level of the effect, and that level, from 0."""
    model, found = bound.model, []
    levels = model.nodes[name].dims[0]
    for factor in model.likelihoods:
        if len(factor.dims) != 1 or name not in model.parameters_of(*factor.inputs):
            continue
        reached = model.reach(factor.inputs)
        codes = [e for e in reached if isinstance(e, Codes) and e.among == levels and e.dims == factor.dims]
        values = [bound.value(e) for e in codes if e.is_data]
        if factor.dims == (levels,) and not codes:
            found.append((factor, np.arange(bound.size(levels))))
        elif values and len(values) == len(codes) and all(np.array_equal(values[0], each) for each in values):
            found.append((factor, values[0].astype(np.intp) - 1))
    return found
