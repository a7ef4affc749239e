"""The table that describes the data in use."""

from dataclasses import replace

import numpy as np

from bcm.analysis.result import Result
from bcm.analysis.summaries.describe import describe
from bcm.analysis.summaries.intervals import SUMMARY_COLUMNS, Interval
from bcm.model.binding.bound import Bound
from bcm.model.graph.expressions import ROWS, Column, Ref
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Data
from bcm.model.queries.predictors import Predictors


def columns_in_use(bound: Bound, interval: Interval) -> Result | None:
    """Numbers that only name something, as subjects' ids do, have no mean and no histogram."""
    model, table = bound.model, bound.table
    nodes = {n.expr.name: n.name for n in model.nodes.values() if isinstance(n, Data) and isinstance(n.expr, Column)}
    if not nodes:
        return None
    used = replace(table.cut(bound.source_rows - 1, {}) if table.row_count else table, names=tuple(nodes))
    summary, labels = describe(used, interval), _labels(model)
    cells = dict(summary.columns)
    is_label = np.array([node in labels for node in nodes.values()]) & ~np.isnan(cells["mean"])
    cells |= {name: np.where(is_label, np.nan, cells[name]) for name in SUMMARY_COLUMNS}
    cells["note"] = np.where(is_label, "numbers used as labels", cells["note"])
    return replace(summary, columns=cells, caption=f"The columns and rows in use. {interval.caption}")


def _labels(model: Model) -> set[str]:
    """The columns that are read only as indexes or by equality, or that are an outcome's unordered categories."""
    is_nominal = [line for line in model.likelihoods if line.distribution.outcomes and not line.distribution.ordered]
    roots = [expr for line in model.factors for expr in line.expressions]
    predictors = Predictors(model, roots, per_level=True)
    outcomes = {e.name for e in model.reach([line.value for line in is_nominal]) if isinstance(e, Ref)}
    by_row = (name for name, node in model.nodes.items() if node.dims == (ROWS,))
    return outcomes | set(filter(predictors.is_category, by_row))
