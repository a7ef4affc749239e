"""Importance sampling from Student-t distributions around the modes: Z = E_q[p / q]."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bcm.inference.evidence.integrand import FAIR_ERROR, FINE_ERROR, Evidence, Integrand, rarely_inside
from bcm.inference.modes.newton import Mode
from bcm.model.evaluation.evaluate import Draws
from bcm.numerics.arrays import Array
from bcm.numerics.special import log_sum_exp
from bcm.numerics.student_mixture import StudentMixture
from bcm.numerics.weights import efficiency, log_mean, tail_index
from bcm.progress import progress_bar

METHOD = "importance sampling"
BAD_WEIGHTS = "the importance weights have a heavy tail, so the stated error is too small"
_CHEAP_WORK, _MOST_WORK, _BATCH_WORK = 6e7, 5e9, 2e7  # in cells. These and the next are chosen budgets
_FEWEST_DRAWS, _MOST_DRAWS = 300, 2_000_000
_LEAST_EFFICIENCY = 0.03  # chosen: about 100 effective draws in the largest trial
_CONTROLLABLE_ERROR = 0.1  # chosen: on noisier weights the regression could make the mean negative
_HEAVY_TAIL = 0.45
"""Weights have no variance once the index of their tail reaches 0.5."""


class _Trial(NamedTuple):
    proposal: StudentMixture
    points: Array
    log_weights: Array
    controls: Array
    """Ratios of the proposal's parts to the whole, less the mean that they are known to have."""

    @property
    def error(self) -> float:
        return _controlled_mean(self.log_weights, self.controls)[1]


def _controlled_mean(log_weights: Array, controls: Array) -> tuple[float, float]:
    """`log_mean`, less the noise that the controls explain (Owen and Zhou 2000). For a normal that is nearly all."""
    log, error = log_mean(log_weights)
    if error > _CONTROLLABLE_ERROR:
        return log, error
    weights = np.exp(log_weights - log)
    slopes = np.linalg.lstsq((controls - controls.mean(axis=1, keepdims=True)).T, weights)[0]
    rest = weights - slopes @ controls
    return log + math.log(rest.mean()), float(rest.std() / rest.mean() / math.sqrt(len(rest)))


def importance_sample(
    integrand: Integrand, modes: Sequence[Mode], known: Array | None, rng: np.random.Generator
) -> Evidence:
    """`known` holds points drawn from the posterior, if there are any, to show mass that the proposal misses."""

    def trial(proposal: StudentMixture, count: int) -> _Trial:
        points = proposal.draw(count, rng)
        by_tail = log_sum_exp(proposal.log_parts(points), axis=0)
        log_proposal = log_sum_exp(by_tail, axis=0)
        controls = np.exp(by_tail - log_proposal) - proposal.shares.sum(axis=0)[:, None]
        return _Trial(proposal, points, integrand.log_density(points) - log_proposal, controls[1:])

    log_masses = np.array([mode.log_density + mode.curvature.log_volume for mode in modes])
    centres, roots = np.array([mode.point for mode in modes]), np.array([mode.curvature.root for mode in modes])
    count = integrand.affordable(_BATCH_WORK, _FEWEST_DRAWS, 4000)  # a chosen budget
    best = trial(StudentMixture.around(centres, roots, np.exp(log_masses - log_masses.max())), count)
    for move in (True, False, True, True):
        if FAIR_ERROR / 2 < best.error < math.inf:
            adapted = trial(best.proposal.adapted(best.points, best.log_weights, move), count)
            best = min(best, adapted, key=lambda each: each.error)

    is_uneven = efficiency(best.log_weights) < _LEAST_EFFICIENCY
    # The estimate is from fresh draws, since the best trial was chosen partly for its luck.
    log_weights, inside, controls = np.empty(0), np.empty(0, dtype=bool), best.controls[:, :0]
    cheap, most = (integrand.affordable(work, count, _MOST_DRAWS // len(modes)) for work in (_CHEAP_WORK, _MOST_WORK))
    with progress_bar("Weighing the evidence") as progress:
        while True:
            count = int(np.clip(len(log_weights), count, max(count, 4e6 / integrand.size)))  # 32 MB, a chosen budget
            _, points, more, more_controls = trial(best.proposal, count)
            within = integrand.inside(integrand.draws(points, rng)) if integrand.inside else np.ones(count, dtype=bool)
            log_weights, inside = np.append(log_weights, more), np.append(inside, within)
            controls = np.hstack([controls, more_controls])
            log, error = _controlled_mean(np.where(inside, log_weights, -np.inf), controls)
            goal = FINE_ERROR if len(inside) < cheap else FAIR_ERROR
            if error <= goal or len(inside) >= most or is_uneven:
                break
            progress(max((goal / error) ** 2, len(inside) / most))

    doubts = rarely_inside(int(inside.sum()))
    if not inside.any():
        log = log_mean(log_weights)[0] - math.log(len(inside))
    if is_uneven or not tail_index(log_weights) < _HEAVY_TAIL:
        doubts += (BAD_WEIGHTS,)
    elif known is not None:
        unseen = integrand.log_density(known) - best.proposal.log_density(known) > log_weights.max() + 0.5  # chosen
        doubts += (BAD_WEIGHTS,) * bool(unseen.sum() > 1)

    def posterior() -> tuple[Draws, Array]:
        _, points, log_weights, _ = trial(best.proposal, integrand.affordable(5 * _BATCH_WORK, 1000, 200_000))  # chosen
        held = log_weights > log_weights.max() - 20  # chosen: the rest weigh under 2e-9 of the heaviest
        return integrand.draws(points[:, held], rng), np.exp(log_weights[held] - log_weights.max())

    return Evidence(log, error, METHOD, doubts, posterior)
