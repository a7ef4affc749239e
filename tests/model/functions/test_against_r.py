"""A function with R's name gives R's answer, or refuses. r/record.R records the answers."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from bcm.errors import InputError
from bcm.language import syntax
from bcm.language.expressions import parse_expression
from bcm.language.parser import parse
from bcm.language.source import Source
from bcm.model.binding.bound import bind
from bcm.model.checker import check_spec
from bcm.model.checker.expressions import SPECIAL_FORMS
from bcm.model.functions import FUNCTIONS
from bcm.tables.reading import read_table

FOLDER = Path(__file__).parent / "r"
RECORD = json.loads((FOLDER / "answers.json").read_text(encoding="utf-8"))
LINES = [line.partition("#") for line in (FOLDER / "cases.txt").read_text(encoding="utf-8").splitlines()]
ANSWERED = [case.strip() for case, _, refusal in LINES if case and not refusal]
REFUSED = [(case.strip(), refusal.strip()) for case, _, refusal in LINES if case and refusal]

# Libraries differ in the last digits of these. All else must agree to the last bit, as == would tell.
INEXACT = re.compile(r"\^|%\*%|exp|log|sin|cos|tan|gamma|norm\(|softmax|scale|standardize|center|^(poly|bs|ns)\(")
EXTENDED = re.compile(r"%/?%|sum|mean|sd|var")


@pytest.fixture(scope="module")
def table():
    return read_table((FOLDER / "table.rds").read_bytes(), "table.rds")


def evaluated(case, table):
    spec = parse(Source("model.bcm", f"answer <- {case}\ny ~ dnorm(level, 1)\nlevel ~ dnorm(0, 1)"))
    model = check_spec(spec, table, {})
    return bind(model, table).value(model.ref("answer"))


@pytest.mark.parametrize("case", ANSWERED)
def test_the_answer_is_that_of_r(case, table):
    if EXTENDED.search(case) and np.finfo(np.longdouble).nmant != 63:
        pytest.skip("R's answer was recorded with the extended precision of x86")
    assert RECORD["answers"][case] is not None, "R refuses this"
    expected, found = np.array(RECORD["answers"][case], object).squeeze(), evaluated(case, table).squeeze()
    assert found.shape == expected.shape
    if any(isinstance(cell, str) for cell in expected.flat):
        assert found.ravel().tolist() == [cell or "" for cell in expected.flat]
    else:
        assert found.dtype == float
        np.testing.assert_allclose(found, expected.astype(float), rtol=1e-13 if INEXACT.search(case) else 0)


@pytest.mark.parametrize(("case", "message"), REFUSED)
def test_what_would_differ_from_r_is_refused(case, message, table):
    with pytest.raises(InputError) as raised:
        evaluated(case, table)
    assert message in f"{raised.value} {raised.value.hint}"


def called(node):
    if isinstance(node, syntax.Call):
        yield node.function.name
        for passed in node.arguments:
            yield from called(passed.value)


def test_every_name_that_r_has_is_recorded():
    covered = {name for case in ANSWERED for name in called(parse_expression(Source("case", case)))}
    shared = {*FUNCTIONS, *SPECIAL_FORMS} & set(RECORD["names"].split())
    assert {"round", "%in%", "c", "qnorm", "standardize"} <= shared
    assert shared - covered == set()
