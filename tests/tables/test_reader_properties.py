"""What holds for every table, and for every file however broken."""

import csv
import io
from contextlib import suppress
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from bcm.errors import InputError
from bcm.tables import delimited
from bcm.tables.reading import read_matrix, read_table

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
labels = st.text("ab é,;\"'\t\n|1", max_size=6).map(lambda middle: f"x{middle}z")
rows = st.lists(st.tuples(st.floats(allow_nan=False), labels, st.integers(-999, 999)), min_size=1, max_size=6)
pieces = st.sampled_from([*',;\t\n\n\r" .-#{01x', "NA", "1,234", "2020-01-02", "1e999", "Total", "\0", "é"])


@seeded
@given(
    rows=rows,
    separator=st.sampled_from(",;\t"),
    mark=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    bulk_bytes=st.sampled_from([0, delimited.BULK_BYTES]),
)
def test_what_was_written_is_read_back_exactly(rows, separator, mark, encoding, quoting, bulk_bytes):
    rows = [(0.5, "first", 0), *rows]  # 0.5 shows the decimal mark
    writer = csv.writer(file := io.StringIO(), delimiter=separator, quoting=quoting)
    writer.writerows([("x", "g", "n"), *((repr(x).replace(".", mark), g, n) for x, g, n in rows)])
    with patch.object(delimited, "BULK_BYTES", bulk_bytes):
        table = read_table(file.getvalue().encode(encoding), "f")
    assert list(zip(*(table[name].tolist() for name in "xgn"), strict=True)) == rows


def outcome(content):
    try:
        table = read_table(content, "f")
        return repr({name: table[name].tolist() for name in table.names})
    except InputError as error:
        return str(error)


@seeded
@given(st.binary(max_size=30) | st.lists(pieces, max_size=30).map(lambda text: "".join(text).encode()))
def test_any_file_gives_a_table_or_a_message_whatever_its_size(content):
    with suppress(InputError):
        read_matrix(content, "f")
    expected = outcome(content)
    with patch.object(delimited, "BULK_BYTES", 0):
        assert outcome(content) == expected
