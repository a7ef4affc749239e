"""A prediction as a table: its intervals, or every draw."""

import numpy as np

from bcm.analysis.prediction.prediction import Prediction
from bcm.analysis.prediction.quantities import outcome_lines
from bcm.analysis.result import Result, result_of
from bcm.analysis.summaries.intervals import SUMMARY_COLUMNS, Interval
from bcm.engines.threads import map_in_threads
from bcm.errors import InputError
from bcm.model.queries.series import conditioning
from bcm.numerics.arrays import Array
from bcm.progress import progress_bar

MAX_TABLE_ROWS = 20_000_000
"""A chosen budget, of a few gigabytes as text."""
_OWN_COLUMNS = (
    *SUMMARY_COLUMNS,
    "median",
    "quantity",
    "p_positive",
    "draw",
    "value",
    "row",
    "extrapolated",
    "interval",
    "warning",
)


def interval_table(prediction: Prediction, interval: Interval, with_sign: bool = False) -> Result:
    """`with_sign` adds the probability of being above 0, unless the quantity is a ratio."""
    count, summaries = prediction.size, []
    total = _require_room(prediction, 1)

    def figures(flat: Array) -> Array:
        sign = [np.mean(flat > 0, axis=1, keepdims=True)] if with_sign and prediction.has_sign else []
        return np.hstack([interval.figures(flat), *sign])

    with progress_bar("Predicting") as progress:
        done = 0
        for quantity in prediction.quantities:
            parts = []
            for part in map_in_threads(figures, prediction.flat_blocks(quantity)):
                parts.append(part)
                progress((done := done + len(part)) / total)
            by_row = np.concatenate(parts).reshape(count, -1, parts[0].shape[1])
            summaries.append(by_row.swapaxes(0, 1).reshape(-1, by_row.shape[-1]))
    values = dict(zip((*interval.columns, "p_positive"), np.concatenate(summaries).T, strict=False))
    if prediction.fit.draw_count == 1:
        return _table(prediction, values, 1, "From a single point, so with no spread.", {"interval": "none"})
    return _table(prediction, values, 1, interval.caption, {"interval": str(interval)})


def draw_table(prediction: Prediction) -> Result:
    draws = prediction.fit.draw_count
    total = _require_room(prediction, draws)
    parts = [np.concatenate(list(prediction.blocks(each))).swapaxes(0, 1).ravel() for each in prediction.quantities]
    values = {"draw": np.resize(np.arange(1, draws + 1), total), "value": np.concatenate(parts)}
    return _table(prediction, values, draws, "One draw in each row.", {})


def input_name(column: str) -> str:
    """So that a user's column cannot take the place of one of the table's own."""
    return column + "_input" * (column in _OWN_COLUMNS)


def _require_room(prediction: Prediction, repeats: int) -> int:
    total = prediction.size * repeats * sum(len(prediction.names(each)) for each in prediction.quantities)
    if total > MAX_TABLE_ROWS:
        message = f"the table would have {total:,} rows, and the limit is {MAX_TABLE_ROWS:,}"
        raise InputError(message, "ask for fewer rows, quantities or draws.")
    return total


def _table(prediction: Prediction, values: dict[str, Array], repeats: int, caption: str, key: dict[str, str]) -> Result:
    names = [name for quantity in prediction.quantities for name in prediction.names(quantity)]
    count = prediction.size

    def spread(by_row: Array) -> Array:
        return np.tile(np.repeat(by_row, repeats), len(names))

    inputs = {input_name(name): spread(cells) for name, cells in prediction.inputs.items()}
    columns = {**inputs, "quantity": np.repeat(names, count * repeats), **values}
    if prediction.scenario.at_fitted_rows and count > 1:
        columns["row"] = spread(prediction.fit.bound.source_rows)
    if (beyond := prediction.extrapolated()) is not None:
        columns["extrapolated"] = spread(beyond)
    # An outcome has no value in a row that none of its lines counts.
    lines = [outcome_lines(prediction.fit.problem.model, quantity.name) for quantity in prediction.quantities]
    has_gaps = any(own and all(line.where for line in own) for own in lines)
    has_gaps |= any(map(conditioning, prediction.fit.bound.model.factors))
    return result_of(prediction.fit, columns, prediction.caption + caption, key, inputs, values if has_gaps else ())
