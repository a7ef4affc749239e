"""SPSS and Stata files, which ReadStat reads."""

import io
import re
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
import pyreadstat

from bcm.tables import dates
from bcm.tables.cells import label
from bcm.tables.stored import Members, Stored, without_user_missing
from bcm.tables.table import Time

_CLOCKS: dict[str, tuple[date, int, Time]] = {
    "%-?t?d": (date(1960, 1, 1), 1, "date"),
    "%-?t[cC]": (date(1960, 1, 1), 1000 * dates.SECONDS_IN_DAY, "datetime"),
    "DATETIME|YMDHMS": (date(1582, 10, 14), dates.SECONDS_IN_DAY, "datetime"),
    "[AEJS]?DATE|QYR|MOYR|WKYR": (date(1582, 10, 14), dates.SECONDS_IN_DAY, "date"),
}
"""By how a display format begins: the day from which its numbers count, and how many make a day.

The library converts only the formats on its own list, and leaves others, such as %tdnn/dd/CCYY, as numbers.
"""


def members_of_survey(content: bytes, is_spss: bool, encoding: str | None) -> Members:
    read = pyreadstat.read_sav if is_spss else pyreadstat.read_dta
    # Without `user_missing`, Stata's .a to .z are missing. With it, SPSS tells which labelled codes are.
    columns, about = read(
        io.BytesIO(content),
        encoding=encoding,
        user_missing=is_spss,
        disable_datetime_conversion=True,
        output_format="dict",
    )
    return [(label(name), _variable(name, list(cells), about)) for name, cells in columns.items()]


def _variable(name: str, values: list[Any], about: Any) -> Stored:
    storage = about.readstat_variable_types[name]
    is_text = storage == "string"
    cells = np.array(values, dtype=object if is_text else float)
    if storage == "float":  # Stata's default: 0.1 was typed, and 0.10000000149 is held
        cells = np.where(cells == np.trunc(cells), cells, cells.astype(np.float32).astype(str).astype(float))
    labels = about.variable_value_labels.get(name, {})
    value = Stored(
        cells,
        ordered=about.variable_measure.get(name) == "ordinal",
        value_labels={code: text for code, text in labels.items() if isinstance(code, str) == is_text},
    )
    value = without_user_missing(value, [(span["lo"], span["hi"]) for span in about.missing_ranges.get(name, ())])
    for pattern, (origin, per_day, time) in _CLOCKS.items():
        if re.match(pattern, about.original_variable_types[name] or ""):
            return replace(value, cells=(value.cells + dates.days(origin) * per_day) / per_day, time=time)
    return value
