"""The table that describes the data in use."""

from dataclasses import replace

import numpy as np

from bcm.analysis.checks.censoring import is_censored
from bcm.analysis.panels.variables import FEW
from bcm.analysis.result import Result
from bcm.analysis.summaries.describe import describe
from bcm.analysis.summaries.intervals import SUMMARY_COLUMNS, Interval
from bcm.model.binding.bound import Bound
from bcm.model.graph.expressions import ROWS, Column, Expr, Ref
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
    summary = describe(used, interval)
    cells, labels, conditions = dict(summary.columns), _labels(model), _conditions(model)
    is_code = np.array([node in conditions for node in nodes.values()]) & (cells["distinct"] <= FEW)
    is_label = (np.array([node in labels for node in nodes.values()]) | is_code) & ~np.isnan(cells["mean"])
    cells |= {name: np.where(is_label, np.nan, cells[name]) for name in SUMMARY_COLUMNS}
    cells["histogram"] = np.where(is_label, "", cells["histogram"])
    cells["note"] = np.where(is_label, "numbers used as labels", cells["note"])
    censored = " A censored value counts as it was recorded." * is_censored(model.likelihoods)
    return replace(summary, columns=cells, caption=f"The columns and rows in use. {interval.caption}{censored}")


def _labels(model: Model) -> set[str]:
    """The columns that are read only as indexes or by equality, or that are an outcome's unordered categories."""
    predictors = Predictors(model, model.expressions, per_level=True)
    nominal = [line.value for line in model.likelihoods if line.distribution.outcomes and not line.distribution.ordered]
    by_row = (name for name, node in model.nodes.items() if node.dims == (ROWS,))
    return _read_by(model, nominal) | set(filter(predictors.is_category, by_row))


def _conditions(model: Model) -> set[str]:
    """The columns that only tell which rows count, or which are censored."""
    lines = model.likelihoods
    tests = [test for line in lines for test in (line.where, line.at_least, line.at_most) if test]
    return _read_by(model, [*tests, *model.filters]) - _read_by(model, [*model.inputs, *(line.value for line in lines)])


def _read_by(model: Model, roots: list[Expr]) -> set[str]:
    return {expr.name for expr in model.reach(roots) if isinstance(expr, Ref)}
