"""Sampling the few parameters of a recursion, or those that a Kalman filter leaves, by independence Metropolis.

NUTS goes along the series some five times for each draw, and backward too. Proposals that do not depend on each other
can all go along it at once.
"""

import math
from dataclasses import replace

import numpy as np

from bcm.inference.cost import CostedDensity
from bcm.inference.modes.search import judge
from bcm.inference.posterior import Fit, generator
from bcm.inference.sampling.convergence import convergence
from bcm.inference.sampling.diagnosis import GOOD_RHAT, diagnose
from bcm.inference.sampling.terrain import Terrain
from bcm.inference.settings import Settings
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.queries.hierarchy import pooled_priors
from bcm.model.queries.series import has_recursion
from bcm.numerics.arrays import Array
from bcm.numerics.student_mixture import StudentMixture
from bcm.numerics.weights import efficiency
from bcm.rewrites import Rewritten

_MOST_COORDINATES = 20  # chosen: in more, few proposals are accepted
_TRIAL, _MOST_TRIALS, _GOOD_EFFICIENCY, _MOST_THINNING = 1000, 8, 0.8, 40  # chosen budgets
_LEAST_SHARE = 0.25
"""Of the draws, that must be effective. Chosen: a chain with fewer sticks in a tail that the proposals lack."""
_STEPS_PER_DRAW = 1.5
"""Over the efficiency of the weights. Measured: the ESS is then over half of the draws."""
_CHUNK_CELLS = 2**26
"""A chosen budget of memory. It is large, since each step of the filter costs as much for few draws as for many."""


def suits_proposals(rewritten: Rewritten) -> bool:
    model = rewritten.bound.model
    is_small = Coordinates(rewritten.bound).size <= _MOST_COORDINATES
    is_pooled = pooled_priors(model) or rewritten.did("non-centring")
    return (has_recursion(model) or rewritten.did("Kalman filter")) and is_small and not is_pooled


def sample_by_proposals(blank: Fit, terrain: Terrain) -> Fit | None:
    """None unless the posterior has one mode, and the chain mixes well."""
    settings, target, rewritten = blank.settings, terrain.target, terrain.target.rewritten
    if terrain.modes[1:] or terrain.modes[0].is_flat or not terrain.survey.listable:
        return None
    rng, count = generator(settings.seed, "sample"), settings.chain_count * settings.draws_per_chain
    with np.errstate(all="ignore"):
        density, verdict = _InLargeChunks(target.coordinates), judge(target, terrain.modes[0], [])
        mixture = terrain.survey.masses.mixture.with_slow_tails(density.log_density)
        if not (found := _well_mixed(density, mixture, settings, rng)):
            return None
        points, visited = found
        target.check_density(points[:, :: -1 - count // 10])
    draws = rewritten.recover(density.coordinates.constrain(points)[0], rng)
    diagnosis = diagnose(blank.bound, draws, settings.chain_count)
    done = f"{count:,} draws by independence Metropolis: {diagnosis.summary()}"
    history = (*rewritten.applied(), done)
    fit = replace(blank, draws=draws, program=target.code, engine=target.session.version, history=history)
    sampler = {"proposal": visited.reshape(settings.chain_count, -1)}
    fit = replace(fit, convergence=diagnosis.by_element(), sampler=sampler)
    return replace(fit, doubts=diagnosis.doubts(), cautions=verdict.cautions + diagnosis.cautions())


class _InLargeChunks(CostedDensity):
    def log_density(self, points: Array) -> Array:
        bound = self.coordinates.bound
        cells = sum(math.prod(bound.shape(expr.dims)) for expr in bound.model.varying(bound.model.expressions))
        chunks = np.array_split(points, math.ceil(points.shape[1] / np.clip(_CHUNK_CELLS / cells, 8, 8192)), axis=1)
        return np.concatenate([self.coordinates.log_density(chunk) for chunk in chunks])


def _well_mixed(
    density: CostedDensity, mixture: StudentMixture, settings: Settings, rng: np.random.Generator
) -> tuple[Array, Array] | None:
    """The points, and which proposal each is. Every round of proposals improves the next."""
    for _ in range(_MOST_TRIALS):
        proposals, log_weights = mixture.weighed(density.log_density, _TRIAL, rng)
        mixture, share = mixture.adapted(proposals, log_weights, move=True), float(efficiency(log_weights))
        if share > _GOOD_EFFICIENCY:
            break
    count, thinning = settings.chain_count * settings.draws_per_chain, math.ceil(_STEPS_PER_DRAW / max(share, 0.1))
    while thinning <= _MOST_THINNING:
        proposals, log_weights = mixture.weighed(density.log_density, count * thinning, rng)
        kept = _visited(log_weights, rng)[thinning - 1 :: thinning]
        *sizes, rhat = convergence(proposals[:, kept].reshape(density.size, settings.chain_count, -1))
        if np.min(sizes) > _LEAST_SHARE * count and (rhat.max() < GOOD_RHAT or count < _TRIAL):
            return proposals[:, kept], kept
        mixture, thinning = mixture.adapted(proposals, log_weights, move=True), 2 * thinning
    return None


def _visited(log_weights: Array, rng: np.random.Generator) -> Array:
    """The chain starts at a proposal chosen by its weight, which is as good as a draw."""
    at, visited = int(np.argmax(log_weights + rng.gumbel(size=len(log_weights)))), []
    heights = log_weights.tolist()
    for step, reach in enumerate((log_weights + rng.exponential(size=len(heights))).tolist()):
        at = step if reach > heights[at] else at
        visited.append(at)
    return np.array(visited)
