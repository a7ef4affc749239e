"""A user's data, whatever file or frame it came from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np

from bcm.errors import InputError
from bcm.numerics.arrays import Array
from bcm.tables import numerals

Time = Literal["date", "datetime"]


@dataclass(frozen=True)
class ReadOptions:
    """What settles a file that could be read in two ways. Each is an argument of `data(...)`."""

    sheet: str | None = None
    """The sheet of a workbook, or the object of an .rda file."""
    na: tuple[str, ...] | None = None
    """More markers of a missing cell. With "" among them, the usual markers no longer count."""
    decimal: str | None = None
    """The decimal mark: a point or a comma."""
    dates: str | None = None
    """The order of day, month and year: dmy, mdy or ymd."""
    separator: str | None = None
    """What stands between cells: one character, or tab or space."""
    skip: str | None = None
    """The number of lines above the header."""
    encoding: str | None = None
    """The encoding of a text file, such as cp1251."""


CONVENTIONS = ("na", "decimal", "dates")
"""The options that are about cells. The others are about one file's layout."""


def setting(option: str, value: str) -> str:
    """How a hint spells an option, for the command line and for a spec."""
    word = value if len(value.split()) == 1 else f'"{value}"'
    return f'--{option} {word} (or {option} = "{value}" in data(...))'


class Traits(NamedTuple):
    """What a file says about a column, beyond its values."""

    levels: tuple[str, ...] | None = None
    """Those of a factor, in the file's order, unused ones included. If the values are numbers, these name them:
    "5" and "0.25" for a Categorical of numbers, or the labels that `Table.spelt` gives."""
    ordered: bool = False
    time: Time | None = None
    """The values are days since 1970-01-01. Where the file does not say which, a time of day in UTC does."""
    was_matrix: bool = False
    """It came as a matrix of one column."""
    was_logical: bool = False
    """Its ones and zeros came as TRUE and FALSE."""


@dataclass(frozen=True)
class Table:
    """Named values, each typed when it is first asked for, so that unused columns cannot cause errors.

    Numbers are float64 with NaN for a missing cell. TRUE and FALSE are numbers, and so are dates, as
    days since 1970-01-01. Text has a NumPy `U` dtype with "" for a missing cell. A value has one axis,
    unless it comes from JSON or a mapping, where it may also be a scalar or a matrix, and lengths may differ.
    """

    source: str
    """What messages call it."""
    names: tuple[str, ...]
    load: Callable[[str], Array]
    row_count: int | None
    """None when the values, scalars aside, do not all have one length."""
    labels: Mapping[str, tuple[Array | None, Array | None]] = field(default_factory=dict)
    """The row and column labels of the matrices that have any."""
    conventions: Mapping[str, Any] = field(default_factory=dict)
    """What the user said of how cells are written: `na`, `decimal` and `dates`."""
    reread: "Callable[[Mapping[str, Any]], Table] | None" = None
    """The same file under other conventions."""
    traits: Callable[[str], Traits] = field(default=lambda _: Traits())
    spelt: Callable[[str], Array | None] = field(default=lambda _: None)
    """Each cell of a column of numbers as a label ("" if missing), where that says more than the number: a value
    label, or a text file's own spelling, such as 1.10. It is never None where two spellings share one number."""
    labelled_numbers: dict[str, list[tuple[str, float]]] = field(default_factory=dict, init=False, repr=False)
    """The distinct cells of `spelt` with their numbers, kept by column once they have been worked out."""
    _loaded: dict[str, Array] = field(default_factory=dict, init=False, repr=False)

    def __getitem__(self, name: str) -> Array:
        if name not in self._loaded:
            self._loaded[name] = self.load(name)
        return self._loaded[name]

    def cut(self, rows: Array, computed: Mapping[str, Array]) -> "Table":
        """Some rows of its columns, beside or under others that were computed for those rows."""

        def kept(values: Any) -> Any:
            return values[rows] if np.shape(values)[:1] == (self.row_count,) else values

        return Table(
            self.source,
            tuple(dict.fromkeys([*self.names, *computed])),
            lambda name: computed[name] if name in computed else kept(self[name]),
            len(rows),
            traits=lambda name: Traits() if name in computed else self.traits(name),
            spelt=lambda name: None if name in computed else kept(self.spelt(name)),
        )

    def renamed(self, old_names: Mapping[str, str]) -> "Table":
        """Just the columns given, by their new names."""
        return replace(
            self,
            names=tuple(old_names),
            load=lambda name: self[old_names[name]],
            traits=lambda name: self.traits(old_names[name]),
            spelt=lambda name: self.spelt(old_names[name]),
        )

    def read_like(self, fitted: "Table") -> "Table":
        """New rows share the fitted table's missing markers. Its other conventions settle only what is ambiguous."""
        reread, conventions = self.reread, fitted.conventions
        if not (reread and conventions):
            return self
        marked = reread({"na": conventions["na"]}) if "na" in conventions else self

        settled = cache(lambda: reread(conventions))

        def holder(name: str) -> Table:
            try:
                marked[name]
            except InputError:
                return settled()
            return marked

        return replace(
            marked,
            load=lambda name: holder(name)[name],
            traits=lambda name: holder(name).traits(name),
            spelt=lambda name: holder(name).spelt(name),
        )


NO_TABLE = Table("no data", (), dict[str, Array]().__getitem__, None)


def why_text(values: Array) -> tuple[int, str] | None:
    """The position and content of the first cell that keeps a column of mostly numbers from being numbers."""
    cells: list[str] = values.ravel().tolist()
    filled = [cell for cell in cells if cell and not numerals.is_gap(cell)]
    words = min((numerals.misfits(filled, mark) for mark in numerals.MARKS), key=len)
    if 2 * len(words) > len(filled):
        return None
    culprit = next(iter(words or filter(numerals.is_code, filled)), None)
    culprit = culprit or next(filter(numerals.is_gap, cells), None)
    return (cells.index(culprit), culprit) if culprit else None


def unit_advice(values: Array) -> str | None:
    """What to do about a column that is text for how its numbers are dressed: 12%, $5, (0.25), a row of units."""
    cells: list[str] = values.ravel().tolist()
    filled = [cell for cell in dict.fromkeys(cells) if cell and not numerals.is_gap(cell)]
    words = [cell for cell in filled if not numerals.is_number(cell)]
    if not words:
        return None
    found = f"row {cells.index(words[0]) + 1} holds {words[0]!r}."
    if all(map(numerals.unit_of, words)):
        sign = numerals.unit_of(words[0])
        return f"{found} Save the column as plain numbers: delete the {sign!r}, or give the cells the format General."
    if all(map(numerals.accountants_negative, words)):
        return f"{found} If it is negative, write -{numerals.accountants_negative(words[0])}, and the others likewise."
    if words == cells[:1] and len(filled) > 1 and cells.count(words[0]) == 1:
        return f"{found} If that row is a second header, delete it. If it marks a missing cell, say so with --na."
    return None
