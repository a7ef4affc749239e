"""Calls of lm and its like against R's own estimates, as recorded by r/record_classical.R."""

import numpy as np
import pytest

from formula_support import HEADER, answers, called
from support import estimates, fit


@pytest.mark.parametrize(
    "case",
    [pytest.param(x, id=x["call"], marks=[pytest.mark.slow] * ("|" in x["call"])) for x in answers("classical.jsonl")],
)
def test_the_default_priors_leave_the_estimates_where_r_has_them(case):
    is_multilevel = "|" in case["call"]
    fitted = fit(f"{HEADER}group <- n * 100 + k\n{case['call']}", method="sample" if is_multilevel else "laplace")
    ours = estimates(fitted).loc[case["names"]]
    np.testing.assert_array_less(np.abs(ours["mean"] - case["estimate"]) / case["se"], 0.25)
    np.testing.assert_allclose(ours["sd"], case["se"], rtol=0.3 if is_multilevel else 0.15)


def test_every_default_prior_is_proper():
    call = "glmmTMB(y ~ x * a + (x | g), dispformula = ~ z)"
    assert "dflat" not in called(call).spec.source.text


def test_lme4s_double_bar_leaves_the_levels_of_a_category_correlated():
    def correlations(call):
        return [name for name in called(call).problem().model.headline if name.startswith("cor_")]

    assert correlations("lmer(y ~ 1 + (x + b || g))") == ["cor_g__bt2__btM1"]
    assert correlations("brm(y ~ 1 + (x + b || g))") == []


def test_an_offset_moves_the_thresholds_and_their_prior_alike():
    plain, moved = (
        estimates(fit(f"{HEADER}clm(o ~ x + offset(z - mean(z) + {shift}))", method="laplace"))["mean"]
        for shift in (0, 30)
    )
    np.testing.assert_allclose(moved - plain, [30, 30, 30, 0], atol=0.01)
