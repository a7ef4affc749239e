"""Between the values that a user types or reads and the cells of a fitted column."""

import csv
import math
import re
from collections.abc import Collection, Mapping

import numpy as np

from bcm.analysis.prediction.scenario import AsFitted, Values
from bcm.errors import InputError, did_you_mean
from bcm.model.binding.bound import Bound
from bcm.model.binding.cell_labels import Spelling, cells_from, index_columns
from bcm.model.binding.levels import date_in, date_texts, encode, labels_of, number_in
from bcm.model.checker.names import folded
from bcm.model.functions.categories import is_numeral
from bcm.model.functions.elementwise import is_missing
from bcm.model.graph.expressions import ROWS, Apply, Codes, Column, Ref
from bcm.model.graph.nodes import Data
from bcm.model.queries.predictors import Predictors
from bcm.numerics.arrays import Array
from bcm.tables.saved import has_traits
from bcm.tables.spelling import tidy

_DATE_RANGE = re.compile(r"\s*(\d{4}\D[^,]*?):(\d{4}\D[^,:]*(?:[ T]\d\d?:\d\d(?::\d\d)??)|\d{4}\D[^,:]*)(:\d+)?\s*")
MAX_GRID_ROWS = 10_000_000
"""A chosen budget: a table of more is no longer something to read or save."""


class UnknownPredictor(InputError):
    name = ""
    """As the user gave it."""


def node_named(bound: Bound, predictors: Predictors, name: str) -> str:
    relevant = predictors.relevant
    spellings = {column_name(bound, node): node for node in relevant} | {
        bound.model.shown(node): node for node in relevant
    }
    if name in spellings and len(bound.model.nodes[spellings[name]].dims) == 1:
        return spellings[name]
    single = [each for each, node in spellings.items() if len(bound.model.nodes[node].dims) == 1]
    error = UnknownPredictor(f"'{name}' is not a predictor here", did_you_mean(name, single, "predictors"))
    error.name = name
    raise error


def column_name(bound: Bound, name: str) -> str:
    source = bound.model.nodes[name].expr  # type: ignore[union-attr]
    return source.name if isinstance(source, Column) else bound.model.shown(name)


def nodes_among(bound: Bound, names: Collection[str]) -> set[str]:
    """The row-wise data that goes by one of these names, without regard to case or dots."""
    wanted = set(map(folded, names))
    by_row = (node for node in bound.model.nodes.values() if isinstance(node, Data) and ROWS in node.dims)
    return {node.name for node in by_row if {folded(node.shown), folded(column_name(bound, node.name))} & wanted}


def fitted_cells(bound: Bound, name: str) -> Array:
    """With the rows first."""
    ref = bound.model.ref(name)
    return np.moveaxis(bound.value(ref), ref.dims.index(ROWS), 0)


def read_values(bound: Bound, name: str, values: Values) -> Array:
    ref = bound.model.ref(name)
    if isinstance(values, AsFitted):
        return values.values
    if isinstance(values, str) and bound.spelling(ref).is_date:
        return _dates_typed(bound.model.shown(name), values)
    typed = parse_values(bound.model.shown(name), values, ref.kind == "text")
    source = cells_from(bound.model.nodes, ref)
    is_index = isinstance(source, Column) and source.name in index_columns(bound.model)
    if typed.dtype.kind == "U" and ref.kind != "text" and not is_index and all(map(is_numeral, typed.tolist())):
        typed = typed.astype(float)  # in arithmetic 2 is the number, even if another code has the label "2"
    return as_fitted(bound, name, typed)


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


def as_fitted(bound: Bound, name: str, values: Array) -> Array:
    """Text or numbers, whichever the fitted column is."""
    ref = bound.model.ref(name)
    axis = ref.dims.index(ROWS)  # a basis on its side has a column for each row
    values = values.T if axis else values
    if values.ndim != len(ref.dims) or values.shape[1:] != fitted_cells(bound, name).shape[1:]:
        shape = " by ".join("rows" if at == axis else str(size) for at, size in enumerate(bound.shape(ref.dims)))
        raise InputError(f"'{bound.model.shown(name)}' must have the shape {shape}, as in the fit")
    spelling = bound.spelling(ref)
    if ref.kind == "text":
        distinct, inverse = np.unique(values, return_inverse=True)
        return np.array(list(map(tidy if has_traits(bound.table) else str, labels_of(distinct))), dtype=str)[inverse]
    if spelling.is_date:
        return _dates(bound.model.shown(name), values)
    if values.dtype.kind != "U":
        return values
    numbers = {text: _number(text, spelling) for text in np.unique(values).tolist()}
    if words := [text for text, number in numbers.items() if number is None]:
        everything = Predictors(bound.model, bound.model.inputs, per_level=True)
        if everything.is_category(name, or_compared=False) or name not in everything.relevant:
            labels = {text: text if x is None else labels_of(np.array(x), spelling)[0] for text, x in numbers.items()}
            return np.array([labels[text] for text in values.tolist()])  # an index needs only its labels
        hint = did_you_mean(words[0], spelling.labels.values(), "labels") if spelling.labels else ""
        raise InputError(f"'{bound.model.shown(name)}' holds numbers, and '{words[0]}' is not one", hint)
    return np.array([numbers[text] for text in values.tolist()])


def _number(text: str, spelling: Spelling) -> float | None:
    if (labelled := spelling.number_called(tidy(text))) is not None:
        return labelled
    if spelling.is_date is False and date_in(text) is not None:
        return None
    return number_in(text) if text else np.nan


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
