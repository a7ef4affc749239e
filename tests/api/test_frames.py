import base64
import pickle
from datetime import date, datetime
from decimal import Decimal

import docx
import nbformat
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from nbclient import NotebookClient

import bcm

pytestmark = pytest.mark.filterwarnings("ignore::bcm.BcmWarning")
COLUMNS = {
    "y": [1.5, 2.0, None, 4.0, 3.0, 6.5],
    "n": [1, None, 3, 4, 5, 7],
    "yes": [True, False, None, True, True, False],
    "text": ["b", None, "a", "a", "b", "b"],
    "kind": ["z", "k", "z", None, "k", "k"],
    "dose": ["low", "high", "low", None, "mid", "mid"],
    "day": [date(2020, 1, day) for day in range(1, 6)] + [None],
    "when": [datetime(2020, 1, 1, hour) for hour in range(5)] + [None],
    "price": [Decimal("1.25")] * 5 + [None],
}
DOSES = ["low", "mid", "high"]
PANDAS = pd.DataFrame(COLUMNS).assign(dose=pd.Categorical(COLUMNS["dose"], DOSES))
POLARS = pl.DataFrame(COLUMNS, schema_overrides={"kind": pl.Categorical, "dose": pl.Enum(DOSES)})
ARROW = pa.table({**COLUMNS, "dose": pa.DictionaryArray.from_arrays(pa.array([0, 2, 0, None, 1, 1], pa.int8()), DOSES)})
OTHERS = {
    "polars": POLARS,
    "lazy": POLARS.lazy(),
    "series": POLARS.to_dict(),
    "arrow": ARROW,
    "batch": ARROW.to_batches()[0],
}


@pytest.mark.parametrize("kind", OTHERS)
def test_polars_and_arrow_frames_are_read_as_pandas_frames_are(kind):
    pd.testing.assert_frame_equal(bcm.describe(OTHERS[kind]), bcm.describe(PANDAS))


@pytest.mark.parametrize("convert", [pl.DataFrame, pa.table])
def test_they_serve_as_data_and_as_new_rows(convert):
    data, new = {"y": [1.0, 2.5, 2.0, 4.5, 5.0], "x": [1, 2, 3, 4, 5], "g": list("ababa")}, {"x": [9], "g": ["b"]}
    found, wanted = (bcm.fit("y ~ x + g", to(data), method="laplace").link(newdata=to(new)) for to in (convert, dict))
    pd.testing.assert_frame_equal(found, wanted)


def test_a_table_is_shown_and_written_as_it_now_stands(tmp_path):
    table = bcm.fit("y ~ dnorm(a, s); a ~ dnorm(0, 9); s ~ dexp(1)", {"y": [1, 2, 4]}, draws=10).precis()
    table["parameter"] = ["Mean", "Spread"]
    assert "Spread" in pickle.loads(pickle.dumps(table))._repr_html_()
    bcm.write(table.set_index("parameter").loc[["Spread"], ["mean"]], tmp_path / "t.docx")
    document = docx.Document(tmp_path / "t.docx")
    assert [cell.text for cell in document.tables[0].columns[0].cells] == ["parameter", "Spread"]
    assert any(paragraph.text.startswith("Not to be trusted") for paragraph in document.paragraphs)


def test_a_real_kernel_shows_fits_tables_and_figures(tmp_path):
    fitting = """import bcm
data = {"y": [1, 2, 4, 3, 5, 6], "g": ["<script>", "b"] * 3}
fit = bcm.fit("y ~ dnorm(a[g], s); a[g] ~ dnorm(0, 9); s ~ dexp(1)", data, draws=10)
fit"""
    cells = [fitting, "fit.contrast('2 * a')", "fit.draws()", "bcm.plot(fit, kind='precis')"]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": tmp_path}}).execute()
    *tables, figure = ([each.data for each in cell.outputs if "data" in each] for cell in notebook.cells)
    for (shown,) in tables:
        assert "[&lt;script&gt;]" in shown["text/html"] and "<script>" not in shown["text/html"]
        assert "Not to be trusted" in shown["text/html"]
    assert "89% percentile intervals" in tables[0][0]["text/html"]
    assert [base64.b64decode(each["image/png"])[1:4] for each in figure] == [b"PNG"]
