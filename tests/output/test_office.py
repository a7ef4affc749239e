import io
import time
from dataclasses import replace

import docx
import numpy as np
import openpyxl
import pandas as pd
import pytest

from bcm.analysis.result import Result
from bcm.errors import InputError
from bcm.output.office import as_docx, as_xlsx

LABELS = ["=1+1", "<b>&amp; é 日本", "007", "http://example.org", "{=A1}", "bell\x07"]
MEANS = np.array([1 / 3, -2.5, 1e-30, np.inf, np.nan, 4])
TABLE = Result(
    "=A title", {"quantity": np.array(LABELS), "mean": MEANS, "n": np.arange(6)}, "A caption.", {}, ("care",), ("bad",)
)


def test_excel_has_text_as_text_and_every_digit():
    book = openpyxl.load_workbook(io.BytesIO(as_xlsx(TABLE)))
    labels, means, counts, warnings = ([*column][1:] for column in book["Table"].columns)
    assert [cell.value for cell in labels[:5]] == LABELS[:5]
    assert all(cell.data_type == "s" and not cell.hyperlink for cell in (*labels, book["Notes"]["A1"]))
    assert [cell.value for cell in means] == [1 / 3, -2.5, 1e-30, "inf", None, 4]
    assert [cell.value for cell in counts] == [*range(6)] and "bad" in warnings[0].value
    assert {"=A title", "A caption.", "Not to be trusted: bad.", "Caution: care."} <= {
        *next(book["Notes"].iter_cols(values_only=True))
    }


def test_word_has_the_rounded_table_and_its_notes():
    document = docx.Document(io.BytesIO(as_docx(TABLE)))
    labels, means, _ = ([cell.text for cell in column.cells] for column in document.tables[0].columns)
    assert labels == ["quantity", *LABELS[:5], "bell "] and means[1] == "0.333"
    assert {"=A title", "A caption.", "Not to be trusted: bad.", "Caution: care."} <= {
        p.text for p in document.paragraphs
    }


@pytest.mark.parametrize("written", [as_docx, as_xlsx])
def test_the_bytes_do_not_depend_on_the_time(written, monkeypatch):
    before = written(TABLE)
    monkeypatch.setattr(time, "time", lambda: 2e9)
    assert written(TABLE) == before


def test_a_table_too_long_for_word_is_refused():
    with pytest.raises(InputError, match="2,001 rows"):
        as_docx(replace(TABLE, columns={"n": np.arange(2001)}))


def test_the_suffix_chooses_the_format(run):
    for name in ("t.csv", "t.xlsx", "t.docx"):
        run(f"precis ttest-two-sample --method laplace -o {name}")
    pd.testing.assert_frame_equal(pd.read_excel("t.xlsx"), pd.read_csv("t.csv"))
    assert len(docx.Document("t.docx").tables[0].rows) == 1 + len(pd.read_csv("t.csv"))
