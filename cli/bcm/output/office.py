"""A Result as a Word or an Excel file. Text stays text, and the same table gives the same bytes."""

import io
import math
import zipfile
from collections.abc import Callable
from datetime import datetime

import numpy as np

from bcm.analysis.result import Result
from bcm.errors import InputError
from bcm.output.tables import MOST_READABLE_ROWS, one_line, rounded, warnings_of

_WORD_LIMITS, _EXCEL_LIMITS = (2000, 63), (1_048_575, 16_384)
"""Rows and columns. They are the programs' own, but for Word's rows, which are some fifty pages."""
_UNDATED = datetime(1980, 1, 1)
"""The earliest that a zip file can say."""
_WIDEST = 60  # characters, of a spreadsheet's column


def as_docx(result: Result) -> bytes:
    """Rounded for reading, under its title and over its notes."""
    import docx
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.oxml import OxmlElement

    _require_room(len(result), len(result.columns), _WORD_LIMITS, "Word")
    document = docx.Document()
    about = document.core_properties
    about.author, about.comments, about.created, about.modified = "", "", _UNDATED, _UNDATED
    if result.title:
        document.add_paragraph(one_line(result.title), "Caption")
    header, rows, is_number = rounded(result, np.arange(len(result)))
    table = document.add_table(0, len(header), "Light Shading")
    for line in (header, *rows):
        for cell, text, is_right in zip(table.add_row().cells, line, is_number, strict=True):
            cell.paragraphs[0].add_run(one_line(text))
            cell.paragraphs[0].alignment = WD_ALIGN_PARAGRAPH.RIGHT if is_right else None
    table.rows[0]._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))  # repeated on each page
    document.add_paragraph(one_line(result.caption))
    for text in warnings_of(result):
        document.add_paragraph().add_run(one_line(text)).bold = True
    document.save(dated := io.BytesIO())
    with zipfile.ZipFile(dated) as source, zipfile.ZipFile(undated := io.BytesIO(), "w") as copy:
        for name in source.namelist():
            copy.writestr(zipfile.ZipInfo(name), source.read(name), zipfile.ZIP_DEFLATED)
    return undated.getvalue()


def as_xlsx(result: Result) -> bytes:
    """The CSV's columns, at full precision but shown rounded, and a second sheet of notes."""
    import xlsxwriter

    columns = result.all_columns()
    _require_room(len(result), len(columns), _EXCEL_LIMITS, "Excel")
    header, rows, _ = rounded(result, np.arange(min(len(result), MOST_READABLE_ROWS)))
    readable = dict(zip(header, zip(*rows, strict=True), strict=False))
    with xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
        book.set_properties({"created": _UNDATED})
        sheet, bold = book.add_worksheet("Table"), book.add_format({"bold": True, "bottom": 1})
        fixed = [book.add_format({"num_format": "0" + "." * bool(places) + "0" * places}) for places in range(8)]
        sheet.freeze_panes(1, 0)
        for column, (name, values) in enumerate(columns.items()):
            texts = readable.get(name, tuple(map(str, values[:1])))
            sheet.write_string(0, column, name, bold)
            sheet.set_column(column, column, min(2 + max(map(len, (name, *texts))), _WIDEST))
            for row, cell in enumerate(values.tolist()):
                if isinstance(cell, bool):
                    sheet.write_boolean(row + 1, column, cell)
                elif not isinstance(cell, str) and math.isfinite(cell):
                    text = texts[row] if row < len(texts) else "e"
                    places = len(text.partition(".")[2])
                    sheet.write_number(row + 1, column, cell, fixed[places] if places < 8 and "e" not in text else None)
                elif cell == cell and cell != "":
                    sheet.write_string(row + 1, column, str(cell))
        notes = book.add_worksheet("Notes")
        notes.set_column(0, 0, 2 * _WIDEST, book.add_format({"text_wrap": True}))
        for row, text in enumerate(filter(None, (result.title, result.caption, *warnings_of(result)))):
            notes.write_string(row, 0, text)
    return file.getvalue()


OFFICE_FORMATS: dict[str, Callable[[Result], bytes]] = {".docx": as_docx, ".xlsx": as_xlsx}


def _require_room(rows: int, columns: int, limits: tuple[int, int], program: str) -> None:
    for count, most, what in zip((rows, columns), limits, ("rows", "columns"), strict=True):
        if count > most:
            message = f"the table has {count:,} {what}, and {most:,} is the most for {program}"
            raise InputError(message, "ask for fewer, or write a .csv file.")
