"""The rows at which to predict: a grid from `--at`, a table from `--newdata`, or the fitted rows."""

import csv
import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bcm.analysis.prediction.scenario import AsFitted, Scenario, Values
from bcm.errors import InputError, did_you_mean, listing
from bcm.model.binding.bound import Bound
from bcm.model.binding.cell_labels import Spelling, as_text, cells_from, index_columns
from bcm.model.binding.levels import date_in, date_texts, encode, labels_of, number_in, sorted_levels
from bcm.model.binding.new_rows import NewRows
from bcm.model.checker.names import folded
from bcm.model.functions.categories import is_numeral
from bcm.model.functions.elementwise import is_missing
from bcm.model.graph.nodes import ROWS, Apply, Codes, Column, Expr, Ref
from bcm.model.queries.predictors import Predictors
from bcm.numerics.arrays import Array
from bcm.tables.saved import has_traits
from bcm.tables.spelling import tidy
from bcm.tables.table import Table

_DATE_RANGE = re.compile(r"\s*(\d{4}\D[^,]*?):(\d{4}\D[^,:]*(?:[ T]\d\d?:\d\d(?::\d\d)??)|\d{4}\D[^,:]*)(:\d+)?\s*")
MAX_GRID_ROWS = 10_000_000


class Grid(NamedTuple):
    given: dict[str, Array]
    """By node, with the rows first."""
    size: int
    held: list[str]
    """Those of `given` that the user did not choose, and that do not vary."""


def fitted_inputs(bound: Bound, predictors: Predictors) -> dict[str, Array]:
    return {name: _fitted(bound, name) for name in predictors.to_hold(())}


def _fitted(bound: Bound, name: str) -> Array:
    ref = bound.model.ref(name)
    return np.moveaxis(bound.value(ref), ref.dims.index(ROWS), 0)


def crossed(
    bound: Bound,
    predictors: Predictors,
    at: Mapping[str, Values],
    also_given: Sequence[str] = (),
    hold: bool = True,
) -> Grid:
    """Every combination of the given values. The first varies slowest."""
    axes = {node_named(bound, predictors, name): values for name, values in at.items()}
    if twice := set(axes) & set(also_given):
        raise InputError(f"'{bound.model.shown(twice.pop())}' is given twice")
    columns = {name: read_values(bound, name, values) for name, values in axes.items()}
    to_hold = predictors.to_hold([*columns, *also_given])
    if hold:
        columns |= {name: _typical(bound, predictors, name, users) for name, users in to_hold.items()}
    count = math.prod(map(len, columns.values()))
    if count > MAX_GRID_ROWS:
        sizes = " x ".join(f"{len(v):,} of {bound.model.shown(name)}" for name, v in columns.items() if len(v) > 1)
        raise InputError(f"the grid would have {count:,} rows ({sizes}), and the limit is {MAX_GRID_ROWS:,}")
    positions = np.unravel_index(np.arange(count), [len(values) for values in columns.values()] or [1])
    given = {name: values[at] for (name, values), at in zip(columns.items(), positions, strict=False)}
    return Grid(given, count, [name for name in columns if name not in axes and len(columns[name]) == 1])


def from_table(bound: Bound, predictors: Predictors, where: Scenario, also_given: Sequence[str] = ()) -> Grid:
    assert where.newdata is not None
    table = where.newdata.read_like(bound.table)
    chosen = _columns_to_use(bound, predictors, _offered(bound, table, where.rename), also_given)
    if absent := [repr(bound.model.shown(name)) for name, column in chosen.items() if column is None]:
        hint = f"nothing is held at its mean with --newdata. Its columns are {listing(table.names, 12)}."
        raise InputError(f"{table.source} has no column {listing(absent)}", hint)
    predictors.to_hold([*chosen, *also_given])
    given = {name: _column_as_fitted(bound, name, table, column) for name, column in chosen.items() if column}
    lengths = {len(values) for values in given.values()} or {table.row_count or 0}
    if len(lengths) > 1 or 0 in lengths:
        raise InputError(f"the columns of {table.source} must have one length, of 1 or more")
    for name, values in given.items():
        gaps = np.flatnonzero(is_missing(values).reshape(len(values), -1).any(axis=1))
        if gaps.size and _needs_all(bound, name):
            raise InputError(f"'{chosen[name]}' is missing in {table.source}, at row {listing((gaps + 1).tolist())}")
    return Grid(given, lengths.pop(), [])


def _offered(bound: Bound, table: Table, rename: Mapping[str, str]) -> dict[str, str]:
    """The table's columns, by the names that they go by."""
    data = [name for name in bound.model.nodes if ROWS in bound.model.nodes[name].dims]
    known = [
        *map(bound.model.shown, data),
        *(_column_name(bound, name) for name in data if bound.model.ref(name).is_data),
    ]
    for old, new in rename.items():
        if old not in table.names:
            raise InputError(f"{table.source} has no column '{old}'", did_you_mean(old, table.names, "columns"))
        if folded(new) not in map(folded, known):
            raise InputError(f"--rename gives '{new}', which the model does not use", did_you_mean(new, known, "names"))
    return {name: name for name in table.names if name not in rename} | {new: old for old, new in rename.items()}


def _columns_to_use(
    bound: Bound, predictors: Predictors, offered: Mapping[str, str], also_given: Sequence[str]
) -> dict[str, str | None]:
    """By node, with None for what is absent. Source columns are used wherever all of a derived one's are there."""
    loosely = {folded(name): column for name, column in offered.items()}

    def column_for(name: str) -> str | None:
        if name in bound.model.companions("source"):  # a file's x is the source column, not the redefined x
            return None
        if predictors.parents[name]:
            return offered.get(bound.model.shown(name))
        spellings = [bound.model.shown(name), _column_name(bound, name)]
        return next(filter(None, [*map(offered.get, spellings), loosely.get(folded(spellings[0]))]), None)

    def choose(name: str) -> dict[str, str | None]:
        """The columns that give this name, with None for those that are absent."""
        if name in also_given or predictors.is_row_number(name):
            return {}
        parts = {key: column for parent in predictors.parents[name] for key, column in choose(parent).items()}
        is_computable = predictors.parents[name] and all(parts.values())
        own = column_for(name)
        return parts if is_computable or (parts and not own) else {name: own}

    return {key: column for name in predictors.used for key, column in choose(name).items()}


def require_known_labels(bound: Bound, predictors: Predictors, given: Mapping[str, Array]) -> None:
    """A mistyped label would fail every comparison, and so pass for the baseline. An index has its own check."""
    model = bound.model
    tests = (e for e in model.reach(predictors.roots) if isinstance(e, Apply) and e.kind == "logical")
    compared = {e.name for e in model.reach(tests) if isinstance(e, Ref) and e.kind == "text"}
    for name in compared & given.keys():
        source = model.definition(model.ref(name))
        known = np.unique(bound.value(source))
        for label in np.setdiff1d(given[name], [*known, ""]).tolist():
            hint = did_you_mean(label, filter(None, known.tolist()), "fitted values")
            message = f"the fitted data has no '{label}' in {bound.model.shown(name)}"
            raise InputError(message, f"{hint} For a new one, add --new-levels mean.")


def node_named(bound: Bound, predictors: Predictors, name: str) -> str:
    relevant = predictors.relevant
    spellings = {_column_name(bound, node): node for node in relevant} | {
        bound.model.shown(node): node for node in relevant
    }
    if name in spellings and len(bound.model.nodes[spellings[name]].dims) == 1:
        return spellings[name]
    single = [each for each, node in spellings.items() if len(bound.model.nodes[node].dims) == 1]
    raise InputError(f"'{name}' is not a predictor here", did_you_mean(name, single, "predictors"))


def read_values(bound: Bound, name: str, values: Values) -> Array:
    ref = bound.model.ref(name)
    if isinstance(values, AsFitted):
        return values.values
    if isinstance(values, str) and bound.spelling(ref).is_date:
        return _dates_typed(bound.model.shown(name), values)
    typed = parse_values(bound.model.shown(name), values, ref.kind == "text")
    source = cells_from(bound.model.nodes, ref)
    is_index = isinstance(source, Column) and source.name in index_columns(bound.model)
    if ref.kind != "text" and not is_index and all(map(is_numeral, labels_of(typed))):
        typed = typed.astype(float)  # in arithmetic 2 is the number, even if another code has the label "2"
    return _as_fitted(bound, name, typed)


def _dates_typed(name: str, text: str) -> Array:
    """A list, or from:to:count. Without a count, each day. After a time of day, the last number is the count."""
    if ends := _DATE_RANGE.fullmatch(text):
        start, stop = _dates(name, np.array(ends.groups()[:2]))
        return parse_values(name, f"{start}:{stop}{ends[3] or ''}")
    return _dates(name, parse_values(name, text, is_text=True))


def _dates(name: str, cells: Array) -> Array:
    """A bare number could count from 1900, as spreadsheets do, or from 1970, or be a year."""
    days = {label: date_in(label) if label else np.nan for label in set(labels_of(cells))}
    if other := next((label for label in labels_of(cells) if days[label] is None), None):
        hint = "write dates like 2020-01-31. In a spreadsheet, give those cells a date format."
        raise InputError(f"'{name}' held dates in the fit, and '{other}' is not one", hint)
    return np.array([days[label] for label in labels_of(cells)])


def _column_as_fitted(bound: Bound, name: str, table: Table, column: str) -> Array:
    """Where the fit knows a cell by its label, the new table's own labels count, and not its codes."""
    ref = bound.model.ref(name)
    spelling, traits = bound.spelling(ref), table.traits(column)
    if spelling.is_date is not False and traits.time and ref.kind != "text":
        return table[column]
    by_label = ref.kind == "text" or traits.time or (spelling.labels and traits.levels)
    known = np.unique(bound.value(ref)).tolist() if ref.kind == "text" else ()
    return _as_fitted(bound, name, as_text(table, column, known) if by_label else table[column])


def parse_values(name: str, values: Values, is_text: bool = False) -> Array:
    """`from:to:count` or `a,b,c`. Text stays text here."""
    if not isinstance(values, str):
        array = np.atleast_1d(np.asarray(values))
        parsed = array.astype(float) if array.dtype.kind in "biuf" else array.astype(str)
    elif ":" in values and not is_text:
        ends = [number_in(part) for part in values.split(":")]
        if len(ends) == 2 and all(end is not None and end.is_integer() for end in ends):  # R's steps of 1
            ends.append(abs(ends[1] - ends[0]) + 1)  # type: ignore[operator]
        if (
            len(ends) != 3
            or None in ends
            or not (ends[2] or 0.5).is_integer()
            or not 1 <= (ends[2] or 0) <= MAX_GRID_ROWS
        ):
            hint = f"a range is from:to:count, as in {name}=0:1:51, with a count up to {MAX_GRID_ROWS:,}."
            raise InputError(f"cannot read {name}={values}", hint)
        start, stop, count = (float(end or 0) for end in ends)
        # Rounding gives 0.06 where the arithmetic gives 0.06000000000000001.
        digits = 14 - math.ceil(math.log10(min(max(abs(start), abs(stop), 1e-200), 1e200)))
        parsed = np.linspace(start, stop, int(count)).round(digits)
    else:
        parsed = np.array(
            [cell.strip() for cell in next(csv.reader([values.replace("\n", " ").replace("\r", " ")]), [])],
            dtype=str,
        )
    if parsed.ndim != 1 or not parsed.size or is_missing(parsed).any():
        raise InputError(f"'{name}' needs a list of values, none of them empty")
    return parsed


def _as_fitted(bound: Bound, name: str, values: Array) -> Array:
    """Text or numbers, whichever the fitted column is."""
    ref = bound.model.ref(name)
    axis = ref.dims.index(ROWS)  # a basis on its side has a column for each row
    values = values.T if axis else values
    if values.ndim != len(ref.dims) or values.shape[1:] != _fitted(bound, name).shape[1:]:
        shape = " by ".join("rows" if at == axis else str(size) for at, size in enumerate(bound.shape(ref.dims)))
        raise InputError(f"'{bound.model.shown(name)}' must have the shape {shape}, as in the fit")
    spelling = bound.spelling(ref)
    if ref.kind == "text":
        return np.array(list(map(tidy if has_traits(bound.table) else str, labels_of(values))), dtype=str)
    if spelling.is_date:
        return _dates(bound.model.shown(name), values)
    if values.dtype.kind != "U":
        return values
    numbers = {text: _number(text, spelling) for text in np.unique(values).tolist()}
    if words := [text for text, number in numbers.items() if number is None]:
        hint = did_you_mean(words[0], spelling.labels.values(), "labels") if spelling.labels else ""
        raise InputError(f"'{bound.model.shown(name)}' holds numbers, and '{words[0]}' is not one", hint)
    return np.array([numbers[text] for text in values.tolist()])


def _number(text: str, spelling: Spelling) -> float | None:
    if (labelled := spelling.number_called(tidy(text))) is not None:
        return labelled
    if spelling.is_date is False and date_in(text) is not None:
        return None
    return number_in(text) if text else np.nan


def _typical(bound: Bound, predictors: Predictors, name: str, users: list[str]) -> Array:
    """An index takes each of its levels, a count its rounded mean, and anything else its mean."""
    ref = bound.model.ref(name)
    values = _fitted(bound, name)
    present = values[~is_missing(values).reshape(len(values), -1).any(axis=1)]
    if ref.kind == "text":
        return in_level_order(bound, name, np.array(sorted_levels(np.unique(present).tolist())))
    if values.ndim == 1:
        distinct = np.unique(present)
        levels = [len(np.unique(bound.value(bound.model.ref(user)))) for user in users if predictors.is_index(user)]
        if predictors.is_index(name) or len(distinct) <= max(levels, default=0):
            return in_level_order(bound, name, distinct)
    if not predictors.is_count(name) and (use := predictors.only_use(name)):
        held = _at_mean_of(bound, name, use)
        if held is not None:
            return held
    mean = present.mean(axis=0, keepdims=True)
    mean[np.abs(mean) < 1e-12 * np.ptp(present)] = 0  # as that of a centred column is, but for rounding
    return mean.round() if any(map(predictors.is_count, [name, *users])) else mean


def in_level_order(bound: Bound, name: str, levels: Array) -> Array:
    """That of the precis, which a factor may have set."""
    model, ref = bound.model, bound.model.ref(name)
    source = cells_from(model.nodes, ref)
    order = bound.table.traits(source.name).levels if isinstance(source, Column) else None
    for expr in model.reach(e for factor in model.factors for e in factor.expressions):
        if isinstance(expr, Codes) and isinstance(index := expr.operands[0], Ref) and index.name == name:
            return levels[np.argsort(bound.encode(expr, levels)[0], kind="stable")]
    return levels[np.argsort(encode(levels, order or (), bound.spelling(ref))[0], kind="stable")]


def shown_cells(bound: Bound, predictors: Predictors, name: str, values: Array) -> Array:
    """Dates as dates, and the levels of an index as the precis has them."""
    spelling = bound.spelling(bound.model.ref(name))
    if values.dtype.kind == "U":
        return values
    if spelling.is_date:
        return date_texts(values)
    if not (spelling.labels and predictors.is_index(name)):
        return values
    distinct, inverse = np.unique(values, return_inverse=True)
    labels = labels_of(distinct, spelling)
    return values if labels == labels_of(distinct) else np.array(labels, dtype=str)[inverse]


def _at_mean_of(bound: Bound, name: str, use: Expr) -> Array | None:
    """The value that puts an unnamed `log(x)` or the like at its mean, unless the plain mean does or none can."""
    values, used = bound.value(bound.model.ref(name)), bound.value(use)
    if not np.isfinite(used).all():
        return None

    def excess(x: Array) -> float:
        return float(NewRows(bound, {name: x}, 1).value(use)[0] - used.mean())

    tolerance = 1e-9 * np.ptp(used)
    if abs(excess(values.mean(keepdims=True))) <= tolerance:
        return None
    below, above = values[[used.argmin()]], values[[used.argmax()]]
    for _ in range(100):
        middle = (below + above) / 2
        below, above = (middle, above) if excess(middle) < 0 else (below, middle)
    return above if abs(excess(above)) <= tolerance else None


def _needs_all(bound: Bound, name: str) -> bool:
    """A column that was fitted with gaps has a spec that deals with them."""
    return not (bound.size(ROWS) and is_missing(bound.value(bound.model.ref(name))).any())


def _column_name(bound: Bound, name: str) -> str:
    source = bound.model.nodes[name].expr  # type: ignore[union-attr]
    return source.name if isinstance(source, Column) else bound.model.shown(name)
