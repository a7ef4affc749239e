"""`optimize` and `laplace`: the mode and curvature on the parameters' own scale, as R's quap has them."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bcm.errors import InputError, listing
from bcm.inference.correction import GOOD_EFFICIENCY, adapted, cheaply_sampled
from bcm.inference.cost import largest_factorised
from bcm.inference.modes.newton import Mode, Objective, climb
from bcm.inference.modes.search import Verdict, judge
from bcm.inference.modes.thrifty import thrifty_modes
from bcm.inference.posterior import Fit, generator
from bcm.inference.quadratic import Quadratic
from bcm.inference.target import CHECKED_POINTS, TargetDensity
from bcm.language.source import SpecError
from bcm.model.binding.bound import Bound
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.evaluation.elements import element_names
from bcm.model.graph.nodes import Parameter
from bcm.model.integration.loadings import Unsuited
from bcm.model.queries.hierarchy import effects_without_a_mode
from bcm.numerics.arrays import Array
from bcm.numerics.weights import efficiency, normalised, resampled

MAX_COORDINATES = 5000  # a chosen budget: the Hessian is then 200 MB
_CHECKED_CELLS = 2e7  # a chosen budget, of about a twentieth of a second
_POOR_SHIFT = 0.5  # in sds. This and the next are chosen, as what is worth a warning
_POOR_EFFICIENCY = 0.05
_NEAR_A_BOUND = 1 / 1000
"""The share of the curve beyond a bound at which a few of the default draws would fall there."""
_ACROSS_A_BOUND = 0.055
"""The share at which the default interval would."""
_ON_A_BOUND = 0.46
"""The share where the mode is within a tenth of an sd of it."""
_SKEWED_SHIFT = 0.25
"""In sds. Near a bound, a mean that is this far off goes with an interval whose end is half an sd off."""
_MOST_CORRECTED_CELLS, _MOST_CORRECTED_MATRIX = 1e6, 300**2
"""Beyond these, a thousand densities take more than a few seconds."""
_FEWEST_CANDIDATES, _CANDIDATES_PER_DRAW = 1000, 10  # chosen budgets


def require_joint_mode(written: Bound, bound: Bound, method: str, not_integrated: str) -> None:
    """Of the rewritten model. `not_integrated` says why effects that would need it are still there."""
    cure = "use --method sample."
    for name, reason in effects_without_a_mode(bound.model).items():
        message = f"{reason.format(bound.model.shown(name))}, so {method} has no useful mode to find"
        hint = f"{cure} It could not be integrated out: {_why_not_nested(written) or not_integrated}."
        raise SpecError(message, bound.model.priors[name].span, hint)
    coordinates = Coordinates(bound)
    if not coordinates.has_fixed_limits:
        raise InputError(f"{method} cannot take a parameter whose bound depends on another", cure)
    if coordinates.size > MAX_COORDINATES:
        raise InputError(f"{method} takes at most {MAX_COORDINATES:,} parameters, not {coordinates.size:,}", cure)


def _why_not_nested(bound: Bound) -> str:
    """Empty under a Gaussian likelihood, where the exact integration has the better reason."""
    from bcm.model.multilevel.recognition import multilevel_form

    try:
        if not any(factor.distribution.gaussian for factor in bound.model.likelihoods):
            multilevel_form(bound)
    except Unsuited as reason:
        return str(reason)
    return ""


def optimize(target: TargetDensity, blank: Fit) -> Fit:
    structures = [parameter for parameter in target.coordinates.parameters if parameter.structure]
    mode, verdict = _own_scale_mode(target, _checked_modes(target, blank), structures)
    return replace(blank, draws=target.coordinates.constrain(mode.point[:, None])[0], **verdict._asdict())


def laplace(target: TargetDensity, blank: Fit) -> Fit:
    coordinates, count = target.coordinates, blank.settings.draws_per_chain
    rng, modes = generator(blank.settings.seed, "laplace"), _checked_modes(target, blank)
    ordered = [parameter for parameter in coordinates.parameters if parameter.is_ordered]
    mode, verdict = _own_scale_mode(target, modes, ordered)
    curve = Quadratic(coordinates, mode, ordered)
    if ordered and (verdict.doubts or curve.share_outside() > _ON_A_BOUND):  # as where a category is empty
        mode, verdict = _own_scale_mode(target, modes, [])
        curve = Quadratic(coordinates, mode, [])
    blank = replace(blank, **verdict._asdict())
    if mode.on_bound.any() or not (drawn := curve.draw(rng, count)):
        return _unconstrained(target, blank, modes[0], rng)
    check = _Check.of(curve, *(drawn if count >= _FEWEST_CANDIDATES else curve.draw(rng, _FEWEST_CANDIDATES) or drawn))
    if check.has_impossible_draws and not (drawn := curve.draw(rng, count, by_density=True)):
        return _unconstrained(target, blank, modes[0], rng)
    names = target.coordinate_names()
    for parameter in curve.ordered:
        names[coordinates.slices[parameter.name]] = element_names(coordinates.bound, parameter.name)
    fit = _with_draws(replace(blank, moments=curve.moments(names)), coordinates, *drawn)
    if fit.doubts:
        return fit
    tolerated = _NEAR_A_BOUND if check.is_skewed else _ACROSS_A_BOUND
    is_cut = check.has_impossible_draws or curve.share_outside() > tolerated
    exact = _from_posterior(fit, coordinates, check, rng) if is_cut else None
    return replace(exact or fit, cautions=fit.cautions + check.cautions(names, is_poor=is_cut and not exact))


def _checked_modes(target: TargetDensity, blank: Fit) -> list[Mode]:
    """With the Jacobian."""
    first, *_ = modes = thrifty_modes(target, blank.settings)
    rng = generator(blank.settings.seed, "check")
    spread = np.minimum(first.curvature.scales, np.where(Objective(target).is_bounded, 1, np.inf))[:, None]
    offsets = spread * rng.standard_normal((len(spread), CHECKED_POINTS)) * np.linspace(0, 1, CHECKED_POINTS)
    target.check_density(first.point[:, None] + offsets)
    return modes


def _own_scale_mode(target: TargetDensity, modes: list[Mode], structures: list[Parameter]) -> tuple[Mode, Verdict]:
    """The mode without the Jacobian of the bounds and of these structures."""
    first, *rivals = modes
    objective = Objective(target, drop_bounds=True, dropped_structures=structures)
    mode = climb(objective, first.point, first.curvature.scales)
    verdict = judge(target, mode, rivals)
    if rivals and target.written.model.hidden:
        from bcm.inference.labels import switching_labels

        at_modes = target.coordinates.constrain(np.column_stack([each.point for each in modes]))[0]
        draws = target.rewritten.recover(at_modes, np.random.default_rng(0))
        verdict = verdict._replace(cautions=(*switching_labels(target.written, draws), *verdict.cautions))
    return mode, verdict


def _with_draws(fit: Fit, coordinates: Coordinates, points: Array, log_proposal: Array) -> Fit:
    draws, log_jacobian = coordinates.constrain(points)
    return replace(fit, draws=draws, log_proposal=log_proposal - log_jacobian)


def _unconstrained(target: TargetDensity, blank: Fit, mode: Mode, rng: np.random.Generator) -> Fit:
    normals = rng.standard_normal((target.coordinates.size, blank.settings.draws_per_chain))
    points = mode.point[:, None] + mode.curvature.root @ normals
    doubts = (*blank.doubts, "no normal curve fits within the bounds, so this one is on the unconstrained scale")
    return _with_draws(replace(blank, doubts=doubts), target.coordinates, points, -np.sum(normals**2, axis=0) / 2)


def _cells(bound: Bound) -> tuple[int, int]:
    """What one density costs: the cells of its factors, and those of its largest matrix."""
    return sum(math.prod(bound.shape(expr.dims)) for expr in bound.model.expressions), largest_factorised(bound)


class _Check(NamedTuple):
    """Weighting draws by posterior over proposal shows how far the true means lie from the approximation's."""

    points: Array
    log_weights: Array
    shifts: Array
    """Of each coordinate's mean from that of the draws, in sds."""
    skews: Array
    """The same from the mode."""

    @classmethod
    def of(cls, curve: Quadratic, points: Array, log_proposal: Array) -> "_Check":
        count = int(np.clip(_CHECKED_CELLS / sum(_cells(curve.coordinates.bound)), 100, 4000))  # chosen limits
        points = points[:, :count]
        log_weights = curve.coordinates.log_density(points) - log_proposal[:count]
        values = curve.own_scale(points)
        with np.errstate(all="ignore"):
            means, sds = values @ normalised(log_weights), values.std(axis=1)
            shifts, skews = (np.abs(means - each) / sds for each in (values.mean(axis=1), curve.centre[:, 0]))
        return cls(points, log_weights, shifts, skews)

    @property
    def has_impossible_draws(self) -> bool:
        return bool(np.isneginf(self.log_weights).any())

    @property
    def is_skewed(self) -> bool:
        return self.skews.max() > _SKEWED_SHIFT or efficiency(self.log_weights) < GOOD_EFFICIENCY

    def cautions(self, names: list[str], is_poor: bool) -> tuple[str, ...]:
        share = efficiency(self.log_weights)
        shifted = self.shifts > _POOR_SHIFT + 2 / math.sqrt(max(share * len(self.log_weights), 1))
        if not (is_poor or shifted.any()) and share > _POOR_EFFICIENCY:
            return ()
        worst = list(dict.fromkeys(np.array(names)[shifted].tolist()))
        where = f", most of all for {listing(worst)}" if worst else ""
        return (f"the quadratic approximation is poor{where}. Use --method sample for the exact posterior",)


def _from_posterior(fit: Fit, coordinates: Coordinates, check: _Check, rng: np.random.Generator) -> Fit | None:
    """The fit with draws of the posterior itself, if they come cheap: by importance resampling, or else by NUTS."""
    count, (cells, matrix) = fit.draw_count, _cells(coordinates.bound)
    if cells > _MOST_CORRECTED_CELLS or matrix > _MOST_CORRECTED_MATRIX:
        return None
    candidates = max(_FEWEST_CANDIDATES, min(int(_CHECKED_CELLS / (cells + 10 * matrix)), _CANDIDATES_PER_DRAW * count))
    if weighted := adapted(coordinates, check.points, check.log_weights, rng, candidates):
        points, log_weights = weighted
        points = points[:, rng.permutation(resampled(normalised(log_weights), count, rng.random()))]
    elif sampled := cheaply_sampled(fit, coordinates, max(1000, math.ceil(count / 4))):  # at least Stan's default
        points = coordinates.unconstrain(sampled.draws)[:, rng.permutation(sampled.draw_count)[:count]]
    else:
        return None
    assert fit.moments
    distinct, repeats = np.unique(points, axis=1, return_inverse=True)
    fit = replace(fit, moments=fit.moments._replace(gives_intervals=False))
    return _with_draws(fit, coordinates, points, coordinates.log_density(distinct)[repeats])
