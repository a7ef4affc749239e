"""Formats that a library reads for us. Each library is imported when its format is met."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import PurePosixPath
from typing import IO, Any

from bcm.errors import InputError, did_you_mean, listing
from bcm.tables.cells import ColumnReader
from bcm.tables.layout import HEAD_ROWS, CellGrid, caption_rows, find_header, is_blank, mark_in_use
from bcm.tables.objects import members_of_object
from bcm.tables.stored import Members
from bcm.tables.table import ReadOptions, setting

MOST_UNPACKED_BYTES = 2**30  # a chosen budget of memory
COMPRESSIONS = {rb"\x1f\x8b": "gzip", rb"BZh[1-9]1AY": "bz2", rb"\xfd7zXZ": "lzma"}
ZIP = b"PK\x03\x04"
WORKBOOK = (ZIP, b"\xd0\xcf\x11\xe0")
SPSS = (b"$FL2", b"$FL3")
STATA = re.compile(rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01")
PARQUET = b"PAR1\x15"
R_WORKSPACE = (b"RDX2\n", b"RDX3\n", b"RDA2\n", b"RDA3\n")
R_OBJECT = re.compile(rb"X\n\0\0|A\n[23]\n\d{6}\n\d{6}\n")


@contextmanager
def _reading_as(kind: str, source: str) -> Iterator[None]:
    """The libraries raise errors of every type on a damaged file, and those in Rust panic."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        reason = str(error).partition("\n")[0][:200] or type(error).__name__
        raise InputError(
            f"cannot read {source} as {kind}: {reason}",
            "is it damaged or cut short? Try saving it again, or as CSV",
        ) from error


def unpack(content: bytes, source: str, options: ReadOptions) -> tuple[bytes, ReadOptions]:
    """R compresses its files, and people compress large ones. Gives the options that are still to be used."""
    if content.startswith(ZIP):
        content, options = _unzip(content, source, options)
    for signature, module in COMPRESSIONS.items():
        if re.match(signature, content):
            with _reading_as("a compressed file", source), __import__(module).open(io.BytesIO(content)) as file:
                return _within_limit(file, source), options
    return content, options


def _unzip(content: bytes, source: str, options: ReadOptions) -> tuple[bytes, ReadOptions]:
    import zipfile

    with _reading_as("a workbook or a zip file", source), zipfile.ZipFile(io.BytesIO(content)) as archive:
        names = archive.namelist()
        if {"[Content_Types].xml", "mimetype"}.intersection(names):  # xlsx and ods are zip files too
            return content, options
        # macOS adds hidden files of its own.
        names = [name for name in names if not name.endswith("/") and not PurePosixPath(name).name.startswith(".")]
        if not names:
            raise InputError(f"{source} holds no file")
        if len(names) > 1:
            names, options = [_choose(names, options.sheet, "files", source)], replace(options, sheet=None)
        with archive.open(names[0]) as file:
            return _within_limit(file, source), options


def _within_limit(file: IO[bytes], source: str) -> bytes:
    content = file.read(MOST_UNPACKED_BYTES + 1)
    if len(content) > MOST_UNPACKED_BYTES:
        raise InputError(f"{source} unpacks to more than 1 GiB", "save only the columns that you need")
    return content


def decode(content: bytes, source: str, encoding: str | None) -> str:
    from charset_normalizer import from_bytes

    encodings = [encoding] if encoding else ["utf_8", "utf_16", "utf_32", "cp1252"]
    # The library scores samples as prose, which makes it take the UTF-8 of a lone ½ for Windows text.
    # With next to nothing sampled, it takes the first encoding in which the whole file is valid.
    match = from_bytes(
        content, steps=1, chunk_size=1, threshold=100, cp_isolation=encodings, preemptive_behaviour=False
    ).best()
    if match is None or "\0" in str(match):
        raise InputError(
            f"{source} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}",
            f"bcm reads CSV, xlsx, Parquet, .rds, .rda, SPSS, Stata and JSON. Name another encoding as in "
            f"{setting('encoding', 'cp1251')}",
        )
    return str(match)


def read_json(text: str, source: str) -> list[tuple[str, Any]]:
    """The named values of a file in Stan's format, repeated names included."""
    import json

    class Pairs(list[tuple[str, Any]]):
        pass

    def restored(value: Any) -> Any:
        """Stan spells the numbers that JSON lacks as strings."""
        if isinstance(value, Pairs):
            return dict(value)
        if isinstance(value, list):
            return list(map(restored, value))
        special = isinstance(value, str) and value.lstrip("+-") in ("NaN", "Inf", "Infinity", "inf", "nan")
        return float(value) if special else value

    with _reading_as("JSON", source):
        document = json.loads(text, object_pairs_hook=Pairs)
        if isinstance(document, Pairs):
            return [(name, restored(value)) for name, value in document]
    raise InputError(f"{source} is not in Stan's JSON format", 'it should look like {"N": 2, "y": [1.5, 2.5]}')


def read_workbook(content: bytes, source: str, options: ReadOptions) -> CellGrid:
    from python_calamine import CalamineWorkbook

    with _reading_as("a workbook", source):
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = book.sheet_names
        if options.sheet is None:
            names = [name for name in names if book.get_sheet_by_name(name).height] or names[:1]
        sheet = book.get_sheet_by_name(_choose(names, options.sheet, "sheets", source))
        rows = sheet.to_python(skip_empty_area=False)[int(options.skip or 0) :]
    at = find_header(rows[:HEAD_ROWS]) if options.skip is None else 0
    filled = [row for row in rows[at:] if not is_blank(row)]
    if not filled:
        raise InputError(f"the sheet '{sheet.name}' of {source} is empty")
    top, *body = filled
    body = body[caption_rows(body[:HEAD_ROWS]) :]
    if sum(not is_blank(cells) for cells in zip(*filled, strict=True)) == 1:  # an empty row is a missing cell
        body = rows[rows.index(top) + 1 :]
    columns = list(zip(*body, strict=True)) or [()] * len(top)
    return CellGrid(top, columns, ColumnReader.from_objects, mark_in_use(body[:HEAD_ROWS], "."))


def read_parquet(content: bytes, source: str, as_matrix: bool) -> Members:
    import pyarrow
    import pyarrow.parquet

    with _reading_as("Parquet", source):
        table = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content)).read()
        frame = table.to_pandas(integer_object_nulls=True)
    return members_of_object({"matrix": frame} if as_matrix else frame, source)


def read_survey(content: bytes, source: str, options: ReadOptions) -> Members:
    from bcm.tables.surveys import members_of_survey

    is_spss = content.startswith(SPSS)
    with _reading_as("an SPSS file" if is_spss else "a Stata file", source):
        # The value labels come last, and the library does not notice their loss.
        if content.startswith(b"<stata_dta>") and b"</stata_dta>" not in content[-1024:]:
            raise EOFError("it ends too soon")
        return members_of_survey(content, is_spss, options.encoding)


def read_r(content: bytes, source: str, options: ReadOptions, as_matrix: bool) -> Members:
    """A data frame or a list. Of a workspace, its one data frame or the object that `sheet` names."""
    from bcm.tables import r_classes, r_parsing

    with _reading_as("an R file", source):
        is_workspace = content.startswith(R_WORKSPACE)
        value = r_parsing.parse(content[len(R_WORKSPACE[0]) :] if is_workspace else content)
        if is_workspace:
            objects = dict(value.members())
            frames = [name for name in objects if r_classes.is_frame(objects[name])]
            if options.sheet is not None or frames or len(objects) == 1:
                names = frames if frames and options.sheet is None else list(objects)
                value = objects[_choose(names, options.sheet, "objects", source)]
        if as_matrix and (r_classes.is_frame(value) or not r_classes.is_table(value)):
            return [("matrix", r_classes.stored_r(value))]
        if r_classes.is_table(value):
            return r_classes.members_of_r(value)
        if (only := r_classes.stored_r(value)).margins[1] is not None:
            return [(str(name), replace(only, cells=only.cells[:, at])) for at, name in enumerate(only.margins[1])]
    raise InputError(f"{source} does not hold a table", "save a data frame, or a list whose members have names")


def _choose(names: Sequence[str], wanted: str | None, kind: str, source: str) -> str:
    if wanted is None:
        if len(names) > 1:
            raise InputError(
                f"{source} holds several {kind}: {listing(names, most=15)}",
                f"choose one, as in {setting('sheet', names[0])}",
            )
        return names[0]
    if wanted in names:
        return wanted
    if wanted in (positions := [str(at) for at in range(1, len(names) + 1)]):
        return names[positions.index(wanted)]
    raise InputError(f"'{wanted}' is not among the {kind} of {source}", did_you_mean(wanted, names, kind))
