"""The posteriors of further small data sets, by importance sampling from the shape of a first one's."""

from typing import NamedTuple

import numpy as np

from bcm.inference.correction import adapted
from bcm.inference.modes.concavity import Role, parameter_roles
from bcm.inference.posterior import Fit
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.graph.expressions import ROWS
from bcm.model.queries.hierarchy import pooled_priors, scaled_by_hand
from bcm.numerics.arrays import Array
from bcm.numerics.student_mixture import StudentMixture
from bcm.numerics.weights import normalised, resampled

_MOST_ROWS, _MOST_COORDINATES = 2000, 15
"""Measured: beyond these a whole fit is as quick."""
_FIRST_DRAWS = 400  # a chosen budget, to find where the posterior has moved


class WarmStart(NamedTuple):
    root: Array
    """Of the first posterior's covariance, on the unconstrained scale."""
    draw_count: int

    @classmethod
    def after(cls, fit: Fit) -> "WarmStart | None":
        """Only for a sound fit by the default sampler, of a linear model that has no funnel."""
        bound, settings, coordinates = fit.bound, fit.settings, Coordinates(fit.bound)
        is_default = (settings.method, settings.engine, settings.sampler) == ("sample", "embedded", "auto")
        if not is_default or settings.literal or fit.doubts or bound.model.hidden or bound.before_imputing:
            return None
        if bound.size(ROWS) > _MOST_ROWS or coordinates.size > _MOST_COORDINATES:
            return None
        if pooled_priors(bound.model) or scaled_by_hand(bound.model) or Role.BENT in parameter_roles(bound).values():
            return None
        covariance = np.atleast_2d(np.cov(coordinates.unconstrain(fit.draws)))
        return cls(np.linalg.cholesky(covariance), fit.draw_count)

    @np.errstate(all="ignore")
    def draws(self, near: Evaluator, rng: np.random.Generator) -> Draws | None:
        """Given the data of `near`, whose one draw is near the posterior. None unless half are effective."""
        coordinates = Coordinates(near.bound)
        centre = coordinates.unconstrain(near.draws).T
        if centre.size != len(self.root) or not np.isfinite(centre).all():
            return None
        # The posterior lies about one of its own sds from the truth, which doubles the variance to be covered.
        first = StudentMixture.around(centre, np.sqrt(2) * self.root[None], np.ones(1))
        found = adapted(coordinates, *first.weighed(coordinates.log_density, _FIRST_DRAWS, rng), rng, self.draw_count)
        if not found:
            return None
        points, log_weights = found
        return coordinates.constrain(points[:, resampled(normalised(log_weights), self.draw_count, rng.random())])[0]
