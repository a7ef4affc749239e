"""Text files as people save them."""

import bz2
import gzip
import io
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bcm.errors import InputError
from bcm.tables import delimited
from bcm.tables.reading import read_matrix, read_table
from bcm.tables.table import ReadOptions, Traits, unit_advice, why_text

NAN = np.nan
CLEAN = "site,mass,n\nZürich,1.5,3\nMalmö,-0.25,4\n"


@pytest.fixture(params=["small", "large"])
def read(request, monkeypatch):
    """Large files take a shortcut, which must change nothing."""
    if request.param == "large":
        monkeypatch.setattr(delimited, "BULK_BYTES", 0)

    def read(text, **options):
        return read_table(text.encode() if isinstance(text, str) else text, "f.csv", ReadOptions(**options))

    return read


@pytest.fixture
def column(read):
    def column(*cells, **options):
        return read("id\tx\n" + "".join(f"a\t{cell}\n" for cell in cells), **options)["x"]

    return column


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


QUESTIONS = '"Where, exactly?","Mass\n(in kg)",Response ID\n'
IMPORT_IDS = '"{""ImportId"":""QID1""}","{""ImportId"":""QID2"",""timeZone"":""Z""}","{""ImportId"":""_recordId""}"\n'

FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": "  site   mass n\nZürich   1.5  3 \n Malmö -0.25  4\n",
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and spaces": CLEAN.replace(",", " ").replace(".", ","),
    "quoted decimal commas": 'site,mass,n\nZürich,"1,5",3\nMalmö,"-0,25",4\n',
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "gzip": gzip.compress(CLEAN.encode()),
    "quick bzip2": bz2.compress(CLEAN.encode(), 1),
    "zip": zipped({"d.csv": CLEAN}),
    "zip of a folder on a Mac": zipped({"d/": "", "d/d.csv": CLEAN, "d/.DS_Store": "x", "__MACOSX/d/._d.csv": "x"}),
    "Qualtrics": CLEAN.replace("n\n", "n\n" + QUESTIONS + IMPORT_IDS),
    "Qualtrics with two header rows": CLEAN.replace("n\n", "n\n" + QUESTIONS),
    "Qualtrics without the questions": CLEAN.replace("n\n", "n\n" + IMPORT_IDS),
    "Qualtrics in UTF-16": "site\tmass\tn\nWhere?\tMass\tStart Date\nZürich\t1.5\t3\nMalmö\t-0.25\t4\n".encode(
        "utf-16"
    ),
    "full-width digits": CLEAN.replace("1.5", "１．５"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "unseen characters": CLEAN.replace("mass", "mass\u200b").replace("1.5", "\u200e1.5").replace("ö", "ö\ufeff"),
    "title": "Field survey\n" + CLEAN,
    "title with commas": "Survey, spring, by Ann\n\n" + CLEAN,
    "title from a spreadsheet": "Field survey,,\n,,\n" + CLEAN,
    "comments": "# made on 3 May, by hand, twice\n# mass in kg\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": "\nsite,mass,n\n\nZürich,1.5,3\n,,\nMalmö,-0.25,4\n,,\n\n",
    "empty columns": ",site,,mass,n,\n,Zürich,,1.5,3,\n,Malmö,,-0.25,4,\n",
    "trailing separators": "site,mass,n\nZürich,1.5,3,\nMalmö,-0.25,4,\n",
    "write.table": '"site";"mass";"n"\n"1";"Zürich";1.5;3\n"2";"Malmö";-0.25;4\n',
    "write.csv": '"","site","mass","n"\n"1","Zürich",1.5,3\n"2","Malmö",-0.25,4\n',
    "pandas index": ",site,mass,n\n0,Zürich,1.5,3\n1,Malmö,-0.25,4\n",
    "padding": 'site , mass , n\n "Zürich" , 1.5\xa0, 3\nMalmö , -0.25 , 4\n',
    "Unicode minus": CLEAN.replace("-", "−"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_like_the_clean_file(read, form):
    table = read(FORMS[form])
    assert table.row_count == 2
    assert {name: table[name].tolist() for name in table.names} == {
        "site": ["Zürich", "Malmö"],
        "mass": [1.5, -0.25],
        "n": [3, 4],
    }


@pytest.mark.parametrize("label", ["é", "Åland", "±5 °C", "€", "µg", "ß", "naïve’s", "×", "½"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_one_accent_is_enough_to_tell_the_encoding(read, label, encoding):
    assert read(f"g,x\n{label},1\n".encode(encoding))["g"].tolist() == [label]


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1", "", "NA", "#N/A", "NaN", "."], {}, [1, NAN, NAN, NAN, NAN, NAN]),
        (["TRUE", "false", "NA"], {}, [1, 0, NAN]),
        (["1e3", "-Inf", "+.5", "0"], {}, [1000, -np.inf, 0.5, 0]),
        (["1,234.5", "2"], {}, [1234.5, 2]),
        (["1.234,5", "1 000"], {}, [1234.5, 1000]),
        (["1.234"], {}, [1.234]),
        (["1,234"], {"decimal": ","}, [1.234]),
        (["1,234"], {"decimal": "."}, [1234]),
        (["1", "-999.0", "?", "NA"], {"na": ("-999", "?")}, [1, NAN, NAN, NAN]),
        (["1970-01-02", "1970-01-03T12:00", "1970-01-01 06:00+06:00", ""], {}, [1, 2.5, 0, NAN]),
        (["2 Jan 1970", "February 1, 1970", "03-Jan-70"], {}, [1, 31, 2]),
        (["01/02/1970", "13/01/1970"], {}, [31, 12]),
        (["01/02/1970", "1/13/1970 6:00 PM"], {}, [1, 12.75]),
        (["01.02.1970"], {"dates": "dmy"}, [31]),
        (["01/02/1970"], {"dates": "mdy"}, [1]),
    ],
)
def test_numbers(column, cells, options, expected):
    values = column(*cells, **options)
    assert values.dtype == np.float64
    assert_array_equal(values, expected)


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["ZA", "NA", "BW", ""], {}, ["ZA", "NA", "BW", ""]),
        (["ZA", "NA"], {"na": ("NA",)}, ["ZA", ""]),
        (["AA", "AB", "BB", "NA"], {}, ["AA", "AB", "BB", ""]),
        (["male", "NA", "#N/A", "None"], {}, ["male", "", "", "None"]),
        (["Europe", "NA"], {"na": ("",)}, ["Europe", "NA"]),
        (["007", "7", "NA"], {}, ["007", "7", ""]),
        (["9007199254740993", "1"], {}, ["9007199254740993", "1"]),
        (["F", "F"], {}, ["F", "F"]),
        (["1_000", "1.2.10"], {}, ["1_000", "1.2.10"]),
        (["'=a", "'-1", "'+b", "'@c", "'tis"], {}, ["=a", "-1", "+b", "@c", "'tis"]),
        (['"two\nlines"', '"5"" nail"'], {}, ["two\nlines", '5" nail']),
    ],
)
def test_labels(column, cells, options, expected):
    assert column(*cells, **options).tolist() == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            'x,y\n5,1\n"1,234",2\n',
            {},
            "'1,234' in row 2 of column 'x' in f.csv could be 1.234 or 1234.*--decimal",
        ),
        ("x;y\n1.234;2,5\n", {}, "'1.234' in row 1 .* could be 1.234 or 1234"),
        ("x;y\n1.5;2\n", {"decimal": ","}, "'1.5' in row 1 .* not a number.*--decimal \\."),
        ("x,y\n03/04/2020,1\n", {}, "'03/04/2020' in row 1 .*--dates dmy"),
        ("x,y,x\n1,2,3\n", {}, "columns 1 and 3 of f.csv share the name 'x'.*x_1 and x_2"),
        ("y,x\na,1\nb,2\nTotal,3\n", {}, "last row .*'Total'"),
    ],
)
def test_a_doubtful_column_is_an_error_only_when_it_is_used(read, text, options, message):
    table = read(text, **options)
    table["y"]
    with pytest.raises(InputError, match="(?s)" + message):
        table["x"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x,y\n1,2\n\n3\n", {}, "line 4 of f.csv has 1 cell, but the header has 2"),
        ("x,y\n1,2\n3,4,5\n6,7\n", {}, "line 3 .* has 3 cells"),
        ("x,y\n1,2,5\n2,3,5\n", {}, "line 2 .* has 3 cells"),
        ("x,y,z\n1,2\n3,4\n", {}, "line 2 .* has 2 cells"),
        ('x,y\n1,a\n2,"b', {}, "line 3 .* quoted cell"),
        ('x,y\n1,"a\n2,b\n3,"c"\n', {}, "line 2 .* quoted cell"),
        ("1,2\n3,4\n", {}, "no header"),
        ("x,y\n", {}, "no rows"),
        ("", {}, "is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\r", {}, "is not text"),
        (CLEAN, {"sheet": "a"}, "has no sheets"),
        (CLEAN, {"decimal": ";"}, "decimal should be"),
        (CLEAN, {"skip": "-1"}, "skip should be"),
        (CLEAN, {"separator": '"'}, "separator should be"),
        (CLEAN, {"encoding": "klingon"}, "encoding should be"),
        (CLEAN, {"encoding": "hex"}, "is not text in hex"),
    ],
)
def test_refusals(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)


def test_other_columns_settle_the_decimal_mark(read):
    assert read("x;y\n1,234;2,5\n")["x"].tolist() == [1.234]
    assert read("x;y\n1.234;2.5\n")["x"].tolist() == [1.234]


def test_options_override_what_is_detected(read):
    assert read("a,b\nx:y\n1:2\n", skip="1", separator=":")["y"].tolist() == [2]
    assert read("город,n\nТверь,1\n".encode("cp1251"), encoding="windows-1251")["город"].tolist() == ["Тверь"]


def test_columns_without_a_name_of_their_own(read):
    table = read(",x,x,\nFiat,1,2,3\n")
    assert [table[name][0] for name in ("row_names", "x_1", "x_2", "column_4")] == ["Fiat", 1, 2, 3]


def test_a_single_column(read):
    assert_array_equal(read("body mass\n1,5\n\n2,5\n\n")["body mass"], [1.5, NAN, 2.5])
    assert read("city\nNew York\nSan Jose\n")["city"].tolist() == ["New York", "San Jose"]
    assert read('"x"\n"1",5\n"2",6\n')["x"].tolist() == [5, 6]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "", "2.5", "twelve", "4"], (3, "twelve")),
        (["1,5", "2,5", "3.5"], (2, "3.5")),
        (["12", "007"], (1, "007")),
        (["a", "b", "1"], None),
        (["", ""], None),
    ],
)
def test_why_text(cells, expected):
    assert why_text(np.array(cells)) == expected


@pytest.mark.parametrize(
    ("text", "rows", "columns"),
    [
        ("0,1.5\n2,0\n", None, None),
        ("0 1.5\n2 0\n", None, None),
        ("a,b\n0,1.5\n2,0\n", None, ["a", "b"]),
        ("a,0,1.5\nb,2,0\n", ["a", "b"], None),
        (",a,b\nc,0,1.5\nd,2,0\n", ["c", "d"], ["a", "b"]),
        ("site;a;b\nc;0;1,5\nd;2;0\n", ["c", "d"], ["a", "b"]),
        ('"a" "b"\n"c" 0 1.5\n"d" 2 0\n', ["c", "d"], ["a", "b"]),
        ("site,7,9\n7,0,1.5\n9,2,0\n", ["7", "9"], ["7", "9"]),
        ('"","V1","V2"\n"1",0,1.5\n"2",2,0\n', None, None),
    ],
)
def test_matrices(text, rows, columns):
    found = [None if part is None else part.tolist() for part in read_matrix(text.encode(), "m.csv")]
    assert found == [[[0, 1.5], [2, 0]], rows, columns]


def test_a_triangular_matrix_keeps_its_first_rows():
    assert_array_equal(read_matrix(b"0,,\n1,0,\n2,3,0\n", "m")[0], [[0, NAN, NAN], [1, 0, NAN], [2, 3, 0]])


def test_a_word_in_a_matrix_is_named():
    with pytest.raises(InputError, match="'far' in row 2 of column 'b'"):
        read_matrix(b"a,b\n0,1\n1,far\n", "m.csv")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (",1.5,2\n1.5,,3\n2,3,\n", [[NAN, 1.5, 2], [1.5, NAN, 3], [2, 3, NAN]]),
        (",7,9\n7,0,1.5\n9,2,0\n", [[0, 1.5], [2, 0]]),
        ("NA,1.5\n1.5,0\n", [[NAN, 1.5], [1.5, 0]]),
        ("site,1.5\n1.5,0\n", [[0]]),
    ],
)
def test_a_corner_among_numbers(text, expected):
    assert_array_equal(read_matrix(text.encode(), "m")[0], expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",1.5\n1.5,0\n", "could be labels or values"),
        ("#DIV/0!,1\n1,0\n", "'#DIV/0!' in row 1"),
        ("about 0,1\n1,0\n", "'about 0' in row 1"),
        (",a,b\na,0,1\nb,1,0\nTotal,1,1\n", "last row .*'Total'"),
    ],
)
def test_a_matrix_never_loses_or_gains_a_row_unseen(text, message):
    with pytest.raises(InputError, match=message):
        read_matrix(text.encode(), "m")


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1.1", "1.10", "NA", "1.2"], {}, ["1.1", "1.10", "", "1.2"]),
        (["1,1", "1,10"], {}, ["1.1", "1.10"]),
        (["1", "1.0"], {}, ["1", "1.0"]),
        (["1e3", "1000", "2E3"], {}, ["1e3", "1000", "2E3"]),
        (["+1", "1"], {}, ["+1", "1"]),
        (["1e998", "1e999"], {}, ["1e998", "1e999"]),
        (["-9007199254740993", "-9007199254740992"], {}, ["-9007199254740993", "-9007199254740992"]),
        (["2.50", "-99", "−1.5"], {"na": ("-99",)}, ["2.50", "", "-1.5"]),
        (["1", "20", "", " 1", "-3", "−3"], {}, None),
        (["1.0", "2.0"], {}, ["1.0", "2.0"]),
        (["0.25", "1.5"], {}, None),
        (["TRUE", "false"], {}, None),
        (["2020-01-02", "2 Jan 2020"], {}, None),
        (["a", "1.10"], {}, None),
    ],
)
def test_spellings(read, cells, options, expected):
    spelt = read("id\tx\n" + "".join(f"a\t{cell}\n" for cell in cells), **options).spelt("x")
    assert (None if spelt is None else spelt.tolist()) == expected


def test_dates_are_known_as_dates(read):
    table = read("day,at,n\n2020-01-02,2020-01-02T00:00+01:00,18263\n,,1\n")
    assert [table.traits(name).time for name in table.names] == ["date", "datetime", None]


def test_new_rows_read_like_the_fitted_ones_keep_their_traits(read):
    text = "day,id\n01/02/2020,1.10\n03/02/2020,-9\n"
    fitted = replace(read(text), conventions={"dates": "dmy", "na": ("-9",)})
    new = replace(read(text), reread=lambda conventions: read(text, **conventions)).read_like(fitted)
    assert (new.traits("day"), new.spelt("id").tolist()) == (Traits(time="date"), ["1.10", ""])


def test_a_first_row_of_words_is_data_unless_it_is_qualtrics(read):
    assert read("field,kind\nStart Date,date\nAge,number\n").row_count == 2
    assert read("field,n\nStart Date,1\nAge,2\n").row_count == 2


def test_one_of_several_zipped_files_must_be_chosen(read):
    content = zipped({"a.csv": "x\n1\n", "b.csv.gz": gzip.compress(b"x\n2\n")})
    with pytest.raises(InputError, match="several files: a.csv and b.csv.gz\n.*--sheet a.csv"):
        read(content)
    assert read(content, sheet="b.csv.gz")["x"].tolist() == [2]


@pytest.mark.parametrize(
    ("cells", "advice"),
    [
        (["", "0.5%", "-9,8 %"], "row 2 holds '0.5%'. Save the column as plain numbers: delete the '%'"),
        (["3", "-$1,200.50"], "row 2 holds '-$1,200.50'. Save the column as plain numbers: delete the '$'"),
        (["3 kg", "4 kg"], "delete the 'kg'"),
        (["1", "(0.25)", "3-"], "write -0.25"),
        (["kg", "1", "2"], "row 1 holds 'kg'. If that row is a second header"),
        (["1a", "2b"], None),
        (["10%", "none"], None),
    ],
)
def test_advice_on_dressed_numbers(cells, advice):
    found = unit_advice(np.array(cells))
    assert advice in found if advice else found is None


def test_small_tables_import_no_heavy_library():
    script = """
import sys, numpy
from bcm.tables import reading, registry
reading.read_table(registry.locate("penguins").read_bytes(), "penguins")["sex"]
reading.table_from({"x": numpy.ones(2), "g": ["a", None]})["g"]
assert not {"pandas", "pyarrow", "urllib.request"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
