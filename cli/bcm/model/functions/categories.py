"""Factors, and going between text and numbers."""

import numpy as np

from bcm.model.arguments import Argument, Array
from bcm.model.functions.elementwise import is_missing
from bcm.model.functions.record import Function, Refusal
from bcm.model.levels import number_in


def _factor(values: Array, levels: Array) -> Array:
    strays = values[~np.isin(values, levels) & ~is_missing(values)]
    if strays.size:
        raise Refusal(f"the value '{strays[0]}' is not among the levels given. Add it, or filter its rows out")
    if np.unique(levels).size < levels.size:
        raise Refusal("a level is given twice")
    return values


def _numbers(texts: Array) -> Array:
    distinct, inverse = np.unique(texts, return_inverse=True)
    numbers = [np.nan if text in ("", "NA") else number_in(text) for text in distinct.tolist()]
    if None in numbers:
        raise Refusal(
            f"'{distinct[numbers.index(None)]}' is not a number. If it marks a missing cell, say so with --na"
        )
    return np.array(numbers)[inverse]


NUMBERS_FROM_TEXT = Function("as.numeric", (Argument("x", takes="text"),), "text as numbers", _numbers, plain=True)

CATEGORIES = (
    NUMBERS_FROM_TEXT._replace(name="as.Date", meaning='a date such as "2020-01-31", as days since 1970'),
    Function(
        "factor",
        (Argument("x", takes="any"), Argument("levels", core="n", scalar_fills=True, takes="any")),
        "x, with its levels in this order",
        _factor,
        result=None,
        batches=True,
        plain=True,
    ),
    Function(
        "unique",
        (Argument("x", core="n", takes="any"),),
        "the distinct values, sorted",
        np.unique,
        result=None,
        core="k",
        plain=True,
    ),
)
