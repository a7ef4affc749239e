"""A table of another size, resampled from the rows or the whole groups of the spec's own.

Resampling is balanced: every row comes equally often, give or take one, and categories keep their shares.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bcm.errors import InputError, did_you_mean
from bcm.model.binding.bound import Bound
from bcm.model.binding.cell_labels import cells_from, index_columns
from bcm.model.binding.continuing import later_times
from bcm.model.graph.expressions import ROWS, Codes, Column, Expr, Previous, is_call
from bcm.model.graph.model import Model
from bcm.model.queries.series import series_of
from bcm.numerics.arrays import Array
from bcm.tables.table import Table, Traits

MOST_ROWS = 10_000_000
_MOST_STRATA = 12
"""Both are chosen. A column with more values than the latter is not balanced as a category."""


class Size(NamedTuple):
    rows: int | None
    levels: Mapping[str, int]
    """By column."""


class Layouts:
    def __init__(self, bound: Bound, drawn: set[str]) -> None:
        """`drawn` are the columns that will be simulated, and so need no balancing."""
        model, table = bound.model, bound.table
        if table.row_count is None or ROWS not in model.extents:
            raise InputError("the model's data is not a table of rows", "give it as a CSV file or a data frame.")
        exprs = model.reach([*map(model.ref, model.nodes), *model.expressions, *model.filters])
        used = {expr.name for expr in exprs if isinstance(expr, Column)}
        names = tuple(name for name in table.names if name in used)
        self.table, self.count = replace(with_cells(table, {}, bound.source_rows - 1), names=names), bound.size(ROWS)
        self.table = _with_categories(self.table, bound)
        plain = (name for name in self.table.names if self.table[name].shape == (self.count,) and name not in drawn)
        self._codes = {name: np.unique(self.table[name], return_inverse=True)[1] for name in plain}
        self._series = [each for each in series_of(model) if each.dims == (ROWS,)]
        self._times = columns_behind(model, (each.time for each in self._series))
        self._parts = columns_behind(model, (each.by for each in self._series))
        joined = columns_behind(model, (each for each in model.reach(model.inputs) if is_call(each, "interaction")))
        self._groups = [name for name in self._codes if name in index_columns(model) | self._parts | joined]
        self._predictors = columns_behind(model, model.inputs, lambda expr: isinstance(expr, Codes | Previous))

    def require(self, size: Size) -> None:
        for name in size.levels.keys() - self._groups:
            hint = did_you_mean(name, self._groups, "columns that index effects")
            raise InputError(f"--levels names '{name}', which is no group of the model", hint)
        if size.rows is not None and (self._parts or (self._series and size.levels) or len(self._times) > 1):
            raise InputError("several series cannot be resampled row by row", "add whole ones with --levels.")
        expected = self.count * np.prod([n / (self._codes[name].max() + 1) for name, n in size.levels.items()])
        for count in (*size.levels.values(), *([] if size.rows is None else [size.rows])):
            if not isinstance(count, int) or count < 1:
                raise InputError(f"a size must be a whole number of 1 or more, not {count}")
        if max(expected, size.rows or 0) > MOST_ROWS:
            raise InputError(f"a simulated table may have at most {MOST_ROWS:,} rows")

    def drawn(self, size: Size, rng: np.random.Generator) -> Table:
        if size.rows is not None and self._series:
            return self._lengthened(size.rows)
        rows, codes = np.arange(self.count), dict(self._codes)
        renamed = set[str]()
        for name, count in size.levels.items():
            picked, copies = _whole_groups(codes, name, count, rng)
            within = [each for each in self._groups if _is_constant(codes[name], within=codes[each])]
            rows, codes = rows[picked], {key: each[picked] for key, each in codes.items()}
            codes |= {key: np.unique([copies, codes[key]], axis=1, return_inverse=True)[1].ravel() for key in within}
            renamed.update(within)
        if size.rows is not None:
            own = [name for name in self._groups if codes[name].max() + 1 == len(rows) > _MOST_STRATA]
            picked = _balanced(list(codes.values()), len(rows), size.rows, rng)
            rows, codes = rows[picked], {key: each[picked] for key, each in codes.items()}
            codes |= dict.fromkeys(own, np.arange(size.rows))  # a level for each row stays so
            renamed.update(own)
        for name in sorted(renamed & self._predictors):
            message = f"'{name}' would be numbered afresh as a group, but the model reads its values too"
            raise InputError(message, "give the data a copy of the column, and use one for each purpose.")
        return with_cells(self.table, {name: codes[name] + 1.0 for name in renamed}, rows)

    def _lengthened(self, count: int) -> Table:
        """One series, whose rows come round again at later times."""
        time = next(iter(self._times), None)
        order = np.argsort(self.table[time]) if time else np.arange(self.count)
        if not time:
            return with_cells(self.table, {}, np.resize(order, count))
        times, steps = self.table[time][order], np.arange(1.0, count - self.count + 1)
        later = later_times(times, times[-1:].repeat(len(steps)), steps, bool(self.table.traits(time).time))
        if later is None:
            raise InputError(f"bcm cannot continue the times in '{time}'", "give them as numbers or dates.")
        return with_cells(self.table, {time: np.concatenate([times, later])[:count]}, np.resize(order, count))


def columns_behind(
    model: Model, roots: Iterable[Expr | None], stop: Callable[[Expr], bool] = lambda _: False
) -> set[str]:
    """Those that are read cell by cell, and not just through a summary."""
    reached = model.reach(filter(None, roots), lambda expr: (expr.is_data and not expr.dims) or stop(expr))
    return {expr.name for expr in reached if isinstance(expr, Column) and expr.dims}


def with_cells(table: Table, cells: Mapping[str, Array], rows: Array | None = None) -> Table:
    """Some rows, or all, with these cells in some columns. A factor keeps its levels and a date stays one."""
    cut = table.cut(np.arange(table.row_count or 0) if rows is None else rows, cells)

    def traits(name: str) -> Traits:
        own = table.traits(name)
        return own if name not in cells or own.time or cells[name].dtype.kind == "U" else Traits()

    return replace(cut, labels=table.labels, traits=traits)


def _with_categories(table: Table, pilot: Bound) -> Table:
    """Outcomes in text become factors, so that the fit of a table that lacks a category still has it."""
    model, known = pilot.model, {}
    for value in (line.value for line in model.likelihoods if isinstance(line.value, Codes)):
        source = cells_from(model.nodes, value.operands[0])
        if isinstance(source, Column) and source.kind == "text" and not (own := table.traits(source.name)).levels:
            known[source.name] = own._replace(levels=tuple(pilot.labels(value.among)))
    return replace(table, traits=lambda name: known.get(name) or table.traits(name))


def _is_constant(values: Array, within: Array) -> bool:
    one = np.zeros(within.max() + 1, values.dtype)
    one[within] = values
    return bool((one[within] == values).all())


def _whole_groups(codes: Mapping[str, Array], name: str, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The rows of so many of the groups, and the new group of each."""
    own = np.unique(codes[name], return_inverse=True)[1]
    members = np.split(np.argsort(own, kind="stable"), np.cumsum(np.bincount(own))[:-1])
    firsts = [each[0] for each in members]
    traits = [each[firsts] for key, each in codes.items() if key != name and _is_constant(each, within=own)]
    chosen = [members[at] for at in _balanced(traits, len(members), count, rng)]
    return np.concatenate(chosen), np.repeat(np.arange(count), list(map(len, chosen)))


def _balanced(columns: list[Array], available: int, count: int, rng: np.random.Generator) -> Array:
    """Whole copies, and then a systematic sample from a random order that keeps each category together."""
    copies, rest = divmod(count, available)
    strata = sorted((each for each in columns if each.max() < _MOST_STRATA), key=np.max, reverse=True)
    order = np.lexsort([rng.random(available), *strata])
    extra = order[((np.arange(rest) + rng.random()) * available / max(rest, 1)).astype(np.intp)]
    return np.concatenate([np.tile(np.arange(available), copies), np.sort(extra)])
