"""The fitted model bound to other rows. Summaries, bases and levels stay as they were learnt."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np

from bcm.errors import InputError, did_you_mean
from bcm.model.binding.bound import Bound
from bcm.model.binding.imputation import Slots
from bcm.model.binding.levels import sorted_levels
from bcm.model.graph.expressions import ROWS, Apply, Codes, Column, Dim, Expr, PerLevel, Ref, RowNumber, Stack
from bcm.model.graph.notation import written
from bcm.model.queries.gaussian_processes import processes
from bcm.numerics.arrays import Array
from bcm.tables.saved import with_names


class NewRows(Bound):
    def __init__(self, fitted: Bound, given: Mapping[str, Array], count: int, same_units: bool = False) -> None:
        """With `same_units` these are the fitted rows themselves, with just the `given` values changed."""
        super().__init__(fitted.model, fitted.table, fitted.learnt)
        self.fitted = fitted
        self._spellings = fitted._spellings
        self.given = given
        self.count = count
        self.same_units = same_units
        self.new_levels: dict[Dim, list[str]] = {}
        self._takes_new_levels = False
        self.sides: Sequence[NewRows] = [self]
        """Those of a contrast, which have the same new levels. Any one may be the one that describes them."""

    def admit_new_ranks(self, roots: Iterable[Expr]) -> None:
        """`as.integer(f)` can number a new level only where that number is nothing but an index."""
        self._takes_new_levels = True

        def ranks_behind(expr: Expr) -> Codes | None:
            if not isinstance(expr, Codes) or any(map(self.is_given, self._aliases(expr.operands[0]))):
                return None
            source = self.model.definition(expr.operands[0])
            return source if isinstance(source, Codes) and source.are_ranks else None

        found = list(self.model.reach(roots, stop=lambda expr: self._is_settled(expr) or bool(ranks_behind(expr))))
        counted = {expr.among for expr in found if isinstance(expr, Codes) and expr.are_ranks}
        for ranks in filter(None, map(ranks_behind, found)):
            if ranks.among not in counted:
                self._admit(ranks)

    def admit_new_levels(self, roots: Iterable[Expr]) -> None:
        found = list(self.model.reach(roots, stop=self._is_settled))
        in_order = {expr.dims[-1] for expr in found if _depends_on_order(expr)}
        for expr in found:
            if isinstance(expr, Codes) and not expr.are_ranks and expr.among not in in_order:
                self._admit(expr)

    def _admit(self, expr: Codes) -> None:
        if ROWS not in expr.dims or expr.among.kind != "levels":
            return
        if unknown := self.fitted.encode(expr, self.value(expr.operands[0]))[1]:
            self.new_levels[expr.among] = sorted_levels(self.new_levels.get(expr.among, []) + unknown)

    def _aliases(self, expr: Expr) -> Iterable[Expr]:
        return self.model.reach([expr], stop=lambda each: not isinstance(each, Ref))

    def extrapolated(self, roots: Iterable[Expr]) -> Array | None:
        """The rows beyond the fitted range of some basis, or None if there is no basis."""
        beyond = [
            expr.function.extrapolates(self.learnt[expr.key], *map(self.value, expr.operands))
            for expr in self.model.reach(roots, stop=self._is_settled)
            if isinstance(expr, Apply) and expr.function.extrapolates and ROWS in expr.dims
        ]
        return np.any(beyond, axis=0) if beyond else None

    def size(self, dim: Dim) -> int:
        return self.count if dim == ROWS else self.fitted.size(dim) + len(self.new_levels.get(dim, ()))

    def labels(self, dim: Dim) -> list[str]:
        return super().labels(dim) if dim == ROWS else self.fitted.labels(dim) + self.new_levels.get(dim, [])

    @cached_property
    def source_rows(self) -> Array:
        return self.fitted.source_rows if self.same_units else np.arange(1, self.count + 1)

    def unknown_level(self, expr: Codes, label: str, levels: list[str]) -> InputError:
        hint = did_you_mean(label, with_names(levels), "fitted levels")
        if expr.among.kind == "loose":  # its length is fixed, so it takes no new levels
            return InputError(f"the fit has no level '{label}' of {written(expr)}", hint)
        if not self._takes_new_levels:
            hint += " For a new level, add --new-levels draw or mean."
        else:
            hint += " The model uses each level's place in their order, and a new level has none."
        return InputError(f"the fit has no level '{label}' of {written(expr)}", hint)

    def missing_cells(self, column: Column | Ref, gaps: Array) -> InputError:
        return InputError(f"'{written(column)}' is missing{self.places(column.dims, gaps)} of the new data")

    def is_given(self, expr: Expr) -> bool:
        return isinstance(expr, Ref) and expr.name in self.given

    def _is_settled(self, expr: Expr) -> bool:
        return (expr.is_data and ROWS not in expr.dims) or self.is_given(expr)

    def _measure(self, dim: Dim) -> tuple[int, list[str] | None]:
        return self.size(dim), None

    def _compute(self, expr: Expr) -> Array:
        if isinstance(expr, Ref) and expr.name in self.given:
            return np.moveaxis(self.given[expr.name], 0, expr.dims.index(ROWS))
        if ROWS not in expr.dims and not self.new_levels.keys() & set(expr.dims):
            return self.fitted.value(expr)
        if isinstance(expr, PerLevel):
            return self._with_new_levels(expr)
        if isinstance(expr, Slots) and not self.same_units:
            return np.ones(self.count)
        if isinstance(expr, RowNumber) and not self.same_units:
            return self.fitted.size(ROWS) + super()._compute(expr)
        if isinstance(expr, Column) or (isinstance(expr, Stack) and len(expr.dims) == 1):
            if self.same_units and ROWS in expr.dims:
                return self.fitted.value(expr)
            raise InputError(f"'{written(expr)}' has no values for the new rows or levels")
        return super()._compute(expr)

    def _with_new_levels(self, expr: PerLevel) -> Array:
        """A new level's effect is drawn at the values of one of its rows, and is then moved to those of each.

        That cannot be done for the coordinates of a process, so a new site must have only one place.
        """
        known = self.fitted.value(expr)
        values = np.concatenate([known, np.repeat(known[:1], self.size(expr.dims[0]) - len(known), axis=0)])
        is_place = any(expr in self.model.reach(each.coordinates) for each in processes(self.model).values())
        for rows in self.sides:
            if is_place:
                rows._per_level(expr)
            cells, codes = map(rows.value, expr.operands)
            is_new = codes > len(known)
            values = values.astype(np.result_type(values, cells))
            values[codes[is_new].astype(np.intp) - 1] = cells[is_new]
        return values


def share_levels(sides: Sequence[NewRows]) -> None:
    dims = {dim for rows in sides for dim in rows.new_levels}
    shared = {dim: sorted_levels(label for rows in sides for label in rows.new_levels.get(dim, ())) for dim in dims}
    for rows in sides:
        rows.new_levels, rows.sides = dict(shared), sides


def _depends_on_order(expr: Expr) -> bool:
    return isinstance(expr, Apply) and expr.function.name == "cumulative_sum"
