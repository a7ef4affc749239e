"""The weights that turn a quadratic approximation's draws into the posterior's."""

from dataclasses import replace

import numpy as np

from bcm.inference.correction import GOOD_EFFICIENCY, LEAST_EFFICIENCY, adapted, cheaply_sampled
from bcm.inference.cost import largest_factorised
from bcm.inference.posterior import Fit, generator
from bcm.model.evaluation.batches import affordable_groups
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.evaluation.density import log_density
from bcm.numerics.arrays import Array
from bcm.numerics.weights import LEVEL_RANGE, efficiency, k_threshold, smoothed_weights
from bcm.rewrites import rewrite

_FEWEST_DRAWS = 500
"""Of a fit whose density factorises a large matrix."""


def toward_posterior(fit: Fit) -> tuple[Fit, Array, bool]:
    """Draws, the log weights that make them the posterior's, and False if there are none that can.

    Where the approximation's own weights are uneven, its draws are replaced: by those of a Student-t on the
    unconstrained scale that is moved to the weighted mean and covariance, or else by NUTS's if they come cheap.
    """
    if fit.is_nested:
        return _from_nested(fit)
    if fit.settings.method != "laplace" or fit.log_proposal is None:
        return fit, np.zeros(fit.draw_count), fit.settings.method != "laplace"
    rewritten = rewrite(fit.bound, "laplace", fit.settings.literal)
    bound, coordinates = rewritten.bound, Coordinates(rewritten.bound)
    count = min(fit.draw_count, max(_FEWEST_DRAWS, affordable_groups(largest_factorised(bound))))
    draws = {parameter.name: fit.draws[parameter.name][..., :count] for parameter in coordinates.parameters}
    own = log_density(bound, draws) - fit.log_proposal[:count]
    rng = generator(fit.settings.seed, "reweighting")
    if count < fit.draw_count:
        fit = replace(fit, draws=rewritten.recover(draws, rng))
    if efficiency(own) > GOOD_EFFICIENCY:
        return fit, own * (np.ptp(own) > LEVEL_RANGE), True
    if weighted := adapted(coordinates, coordinates.unconstrain(draws), own, rng, count):
        points, ratios = weighted
        moved = rewritten.recover(coordinates.constrain(points)[0], rng)
        return replace(fit, draws=moved, log_proposal=None), ratios, True
    if sampled := cheaply_sampled(fit, coordinates):
        return sampled, np.zeros(sampled.draw_count), True
    if efficiency(own) > LEAST_EFFICIENCY and smoothed_weights(own[None], 1.0)[1][0] < k_threshold(count):
        return fit, own, True
    return fit, np.zeros(count), False


def _from_nested(fit: Fit) -> tuple[Fit, Array, bool]:
    """Leaving a row out tests the tails of its level's effect, so a normal curve for that will not do."""
    from bcm.inference.multilevel.nesting.fitting import from_posterior
    from bcm.model.multilevel.recognition import multilevel_form

    form = multilevel_form(fit.bound)
    exact = fit if fit.sampler or form.likelihood.is_gaussian else from_posterior(fit, form)
    return exact or fit, np.zeros(fit.draw_count), exact is not None
