"""Sources whose values carry their types: workbooks, Parquet, R, JSON, frames and mappings."""

import io
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import rdata
import xlwt
from numpy.testing import assert_array_equal, assert_equal

from bcm.errors import InputError
from bcm.tables.reading import read_matrix, read_table, table_from
from bcm.tables.table import ReadOptions, Traits

NAN = np.nan


def contents(table):
    return {name: table[name].tolist() for name in table.names}


def xlsx(sheets, file):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)


def xls(sheets, file):
    book, as_date = xlwt.Workbook(), xlwt.easyxf(num_format_str="YYYY-MM-DD hh:mm")
    for name, rows in sheets.items():
        sheet = book.add_sheet(name)
        for down, row in enumerate(rows):
            for across, cell in enumerate(row):
                sheet.write(down, across, cell, *[as_date] * isinstance(cell, date))
    book.save(file)


def ods(sheets, file):
    with pd.ExcelWriter(file, engine="odf") as book:
        for name, rows in sheets.items():
            pd.DataFrame([dict(enumerate(row)) for row in rows], dtype=object).to_excel(
                book, sheet_name=name, header=False, index=False
            )


@pytest.fixture(params=[xlsx, xls, ods])
def workbook(request):
    def workbook(**sheets):
        request.param(sheets, file := io.BytesIO())
        return file.getvalue()

    return workbook


def test_workbook(workbook):
    rows = [
        ["Field survey"],
        [],
        [None, "id", "mass", "ok", "day", "note"],
        [None, "007", 1.234, True, date(1970, 1, 2), 3],
        [],
        [None, "012", "2,5", False, "1970-01-03", "lost"],
        [None, "100", "#N/A", None, None, "NA"],
    ]
    expected = {
        "id": ["007", "012", "100"],
        "mass": [1.234, 2.5, NAN],
        "ok": [1, 0, NAN],
        "day": [1, 2, NAN],
        "note": ["3", "lost", ""],
    }
    assert_equal(contents(read_table(workbook(survey=rows), "standard input")), expected)


def test_one_of_several_sheets_must_be_chosen(workbook):
    content = workbook(spring=[["x"], [1]], autumn=[["x"], [2], [], [3]])
    assert_array_equal(read_table(content, "f.xlsx", ReadOptions(sheet="autumn"))["x"], [2, NAN, 3])
    with pytest.raises(InputError, match="spring and autumn\n.*--sheet spring"):
        read_table(content, "f.xlsx")
    with pytest.raises(InputError, match="did you mean 'autumn'"):
        read_table(content, "f.xlsx", ReadOptions(sheet="autum"))


def test_a_qualtrics_workbook(workbook):
    rows = [
        ["StartDate", "Q1", "id", "day"],
        ["Start Date", "How happy are you?", "Your number", "When?"],
        [datetime(2020, 1, 1, 12), 4, 1.1, date(2020, 1, 1)],
        [datetime(2020, 1, 2), "5", "1.10", date(2020, 1, 2)],
    ]
    table = read_table(workbook(survey=rows), "f")
    assert contents(table) == {"StartDate": [18262.5, 18263], "Q1": [4, 5], "id": [1.1, 1.1], "day": [18262, 18263]}
    assert [table.traits(name).time for name in table.names] == ["datetime", None, None, "date"]
    assert (table.spelt("Q1"), table.spelt("id").tolist()) == (None, ["1.1", "1.10"])


@pytest.mark.parametrize("number", [43833, "43833"])
def test_a_number_among_dates_is_refused(workbook, number):
    table = read_table(workbook(s=[["day"], [date(2020, 1, 1)], [number]]), "f")
    with pytest.raises(InputError, match=r"a date in row 1 .* and a number in row 2 \(43833\)"):
        table["day"]


@pytest.fixture
def stored(tmp_path):
    def stored(kind, value):
        path = tmp_path / "file"
        if kind == "parquet":
            value.to_parquet(path)
        else:
            {"rds": rdata.write_rds, "rda": rdata.write_rda}[kind](path, value)
        return path.read_bytes()

    return stored


@pytest.mark.parametrize("kind", ["parquet", "rds", "rda"])
def test_stored_frames(stored, kind):
    frame = pd.DataFrame(
        {
            "x": [0.1, NAN],
            "n": pd.array([None, 2], dtype="Int32"),
            "code": pd.Series(["NA", None], dtype=object),
            "g": pd.Categorical(["007", "b"]),
            "ok": [True, False],
        }
    )
    content = stored(kind, {"d": frame, "n": 2} if kind == "rda" else frame)
    expected = {"x": [0.1, NAN], "n": [NAN, 2], "code": ["NA", ""], "g": ["007", "b"], "ok": [1, 0]}
    assert_equal(contents(read_table(content, "f")), expected)
    with pytest.raises(InputError, match="cannot read f as"):
        read_table(content[: len(content) // 2], "f")


def test_a_workspace_of_several_objects(stored):
    content = stored("rda", {"a": pd.DataFrame({"x": [1.0]}), "b": pd.DataFrame({"x": [2.0]}), "m": np.eye(2)})
    assert read_table(content, "f.rda", ReadOptions(sheet="b"))["x"].tolist() == [2]
    assert read_matrix(content, "f.rda", ReadOptions(sheet="m"))[0].tolist() == [[1, 0], [0, 1]]
    with pytest.raises(InputError, match="several objects: a and b"):
        read_table(content, "f.rda")


def test_json():
    table = read_table(b'{"N": 2, "y": [1, null, "-Inf"], "g": ["a"], "D": [[0, 1], [2, 3]]}', "f")
    assert_equal(contents(table), {"N": 2, "y": [1, NAN, -np.inf], "g": ["a"], "D": [[0, 1], [2, 3]]})
    assert table.row_count is None
    assert read_table(b'{"N": 2, "y": [1, 2]}', "f").row_count == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"x": [1, 2', "cannot read f.json as JSON.*line 1"),
        ("[1, 2]", "not in Stan's JSON format"),
        ('{"x": [[1, 2], [3]]}', "rows of a matrix have one length"),
        ('{"x": {"a": 1}}', "not a number, a vector or a matrix"),
        ('{"x": [[[1]]]}', "3 axes"),
        ('{"x": 1, "x": 2}', "share the name"),
        pytest.param('{"x":' + "[" * 100_000, "cannot read", id="deep"),
        pytest.param('{"x":' + "[" * 50 + "]" * 50 + "}", "50 axes", id="many axes"),
    ],
)
def test_bad_json(text, message):
    with pytest.raises(InputError, match="(?s)" + message):
        read_table(text.encode(), "f.json")["x"]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (pd.array([1, None], dtype="Int64"), [1, NAN]),
        (pd.array([True, None], dtype="boolean"), [1, NAN]),
        (pd.array([0.5, None], dtype="float64[pyarrow]"), [0.5, NAN]),
        (pd.Categorical([3, None]), [3, NAN]),
        (pd.Categorical(["NA", None]), ["NA", ""]),
        (["1", "12"], ["1", "12"]),
        (pd.to_datetime(["1970-01-02 12:00", None]), [1.5, NAN]),
        (pd.to_datetime(["1970-01-02 06:00+06:00", None]), [1, NAN]),
        (pd.to_timedelta(["36h", None]), [1.5, NAN]),
        ([Decimal("1.5"), "2", None, pd.NA], [1.5, 2, NAN, NAN]),
        ([Decimal("1.5"), Decimal("NaN"), Decimal("sNaN")], [1.5, NAN, NAN]),
        ([1.0, "a", NAN], ["1", "a", ""]),
        ([2**53 + 1, 1], ["9007199254740993", "1"]),
    ],
)
def test_frame_columns(values, expected):
    assert_equal(table_from(pd.DataFrame({"x": values}))["x"].tolist(), expected)


DOSES = pd.Categorical(["mid", None, "low"], ["none", "low", "mid"], ordered=True)
DOSE_TRAITS = Traits(("none", "low", "mid"), ordered=True)


@pytest.mark.parametrize(
    ("values", "expected", "traits"),
    [
        (DOSES, ["mid", "", "low"], DOSE_TRAITS),
        (pd.CategoricalIndex(DOSES), ["mid", "", "low"], DOSE_TRAITS),
        (pa.array(DOSES), ["mid", "", "low"], DOSE_TRAITS),
        (pa.chunked_array([pa.array(DOSES)]), ["mid", "", "low"], DOSE_TRAITS),
        (pd.Series(pd.arrays.ArrowExtensionArray(pa.array(DOSES))), ["mid", "", "low"], DOSE_TRAITS),
        (pd.DataFrame({"d": DOSES}), ["mid", "", "low"], DOSE_TRAITS._replace(was_matrix=True)),
        (pd.Categorical([0.25, 5], [5, 0.25]), [0.25, 5], Traits(("5", "0.25"))),
        (pd.Categorical(["5", "10"], ["5", "10"]), ["5", "10"], Traits(("5", "10"))),
        (pd.cut([15, 7], [5, 10, 20]), ["(10, 20]", "(5, 10]"], Traits(("(5, 10]", "(10, 20]"), ordered=True)),
        (pd.Categorical([None, None]), [NAN, NAN], Traits(())),
        (pd.Categorical(pd.to_datetime(["1970-01-02", None])), [1, NAN], Traits(time="date")),
        (np.array(["1970-02"], dtype="datetime64[M]"), [31], Traits(time="date")),
        ([date(1970, 1, 2), None], [1, NAN], Traits(time="date")),
        (pd.to_datetime(["1970-01-02"]).tz_localize("Etc/GMT-6"), [0.75], Traits(time="datetime")),
        (pd.to_timedelta(["36h"]), [1.5], Traits()),
        (np.array([[1.5], [2]]), [1.5, 2], Traits(was_matrix=True)),
        (np.array([-(2**53) - 1, 1]), ["-9007199254740993", "1"], Traits()),
        ([-(2**53) - 1, None], ["-9007199254740993", ""], Traits()),
    ],
)
def test_traits_from_python(values, expected, traits):
    table = table_from({"x": values})
    assert_equal(table["x"].tolist(), expected)
    assert table.traits("x") == traits


def test_parquet_keeps_traits(stored):
    days = [date(1970, 1, 2), None, date(1970, 1, 3)]
    frame = pd.DataFrame({"dose": DOSES, "day": days, "at": pd.to_datetime(days).tz_localize("Etc/GMT-6")})
    table = read_table(stored("parquet", frame.assign(odd=[[1], [], [2, 3]])), "f")
    assert [table.traits(name) for name in frame] == [DOSE_TRAITS, Traits(time="date"), Traits(time="datetime")]
    assert_array_equal(table["at"], [0.75, NAN, 1.75])


ALIKE = ["São-P b", "Sa\u0303o-P b", " São-P b\t", "São\u2011P\xa0b", "São-P\u200b b\u200d", "\ufeffSão\xad-P\u202fb"]
UNLIKE = ["são-P b", "Sao-P b", "São-Pb", "'=a", "=a", "x²", "x2", "می\u200cروم", "میروم"]


@pytest.mark.parametrize("make", [list, np.array, pd.Categorical, lambda cells: pd.array(cells, dtype="string")])
def test_labels_are_one_if_and_only_if_they_look_the_same(make):
    assert table_from({"g": make(ALIKE + UNLIKE)})["g"].tolist() == ALIKE[:1] * len(ALIKE) + UNLIKE


@pytest.mark.parametrize(
    "dtype", [object, "string", "category", "Int64", "Float64", "int64", "float64", "datetime64[ns]", "int64[pyarrow]"]
)
def test_a_frame_and_its_table_share_nothing(dtype):
    frame = pd.DataFrame({"x": pd.Series([1, 2]).astype(dtype), "y": pd.Series(["a", NAN], dtype=object)})
    before, table, matrix = contents(table_from(frame.copy(deep=True))), table_from(frame), table_from({"m": frame})
    assert frame.loc[1, "y"] is not None
    frame.iloc[0] = frame.iloc[1]
    assert contents(table) == before
    assert matrix["m"][0, 1] == "a"


def test_frame_names_and_index():
    frame = pd.DataFrame([[1, 2, 3]], columns=[0, "x", "x"], index=pd.Index(["a"], name="site"))
    table = table_from(frame)
    assert [table[name][0] for name in ("site", "0", "x_1", "x_2")] == ["a", 1, 2, 3]


def test_later_changes_do_not_reach_the_table():
    frame, array, cells = pd.DataFrame({"x": [1.0], "g": ["a"]}), np.ones(1), [1]
    tables = table_from(frame), table_from({"x": array, "y": cells})
    frame.loc[0] = [2.0, "b"]
    array[0] = cells[0] = 2
    assert [contents(table) for table in tables] == [{"x": [1], "g": ["a"]}, {"x": [1], "y": [1]}]


def test_mapping():
    distances = pd.DataFrame([[0, 1]], index=["a"], columns=["a", "b"])
    table = table_from({"N": np.int64(3), "D": distances, "m": np.ma.array([1, 2], mask=[0, 1]), "r": range(2)})
    assert_equal(contents(table), {"N": 3, "D": [[0, 1]], "m": [1, NAN], "r": [0, 1]})
    assert [labels.tolist() for labels in table.labels["D"]] == [["a"], ["a", "b"]]


def test_what_is_not_a_table():
    with pytest.raises(InputError, match="the data is of type list"):
        table_from([1, 2])


@pytest.mark.parametrize(("kind", "number"), [("Date", 2), ("POSIXct", 172800)])
def test_dates_from_r(kind, number):
    # list(day = structure(number, class = kind)), in R's ASCII serialisation.
    day = f"782 1 {number} 1026 1 262153 5 class 16 1 262153 {len(kind)} {kind} 254"
    words = f"A 2 197888 131840 531 1 {day} 1026 1 262153 5 names 16 1 262153 3 day 254 "
    assert read_table(words.replace(" ", "\n").encode(), "f.rds")["day"].tolist() == [2]
