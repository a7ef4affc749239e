"""Dealing observations into folds."""

import numpy as np

from bcm.errors import InputError, counted, listing
from bcm.inference.posterior import generator
from bcm.model.functions.elementwise import is_missing
from bcm.numerics.arrays import Array

DEFAULT_FOLDS = 10


def deal(rows: Array, folds: int | None, seed: int, by: tuple[str, Array] | None = None) -> Array:
    """Each row's fold, from 0. Rows that share a value of `by` stay together, and the folds are kept even."""
    if by and (gaps := is_missing(by[1])).any():
        raise InputError(f"'{by[0]}' is missing in row {listing(rows[gaps].tolist())}, so it cannot group the folds")
    _, groups, sizes = np.unique(by[1] if by else rows, return_inverse=True, return_counts=True)
    units = f"{counted(len(sizes), 'value')} of {by[0]}" if by else counted(len(sizes), "row")
    if len(sizes) < max(folds or 0, 2):
        raise InputError(f"{folds or 2:,} folds cannot be made from {units}")
    order = generator(seed, "folds").permutation(len(sizes))
    filled, fold_of = np.zeros(folds or min(DEFAULT_FOLDS, len(sizes))), np.empty(len(sizes), int)
    if sizes.max() == 1:
        fold_of[order] = np.arange(len(sizes)) % len(filled)
    else:
        for group in order[np.argsort(-sizes[order], kind="stable")]:
            fold_of[group] = filled.argmin()
            filled[fold_of[group]] += sizes[group]
    return fold_of[groups]
