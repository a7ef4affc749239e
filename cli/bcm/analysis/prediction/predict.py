"""`link`, `sim` and `contrast`: draws of quantities at chosen rows, a block at a time."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bcm.analysis.prediction.carrying import to_carry, with_simulated
from bcm.analysis.prediction.grid import (
    Grid,
    crossed,
    fitted_inputs,
    from_table,
    node_named,
    read_values,
    require_known_labels,
    shown_cells,
)
from bcm.analysis.prediction.kriging import (
    MOST_JOINT_POINTS,
    Kriging,
    new_sites,
    require_no_distances,
    sites_by_coordinates,
)
from bcm.analysis.prediction.quantities import (
    CONTRAST,
    Quantity,
    affected,
    linear_models,
    of_expression,
    outcomes,
    with_contrast,
)
from bcm.analysis.prediction.scenario import Scenario, Values
from bcm.analysis.prediction.unknowns import admit, evaluator_at, repeated
from bcm.errors import InputError, listing
from bcm.inference.posterior import Fit, generator
from bcm.model.binding.bound import Bound
from bcm.model.binding.levels import labels_of
from bcm.model.binding.new_rows import NewRows
from bcm.model.evaluation.elements import element_names
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.graph.nodes import ROWS
from bcm.model.queries.gaussian_processes import Process
from bcm.model.queries.predictors import Predictors
from bcm.numerics.arrays import Array

PLUG_IN_DRAWS = 4000
_KRIGED_CELLS = 10_000_000
"""Rows times draws of a Gaussian process that are held at once."""


@dataclass
class Prediction:
    """Nothing is computed until `blocks` is read."""

    fit: Fit
    quantities: list[Quantity]
    where: Scenario
    caption: str = ""
    fitted: Bound | None = None
    """The graph that was fitted, where `fit` holds a variant of it."""

    def __post_init__(self) -> None:
        bound, where = self.fit.bound, self.where
        self.between = next(iter(where.between.items()), None)
        needs = [expr for quantity in self.quantities for expr in quantity.needs]
        self.sites = sites_by_coordinates(bound.model, needs, where.names())
        self.new_levels = where.new_levels or ("draw" if self.sites else None)
        self.predictors = predictors = Predictors(bound.model, needs, per_level=bool(self.new_levels))
        self.sides: list[dict[str, Array]] = [{}]
        if self.between:
            name = node_named(bound, predictors, self.between[0])
            ends = read_values(bound, name, self.between[1])
            if len(ends) != 2:
                raise InputError(f"--between takes two values, as in {self.between[0]}=a,b")
            self.sides = [{name: end} for end in ends]
            first, second = labels_of(ends, bound.spelling(bound.model.ref(name)))
            self.caption += f"At {self.fit.bound.model.shown(name)} = {first}, minus at {second}. "
        has_rows = any(ROWS in quantity.dims for quantity in self.quantities)
        self.at_fitted_rows = not (where.at or where.newdata is not None or self.between or where.average)
        also_given = [*self.sides[0], *self.sites]
        if not self.at_fitted_rows:
            require_no_distances(bound.model, predictors)
        if where.newdata is not None:
            self.grid = from_table(bound, predictors, where, also_given)
        elif self.at_fitted_rows and has_rows:
            self.grid = Grid(fitted_inputs(bound, predictors), bound.size(ROWS), [])
        else:
            self.grid = crossed(bound, predictors, where.at, also_given, hold=not where.average)
        if not (self.at_fitted_rows or where.new_levels):
            for given in (self.grid.given, *self.sides):
                require_known_labels(bound, predictors, given)
        if held := [self.fit.bound.model.shown(name) for name in self.grid.held]:
            self.caption += f"Held at the mean: {listing(held, most=20)}. "
        if predictors.processes and not self.at_fitted_rows and self.grid.size > MOST_JOINT_POINTS:
            self.caption += f"Beyond {MOST_JOINT_POINTS:,} points, a Gaussian process is drawn at each by itself. "
        self.caption += "Averaged over the fitted rows. " * where.average

    @property
    def inputs(self) -> dict[str, Array]:
        single = {name: values for name, values in self.grid.given.items() if values.ndim == 1}
        return {
            self.fit.bound.model.shown(name): shown_cells(self.fit.bound, self.predictors, name, x)
            for name, x in single.items()
        }

    def names(self, quantity: Quantity) -> list[str]:
        """One for each of the quantity's elements within a row."""
        within = quantity.dims[quantity.dims[:1] == (ROWS,) :]
        return list(quantity.parts) or element_names(self.fit.bound, quantity.name.replace("`", ""), within)

    def extrapolated(self) -> Array | None:
        if self.at_fitted_rows or self.where.average:
            return None
        marks = [rows.extrapolated(self.predictors.roots) for rows in self._sides(slice(None))]
        return None if marks[0] is None else np.any(np.array(marks), axis=0)

    def blocks(self, quantity: Quantity) -> Iterator[Array]:
        """The draws as (row, element, draw), for consecutive rows."""
        if not self.where.average:
            step, most = self.grid.size, max(MOST_JOINT_POINTS, _KRIGED_CELLS // self.fit.draw_count)
            if step > most and self._processes_of(quantity):
                admit(self._sides(slice(None)), self.predictors, self.new_levels)  # a refusal counts from the first row
                step = most
            for start in range(0, self.grid.size, step):
                yield from self._contrasted(quantity, self._sides(slice(start, start + step)), start)
            return
        count = self.fit.bound.size(ROWS)
        for row in range(self.grid.size):
            setting = {name: values[row] for name, values in self.grid.given.items()}
            sides = [self._rows(repeated(setting | side, count), count) for side in self.sides]
            yield sum(block.sum(axis=0, keepdims=True) / count for block in self._contrasted(quantity, sides, row))  # type: ignore[misc]

    def _sides(self, part: slice) -> list[NewRows]:
        count = len(range(self.grid.size)[part])
        if self.at_fitted_rows:
            return [NewRows(self.fit.bound, {}, count, same_units=True)]
        shared = {name: values[part] for name, values in self.grid.given.items()}
        return [self._rows(shared | repeated(side, count), count) for side in self.sides]

    def _rows(self, given: dict[str, Array], count: int) -> NewRows:
        bound, same_units = self.fit.bound, self.where.average
        for site, coordinates in self.sites.items():
            given[site] = new_sites(bound, site, NewRows(bound, given, count, same_units), coordinates)
        return NewRows(bound, given, count, same_units)

    def _processes_of(self, quantity: Quantity) -> list[Process]:
        if self.at_fitted_rows or not self.predictors.processes:
            return []
        return Predictors(self.fit.bound.model, quantity.needs, self.predictors.per_level).processes

    @cached_property
    def _kriging(self) -> Kriging:
        count = self.fit.bound.size(ROWS) * self.grid.size if self.where.average else self.grid.size
        return Kriging(self.fit, self.fitted or self.fit.bound, self.predictors.processes, count * len(self.sides))

    def _contrasted(self, quantity: Quantity, sides: list[NewRows], start: int) -> Iterator[Array]:
        # Each quantity and each side restarts the streams, so that all see the same fresh effects.
        fit, part = self.fit, f" from {start}" * bool(start and not self.where.average)
        if self.at_fitted_rows:
            wholes = [Evaluator(fit.bound, fit.draws)]
        else:
            predictors, draws, deviations = self.predictors, fit.draws, [dict[str, Array]() for _ in sides]
            if predictors.processes:
                predictors = Predictors(fit.bound.model, quantity.needs, predictors.per_level)
            admit(sides, predictors, self.new_levels)
            if self.predictors.processes:
                draws, deviations = self._kriging.draws, self._kriging.deviations(sides, predictors.processes, part)
            wholes = [
                evaluator_at(
                    rows, predictors, draws, self.new_levels, generator(fit.settings.seed, "effects" + part), own
                )
                for rows, own in zip(sides, deviations, strict=True)
            ]
        streams = (self._draws(quantity, whole, rows, part) for whole, rows in zip(wholes, sides, strict=True))
        for first, *second in zip(*streams, strict=True):
            yield first - second[0] if second else first

    def _draws(self, quantity: Quantity, whole: Evaluator, rows: NewRows, part: str) -> Iterator[Array]:
        quantity.check(whole.bound)
        rng = generator(self.fit.settings.seed, f"outcome {quantity.name}{part}")
        if quantity.dims[:1] != (ROWS,):
            values = quantity.values(whole, rng)
            flat = values.reshape(1, -1, values.shape[-1])
            yield from (flat for _ in range(rows.count))
            return
        for block in whole.blocks(quantity.dims):
            values = quantity.values(block, rng)
            values = np.broadcast_to(values, (block.size(ROWS), *values.shape[1:]))
            yield values.reshape(len(values), -1, values.shape[-1])


def as_written(fit: Fit) -> Fit:
    """For new rows, which have no missing cells."""
    return replace(fit, problem=fit.problem._replace(bound=fit.problem.unimputed))


def link(fit: Fit, where: Scenario, only: Collection[str] = (), expected: bool = False) -> Prediction:
    names = [quantity.name for quantity in linear_models(_suited(fit, where).problem.model, only)]
    variant, _, caption = _carrying(fit, where)
    found = [quantity for quantity in linear_models(variant.problem.model, only) if quantity.name in names]
    return Prediction(variant, found, where, caption=caption, fitted=fit.bound)


def sim(fit: Fit, where: Scenario, only: Collection[str] = ()) -> Prediction:
    if fit.settings.method == "optimize" and not fit.is_prior:
        draws = {name: np.broadcast_to(mode, (*mode.shape[:-1], PLUG_IN_DRAWS)) for name, mode in fit.draws.items()}
        caution = "these are simulated at the mode, without the parameters' uncertainty. Use --method laplace for that"
        fit = replace(fit, draws=draws, cautions=(*fit.cautions, caution))
    if where.do:
        return _intervention(fit, where, only, where.do)
    names = [quantity.name for quantity in outcomes(_suited(fit, where).bound, fit.draw_count, only)]
    joint = [line.name for line in fit.problem.model.likelihoods if line.value.dims == (ROWS,) and not line.dims]
    variant, drawn, caption = _carrying(fit, where, joint if where.is_new else ())
    found = {name: of_expression(name, variant.bound.model.ref(name)) for name in drawn}
    if left := [name for name in names if name not in found]:
        found |= {quantity.name: quantity for quantity in outcomes(variant.bound, fit.draw_count, left)}
    return Prediction(variant, [found[name] for name in names], where, caption=caption, fitted=fit.bound)


def contrast(fit: Fit, expression: str, where: Scenario) -> Prediction:
    fit, quantity = with_contrast(fit, expression)
    variant, _, caption = _carrying(fit, where)
    quantity = of_expression(quantity.name, variant.problem.model.ref(CONTRAST))
    return Prediction(variant, [quantity], where, caption, fit.bound)


def _suited(fit: Fit, where: Scenario) -> Fit:
    return as_written(fit) if where.is_new or (where.between and not where.average) else fit


def _carrying(fit: Fit, where: Scenario, also: Collection[str] = ()) -> tuple[Fit, list[str], str]:
    """The fit for these rows, the outcomes that it simulates, and a caption."""
    variant = _suited(fit, where)
    carried = to_carry(fit.problem.unimputed.model, where)
    drawn = list(dict.fromkeys([*carried, *also]))
    caption = f"Simulated from its own line: {listing(carried)}. " if carried else ""
    return with_simulated(variant, Evaluator(fit.bound, fit.draws), drawn), drawn, caption


def _intervention(fit: Fit, where: Scenario, only: Collection[str], do: Mapping[str, Values]) -> Prediction:
    if twice := do.keys() & where.at.keys():
        raise InputError(f"'{twice.pop()}' is given by both --do and --at")
    where, bound = replace(where, at={**do, **where.at}), fit.problem.unimputed
    everything = Predictors(bound.model, [expr for factor in bound.model.likelihoods for expr in factor.inputs])
    effects = affected(bound.model, [node_named(bound, everything, name) for name in do])
    drawn = list(dict.fromkeys([*effects, *to_carry(bound.model, where)]))
    variant = with_simulated(as_written(fit), Evaluator(fit.bound, fit.draws), drawn)
    shown = [of_expression(name, variant.bound.model.ref(name)) for name in effects if not only or name in only]
    if not shown:
        raise InputError(f"--do changes {listing(effects)}, and not {listing(list(only))}")
    caption = f"With {listing(list(do))} set, and all that depends on it simulated. "
    return Prediction(variant, shown, where, caption=caption, fitted=fit.bound)
