"""Starts for a regression with heavy tails, whose modes each follow some of the rows and give up on the others.

Outliers with leverage hide such a mode from any search that begins with all the rows. So lines are put through a few
random rows, and refitted to the half that they fit best (Rousseeuw and Van Driessen 2006).
"""

from collections.abc import Iterator

import numpy as np

from bcm.inference.modes.concavity import Role
from bcm.inference.modes.screening import Screen
from bcm.model.evaluation.evaluate import Evaluator
from bcm.numerics.arrays import Array

_MOST_COEFFICIENTS = 25  # chosen budgets, as are the next
_SUBSETS_PER_COEFFICIENT, _REFITTED = 30, 25
_RIDGE = 1e-9
"""Coefficients that the rows say nothing of stay where they were."""
_SCALE_SHIFTS = (0, -1, -2, -4)  # of a log scale: chosen, since a fit to half the rows is a closer one
_SAME_IN_SDS = 4  # chosen: a start so near would lead back to the known mode


def fitted_to_subsets(screen: Screen, base: Array, sds: Array) -> Iterator[tuple[Array, Array]]:
    """For each such likelihood, points away from `base`, and their heights."""
    coordinates, model = screen.coordinates, screen.coordinates.bound.model
    for factor in model.likelihoods:
        if not (factor.distribution.location_scale and len(factor.dims) == 1 and factor.value.is_data):
            continue
        location, scale = (factor.arguments[at] for at in factor.distribution.location_scale)
        in_location, in_scale = (coordinates.mask(model.parameters_of(expr)) for expr in (location, scale))
        varied = screen.varied[(in_location & (screen.roles == Role.TAILED))[screen.varied]][:_MOST_COEFFICIENTS]
        if factor.distribution.is_normal or not len(varied):
            continue
        axes = np.zeros((len(varied), len(base)))
        axes[np.arange(len(varied)), varied] = sds[varied]
        evaluate = Evaluator(coordinates.bound, coordinates.constrain(np.vstack([base, base + axes]).T)[0])
        evaluate = evaluate.at(screen.density.rows) if factor in screen.density.thinned else evaluate
        residuals = np.nan_to_num(evaluate(factor.value) - evaluate(location))
        points = base + _steps(residuals[:, :1] - residuals[:, 1:], residuals[:, 0], screen.rng) @ axes
        points = points[(np.abs(points - base) > _SAME_IN_SDS * sds).any(axis=1)]
        if len(points):
            trials = np.concatenate([points + shift * (in_scale & ~in_location) for shift in _SCALE_SHIFTS])
            heights = screen.density.log_density(trials.T).reshape(-1, len(points))
            yield trials[heights.argmax(axis=0) * len(points) + np.arange(len(points))], heights.max(axis=0)


def _steps(design: Array, residuals: Array, rng: np.random.Generator) -> Array:
    """Rows of coefficients, each of which fits half of the residuals well."""
    count, width = design.shape
    half, ridge = min(count, (count + width + 1) // 2), (_RIDGE * np.sum(design**2) / count + 1e-300) * np.eye(width)

    def least_squares(rows: Array) -> Array:
        turned = design[rows].swapaxes(1, 2)
        return np.linalg.solve(turned @ design[rows] + ridge, turned @ residuals[rows, None])[..., 0]

    steps = least_squares(rng.integers(count, size=(_SUBSETS_PER_COEFFICIENT * width, width)))
    for _ in range(2):
        misfits = np.abs(residuals - steps @ design.T)
        best = np.argsort(np.partition(misfits, half - 1)[:, half - 1])[:_REFITTED]
        steps = least_squares(np.argpartition(misfits[best], half - 1)[:, :half])
    return steps
