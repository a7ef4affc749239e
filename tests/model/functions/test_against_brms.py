"""The matrices and densities that brms 2.23, mgcv 1.9-4 and R give, as recorded by r/record_brms.R."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bcm.errors import InputError
from bcm.model.binding.new_rows import NewRows
from bcm.model.evaluation.density import log_density, log_terms
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.evaluation.simulate import draw_factor
from support import fit, problem

R = json.loads((Path(__file__).parent / "r" / "brms.json").read_text())
DATA, ROWS = pd.DataFrame(R["data"]), np.array(R["rows"]) - 1
BY = {"by = z": ("centred = FALSE, scaled_by = z", " * z"), "by = g": ('scaled_by = g == "a"', ' * (g == "a")')}
LEFT_TO_ROUNDING = {"s(x, y)": [0], "s(x, y, z, k = 25)": [0], "t2(x, y)": range(4), "t2(x, y, z, k = 4)": range(8)}
"""There mgcv takes whichever basis of a null space its eigenvalue routine happens on, which changes scales a little."""


def spec(call):
    return f"B <- {call}; out ~ dnorm(B %*% w, 1); w ~ dnorm(0, 1)"


def matrix(call, **at):
    bound = problem(spec(call), DATA).bound
    rows = NewRows(bound, at, len(at["x"])) if at else bound
    return rows.value(bound.model.ref("B"))


def part_of(term, part):
    call = term.replace("(", "_basis(", 1)[:-1] + f", part = {part})"
    return next((call.replace(old, new) + times for old, (new, times) in BY.items() if old in call), call)


PARTS = [(term, at) for term, blocks in R["smooths"].items() for at, block in enumerate(blocks) if np.any(block)]


@pytest.mark.parametrize(("term", "part"), PARTS)
def test_smooths_are_brmss(term, part):
    own, expected = matrix(part_of(term, part))[ROWS], np.array(R["smooths"][term][part])
    if part in LEFT_TO_ROUNDING.get(term, ()):
        assert_allclose(own @ np.linalg.lstsq(own, expected)[0], expected, atol=1e-6 * expected.max())
        assert np.sqrt(np.sum(own**2) / np.trace(expected)) == pytest.approx(1, abs=0.12)
    else:
        assert_allclose(own @ own.T, expected, atol=1e-6 * expected.max())


@pytest.mark.parametrize("call", ["s_basis(x)", "s_basis(x, y)", "t2_basis(x, y, part = 2)", "poly(x, 3)"])
def test_a_new_row_does_not_depend_on_the_others(call):
    assert_allclose(matrix(call, x=DATA["x"].to_numpy()[:2], y=DATA["y"].to_numpy()[:2]), matrix(call)[:2])


def test_a_cyclic_smooth_repeats():
    first, again = matrix('s_basis(x, bs = "cc")', x=np.array([3, 3 + np.ptp(DATA["x"])]))
    assert_allclose(first, again)


@pytest.mark.parametrize("call", R["bases"])
def test_bases_are_rs_within_the_fitted_range_and_beyond(call):
    assert_allclose(matrix(call, x=np.array(R["at"])), R["bases"][call], rtol=1e-8, atol=1e-9)


def test_polynomial_contrasts_go_by_rank():
    assert_allclose(matrix("poly_contrasts(ordered((out %% 5)^2))")[:4], R["contrasts"][1:], atol=1e-9)


def test_the_approximate_process_has_brmss_box():
    own = matrix("hsgp_basis(x, y, k = 4, c = 1.5)")[ROWS]
    assert_allclose(own @ own.T, R["gp"], atol=1e-12)


@pytest.mark.parametrize("name", R["ordinal"])
def test_ordinal_chances_and_draws(name):
    bound = problem(f"y ~ {name}(b, c(-1, 0.2, 1.5)); b ~ dnorm(0, 1)", {"y": [1, 2, 3, 4]}).bound
    line, evaluate = bound.model.likelihoods[0], Evaluator(bound, {"b": np.array([0.3])})
    assert_allclose(np.exp(log_terms(line, evaluate)[:, 0]), R["ordinal"][name], rtol=1e-8)
    drawn = draw_factor(line, evaluate, np.random.default_rng(0), 10_000).ravel().astype(int)
    assert_allclose(np.bincount(drawn)[1:] / drawn.size, R["ordinal"][name], atol=0.01)  # four standard errors


@pytest.mark.parametrize(("name", "structure"), [("dsratio", None), ("dordprobit", "ordered")])
def test_cutpoints_keep_their_shape_beside_effects_on_each_step(name, structure):
    text = f"k ~ {name}(0, cut - outer(x, b) - outer(z, e)); k <- out %% 4 + 1; c(cut, b, e) ~ dnorm(0, 1)"
    bound = problem(text, DATA).bound
    assert [bound.shape(each.dims) for each in bound.model.parameters] == [(3,)] * 3
    assert bound.model.nodes["cut"].structure == structure


@pytest.mark.parametrize("call", R["densities"])
def test_densities(call):
    bound = problem(f"y ~ {call}; z ~ dnorm(b, 1); b ~ dnorm(0, 1)", {"y": [0.7], "z": [0]}).bound
    assert log_density(bound, {"b": np.zeros(1)}, bound.model.likelihoods[:1]) == pytest.approx(R["densities"][call])


def test_monotonic_effects_and_interactions_predict_from_the_columns():
    text = """
        grade <- ordered(out, levels = 0:7); y ~ dnorm(mu, 9); mu <- b * mo(grade, shares) + a[interaction(g, out)]
        a[interaction(g, out)] ~ dnorm(0, 1); b ~ dnorm(0, 1); shares ~ ddirichlet(2)
    """
    fitted = fit(text, DATA, method="laplace")
    draws = fitted.draws()
    expected = draws["b"] * 7 * (draws["shares[1]"] + draws["shares[2]"]) + draws["a[b_2]"]
    assert fitted.link(at={"g": "b", "out": 2})["mean"].item() == pytest.approx(expected.mean())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("s_basis(out)", "k = 10 is too many for a column with 7"),
        ("s_basis(x, k = 2)", "k must be at least 3"),
        ('s_basis(x, y, bs = "cr")', "takes one variable"),
        ('s_basis(x, bs = "re")', "there is no bs 're'"),
        ("s_basis(x, 2 * x)", "not in step"),
        ("s_basis(x, part = 2)", "parts 0 to 1"),
        ('s_basis(x, bs = "cc", part = 0)', "no part 0"),
        ("t2_basis(x, y, k = c(4, 4, 4))", "one for each of the 2"),
        ("t2_basis(x, y, k = 4.5)", "whole numbers"),
        ("poly(out, 7)", "more than that many distinct values"),
        ("ns(x, knots = 500)", "lie between"),
        ("poly_contrasts(g)", "its order is not known"),
        ("cbind(mo(out, c(0.5, 0.5)))", "takes a factor"),
        ('cbind(interaction(ifelse(g == "a", "p_q", "p"), ifelse(g == "a", "r", "q_r")) == "p")', "both be called"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        matrix(call)
