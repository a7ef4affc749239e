"""Numbers are written as Python spells them, wherever the chunks and the runs of columns end."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from bcm.analysis.result import Result
from bcm.output.csv_text import csv_chunks


def spelt(value):
    return "" if value != value else repr(value).removesuffix(".0")


def lines_of(columns):
    return "".join(csv_chunks(Result("", columns, inputs=tuple(columns)))).splitlines()[1:]


@settings(max_examples=60, deadline=None)
@given(arrays(float, st.tuples(st.integers(1, 5), st.just(4)), elements=st.floats()))
def test_any_number_keeps_its_spelling_beside_text(values):
    columns = dict(zip("abcd", values.T, strict=True))
    columns = {"a": columns.pop("a"), "text": np.full(len(values), "null]["), **columns}
    assert lines_of(columns) == [",".join([spelt(a), "null][", *map(spelt, rest)]) for a, *rest in values.tolist()]


def test_a_wide_table_comes_in_several_chunks():
    rng = np.random.default_rng(1)
    values = rng.normal(size=(350, 3000)) * 10.0 ** rng.integers(-6, 18, (350, 3000))
    columns = {f"a[{at}]": column for at, column in enumerate(values.T)}
    _, *chunks = csv_chunks(Result("", columns))
    assert len(chunks) > 1
    assert "".join(chunks).splitlines() == [",".join(map(spelt, row)) for row in values.tolist()]
