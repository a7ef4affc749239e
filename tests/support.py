"""Helpers that many tests share."""

import io
import warnings

import pandas as pd

import bcm
from bcm.language.parser import parse
from bcm.language.source import Source
from bcm.model.problem import prepare
from bcm.tables.reading import table_from
from bcm.tables.table import NO_TABLE


def problem(spec, data=None, **constants):
    table = NO_TABLE if data is None else table_from(data)
    return prepare(parse(Source("model.bcm", spec)), table, constants, prior_only=data is None)


def fit(spec, data=None, **options):
    """`bcm.fit`, for tests that read its cautions from the fit and not from warnings."""
    with warnings.catch_warnings(action="ignore", category=bcm.BcmWarning):
        return bcm.fit(spec, data, **options)


def estimates(fitted, **options):
    return fitted.precis(**options).set_index("parameter")


def printed(result):
    """What a command printed under `--format csv`."""
    return pd.read_csv(io.StringIO(result.stdout), float_precision="round_trip")
