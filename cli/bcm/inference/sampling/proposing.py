"""Sampling the few parameters that a Kalman filter leaves, by independence Metropolis.

NUTS runs the filter some five times for each draw, and backward too. Proposals that do not depend on each other
can all go through it at once.
"""

import math
from dataclasses import replace

import numpy as np

from bcm.inference.cost import CostedDensity
from bcm.inference.posterior import Fit, generator
from bcm.inference.sampling.diagnosis import diagnose
from bcm.inference.sampling.terrain import Terrain
from bcm.inference.target import open_target
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.queries.hierarchy import pooled_priors
from bcm.numerics.arrays import Array
from bcm.numerics.student_mixture import StudentMixture
from bcm.numerics.weights import efficiency
from bcm.rewrites import Rewritten

_MOST_COORDINATES = 20  # chosen: in more, few proposals are accepted
_TRIAL, _MOST_ROUNDS, _GOOD_EFFICIENCY, _LEAST_EFFICIENCY = 1000, 5, 0.8, 0.1  # chosen, and the ESS is checked
_STEPS_PER_DRAW = 1.5
"""Over the efficiency of the weights. Measured: the ESS is then over half of the draws."""
_CHUNK_CELLS = 2**26
"""A chosen budget of memory. It is large, since each step of the filter costs as much for few draws as for many."""


def sample_by_proposals(blank: Fit, rewritten: Rewritten) -> Fit | None:
    """None unless the posterior has one mode, and the draws pass every check."""
    settings, density = blank.settings, _InLargeChunks(Coordinates(rewritten.bound))
    if density.size > _MOST_COORDINATES or pooled_priors(rewritten.bound.model) or rewritten.did("non-centring"):
        return None
    rng, count = generator(settings.seed, "sample"), settings.chain_count * settings.draws_per_chain
    with open_target(rewritten, settings.engine, blank.bound) as target, np.errstate(all="ignore"):
        terrain = Terrain(target, settings)
        if terrain.modes[1:] or terrain.modes[0].is_flat or not terrain.survey.listable:
            return None
        mixture, share = _adapted(density, terrain.survey.masses.mixture, rng)
        if not share > _LEAST_EFFICIENCY:
            return None
        points, visited = _chain(density, mixture, count, math.ceil(_STEPS_PER_DRAW / share), rng)
        target.check_density(points[:, :: -1 - count // 10])
    draws = rewritten.recover(density.coordinates.constrain(points)[0], rng)
    diagnosis = diagnose(blank.bound, draws, settings.chain_count)
    done = f"{count:,} draws by independence Metropolis: {diagnosis.summary()}"
    history = (*rewritten.applied(), done)
    fit = replace(blank, draws=draws, program=target.code, engine=target.session.version, history=history)
    sampler = {"proposal": visited.reshape(settings.chain_count, -1)}
    return replace(fit, convergence=diagnosis.by_element(), sampler=sampler) if diagnosis.is_clean else None


class _InLargeChunks(CostedDensity):
    def log_density(self, points: Array) -> Array:
        chunks = np.array_split(points, math.ceil(points.shape[1] / self.affordable(_CHUNK_CELLS, 8, 4096)), axis=1)
        return np.concatenate([self.coordinates.log_density(chunk) for chunk in chunks])


def _adapted(density: CostedDensity, mixture: StudentMixture, rng: np.random.Generator) -> tuple[StudentMixture, float]:
    """With the efficiency of its weights before the last improvement."""
    for _ in range(_MOST_ROUNDS):
        points, log_weights = mixture.weighed(density.log_density, _TRIAL, rng)
        mixture, share = mixture.adapted(points, log_weights, move=True), float(efficiency(log_weights))
        if share > _GOOD_EFFICIENCY:
            break
    return mixture, share


def _chain(
    density: CostedDensity, mixture: StudentMixture, count: int, thinning: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The points, and which proposal each is. It starts at a proposal chosen by weight, which is as good as a draw."""
    proposals, log_weights = mixture.weighed(density.log_density, count * thinning, rng)
    at, visited = int(np.argmax(log_weights + rng.gumbel(size=len(log_weights)))), []
    for step, reach in enumerate(log_weights + rng.exponential(size=len(log_weights))):
        at = step if reach > log_weights[at] else at
        visited.append(at)
    kept = np.array(visited[thinning - 1 :: thinning])
    return proposals[:, kept], kept
