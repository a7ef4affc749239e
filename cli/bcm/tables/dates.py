"""Dates as numbers: days since 1970-01-01, as in R, with the time of day as a fraction."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, time

import numpy as np

ORDERS = ("dmy", "mdy", "ymd")
SECONDS_IN_DAY = 86400

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    spelling: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for spelling in (name, name[:3], name[:4])
}
_DATE = re.compile(
    r"(\d{1,4}|[a-z]{3,9})([-/. ]) ?(\d{1,2}|[a-z]{3,9})(?:\2|, )(\d{1,4})"
    r"(?:(?:T|,? )(\d{1,2})(:\d\d[\d:.]*) ?([ap]m)? ?(Z|UTC|[-+][\d:]+)?)?",
    re.ASCII | re.IGNORECASE,
)


def days(moment: date) -> float:
    """A time without a zone counts as UTC, so that the result is the same on every machine."""
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / SECONDS_IN_DAY


def written(count: float, with_time: bool) -> str:
    """The inverse of `days`, in UTC and to the second: 2020-03-04, or 2020-03-04 12:00:00."""
    if not abs(count) < 1e9:  # NaN, or far past any calendar
        return "" if count != count else str(count)
    moment = np.datetime64(round(count * SECONDS_IN_DAY), "s")
    return str(moment if with_time else moment.astype("datetime64[D]")).replace("T", " ")


def readings(cells: Sequence[str], order: str | None) -> list[list[float]]:
    """The cells as days, in each order of day and month under which all of them are dates."""
    found = []
    for candidate in [order] if order else ["dmy", "mdy"]:
        try:
            found.append([days(_parse(cell, candidate)) for cell in cells])
        except (ValueError, OverflowError):
            continue
    return found


def _parse(cell: str, order: str) -> datetime:
    if not (match := _DATE.fullmatch(cell)):
        raise ValueError(cell)
    first, divider, second, third, hour, minutes, half, zone = match.groups()
    if first.isalpha():
        order = "mdy"
    elif len(first) == 4:
        order = "ymd"
    elif second.isalpha() and order == "mdy":
        order = "dmy"
    part = dict(zip(order, (first, second, third), strict=True))
    year = int(part["y"])
    # 1.2.10 and 1-2-10 are more often labels than dates.
    if len(part["y"]) == 2 and (divider == "/" or not (first + second).isdigit()):
        year += 1900 if year >= 69 else 2000  # as in POSIX and R
    elif len(part["y"]) != 4:
        raise ValueError(cell)
    day = date(year, _MONTHS.get(part["m"].lower()) or int(part["m"]), int(part["d"]))
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour or 0)
    clock = f"{hours:02}{minutes or ':00'}{(zone or '').upper().replace('UTC', 'Z')}"
    return datetime.combine(day, time.fromisoformat(clock))
