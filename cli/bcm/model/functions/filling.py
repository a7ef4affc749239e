"""Putting imputed values into a column's gaps."""

import numpy as np

from bcm.model.arguments import Argument
from bcm.model.functions.elementwise import is_missing
from bcm.model.functions.record import Function
from bcm.numerics.arrays import Array


def _filled(known: Array, imputed: Array) -> Array:
    return np.where(is_missing(known), imputed, known)


FILLED = Function(
    "filled",
    (Argument("x", takes="any"), Argument("imputed", takes="any")),
    "x, and where that is missing the imputed value",
    _filled,
    result=None,
)

# model/binding/imputation.py replaces this by FILLED, once it is known which cells are missing.
MERGE_MISSING = Function(
    "merge_missing",
    (Argument("x"), Argument("imputed", core="k")),
    "x, with its missing cells taken from the parameter `imputed`",
    stan="",
    batches=True,
)

MISSING = (MERGE_MISSING,)
