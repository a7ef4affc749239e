"""Files from R, SPSS and Stata. `files/make.R` writes them."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal, assert_equal

from bcm.errors import InputError
from bcm.tables.reading import read_matrix, read_table
from bcm.tables.table import ReadOptions, Traits

FILES = Path(__file__).parent / "files"
NAN = np.nan
X = [1, 2, 3, 6]
DOSE = ["mid", "low", "", "high"], Traits(("none", "low", "mid", "high"), ordered=True)
DAY = [18262, NAN, -1, 1], Traits(time="date")
MOMENT = [18262, 18444.5, NAN, 18263], Traits(time="datetime")


def read(name, **options):
    return read_table((FILES / name).read_bytes(), name, ReadOptions(**options))


def check(table, name, values, traits):
    assert_equal(table[name].tolist(), values)
    assert table.traits(name) == traits


COLUMNS = {
    "row_names": (["a", "b", "c", "d"], Traits()),
    "ordered": DOSE,
    "numerals": (["10", "5", "200", "5"], Traits(("5", "10", "200"))),
    "with_na": (["mid", "low", "NA", "high"], Traits(("low", "mid", "high", "NA"))),
    "padded": (["b", "b", "a", ""], Traits(("b", "a"))),
    "text": (["Zürich", "Zürich", "Zürich", ""], Traits()),
    "logical": ([1, NAN, 0, 1], Traits(was_logical=True)),
    "down": ([4, 3, 2, 1], Traits()),
    "deferred": (["0.3", "", "1e+05", "123456"], Traits()),
    "deferred_whole": (["1", "", "20", "-3"], Traits()),
    "sorted": ([1, 2, 3, 4], Traits()),
    "big": ([6e9, NAN, -5, 0], Traits()),
    "huge": (["9007199254740993", "", "-9007199254740993", "7"], Traits()),
    "scaled": ([-2, -1, 0, 3], Traits(was_matrix=True)),
    "poly": ([[1, 1], [2, 4], [3, 9], [6, 36]], Traits()),
    "words": ([["a", "e"], ["b", "f"], ["c", "g"], ["d", "h"]], Traits()),
    "day": DAY,
    "whole_day": DAY,
    "moment": MOMENT,
    "calendar": MOMENT,
    **dict.fromkeys(["wait", "series", "as_is", "tabulated", "one_each"], (X, Traits())),
    "nested": ([[1, 4], [2, 3], [3, 2], [6, 1]], Traits()),
    "answer": ([2, 1, NAN, 7], Traits(("no", "yes", "maybe", "7"))),
    "declared": ([1, NAN, NAN, 2], Traits(("low", "high"))),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_the_columns_of_an_r_frame(name):
    check(read("frame.rds"), name, *COLUMNS[name])


@pytest.mark.parametrize("name", ["ragged", "complex", "calls", "packed", "bytes"])
def test_an_odd_column_is_an_error_only_when_it_is_used(name):
    table = read("frame.rds")
    assert table.row_count == 4
    with pytest.raises(InputError, match=f"'{name}' in frame.rds is "):
        table[name]


@pytest.mark.parametrize("file", ["old.rds", "tibble.rds", "workspace.rda", "list.rds"])
def test_every_container_keeps_a_factors_order(file):
    check(read(file), "ordered", *DOSE)


@pytest.mark.parametrize(("file", "name"), [("data-table.rds", "x"), ("matrix.rds", "x"), ("tibble.rds", "inner")])
def test_other_tables_of_r(file, name):
    assert read(file)[name].tolist() == X


def test_a_vector_of_one_cell_is_a_scalar_unless_it_is_a_row():
    table = read("list.rds")
    expected = {"N": 4, "xbar": 3, "site": "p", "square": 50, "one": [7], "scaled": [-2, -1, 0, 3]}
    assert {name: table[name].tolist() for name in expected} == expected
    assert "nothing" not in table.names
    for file in ("one-row.rds", "one-row-list.rds"):
        assert (read(file).row_count, read(file)["x"].tolist()) == (1, [2])


def test_matrices_keep_their_labels():
    table = read("list.rds")
    saved = read_matrix((FILES / "workspace.rda").read_bytes(), "w", ReadOptions(sheet="D"))
    for values, rows, columns in [(table["D"], *table.labels["D"]), saved]:
        assert_array_equal(values, [[0, 2, 5], [1, 0, NAN]])
        assert (rows.tolist(), columns.tolist()) == (["p", "q"], ["p", "q", "r"])
    assert_equal(table.labels["half"], (None, ["u", "v"]))


def test_a_missing_marker_is_no_level():
    check(read("frame.rds", na=("low",)), "ordered", ["mid", "", "", "high"], Traits(("none", "mid", "high"), True))
    check(read("survey.sav", na=("3", "7")), "answer", [2, 1, NAN, NAN], Traits(("no", "yes")))


@pytest.mark.parametrize("file", ["survey.sav", "survey.zsav", "survey.dta", "survey-12.dta"])
def test_surveys(file):
    table = read(file)
    check(table, "mass", [0.1, NAN, 3, 6], Traits())
    check(table, "age", [30, NAN, NAN, 40], Traits())
    check(table, "day", *DAY)
    check(table, "moment", *MOMENT)
    check(table, "answer", *COLUMNS["answer"])
    assert table.spelt("answer").tolist() == ["yes", "no", "", "7"]
    assert (table.spelt("dose").tolist(), table.traits("dose").levels) == (DOSE[0], DOSE[1].levels)
    assert table.spelt("twice").tolist() == ["unsure (8)", "unsure (9)", "yes", "yes"]
    assert table.spelt("mass") is None


def test_text_in_surveys():
    for file in ("survey.sav", "survey.dta"):
        assert read(file)["name"].tolist() == ["Zürich", "", "b", "b"]
    check(read("survey.sav"), "sex", ["man", "woman", "", "woman"], Traits(("woman", "man")))


def test_statas_single_precision_reads_as_it_was_typed():
    pd.DataFrame({"x": np.float32([0.1, 123456792, NAN])}).to_stata(file := io.BytesIO(), write_index=False)
    assert_array_equal(read_table(file.getvalue(), "f")["x"], [0.1, 123456792, NAN])


@pytest.mark.parametrize("file", ["survey.sav", "survey.zsav", "survey.dta", "survey-12.dta", "frame.rds"])
def test_a_file_that_is_cut_short_is_refused(file):
    content = (FILES / file).read_bytes()
    for end in (20, len(content) // 2, *[-30] * (file != "survey-12.dta")):  # Stata's old format marks no end
        with pytest.raises(InputError, match="cannot read f as"):
            read_table(content[:end], "f")
