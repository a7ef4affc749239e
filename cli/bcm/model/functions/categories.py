"""Factors, and going between text and numbers."""

import re

import numpy as np

from bcm.errors import counted
from bcm.model.arguments import Argument
from bcm.model.binding.levels import collation_key, date_in, encode, labels_of, level_text
from bcm.model.functions.elementwise import is_missing
from bcm.model.functions.record import Function, Refusal
from bcm.numerics.arrays import Array

_NUMERAL = re.compile(r"\s*[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?)\s*", re.ASCII | re.IGNORECASE)
_ANY = Argument("x", takes="any")
_ALL = Argument("x", core="n", scalar_fills=True, takes="any")
_LEVELS = Argument("levels", core="k", scalar_fills=True, takes="any")

KEEPS_CELLS = {"factor", "as.factor", "levels", "unique", "sort", "rep", "subset"}
"""The functions that give cells of their first argument, as they are."""


def is_numeral(text: str) -> bool:
    return bool(_NUMERAL.fullmatch(text))


def _factor(values: Array, levels: Array) -> Array:
    labels = [label for label in labels_of(levels, level_text) if label]
    if strays := encode(values, labels, level_text)[1]:
        raise Refusal(f"the value '{strays[0]}' is not among the levels given. Add it, or filter its rows out")
    if len(set(labels)) < len(labels):
        raise Refusal("a level is given twice")
    return values


def _labels_for(levels: Array, labels: Array) -> Array:
    if levels.size != labels.size:
        raise Refusal(f"there are {counted(levels.size, 'level')} and {counted(labels.size, 'label')}")
    return np.array(labels_of(labels, level_text))


def _unique(values: Array) -> Array:
    return values[np.sort(np.unique(values, return_index=True)[1])]


def _sorted_levels(values: Array) -> Array:
    present = np.unique(values[~is_missing(values)])
    if present.dtype.kind == "U":
        return np.array(sorted(present.tolist(), key=collation_key), dtype=str)
    return present[np.sort(np.unique(labels_of(present, level_text), return_index=True)[1])]


def _levels_among(values: Array, levels: Array) -> Array:
    present = set(labels_of(np.unique(values), level_text)) - {""}
    return levels[[label in present for label in labels_of(levels, level_text)]]


def _sort(values: Array, decreasing: Array, levels: Array) -> Array:
    codes = encode(values, labels_of(levels, level_text), level_text)[0]
    order = np.lexsort((values, codes))[: np.count_nonzero(~np.isnan(codes))]
    return values[order[::-1] if decreasing else order]


def _whole(values: Array) -> Array:
    if (large := np.abs(values) >= 2**31).any():
        raise Refusal(f"{level_text(values[large][0].item())} is too large for R's integers. Write trunc(x)")
    return np.trunc(values)


def _numbers(texts: Array) -> Array:
    distinct, inverse = np.unique(texts, return_inverse=True)
    if words := [text for text in distinct.tolist() if text not in ("", "NA", "NaN") and not is_numeral(text)]:
        cure = "If it marks a missing cell, say so with --na; for the codes of labels, write as.integer(factor(x))"
        raise Refusal(f"'{words[0]}' is not a number. {cure}")
    return np.array([float(text) if is_numeral(text) else np.nan for text in distinct.tolist()])[inverse]


def _days(texts: Array) -> Array:
    distinct, inverse = np.unique(texts, return_inverse=True)
    days = [date_in(text) if text else np.nan for text in distinct.tolist()]
    if None in days:
        raise Refusal(f"'{distinct[days.index(None)]}' is not a date like 2020-01-31")
    return np.array(days)[inverse]


def _as_date(values: Array) -> Array:
    return np.floor(_days(values) if values.dtype.kind == "U" else values)


FACTOR = Function(
    "factor", (_ANY, _LEVELS), "x, with its levels in this order", _factor, result=None, batches=True, plain=True
)
AS_FACTOR = Function("as.factor", (_ANY,), "x, as a factor", lambda values: values, "plus", result=None)
LABELS_FOR = Function("labels_for", (_LEVELS, _ALL), "one label for each level", _labels_for, result="text", plain=True)
LABELLED = Function(
    "labelled",
    (Argument("codes"), _LEVELS),
    "the label of each code",
    lambda codes, labels: np.append("", labels)[np.nan_to_num(codes).astype(np.intp)],
    result="text",
    batches=True,
    plain=True,
)
AS_TEXT = Function("as.character", (_ANY,), "a factor's labels", lambda values: values, result="text")
PICKED = Function(
    "pick",
    (Argument("x", takes="any"), Argument("positions")),
    "X[, 2:3]",
    lambda values, at: values[..., at.ravel().astype(int) - 1],
    plain=True,
)
LEFT_OUT = PICKED._replace(
    name="omit", meaning="X[, -1]", compute=lambda values, at: np.delete(values, at.ravel().astype(int) - 1, axis=-1)
)
SORTED_LEVELS = Function("levels", (_ALL,), "the distinct values, sorted", _sorted_levels, plain=True)
LEVELS_AMONG = Function("levels", (_ALL, _LEVELS), "those of the levels that occur", _levels_among, plain=True)
LISTED = Function("labels", (_ALL,), "the levels of a factor, as a vector", lambda levels: levels, plain=True)
SORT = Function(
    "sort",
    (Argument("x", core="n", takes="any"), Argument("decreasing", default=0, setting=True), _LEVELS),
    "the cells in order",
    _sort,
    plain=True,
)
AS_INTEGER = Function("as.integer", (Argument("x"),), "rounded toward 0", _whole)
NUMBERS_FROM_TEXT = Function("as.numeric", (Argument("x", takes="text"),), "text as numbers", _numbers, plain=True)
UNIQUE = Function(
    "unique",
    (Argument("x", core="n", takes="any"),),
    "the distinct values, in order of first appearance",
    _unique,
    result=None,
    core="k",
    plain=True,
)

CATEGORIES = (
    Function("as.Date", (_ANY,), 'a date such as "2020-01-31", as days since 1970', _as_date, plain=True),
    UNIQUE,
)
