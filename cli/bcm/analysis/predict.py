"""`link`, `sim` and `contrast`: draws of quantities at chosen rows, a block at a time."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from bcm.analysis.grid import Grid, Values, Where, crossed, fitted_inputs, from_table, node_named, read_values
from bcm.analysis.quantities import (
    Quantity,
    intervened,
    linear_models,
    of_expression,
    outcomes,
    with_contrast,
)
from bcm.analysis.scenario import evaluator_at, repeated
from bcm.errors import InputError, listing
from bcm.inference.fit import Fit, generator
from bcm.model.arguments import Array
from bcm.model.elements import element_names
from bcm.model.evaluate import Evaluator
from bcm.model.graph import ROWS
from bcm.model.levels import labels_of
from bcm.model.new_rows import NewRows
from bcm.model.notation import shown_name
from bcm.model.predictors import Predictors

PLUG_IN_DRAWS = 4000


@dataclass
class Prediction:
    """Nothing is computed until `blocks` is read."""

    fit: Fit
    quantities: list[Quantity]
    where: Where
    between: tuple[str, Values] | None = None
    """A predictor and two values: each quantity is then its value at the first minus that at the second."""
    caption: str = ""

    def __post_init__(self) -> None:
        bound, where = self.fit.bound, self.where
        needs = [expr for quantity in self.quantities for expr in quantity.needs]
        self.predictors = predictors = Predictors(bound.model, needs, per_level=bool(where.new_levels))
        self.sides: list[dict[str, Array]] = [{}]
        if self.between:
            name = node_named(bound, predictors, self.between[0])
            ends = read_values(bound, name, self.between[1])
            if len(ends) != 2:
                raise InputError(f"--between takes two values, as in {self.between[0]}=a,b")
            self.sides = [{name: end} for end in ends]
            first, second = labels_of(ends)
            self.caption += f"At {shown_name(name)} = {first}, minus at {second}. "
        has_rows = any(ROWS in quantity.dims for quantity in self.quantities)
        self.at_fitted_rows = not (where.at or where.newdata is not None or self.between or where.average)
        if where.newdata is not None:
            self.grid = from_table(bound, predictors, where, list(self.sides[0]))
        elif self.at_fitted_rows and has_rows:
            self.grid = Grid(fitted_inputs(bound, predictors), bound.size(ROWS), [])
        else:
            self.grid = crossed(bound, predictors, where.at, list(self.sides[0]), hold=not where.average)
        if held := [shown_name(name) for name in self.grid.held]:
            self.caption += f"Held at the mean: {listing(held, most=20)}. "
        self.caption += "Averaged over the fitted rows. " * where.average

    @property
    def inputs(self) -> dict[str, Array]:
        return {shown_name(name): values for name, values in self.grid.given.items() if values.ndim == 1}

    def names(self, quantity: Quantity) -> list[str]:
        """One for each of the quantity's elements within a row."""
        within = quantity.dims[quantity.dims[:1] == (ROWS,) :]
        return list(quantity.parts) or element_names(self.fit.bound, quantity.name.replace("`", ""), within)

    def extrapolated(self) -> Array | None:
        if self.at_fitted_rows or self.where.average:
            return None
        marks = [self._rows(side).extrapolated(self.predictors.roots) for side in self.sides]
        return None if marks[0] is None else np.any(np.array(marks), axis=0)

    def blocks(self, quantity: Quantity) -> Iterator[Array]:
        """The draws as (row, element, draw), for consecutive rows."""
        if not self.where.average:
            yield from self._contrasted(quantity, [self._rows(side) for side in self.sides])
            return
        bound = self.fit.bound
        for row in range(self.grid.size):
            setting = {name: values[row] for name, values in self.grid.given.items()}
            count = bound.size(ROWS)
            rows = [NewRows(bound, repeated(setting | side, count), count, same_units=True) for side in self.sides]
            yield sum(block.sum(axis=0, keepdims=True) / count for block in self._contrasted(quantity, rows))  # type: ignore[misc]

    def _rows(self, side: Mapping[str, Array]) -> NewRows:
        count = self.grid.size
        given = {} if self.at_fitted_rows else self.grid.given | repeated(side, count)
        return NewRows(self.fit.bound, given, count, same_units=self.at_fitted_rows)

    def _contrasted(self, quantity: Quantity, sides: list[NewRows]) -> Iterator[Array]:
        for first, *second in zip(*(self._draws(quantity, rows) for rows in sides), strict=True):
            yield first - second[0] if second else first

    def _draws(self, quantity: Quantity, rows: NewRows) -> Iterator[Array]:
        # Each quantity and each side restarts the streams, so that all see the same fresh effects.
        fit = self.fit
        if self.at_fitted_rows:
            whole = Evaluator(fit.bound, fit.draws)
        else:
            effects = generator(fit.settings.seed, "effects")
            whole = evaluator_at(rows, self.predictors, fit.draws, self.where.new_levels, effects)
        quantity.check(whole.bound)
        rng = generator(fit.settings.seed, f"outcome {quantity.name}")
        if quantity.dims[:1] != (ROWS,):
            values = quantity.values(whole, rng)
            flat = values.reshape(1, -1, values.shape[-1])
            yield from (flat for _ in range(rows.count))
            return
        for block in whole.blocks(quantity.dims):
            values = quantity.values(block, rng)
            values = np.broadcast_to(values, (block.size(ROWS), *values.shape[1:]))
            yield values.reshape(len(values), -1, values.shape[-1])


def link(fit: Fit, where: Where, only: Collection[str] = ()) -> Prediction:
    return Prediction(fit, linear_models(fit.problem.model, only), where)


def sim(fit: Fit, where: Where, only: Collection[str] = (), do: Mapping[str, Values] | None = None) -> Prediction:
    if fit.settings.method == "optimize" and not fit.is_prior:
        draws = {name: np.broadcast_to(mode, (*mode.shape[:-1], PLUG_IN_DRAWS)) for name, mode in fit.draws.items()}
        caution = "these are simulated at the mode, without the parameters' uncertainty. Use --method laplace for that"
        fit = replace(fit, draws=draws, cautions=(*fit.cautions, caution))
    if not do:
        return Prediction(fit, outcomes(fit.bound, fit.draw_count, only), where)
    if twice := do.keys() & where.at.keys():
        raise InputError(f"'{twice.pop()}' is given by both --do and --at")
    model = fit.problem.model
    everything = Predictors(model, [expr for factor in model.likelihoods for expr in factor.inputs])
    bound, effects = intervened(fit.bound, [node_named(fit.bound, everything, name) for name in do])
    shown = [of_expression(name, bound.model.ref(name)) for name in effects if not only or name in only]
    if not shown:
        raise InputError(f"--do changes {listing(effects)}, and not {listing(list(only))}")
    fit = replace(fit, problem=fit.problem._replace(bound=bound))
    caption = f"With {listing(list(do))} set, and all that depends on it simulated. "
    return Prediction(fit, shown, replace(where, at={**do, **where.at}), caption=caption)


def contrast(fit: Fit, expression: str, where: Where, between: tuple[str, Values] | None = None) -> Prediction:
    fit, quantity = with_contrast(fit, expression)
    return Prediction(fit, [quantity], where, between)
