"""Gaussian processes at new points, given their values at the fitted ones."""

from collections.abc import Collection, Sequence

import numpy as np

from bcm.inference.posterior import Fit, generator
from bcm.language.source import SpecError
from bcm.model.binding.bound import Bound
from bcm.model.binding.new_rows import NewRows
from bcm.model.evaluation.batches import affordable_groups, in_groups
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.graph.expressions import ROWS, Codes, Expr, PerLevel, Ref
from bcm.model.graph.model import Model
from bcm.model.integration.effects import Integration, integrations
from bcm.model.integration.missing_cells import settle_missing
from bcm.model.queries.gaussian_processes import Process, covariance_between, is_spatial
from bcm.model.queries.predictors import Predictors
from bcm.numerics.arrays import Array
from bcm.numerics.linear_algebra import forgiving_cholesky, multiply, solve_lower

MOST_JOINT_POINTS = 1000
"""More are each drawn by themselves, which gives the same intervals. A chosen budget for one factorisation."""


def integration_of(bound: Bound, name: str) -> Integration | None:
    """The one that takes out the process of this name, or the processes of this outcome."""
    settled = settle_missing(bound)
    found, _ = integrations(settled.bound if settled else bound, "sample")
    return next((each for each in found if name in (*each.effects, each.factor.name)), None)


def sites_by_coordinates(model: Model, needs: Sequence[Expr], given: Collection[str]) -> dict[str, list[Expr]]:
    """The indexes of processes whose coordinates are given in their place, each with those coordinates by row."""
    predictors, found = Predictors(model, needs, per_level=True), {}
    for process in predictors.processes:
        by_level = [each for each in model.reach(process.coordinates) if isinstance(each, PerLevel)]
        index = by_level[0].operands[1] if by_level else None
        if isinstance(index, Codes) and isinstance(site := index.operands[0], Ref):
            coordinates = [each.operands[0] for each in by_level]
            is_placed = any(predictors.is_among(name, given) for name in Predictors(model, coordinates).used)
            if is_placed and not predictors.is_among(site.name, given):
                found[site.name] = coordinates
    return found


def new_sites(fitted: Bound, site: str, rows: NewRows, coordinates: Sequence[Expr]) -> Array:
    """A label for each place, which no fitted site has."""
    known = fitted.value(fitted.model.ref(site))
    numbers = np.unique([rows.value(each) for each in coordinates], axis=1, return_inverse=True)[1].ravel()
    return np.char.add("`new ", numbers.astype(str)) if known.dtype.kind == "U" else np.nanmax(known) + 1.0 + numbers


def require_no_distances(model: Model, predictors: Predictors) -> None:
    """Distances among new rows alone would ignore what the fitted points say of them."""
    for expr in model.reach(predictors.roots, stop=lambda expr: ROWS not in expr.dims):
        if expr.dims == (ROWS, ROWS) and is_spatial(model, expr):
            hint = "write the process as k ~ multi_normal(0, SIGMA), which bcm non-centres by itself."
            raise SpecError("this relates the fitted rows to each other, and says nothing of new ones", expr.span, hint)


class Kriging:
    """Draws processes at up to `count` new points. Other quantities must be computed from its `draws`."""

    def __init__(self, fit: Fit, fitted: Bound, processes: Sequence[Process], count: int) -> None:
        """`fitted` is the graph that was fitted, of which the fit may now hold a variant."""
        self.bound, self.draws, self.seed = fit.bound, dict(fit.draws), fit.settings.seed
        self.groupings: dict[str, tuple[list[str], int]] = {}
        for process in processes:
            name, size = process.line.name, fit.bound.size(process.dim)
            joint = min(count, MOST_JOINT_POINTS)
            groups = affordable_groups(size**2, count * size * (size + 100) + joint**2 * (size + joint + 100))
            shared = sorted(fit.bound.model.parameters_of(process.covariance))
            # The fitted values are drawn again in the same groups, so that both steps assume one covariance.
            integration = integration_of(fitted, name) if groups < fit.draw_count and not fit.is_prior else None
            if integration and name in integration.effects and fit.settings.method != "optimize":
                self.draws |= integration.recover(self.draws, generator(fit.settings.seed, f"again {name}"), groups)
                shared = integration.shaping
            self.groupings[name] = (shared, groups)

    def deviations(self, sides: Sequence[NewRows], processes: Sequence[Process], stream: str) -> list[dict[str, Array]]:
        """For each side, each process less its mean, at the rows or the levels that are new."""
        found: list[dict[str, Array]] = [{} for _ in sides]
        for process in processes:
            points = [self._new_points(process, rows) for rows in sides]
            if all(each is None for each in points):
                continue
            if not process.distances:
                raise SpecError(
                    f"'{process.line.shown}' is known at the fitted points alone",
                    process.line.span,
                    "to predict elsewhere, give the distances by coordinates: distance(x, y).",
                )
            present = {at: each for at, each in enumerate(points) if each is not None}
            distinct, inverse = np.unique(np.hstack(list(present.values())), axis=1, return_inverse=True)
            places = np.split(inverse.ravel(), np.cumsum([each.shape[1] for each in present.values()])[:-1])
            if distinct.shape[1] <= MOST_JOINT_POINTS:
                together = distinct[:, None]
            elif len(places) == 2 and len(places[0]) == len(places[1]) and (places[0] != places[1]).any():
                together = np.stack(list(present.values()), axis=-1)  # the two sides of each contrast
                places = list(np.arange(together[0].size).reshape(-1, 2).T)
            else:
                together = distinct[..., None]
            values = self._conditional(process, together, generator(self.seed, f"process {process.line.name}{stream}"))
            for at, place in zip(present, places, strict=True):
                found[at][process.line.name] = values[place]
        return found

    def _new_points(self, process: Process, rows: NewRows) -> Array | None:
        """As (coordinate, point). Fitted rows that have not been moved keep their values."""
        known = 0 if process.dim == ROWS else self.bound.size(process.dim)
        points = np.array([rows.value(each)[known:] for each in process.coordinates])
        if rows.same_units and process.dim == ROWS and np.array_equal(points, self._fitted_points(process)):
            return None
        return points if rows.size(process.dim) > known else None

    def _fitted_points(self, process: Process) -> Array:
        return np.array([self.bound.value(each) for each in process.coordinates])

    def _conditional(self, process: Process, points: Array, rng: np.random.Generator) -> Array:
        """`points` is (coordinate, set, point). Those of one set are drawn jointly."""
        bound, model, name = self.bound, self.bound.model, process.line.name
        fitted, flat = self._fitted_points(process), points.reshape(len(points), -1)
        size, (sets, each) = fitted.shape[1], points.shape[1:]
        across = covariance_between(model, process, fitted[:, :, None], flat[:, None], False)
        first, second = points[..., None], points[..., None, :]
        among = covariance_between(model, process, first, second, (first == second).all(axis=0))
        whole = Evaluator(bound, self.draws)
        count, (shared, groups) = whole.draw_count, self.groupings[name]
        known = whole(process.line.value) - whole(process.mean)
        draws: Draws = {key: self.draws[key] for key in shared} | {name: np.broadcast_to(known, (size, count))}
        values = np.empty((flat.shape[1], count))
        for members, part in in_groups(bound, draws, shared, groups, size * max(size, flat.shape[1]) + sets * each**2):
            evaluate = Evaluator(bound, part)
            root = forgiving_cholesky(evaluate(process.covariance))
            loadings = solve_lower(root, across(evaluate))
            drawn = multiply(loadings.swapaxes(0, 1), solve_lower(root, part[name]))
            if count > 1:  # a single point is a mode
                drawn += _noise(among(evaluate), loadings.reshape(size, sets, each, -1), drawn.shape[-1], rng)
            values[:, members] = drawn
        return values


def _noise(prior: Array, loadings: Array, count: int, rng: np.random.Generator) -> Array:
    """Draws with the covariance that the fitted points leave. The prior's is (set, point, point, draw)."""
    _, sets, each, versions = loadings.shape
    by_set = np.ascontiguousarray(loadings.transpose(3, 1, 0, 2)) if each > 1 else loadings
    explained = by_set.swapaxes(-1, -2) @ by_set if each > 1 else np.einsum("nsjv,nsjv->vsj", by_set, by_set)[..., None]
    left = np.moveaxis(prior, -1, 0) - explained
    flat = np.moveaxis(left.reshape(-1, each, each), 0, -1)
    if each == 1:
        root = np.sqrt(np.maximum(left, 0))
    else:
        root = np.moveaxis(forgiving_cholesky(flat, np.max(prior)), -1, 0).reshape(left.shape)
    noise = root @ rng.standard_normal((versions, sets, each, count // versions))
    return noise.transpose(1, 2, 0, 3).reshape(sets * each, count)
