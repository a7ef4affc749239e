"""Sums and means over rows, weighted and within groups, a block of rows at a time."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bcm.analysis.prediction.newdata import offered_columns
from bcm.analysis.prediction.scenario import Scenario
from bcm.analysis.prediction.values import in_level_order
from bcm.errors import InputError, did_you_mean, listing
from bcm.model.binding.bound import Bound
from bcm.model.binding.cell_labels import as_text
from bcm.model.binding.levels import encode, labels_of, level_text, sorted_levels
from bcm.model.functions.elementwise import is_missing
from bcm.model.graph.expressions import ROWS
from bcm.model.graph.latent import frozen
from bcm.numerics.arrays import Array


class Weighting(NamedTuple):
    weights: Array
    groups: Array
    """Each row's, from 0."""
    labels: dict[str, Array]
    """For each column that parts the rows, its value in each group."""

    @property
    def group_count(self) -> int:
        return len(next(iter(self.labels.values()), [0]))

    @property
    def totals(self) -> Array:
        """Each group's weight."""
        return np.bincount(self.groups, self.weights)

    def sums(self, blocks: Iterable[Array]) -> Array:
        """From (row, element, draw) to (group, element, draw)."""
        total, start = np.zeros(0), 0
        for block in blocks:
            rows = slice(start, start := start + len(block))
            total = total if total.size else np.zeros((self.group_count, *block.shape[1:]))
            groups, weights = self.groups[rows], self.weights[rows]
            if not weights.all():  # a row that has no past has no value
                block = np.where(weights[:, None, None] > 0, block, 0)
            if self.labels:
                order = np.argsort(groups, kind="stable")
                present, firsts = np.unique(groups[order], return_index=True)
                total[present] += np.add.reduceat(block[order] * weights[order, None, None], firsts)
            else:
                total[0] += np.einsum("r,r...->...", weights, block)
        return total

    def means(self, blocks: Iterable[Array]) -> Array:
        return self.sums(blocks) / self.totals[:, None, None]


def weighting_of(bound: Bound, scenario: Scenario, count: int) -> Weighting:
    """Columns are read as they are in the rows, whatever is then set."""
    columns = {name: _column(bound, scenario, name, count) for name in scenario.by}
    groups, labels = np.zeros(count, np.intp), {}
    if columns:
        ranks = np.array([encode(cells, order, level_text)[0] for cells, order in columns.values()])
        _, first, groups = np.unique(ranks, axis=1, return_index=True, return_inverse=True)
        labels = {name: cells[first] for name, (cells, _) in columns.items()}
    weights = np.ones(count)
    if name := scenario.weight_by:
        weights = _column(bound, scenario, name, count, as_labels=False)[0]
        if weights.dtype.kind == "U" or not (np.isfinite(weights) & (weights >= 0)).all():
            raise InputError(f"--weight-by needs numbers of 0 or more, and '{name}' holds others")
        if (empty := np.flatnonzero(np.bincount(groups.ravel(), weights) == 0)).size:
            where = "".join(f", where {by} is {labels_of(cells)[empty[0]]}" for by, cells in labels.items())
            raise InputError(f"every weight in '{name}' is 0{where}", "leave those rows out.")
    return Weighting(weights, groups.ravel(), labels)


def _column(bound: Bound, scenario: Scenario, name: str, count: int, as_labels: bool = True) -> tuple[Array, list[str]]:
    """Its cells, and with `as_labels` its levels in order. Numbers stay numbers unless they have other names."""
    model, order, texts = bound.model, None, None
    if scenario.newdata is not None:
        table = scenario.newdata.read_like(bound.table)
        offered = offered_columns(bound, table, scenario.rename)
        if name not in offered:
            raise InputError(f"{table.source} has no column '{name}'", did_you_mean(name, offered, "columns"))
        cells, order = table[offered[name]], table.traits(offered[name]).levels
        texts = as_text(table, offered[name]) if as_labels else None
    elif name in scenario.columns:
        cells = scenario.columns[name][bound.source_rows - 1]
    elif name in model.nodes and (ref := frozen(model.nodes, model.ref(name))).is_data and ref.dims == (ROWS,):
        cells = bound.value(ref)
        if as_labels:
            texts = np.array(bound.labels_in(ref))
            order = tuple(labels_of(in_level_order(bound, name, np.unique(cells)), bound.spelling(ref)))
    else:
        raise InputError(f"'{name}' is no column of the fitted rows")
    if cells.shape != (count,):
        raise InputError(f"'{name}' does not have one value for each row")
    if (gaps := np.flatnonzero(is_missing(cells))).size:
        numbers = gaps + 1 if scenario.newdata is not None else bound.source_rows[gaps]
        raise InputError(f"'{name}' is missing at row {listing(numbers.tolist())}", "fill it in, or leave those out.")
    if not as_labels:
        return cells, []
    distinct, first = np.unique(cells, return_index=True)
    if texts is not None and texts[first].tolist() != labels_of(distinct, level_text):
        cells, distinct = texts, texts[first]
    return cells, list(dict.fromkeys([*(order or ()), *sorted_levels(labels_of(distinct, level_text))]))
