"""What R's classes mean: data frames, lists, factors, dates, matrices, and those of bit64 and haven."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

import numpy as np

from bcm.numerics.arrays import Array
from bcm.tables import dates
from bcm.tables.cells import label
from bcm.tables.r_parsing import RValue
from bcm.tables.stored import Members, Stored, without_user_missing

_PACKED = {"bit", "bitwhich", "Period"}
"""Classes whose numbers are not their values."""


def _classes(value: RValue) -> set[str]:
    return {*value.plain("class"), *value.plain(".S3Class")}


def is_frame(value: RValue) -> bool:
    return "data.frame" in _classes(value)


def is_table(value: RValue) -> bool:
    return value.type in ("VEC", "LIST") and any(name for name, _ in value.members())


def members_of_r(table: RValue) -> Members:
    if not is_frame(table):
        return _members_of_list(table)
    rows, names = _row_count(table), _row_names(table)
    members = [(label(name), stored_r(column)) for name, column in table.members()]
    members = [(name, _of_length(value, rows)) for name, value in members]
    return members if names is None or all(map(str.isdigit, names)) else [("", Stored(names)), *members]


def _members_of_list(table: RValue) -> Members:
    """R has no scalars, so a vector of one cell is one, unless the list is all one row or the vector has `dim`."""
    members = [(label(name), member, stored_r(member)) for name, member in table.members() if member.type != "NILVALUE"]
    has_rows = any(value.cells.size > 1 for _, _, value in members)
    return [
        (name, replace(value, cells=value.cells.reshape(())))
        if has_rows and value.cells.size == 1 and len(member.plain("dim")) != 1
        else (name, value)
        for name, member, value in members
    ]


def _of_length(column: Stored, rows: int) -> Stored:
    if column.cells.shape[:1] == (rows,):
        return column
    return Stored(np.empty(rows), unusable=column.unusable or "not one value for each row")


def _row_count(frame: RValue) -> int:
    """R saves the row names 1 to n as NA and ±n."""
    names = frame.plain("row.names")
    return int(abs(names[1])) if len(names) == 2 and names[0] != names[0] else len(names)


def _row_names(frame: RValue) -> Array | None:
    names = frame.attribute("row.names")
    return _labels(names) if names and names.type == "STR" else None


def _labels(names: RValue) -> Array | None:
    return np.array(list(map(label, names.cells())), dtype=str) if names.is_atomic else None


def _unusable(what: str) -> Stored:
    return Stored(np.array(np.nan), unusable=what)


def stored_r(value: RValue) -> Stored:
    classes = _classes(value)
    if "data.frame" in classes:
        return _frame_as_matrix(value)
    if "POSIXlt" in classes:
        return _calendar_times(value)
    if value.type == "VEC" and not classes - {"AsIs", "list"} and not is_table(value):
        return _list_of_cells(value)
    if not value.is_atomic or classes & _PACKED:
        return _unusable(f"an R object of class {min(classes)}" if classes else "an R list or object")
    found = _vector(value, classes)
    if not (shape := tuple(map(int, value.plain("dim")))):
        return found
    found = replace(found, cells=found.cells.reshape(shape, order="F"))
    if len(shape) == 2 and (names := value.attribute("dimnames")):
        (_, rows), (_, columns) = names.members()
        return replace(found, margins=(_labels(rows), _labels(columns)))
    return found


def _vector(value: RValue, classes: set[str]) -> Stored:
    cells = value.cells()
    if "factor" in classes:
        levels = value.plain("levels")
        # addNA() makes NA a level of its own.
        levels = [("<NA>" if "NA" in levels else "NA") if level is None else level for level in levels]
        positions = np.where((cells >= 1) & (cells <= len(levels)), cells, 0).astype(int) - 1
        return Stored(positions, Stored(np.array(levels, dtype=object)), "ordered" in classes)
    if "integer64" in classes:
        whole = cells.view(np.int64)
        cells = np.where(whole == np.iinfo(np.int64).min, np.array(None), whole.astype(object))
    if classes & {"Date", "dates"}:
        return Stored(cells, time="date")
    if "POSIXct" in classes:
        return Stored(cells / dates.SECONDS_IN_DAY, time="datetime")
    codes = value.attribute("labels")
    given = zip(codes.cells().tolist(), codes.plain("names"), strict=False) if codes and codes.is_atomic else ()
    ranges = [(code, code) for code in value.plain("na_values")]
    if limits := value.plain("na_range"):
        ranges.append(tuple(limits))
    # haven keeps Stata's .a to .z as NaN.
    labels = {code: text or "" for code, text in given if label(code)}
    return without_user_missing(Stored(cells, value_labels=labels, is_logical=value.type == "LGL"), ranges)


def _frame_as_matrix(frame: RValue) -> Stored:
    names, columns = [name for name, _ in frame.members()], [stored_r(column) for _, column in frame.members()]
    if not columns or any(column.unusable or column.cells.shape != (_row_count(frame),) for column in columns):
        return _unusable("a data frame whose columns are not all vectors")
    margins = _row_names(frame), np.array(list(map(label, names)))
    if len(columns) == 1:
        return replace(columns[0], cells=columns[0].cells[:, None], margins=margins)
    return Stored(np.column_stack(list(map(_objects, columns))), margins=margins)


def _objects(value: Stored) -> Array:
    return np.append(value.categories.cells, np.array(None))[value.cells] if value.categories else value.cells


def _list_of_cells(value: RValue) -> Stored:
    """A list column that holds one value in each row, as `lapply` leaves it, or the rows of a matrix."""
    members = [stored_r(member) for _, member in value.members()]
    shapes = {member.cells.shape for member in members}
    if (
        len(shapes) != 1
        or len({member.time for member in members}) != 1
        or any(member.unusable or member.cells.ndim != 1 for member in members)
    ):
        return _unusable("a list whose members are not vectors of one kind and length")
    cells = np.array([_objects(member).astype(object) for member in members])
    return Stored(cells[:, 0] if shapes == {(1,)} else cells, time=members[0].time)


def _calendar_times(value: RValue) -> Stored:
    """POSIXlt holds the time on the wall, with its zone's name and perhaps its offset."""
    parts = {name: member.cells() for name, member in value.members()}
    names = ("year", "mon", "mday", "hour", "min", "sec", "isdst", "gmtoff")
    fields = np.column_stack(np.broadcast_arrays(*(parts.get(name, np.array(np.nan)) for name in names)))
    zone_name = next(iter(value.plain("tzone")), "")
    try:
        zone = ZoneInfo(zone_name) if zone_name else UTC
        return Stored(np.array([_days(row, zone) for row in fields.tolist()]), time="datetime")
    except (LookupError, ValueError, OverflowError):
        return _unusable(f"a time that bcm cannot place (its zone is '{zone_name}'); save it with as.POSIXct()")


def _days(fields: list[float], zone: tzinfo) -> float:
    year, month, day, hour, minute, second, is_summer, offset = fields
    if np.isnan(sum(fields[:6])):
        return np.nan
    # Fields may run over, as after `x$mon <- x$mon + 6`. The hour that autumn repeats is told by `isdst`.
    first = datetime(1900 + int(year + month // 12), int(month % 12) + 1, 1)
    wall = first + timedelta(days=day - 1, hours=hour, minutes=minute, seconds=second)
    if zone is UTC and not np.isnan(offset):
        zone = timezone(timedelta(seconds=offset))
    return dates.days(wall.replace(tzinfo=zone, fold=int(is_summer == 0)))
