"""`optimize` and `laplace`: the mode and curvature on the parameters' own scale, as R's quap has them."""

import math
from dataclasses import replace

import numpy as np

from bcm.errors import InputError, listing
from bcm.inference.fit import Fit, Moments, generator
from bcm.inference.modes import Verdict, judge
from bcm.inference.newton import Mode, Objective, climb
from bcm.inference.target import CHECKED_POINTS, Target
from bcm.inference.thrifty import thrifty_modes
from bcm.language.source import SpecError
from bcm.model.arguments import Array
from bcm.model.batches import largest_matrix
from bcm.model.binding import Bound
from bcm.model.coordinates import Coordinates, from_interval, to_interval
from bcm.model.hierarchy import effects_without_a_mode
from bcm.model.notation import shown_name

MAX_COORDINATES = 5000
_REJECTION_ROUNDS = 200
_CHECKED_CELLS = 2e7
_POOR_SHIFT = 0.5
_POOR_EFFICIENCY = 0.05


def require_joint_mode(bound: Bound, method: str, not_integrated: str) -> None:
    """`not_integrated` says why effects that would need it are still there."""
    cure = "use --method sample."
    for name, reason in effects_without_a_mode(bound.model).items():
        message = f"{reason.format(shown_name(name))}, so {method} has no useful mode to find"
        hint = f"{cure} It could not be integrated out: {not_integrated}."
        raise SpecError(message, bound.model.priors[name].span, hint)
    coordinates = Coordinates(bound)
    if not coordinates.has_fixed_limits:
        raise InputError(f"{method} cannot take a parameter whose bound depends on another", cure)
    if coordinates.size > MAX_COORDINATES:
        raise InputError(f"{method} takes at most {MAX_COORDINATES:,} parameters, not {coordinates.size:,}", cure)


def optimize(target: Target, blank: Fit) -> Fit:
    mode, _, verdict = _own_scale_mode(target, blank, drop_structures=True)
    return replace(blank, draws=target.coordinates.constrain(mode.point[:, None])[0], **verdict._asdict())


def laplace(target: Target, blank: Fit) -> Fit:
    mode, unconstrained_mode, (doubts, cautions) = _own_scale_mode(target, blank, drop_structures=False)
    coordinates, count = target.coordinates, blank.settings.draws_per_chain
    rng = generator(blank.settings.seed, "laplace")
    limits = coordinates.fixed_limits
    centre, log_slopes = to_interval(mode.point[:, None], *limits)
    # At a mode the gradient is 0, so the curvature changes scale by the slopes alone.
    slopes = np.exp(log_slopes) * np.where(np.isfinite(limits[1]) & ~np.isfinite(limits[0]), -1, 1)
    root = slopes * mode.curvature.root
    drawn = None if mode.on_bound.any() else _draw_inside(centre, root, limits, rng, count)
    moments = None
    if drawn:
        points, normals = drawn
        log_proposal = to_interval(points, *limits)[1].sum(axis=0) - np.sum(normals**2, axis=0) / 2
        moments = _moments(target, centre[:, 0], root)
    else:
        normals = rng.standard_normal((coordinates.size, count))
        points = unconstrained_mode.point[:, None] + unconstrained_mode.curvature.root @ normals
        log_proposal = -np.sum(normals**2, axis=0) / 2
        doubts += ("no normal curve fits within the bounds, so this one is on the unconstrained scale",)
    draws, log_jacobian = coordinates.constrain(points)
    if not doubts:
        cautions += _importance_check(target, points, log_proposal)
    return replace(
        blank,
        draws=draws,
        moments=moments,
        log_proposal=log_proposal - log_jacobian,
        doubts=doubts,
        cautions=cautions,
    )


def _own_scale_mode(target: Target, blank: Fit, drop_structures: bool) -> tuple[Mode, Mode, Verdict]:
    """The mode without the Jacobian, the one with it from which that was reached, and the verdict."""
    first, *rivals = thrifty_modes(target, blank.settings)
    rng = generator(blank.settings.seed, "check")
    spread = np.minimum(first.curvature.scales, np.where(Objective(target).is_bounded, 1, np.inf))[:, None]
    offsets = spread * rng.standard_normal((len(spread), CHECKED_POINTS)) * np.linspace(0, 1, CHECKED_POINTS)
    target.check_density(first.point[:, None] + offsets)
    mode = climb(Objective(target, True, drop_structures), first.point, first.curvature.scales)
    return mode, first, judge(target, mode, rivals)


def _draw_inside(
    centre: Array, root: Array, limits: tuple[Array, Array], rng: np.random.Generator, count: int
) -> tuple[Array, Array] | None:
    """Unconstrained points of draws inside the limits, and the normals that made them; None if too few are."""
    kept_points, kept_normals, found = [], [], 0
    for _ in range(_REJECTION_ROUNDS):
        normals = rng.standard_normal((len(centre), max(count, 100)))
        points = from_interval(centre + root @ normals, *limits)
        inside = np.isfinite(points).all(axis=0)
        kept_points.append(points[:, inside])
        kept_normals.append(normals[:, inside])
        if (found := found + int(inside.sum())) >= count:
            return np.hstack(kept_points)[:, :count], np.hstack(kept_normals)[:, :count]
    return None


def _moments(target: Target, centre: Array, root: Array) -> Moments:
    """Of the elements that are coordinates themselves, which those of a structure are not."""
    own = np.ones(len(centre), dtype=bool)
    for parameter in target.coordinates.parameters:
        own[target.coordinates.slices[parameter.name]] = parameter.structure is None
    return Moments(np.array(target.coordinate_names())[own].tolist(), centre[own], root[own] @ root[own].T)


def _importance_check(target: Target, points: Array, log_proposal: Array) -> tuple[str, ...]:
    """Weighting draws by posterior over proposal shows how far the true means lie from the approximation's."""
    bound = target.coordinates.bound
    cells = sum(math.prod(bound.shape(expr.dims)) for factor in bound.model.factors for expr in factor.expressions)
    cells += largest_matrix(bound, [expr for factor in bound.model.factors for expr in factor.expressions])
    count = int(np.clip(_CHECKED_CELLS / cells, 100, 2000))
    points = points[:, :count]
    if points.shape[1] < 100:
        return ()
    log_weights = target.coordinates.log_density(points) - log_proposal[:count]
    weights = np.exp(log_weights - np.max(log_weights, initial=-1e300))
    weights /= max(weights.sum(), 1e-300)
    effective = 1 / max(np.sum(weights**2), 1e-300) if weights.any() else 0.0
    values = to_interval(points, *target.coordinates.fixed_limits)[0]
    shifts = np.abs(values @ weights - values.mean(axis=1)) / values.std(axis=1)
    shifted = shifts > _POOR_SHIFT + 2 / math.sqrt(max(effective, 1))
    if not shifted.any() and effective > _POOR_EFFICIENCY * len(weights):
        return ()
    names = list(dict.fromkeys(np.array(target.coordinate_names())[shifted].tolist()))
    where = f", most of all for {listing(names)}" if names else ""
    return (f"the quadratic approximation is poor{where}. Use --method sample for the exact posterior",)
