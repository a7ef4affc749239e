"""Printing a Stan tree: parentheses, bodies of several statements, and the functions that a program needs."""

import numpy as np
import pytest
import stanli

from bcm.codegen.printing import program_text
from bcm.codegen.tree import (
    Assign,
    Branch,
    Definition,
    Increment,
    Loop,
    RowVector,
    Sample,
    StanType,
    StanVariable,
    Subscript,
    call,
)

REAL = StanType("real")


@pytest.mark.parametrize(
    ("expr", "text"),
    [
        (call("-", call("-", "a", "b"), call("-", "c", "d")), "a - b - (c - d)"),
        (call("/", call("+", "a", 1), call(".*", "b", "c")), "(a + 1) / (b .* c)"),
        (call("*", call("plus", call("+", "a", "b")), -2.5), "(a + b) * -2.5"),
        (call("minus", -1), "-(-1)"),
        (call("'", call("minus", "a")), "(-a)'"),
        (Subscript(call("'", RowVector([1, "a"])), [call("range", 1, call("-", "n", 1))]), "([1, a]')[1:n - 1]"),
        (call("+", call("?:", call("!=", "a", 0), "b", "c"), 1), "(a != 0 ? b : c) + 1"),
        (call("normal_lcdf", "y", 0, np.inf), "normal_lcdf(y | 0, positive_infinity())"),
        (2.0**31, "2147483648.0"),
    ],
)
def test_parentheses_stand_where_they_are_needed(expr, text):
    assert program_text("", {"model": [Increment(expr)]}) == f"model {{\n  target += {text};\n}}\n"


def test_a_recursion_in_a_function_runs():
    """The total of an autoregression's path, with a loop of two statements and a condition."""
    step = Assign("level", call("+", call("*", "rho", "level"), Subscript("shocks", ["t"])))
    add = Branch(call(">", "t", 1), [Assign("total", call("+", "total", "level"))], "the first is left out")
    path = Definition(
        REAL,
        "path_total",
        [StanVariable(StanType("vector", [3]), "shocks"), StanVariable(REAL, "rho")],
        [StanVariable(REAL, "level", 0), StanVariable(REAL, "total", 0), Loop("t", call("range", 1, 3), [step, add])],
        "total",
    )
    blocks = {
        "functions": [path],
        "data": [],
        "parameters": [StanVariable(StanType("vector", [3]), "z")],
        "model": [Increment(call("path_total", "z", 0.5))],
    }
    density, gradient = stanli.Model(stan_code=program_text("", blocks), data="{}").log_prob_grad(np.array([4.0, 2, 1]))
    assert density == pytest.approx(4 + 3)
    np.testing.assert_allclose(gradient, [0.75, 1.5, 1])


def test_a_library_function_is_included_if_it_is_called_and_not_if_it_is_only_named():
    nested = Loop("i", "rows", [Increment(call("*", 2, call("binomial_logit_rows_lupmf", "y", "n", "eta")))])
    named = Sample("cov_GPL1", call("normal", call("sum", call("softmax_by_row", "x")), 1), "cov_GPL2(D)")
    text = program_text("", {"model": [nested, named]})
    assert "real binomial_logit_rows_lpmf(" in text and "matrix softmax_by_row(" in text
    assert "matrix cov_GPL" not in text
