"""Drawing from several modes in their right proportions, where NUTS stays in the one that it starts in.

Independence Metropolis proposes from a mixture around the modes. Where the posterior has more mass than the mixture
allows for, the mixture is given another component (as in Raftery and Bao 2010).
The sizes and shares of proposals are chosen. They affect how often one is accepted, and not what is drawn from.
"""

import math

import numpy as np

from bcm.inference.cost import CostedDensity
from bcm.numerics.arrays import Array
from bcm.numerics.linear_algebra import square_root_of
from bcm.numerics.special import log_sum_exp
from bcm.numerics.student_mixture import StudentMixture
from bcm.numerics.weights import efficiency

_MOST_ROUNDS, _ROUND_WORK, _MOST_WORK = 12, 4e7, 4e9  # chosen budgets, as are the next two
_NEW_COMPONENTS = 3
_FEWEST_RIPPLES = 4
_FAIR_WEIGHT = math.log(8)  # chosen: a chain stays some eight steps at such a point
_FAIR_EXCESS = 0.002
"""The share of the posterior that may have a greater weight than that, relative to the mean."""
_STEPS_PER_EFFECTIVE_DRAW, _MOST_THINNING = 5, 60  # chosen, and the draws' ESS is checked afterwards
_MOST_COORDINATES = 60  # a chosen budget: in more, few proposals are accepted


@np.errstate(all="ignore")
def jump(
    density: CostedDensity, mixture: StudentMixture, known: Array, count: int, rng: np.random.Generator
) -> Array | None:
    """`count` points, as columns. `known` ones, from NUTS, show mass that the mixture misses. None if it cannot fit."""
    if density.size > _MOST_COORDINATES:
        return None
    mixture = _with_a_wide_part(mixture)
    known = known[:, np.isfinite(known).all(axis=0)]
    known = known[:, :: 1 + known.shape[1] // 2000]
    known_heights, batch = density.log_density(known), density.affordable(_ROUND_WORK, 1000, 5000)
    for remaining in reversed(range(_MOST_ROUNDS)):
        points, log_weights = mixture.weighed(density.log_density, batch, rng)
        log_mean = log_sum_exp(log_weights) - math.log(batch)
        log_weights, known_weights = log_weights - log_mean, known_heights - mixture.log_density(known) - log_mean
        excess = max(
            np.exp(log_weights[log_weights > _FAIR_WEIGHT]).sum() / batch, (known_weights > _FAIR_WEIGHT).mean()
        )
        if not (remaining and excess > _FAIR_EXCESS):
            break
        pool = np.hstack([known, points[:, log_weights > -3]])
        mixture = _grown(mixture, pool, np.concatenate([known_weights, log_weights[log_weights > -3]]))
        mixture = mixture.adapted(*mixture.weighed(density.log_density, batch, rng), move=True)
    thinning = np.divide(_STEPS_PER_EFFECTIVE_DRAW, efficiency(log_weights))
    if not thinning <= min(_MOST_THINNING, _MOST_WORK / density.cost / count):
        return None
    # A chain stays at a point for about as many steps as its weight.
    if (known_weights > math.log(20 * thinning)).sum() > _FAIR_EXCESS * len(known_weights):
        return None
    return _metropolis(density, mixture, count, math.ceil(thinning), rng)


def _with_a_wide_part(mixture: StudentMixture) -> StudentMixture:
    """Many lesser modes are ripples on a plateau, so one more component covers them all and what lies between."""
    centres, roots = mixture.centres[1:], mixture.roots[1:]
    if len(centres) < _FEWEST_RIPPLES:
        return mixture
    spread = np.hstack([(centres - centres.mean(axis=0)).T, *roots]) / math.sqrt(len(centres))
    return StudentMixture.around(
        np.vstack([mixture.centres, centres.mean(axis=0)]),
        np.concatenate([mixture.roots, [square_root_of(spread)]]),
        np.append(mixture.shares.sum(axis=1), 0.2),
    )


def _grown(mixture: StudentMixture, pool: Array, log_weights: Array) -> StudentMixture:
    """With components at the points of greatest weight, each shaped like its nearest neighbours."""
    centres, roots, masses = list(mixture.centres), list(mixture.roots), list(mixture.shares.sum(axis=1))
    for _ in range(_NEW_COMPONENTS):
        centre = pool[:, [np.argmax(log_weights)]]
        metric = mixture.roots[mixture.log_claims(centre).argmax()]
        whitened = np.linalg.solve(metric, pool - centre)
        nearest = np.argsort((whitened**2).sum(axis=0))[: 20 * len(pool)]
        spread = whitened[:, nearest] @ whitened[:, nearest].T / len(nearest) + 1e-4 * np.eye(len(pool))
        values, vectors = np.linalg.eigh(spread)
        centres.append(centre[:, 0])
        roots.append(metric @ (vectors * np.sqrt(np.abs(values))))
        masses.append(0.05)
        log_weights[nearest] = -np.inf
    return StudentMixture.around(np.array(centres), np.array(roots), np.array(masses))


def _metropolis(
    density: CostedDensity, mixture: StudentMixture, count: int, thinning: int, rng: np.random.Generator
) -> Array:
    kept, point, weight = list[Array](), mixture.centres[0], -math.inf
    while len(kept) < count + 20:  # the first few are warm-up
        proposals, weights = mixture.weighed(density.log_density, 250 * thinning, rng)
        luck = rng.exponential(size=len(weights))
        for step, (proposed, allowance) in enumerate(zip(weights.tolist(), luck.tolist(), strict=True), start=1):
            if proposed + allowance > weight:
                point, weight = proposals[:, step - 1], proposed
            if not step % thinning:
                kept.append(point.copy())
    return np.array(kept[-count:]).T
