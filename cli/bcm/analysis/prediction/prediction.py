"""Draws of quantities under a scenario, a block of rows at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from bcm.analysis.prediction.asked import RowSummary
from bcm.analysis.prediction.categories import averaged
from bcm.analysis.prediction.grid import Grid
from bcm.analysis.prediction.integrating import integrated
from bcm.analysis.prediction.kriging import MOST_JOINT_POINTS, Kriging, new_sites
from bcm.analysis.prediction.measurements import observations, require_unmeasured
from bcm.analysis.prediction.quantities import Quantity, Value, of_expression
from bcm.analysis.prediction.scenario import Scenario
from bcm.analysis.prediction.sides import Sides
from bcm.analysis.prediction.unknowns import admit, evaluator_at, repeated
from bcm.analysis.prediction.values import shown_cells
from bcm.analysis.prediction.variant import Variant
from bcm.analysis.prediction.weighting import Weighting
from bcm.errors import listing
from bcm.inference.posterior import Fit, generator
from bcm.model.binding.new_rows import NewRows
from bcm.model.evaluation.blow_ups import require_solved
from bcm.model.evaluation.evaluate import BLOCK_CELLS, Draws, Evaluator
from bcm.model.graph.expressions import ROWS, Expr
from bcm.model.queries.predictors import Predictors
from bcm.numerics.arrays import Array, row_blocks

_KRIGED_CELLS = 10_000_000
"""Rows times draws of a Gaussian process that are held at once: a chosen budget of 80 MB."""


class Over(NamedTuple):
    """The rows that are averaged or summarised."""

    given: dict[str, Array]
    """Empty for the fitted ones."""
    weighting: Weighting


@dataclass(frozen=True, eq=False)
class Prediction:
    """Nothing is computed until `blocks` is read."""

    variant: Variant
    scenario: Scenario
    quantities: Sequence[Quantity]
    predictors: Predictors
    grid: Grid
    """The rows of the result, or with `over` its settings."""
    sides: Sides
    over: Over | None
    sites: Mapping[str, Sequence[Expr]]
    """The indexes whose levels are new places, each with its coordinates."""
    summaries: Sequence[RowSummary]
    remarks: Sequence[str] = ()
    """Sentences for the caption, beside those that follow from the rest."""
    has_sign: bool = True
    """Whether being above 0 tells anything, as it does not of a ratio."""

    @property
    def fit(self) -> Fit:
        return self.variant.fit

    @property
    def size(self) -> int:
        return self.grid.size * (self.over.weighting.group_count if self.over else 1)

    @property
    def caption(self) -> str:
        return "".join(f"{note} " for note in self.notes)

    @property
    def notes(self) -> list[str]:
        """What was done with all that the table does not show as given."""
        variant, scenario, grid, shown = self.variant, self.scenario, self.grid, self.fit.bound.model.shown
        about: dict[str, Iterable[str]] = {
            "With {} set, and all that depends on it simulated.": scenario.do,
            "Simulated from its own line: {}.": variant.drawn,
            "Held, though it depends on what is set (--do lets it follow): {}.": variant.held,
            "Held at the mean: {}.": grid.held,
            "At each level's own value: {}.": [*self.sides.follows, *grid.follows],
            "At the mean of its prior: {}." if scenario.population else "Over new levels: {}.": variant.effects,
            "Over its categories, at their chances before any outcome is seen: {}.": variant.categories,
        }
        notes = [f"At {'; and that at '.join(self.sides.words)}."] * bool(self.sides.words)
        notes += [
            text.format(listing([*dict.fromkeys(map(shown, names))], 20)) for text, names in about.items() if names
        ]
        if (scenario.population or scenario.marginal) and not (variant.effects or variant.categories):
            notes.append("No pooled effect enters this.")
        if self.predictors.processes and scenario.is_new and grid.size > MOST_JOINT_POINTS:
            notes.append(f"Beyond {MOST_JOINT_POINTS:,} points, a Gaussian process is drawn at each by itself.")
        if scenario.average:
            weights = f", weighted by {scenario.weight_by}" * bool(scenario.weight_by)
            notes.append(f"Averaged over the {'fitted' if scenario.newdata is None else 'new'} rows{weights}.")
        return [*notes, *self.remarks]

    @property
    def inputs(self) -> dict[str, Array]:
        bound = self.fit.bound
        single = {name: values for name, values in self.grid.given.items() if values.ndim == 1}
        shown = {bound.model.shown(name): shown_cells(bound, self.predictors, name, x) for name, x in single.items()}
        if not self.over:
            return shown
        labels, groups = self.over.weighting.labels, self.over.weighting.group_count
        by_setting = {name: np.repeat(cells, groups) for name, cells in shown.items()}
        return by_setting | {name: np.tile(cells, self.grid.size) for name, cells in labels.items()}

    def names(self, quantity: Quantity) -> list[str]:
        return quantity.names(self.fit.bound)

    def extrapolated(self) -> Array | None:
        if self.scenario.at_fitted_rows or self.over:
            return None
        marks = [rows.extrapolated(self.predictors.roots) for rows in self.rows(self.grid.given, self.grid.size)]
        return None if marks[0] is None else np.any(np.array(marks), axis=0)

    def blocks(self, quantity: Quantity) -> Iterator[Array]:
        """The draws as (row, element, draw), for consecutive rows."""
        return (np.broadcast_to(each, (*each.shape[:-1], self.fit.draw_count)) for each in self._blocks(quantity))

    def flat_blocks(self, quantity: Quantity) -> Iterator[Array]:
        """The same as (row and element, draw). A long vector that nothing varies comes some elements at a time."""
        is_one_vector = self.size == 1 and ROWS not in quantity.dims and isinstance(quantity.values, Value)
        is_plain = not (self.over or self.summaries or self.variant.integrated) and len(self.sides.each) == 1
        if is_one_vector and is_plain and self.scenario.at_fitted_rows and self.fit.bound is self.variant.fitted:
            blocks = row_blocks(Evaluator(self.fit.bound, self.fit.draws).by_element(quantity.needs[0]), BLOCK_CELLS)
            return (np.broadcast_to(each, (len(each), self.fit.draw_count)) for each in blocks)
        return (part for block in self.blocks(quantity) for part in row_blocks(block.reshape(-1, block.shape[-1])))

    def _blocks(self, quantity: Quantity) -> Iterator[Array]:
        if not self.over:
            given = self.grid.given if self.scenario.is_new else {}
            yield from self._differences(quantity, given, self.grid.size, self._unweighted)
            return
        weighting = self.over.weighting
        count = len(weighting.weights)
        for row in range(self.grid.size):
            given = self.over.given | repeated({name: cells[row] for name, cells in self.grid.given.items()}, count)
            if quantity.dims[:1] == (ROWS,):
                yield weighting.means(self._differences(quantity, given, count, weighting))
                continue
            rows, total = self.rows(given, count), np.zeros(())
            for side, own, summaries in zip(
                self.sides.each, rows, self._summarised(given, count, weighting), strict=True
            ):
                groups = [{name: each[at] for name, each in summaries.items()} for at in range(weighting.group_count)]
                wholes = (Evaluator(own, {**self.fit.draws, **each}) for each in groups)
                total = total + side.sign * np.concatenate([next(self._draws(quantity, each, "")) for each in wholes])
            yield total

    @property
    def _unweighted(self) -> Weighting:
        count = self.grid.size if self.summaries else 0
        return Weighting(np.ones(count), np.zeros(count, np.intp), {})

    def _differences(
        self, quantity: Quantity, given: dict[str, Array], count: int, weighting: Weighting
    ) -> Iterator[Array]:
        known = [{name: each[0] for name, each in side.items()} for side in self._summarised(given, count, weighting)]
        for first, *others in self._by_side(quantity, given, count, known):
            for side, block in zip(self.sides.each[1:], others, strict=True):
                first = first + block if side.sign > 0 else first - block
            yield first

    def _summarised(self, given: dict[str, Array], count: int, weighting: Weighting) -> list[dict[str, Array]]:
        """For each side, each summary as (group, ..., draw)."""
        found: list[dict[str, Array]] = [{} for _ in self.sides.each]
        for summary in self.summaries:
            known = [{name: each[0] for name, each in side.items()} for side in found]
            for at, side in enumerate(found):

                def blocks(expr: Expr, at: int = at, known: Sequence[Draws] = known) -> Iterator[Array]:
                    return (each[0] for each in self._by_side(of_expression("", expr), given, count, known, at))

                side[summary.name] = summary.value(self.fit.bound, blocks, weighting)
        return found

    def _by_side(
        self, quantity: Quantity, given: dict[str, Array], count: int, known: Sequence[Draws], only: int | None = None
    ) -> Iterator[tuple[Array, ...]]:
        """Blocks of the same rows on each side, or on `only` one. `known` holds each side's summaries."""
        fit, variant, model = self.fit, self.variant, self.fit.bound.model
        if self.scenario.at_fitted_rows and fit.bound is variant.fitted:
            yield from zip(self._draws(quantity, Evaluator(fit.bound, {**fit.draws, **known[0]}), "", count))
            return
        lines = observations(model, variant.observed, quantity.needs) if variant.unknowns else []
        conditioned = {variant.unknowns: lines}
        needs = [*quantity.needs, *(expr for line in lines for expr in line.inputs)]
        predictors = Predictors(model, needs, self.predictors.per_level)
        new_levels = self.scenario.new_levels or ("draw" if self.sites else None)
        if variant.integrated:
            quantity = integrated(model, averaged(fit.bound, quantity, variant.integrated), variant.integrated)
        step, most = count, max(MOST_JOINT_POINTS, _KRIGED_CELLS // fit.draw_count)
        if count > most and predictors.processes and self.scenario.is_new:
            admit(self.rows(given, count), predictors, new_levels)  # a refusal counts from the first row
            step = most
        for start in range(0, count, step):
            part = f" from {start}" * bool(start)
            sides = self.rows({name: x[start : start + step] for name, x in given.items()}, min(step, count - start))
            admit(sides, predictors, new_levels)
            require_unmeasured(sides[0], variant.observed, quantity.needs)
            draws, deviations = fit.draws, [dict[str, Array]() for _ in sides]
            if self.predictors.processes:
                draws, deviations = self._kriging.draws, self._kriging.deviations(sides, predictors.processes, part)
            stream = partial(self._stream, f"effects{part} ")
            wholes = (
                evaluator_at(rows, predictors, {**draws, **known[at]}, new_levels, stream, deviations[at], conditioned)
                for at, rows in enumerate(sides)
                if only in (None, at)
            )
            yield from zip(*(self._draws(quantity, whole, part, sides[0].count) for whole in wholes), strict=True)

    def _stream(self, purpose: str, name: str) -> np.random.Generator:
        return generator(self.fit.settings.seed, purpose + name)

    def rows(self, given: Mapping[str, Array], count: int) -> list[NewRows]:
        """One for each side."""
        bound, same_units, found = self.fit.bound, not self.scenario.is_new, []
        for side in self.sides.each:
            own = {**given, **repeated(side.given, count)}
            for site, coordinates in self.sites.items():
                own[site] = new_sites(bound, site, NewRows(bound, own, count, same_units), coordinates)
            found.append(NewRows(bound, own, count, same_units))
        return found

    @cached_property
    def _kriging(self) -> Kriging:
        count = self.grid.size * len(self.sides.each) * (len(self.over.weighting.weights) if self.over else 1)
        return Kriging(self.fit, self.variant.fitted, self.predictors.processes, count)

    def _draws(self, quantity: Quantity, whole: Evaluator, part: str, repeats: int = 1) -> Iterator[Array]:
        quantity.check(whole.bound)
        rng = self._stream(f"outcome {quantity.name}", part)
        if quantity.dims[:1] != (ROWS,):
            values = quantity.values(whole, rng)
            flat = values.reshape(1, -1, values.shape[-1])
            yield from (flat for _ in range(repeats))
            return
        for block in whole.blocks(quantity.dims):
            require_solved(block, quantity.needs)
            values = quantity.values(block, rng)
            values = np.broadcast_to(values, (block.size(ROWS), *values.shape[1:]))
            yield values.reshape(len(values), -1, values.shape[-1])
