"""Designs against R's model.matrix, as recorded by r/record_designs.R. They are read back from the spec itself."""

import numpy as np
import pytest

from bcm.language.source import SpecError
from bcm.model.evaluation.evaluate import Evaluator
from formula_support import answers, called

CASES = answers("designs.jsonl")


def design_of(inputs):
    """The name of each slope, and its column's products with the two vectors of the record."""
    bound = inputs.problem().bound
    model = bound.model
    slopes = [name for name in model.headline if name.startswith("b_") and name != "b_Intercept"]
    draws = {parameter.name: np.zeros(len(slopes) + 1) for parameter in model.parameters}
    draws |= dict(zip(slopes, np.eye(len(slopes) + 1), strict=False))
    evaluate = Evaluator(bound, draws)
    columns = evaluate(model.ref("mu")) - (evaluate(model.ref("b_Intercept")) if "b_Intercept" in model.nodes else 0)
    rows = np.arange(1, len(columns) + 1)
    products = columns[:, :-1].T @ np.column_stack([np.sin(rows), np.sqrt(rows)])
    return [name.removeprefix("b_") for name in slopes], products, "b_Intercept" in model.nodes


@pytest.mark.parametrize("fitter", ["lm", "brm"])
@pytest.mark.parametrize(
    "case",
    [pytest.param(x, id=x["formula"], marks=[pytest.mark.slow] * (at % 4 > 0)) for at, x in enumerate(CASES)],
)
def test_the_spec_has_the_columns_that_r_makes(case, fitter):
    held = ", prior = prior(normal(0, 1), class = b)" * (fitter == "brm")
    inputs, expected = called(f"{fitter}({case['formula']}{held})"), case.get(fitter, case["lm"])
    if fitter == "lm" and not case["full_rank"]:
        with pytest.raises(SpecError, match="rank deficient|is empty"):
            inputs.problem()
        return
    names, products, has_intercept = design_of(inputs)
    assert (names, has_intercept) == (expected["names"], case["intercept"])
    np.testing.assert_allclose(products, expected["products"], rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("case", answers("levels.jsonl"), ids=lambda case: case["formula"])
def test_a_term_may_make_its_own_levels(case):
    test_the_spec_has_the_columns_that_r_makes(case, "lm")


@pytest.mark.parametrize("case", CASES[::13], ids=lambda case: case["formula"])
def test_a_design_written_as_one_matrix_has_the_same_columns(case, monkeypatch):
    monkeypatch.setattr("bcm.formulas.predictors._WIDE", 2)
    test_the_spec_has_the_columns_that_r_makes(case, "brm")
