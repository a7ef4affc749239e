"""Text files of separated cells: CSV and its relatives."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from bcm.errors import InputError, counted
from bcm.tables import layout
from bcm.tables.cells import ColumnReader
from bcm.tables.layout import HEAD_ROWS, CellGrid, has_number, is_blank, usual_width
from bcm.tables.table import ReadOptions, setting

SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
BULK_BYTES = 1_000_000
"""From this size on, Arrow's speed repays the time that it takes to import."""

_NO_SEPARATOR = "\x1f"
_Line = tuple[int, list[str]]
"""The number of the line on which a row begins, and its cells."""


def read_grid(text: bytes, source: str, options: ReadOptions) -> CellGrid:
    """`text` is in UTF-8."""
    skip = None if options.skip is None else int(options.skip)
    given = options.separator
    separator = SEPARATOR_NAMES.get(given, given) if given else _find_separator(text, source, skip)
    lines = _split(text, source, separator, skip)
    head = list(islice(lines, HEAD_ROWS))
    at = _header_position(head, skip)
    if at is None:
        raise InputError(f"{source} is empty" + (f" below line {skip}" if skip else ""))
    header, sample = head[at][1], [line for line in head[at + 1 :] if not is_blank(line[1])]
    if captions := layout.caption_rows([cells for _, cells in sample]):
        at, sample = head.index(sample[captions - 1]), sample[captions:]
    if sample and _has_row_names(text, header, sample, separator):
        header = ["", *header]
    header = _fit_header(header, [cells for _, cells in sample])
    # Semicolons are the habit of countries with decimal commas, so with them nothing is assumed.
    usual_mark = None if separator == ";" else "."
    likely_mark = "." if separator == "," else layout.mark_in_use([cells for _, cells in sample], usual_mark)
    if len(text) >= BULK_BYTES and sample and len(header) > 1:
        from bcm.tables import bulk

        if columns := bulk.split(text, separator, sample[0][0], len(header)):
            return CellGrid(header, columns, bulk.read, likely_mark)
    body = _body(chain(head[at + 1 :], lines), len(header), source, separator)
    return CellGrid(header, list(zip(*body, strict=True)) or [()] * len(header), ColumnReader.from_text, likely_mark)


def _split(text: bytes, source: str, separator: str, skip: int | None) -> Iterator[_Line]:
    lines: Iterator[str] = islice(io.TextIOWrapper(io.BytesIO(text), "utf-8"), skip, None)
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    else:
        padding = re.compile(f'" +(?={re.escape(separator)}|$)')
        lines = (padding.sub('"', line) if '" ' in line else line for line in lines)
    # Unless it is strict, a stray quote swallows the rows that follow.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = first = (skip or 0) + 1
    try:
        for cells in reader:
            yield number, cells
            number = first + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"line {number} of {source} has a quoted cell that does not end properly ({error})",
            'is the file cut short? A quote inside a quoted cell is written twice: "5"" nail"',
        ) from error


def _header_position(head: Sequence[_Line], skip: int | None) -> int | None:
    rows = [cells for _, cells in head]
    if skip is None:
        return layout.find_header(rows)
    return next((at for at, row in enumerate(rows) if not is_blank(row)), None)


def _find_separator(text: bytes, source: str, skip: int | None) -> str:
    """The one that splits the header, and most rows likewise. Spaces are the last resort."""
    agreement: dict[str, float] = {}
    for separator in "\t;|, ":
        if separator.encode() not in text[:1_000_000]:
            continue
        head: list[_Line] = []
        with suppress(InputError):  # the lines before a bad quote still count
            head.extend(islice(_split(text, source, separator, skip), HEAD_ROWS))
        if (at := _header_position(head, skip)) is None:
            continue
        header, body = head[at][1], [line for line in head[at + 1 :] if not is_blank(line[1])]
        if separator == " " and not _is_spaced(header, body, agreement):
            continue
        if len(header) > 1 or (body and len(body[0][1]) == 2 and _is_quoted(text, body[0])):
            matching = sum(0 <= len(cells) - len(header) <= 1 for _, cells in body)
            agreement[separator] = (matching + 1) / len(head)
    return max(agreement, key=agreement.__getitem__, default=_NO_SEPARATOR)


def _is_spaced(header: list[str], body: Sequence[_Line], rivals: Iterable[str]) -> bool:
    """Spaces also stand in labels and pad cells, so it takes more to show that they separate."""
    if any(rival == "\t" or rival in "".join(header) for rival in rivals):
        return False
    return any(len(cells) > 1 and has_number(cells) for _, cells in body)


def _is_quoted(text: bytes, line: _Line) -> bool:
    lines = io.TextIOWrapper(io.BytesIO(text), "utf-8")
    return next(islice(lines, line[0] - 1, None)).startswith('"')


def _has_row_names(text: bytes, header: list[str], sample: Sequence[_Line], separator: str) -> bool:
    """R leaves the row names out of the header. Other rows that are a cell too long must not pass as such."""
    rows = [cells for _, cells in sample]
    names = [row[0].strip() for row in rows]
    if usual_width(rows) != len(header) + 1 or len(set(names)) < len(names):
        return False
    if is_blank([row[-1] for row in rows]) and header[-1].strip():  # each row ends in a separator
        return False
    counting = names == [str(n) for n in range(1, len(names) + 1)]
    return _is_quoted(text, sample[0]) or (separator != "," and (counting or not has_number(names)))


def _fit_header(header: list[str], rows: Sequence[list[str]]) -> list[str]:
    """Separators may trail the header and not the rows, or the other way round."""
    width = usual_width(rows) if rows else len(header)
    if is_blank(header[width:]) and all(is_blank(row[len(header) :]) for row in rows):
        return (header + [""] * width)[:width]
    return header


def _body(lines: Iterator[_Line], width: int, source: str, separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    blanks = 0
    for number, cells in lines:
        if not "".join(cells).strip():
            blanks += 1
            continue
        if len(cells) != width:
            raise InputError(
                f"line {number} of {source} has {counted(len(cells), 'cell')}, but the header has {width}",
                (
                    f"a cell that holds {separator!r} needs quotes, and every column needs a name"
                    if len(cells) > width
                    else "is the file cut short, or is the line a note? An empty cell needs its separator too"
                )
                + f". If the header was misjudged, count the lines above it, as in {setting('skip', '2')}",
            )
        if width == 1 and rows:  # here an empty line is how a missing cell is written
            rows += [[""]] * blanks
        blanks = 0
        rows.append(cells)
    return rows
