"""From the cells of one column to numbers or text."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from bcm.errors import InputError
from bcm.numerics.arrays import Array
from bcm.tables import dates, numerals
from bcm.tables.spelling import tidy
from bcm.tables.table import ReadOptions, Traits, setting

_TRUTH = {"true": 1.0, "false": 0.0}
_PROTECTED = re.compile(r"^'(?=[-=+@])")
# ISO 3166 countries, the continents, and UK, EL and XK, which statistics offices use.
_PLACES = """
    AD AE AF AG AI AL AM AN AO AQ AR AS AT AU AW AX AZ BA BB BD BE BF BG BH BI BJ BL BM BN BO BQ BR BS
    BT BV BW BY BZ CA CC CD CF CG CH CI CK CL CM CN CO CR CU CV CW CX CY CZ DE DJ DK DM DO DZ EC EE EG
    EH EL ER ES ET EU FI FJ FK FM FO FR GA GB GD GE GF GG GH GI GL GM GN GP GQ GR GS GT GU GW GY HK HM
    HN HR HT HU ID IE IL IM IN IO IQ IR IS IT JE JM JO JP KE KG KH KI KM KN KP KR KW KY KZ LA LB LC LI
    LK LR LS LT LU LV LY MA MC MD ME MF MG MH MK ML MM MN MO MP MQ MR MS MT MU MV MW MX MY MZ NA NC NE
    NF NG NI NL NO NP NR NU NZ OC OM PA PE PF PG PH PK PL PM PN PR PS PT PW PY QA RE RO RS RU RW SA SB
    SC SD SE SG SH SI SJ SK SL SM SN SO SR SS ST SV SX SY SZ TC TD TF TG TH TJ TK TL TM TN TO TR TT TV
    TW TZ UA UG UK UM US UY UZ VA VC VE VG VI VN VU WF WS XK YE YT ZA ZM ZW
"""


def label(cell: object) -> str:
    """A cell as text, without padding or the apostrophe that hides a formula's sign from spreadsheets."""
    if isinstance(cell, float):
        return "" if np.isnan(cell) else repr(float(cell)).removesuffix(".0")
    return "" if cell is None else _PROTECTED.sub("", _plain(str(cell)))


def _plain(cell: str) -> str:
    return numerals.narrowed(tidy(cell))


class Typed(NamedTuple):
    """A column as `Table` gives it out."""

    values: Array
    traits: Traits = Traits()
    spelt: Callable[[], Array | None] = lambda: None


def timed(days: Array) -> Typed:
    return Typed(days, Traits(time="datetime" if (days > np.floor(days)).any() else "date"))


@dataclass(frozen=True)
class ColumnReader:
    """Types the cells of one column. Where they could be read in two ways, it asks."""

    source: str
    name: str
    options: ReadOptions
    likely_mark: str | None = "."
    """The decimal mark that the rest of the file suggests."""

    def gaps(self, usual: frozenset[str]) -> frozenset[str]:
        """The markers of a missing cell."""
        given = frozenset(tidy(marker) for marker in self.options.na or ())
        return given if "" in given else given | usual | {""}

    def from_text(self, cells: Sequence[str]) -> Typed:
        """Cells of a text file, whose type can only be told from their look."""
        plain = cache(_plain)
        given, cells = cells, [cell.strip() if cell.isascii() else plain(cell) for cell in cells]
        if numbers := self._as_numbers(cells):
            values = self._looked_up(numbers, cells)
            traits = Traits(was_logical=max(numbers).lower() in _TRUTH)
            return Typed(values, traits, lambda: self.spellings(given, values))
        if days := self._as_dates(cells):
            return timed(self._looked_up(days, cells))
        labels = set(cells) - self.gaps(numerals.TEXT_GAPS)
        # Among the codes of places, NA is Namibia or North America. Four in five is a chosen share.
        if len(labels.intersection(_PLACES.split())) > 0.8 * len(labels):
            labels |= {"NA"} - self.gaps(frozenset())
        spelling = {cell: label(cell) for cell in labels}
        return Typed(np.array([spelling.get(cell, "") for cell in cells], dtype=str))

    def spellings(self, cells: Sequence[Any], values: Array) -> Array | None:
        """How a column of numbers is written, if that says more than the numbers do."""
        cells = list(cells)
        numbers = {cell: value for cell, value in zip(cells, values.tolist(), strict=True) if value == value}
        text = {cell: _plain(cell) for cell in numbers if isinstance(cell, str)}
        marks = numerals.possible_marks(list(text.values()))
        if not marks:  # TRUE and FALSE
            return None
        mark = next(m for m in marks if all(numerals.parse(text[cell], m) == numbers[cell] for cell in text))
        spelt = {cell: numerals.plainly(text[cell], mark) if cell in text else label(n) for cell, n in numbers.items()}
        if all(spelt[cell] == label(number) for cell, number in numbers.items()):
            return None
        return np.array([spelt.get(cell, "") for cell in cells], dtype=str)

    def from_numbers(self, values: Array) -> Array:
        if values.dtype.kind in "iu" and any(map(_is_too_long, values[np.abs(values.astype(float)) >= 2**53])):
            return values.astype(str)
        values = values.astype(float)
        mark = self.options.decimal or "."
        for marker in self.gaps(frozenset()):
            if not numerals.misfits([marker], mark):
                values[values == numerals.parse(marker, mark)] = np.nan
        return values

    def from_labels(self, cells: Sequence[str | None]) -> Array:
        """Cells that their source declares to be text, and that therefore stay text."""
        gaps = self.gaps(frozenset())
        spelling = {cell: tidy(cell or "") for cell in set(cells)}
        return np.array(["" if spelling[cell] in gaps else spelling[cell] for cell in cells], dtype=str)

    def from_objects(self, cells: Sequence[Any]) -> Typed:
        """Cells that each have their own type, as in a spreadsheet. None is a missing cell."""
        known = list(map(_number, cells))
        text = [label(cell) if number is None else "" for cell, number in zip(cells, known, strict=True)]
        if all(number is None for number in known) and not any(map(_is_too_long, cells)):
            return self.from_text([cell if isinstance(cell, str) else label(cell) for cell in cells])
        has_dates = any(isinstance(cell, date) for cell in cells)
        found = None if any(map(_is_too_long, cells)) else self._as_numbers(text)
        if found is None and has_dates:
            found = self._as_dates(text)
        if found is None:
            gaps = self.gaps(numerals.TEXT_GAPS)
            return Typed(np.array(["" if cell in gaps else cell for cell in map(label, cells)], dtype=str))
        merged = [found.get(cell, np.nan) if n is None else n for cell, n in zip(text, known, strict=True)]
        values = self.from_numbers(np.array(merged))
        if has_dates:
            self._require_dates(cells, values)
            return timed(values)
        written = [cell if n is None else n for cell, n in zip(text, known, strict=True)]
        return Typed(values, spelt=lambda: self.spellings(written, values))

    def _require_dates(self, cells: Sequence[Any], values: Array) -> None:
        """A spreadsheet counts days from 1900, so a number among its dates, or a date among numbers, is a slip."""
        filled = [(at, cell) for at, cell in enumerate(cells) if not np.isnan(values[at])]
        numbers = [(at, cell) for at, cell in filled if _is_number(cell)]
        if numbers:
            day = next(cell for cell in cells if isinstance(cell, date))
            raise InputError(
                f"column '{self.name}' in {self.source} has a date in row {list(cells).index(day) + 1} ({day}) "
                f"and a number in row {numbers[0][0] + 1} ({label(numbers[0][1])})",
                "make them all dates or all numbers. A spreadsheet may have taken a number such as 1.5 for a date",
            )

    def _looked_up(self, numbers: dict[str, float], cells: list[str]) -> Array:
        return self.from_numbers(np.array([numbers.get(cell, np.nan) for cell in cells]))

    def _filled(self, cells: list[str]) -> list[str]:
        gaps = self.gaps(numerals.NUMBER_GAPS)
        return [cell for cell in dict.fromkeys(cells) if cell not in gaps]

    def _as_numbers(self, cells: list[str]) -> dict[str, float] | None:
        filled = self._filled(cells)
        if all(cell.lower() in _TRUTH for cell in filled):
            return {"": np.nan} | {cell: _TRUTH[cell.lower()] for cell in filled}
        marks = numerals.possible_marks(filled)
        if not marks or any(map(numerals.is_code, filled)):
            return None
        mark = self.options.decimal or marks[0]
        if mark not in marks:
            cell = numerals.misfits(filled, mark)[0]
            problem = f"is not a number if the decimal mark is '{mark}'"
            raise self._error(cells, cell, problem, f"use {setting('decimal', marks[0])}")
        if len(marks) > 1 and not self.options.decimal:
            mark = self._settle_mark(cells, filled)
        return {cell: numerals.parse(cell, mark) for cell in filled}

    def _settle_mark(self, cells: list[str], filled: list[str]) -> str:
        """Every cell is like 12, 1,234 or 1.234, so that the column alone cannot tell."""
        for mark in numerals.MARKS:
            if mark != self.likely_mark and (cell := next((c for c in filled if mark in c), None)):
                other = "," if mark == "." else "."
                fraction, whole = label(numerals.parse(cell, mark)), label(numerals.parse(cell, other))
                hint = f"for {fraction} use {setting('decimal', mark)}; for {whole} use --decimal {other}"
                raise self._error(cells, cell, f"could be {fraction} or {whole}", hint)
        return self.likely_mark or "."

    def _as_dates(self, cells: list[str]) -> dict[str, float] | None:
        filled = self._filled(cells)
        if not (found := dates.readings(filled, self.options.dates)):
            return None
        for cell, one, other in zip(filled, found[0], found[-1], strict=True):
            if one != other:
                hint = f"if the day comes first use {setting('dates', 'dmy')}; if the month does, --dates mdy"
                raise self._error(cells, cell, "could be either of two dates", hint)
        return dict(zip(filled, found[0], strict=True))

    def _error(self, cells: list[str], cell: str, problem: str, hint: str) -> InputError:
        place = f"row {cells.index(cell) + 1} of column '{self.name}' in {self.source}"
        return InputError(f"'{cell}' in {place} {problem}", hint)


def _number(cell: Any) -> float | None:
    """The value of a cell that is a number by its type."""
    if isinstance(cell, date):
        return dates.days(cell)
    if isinstance(cell, timedelta):
        return cell / timedelta(days=1)
    if not isinstance(cell, Number | np.bool_) or isinstance(cell, complex):
        return None
    return None if _is_too_long(cell) else float(cell)  # type: ignore[arg-type]


def _is_number(cell: Any) -> bool:
    return not isinstance(cell, date) and (_number(cell) is not None or numerals.is_number(label(cell)))


def _is_too_long(cell: Any) -> bool:
    """A whole number that a float would round."""
    return isinstance(cell, int | np.integer) and numerals.is_code(str(abs(int(cell))))
