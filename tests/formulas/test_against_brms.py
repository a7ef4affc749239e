"""A call's spec has the density of brms's own program, as recorded by r/record_brms.R, but for a constant."""

import re

import numpy as np
import pandas as pd
import pytest

from bcm.model.evaluation.density import log_density
from bcm.model.evaluation.elements import element_names
from bcm.model.hidden.summing import summed_out
from formula_support import RECORDED, answers, called, loadings

_CURVES = ("s_", "bs_", "f_")


def in_our_names(values):
    """brms has one matrix of effects for a group, and writes a level's spaces as dots."""
    found = {}
    for name, draws in values.items():
        if effect := re.fullmatch(r"(r_.+?)(?:__(.+))?\[(.+),(.+)\]", name):
            name = f"{effect[1]}__{effect[2] + '_' if effect[2] else ''}{effect[4]}[{effect[3].replace('.', ' ')}]"
        found[name] = np.array(draws, dtype=float)
    return found | unmixed(found)


def unmixed(values):
    """The effects of group g before a known covariance mixed them."""
    root = np.linalg.cholesky(pd.read_csv(RECORDED / "kinship.csv", index_col=0))
    found = {}
    for coef in ("Intercept", "x"):
        names = [f"_g__{coef}[s{level}]" for level in range(1, 9)]
        if f"r{names[0]}" in values:
            scores = np.linalg.solve(root, [values[f"r{name}"] for name in names])
            found |= {f"z{name}": each for name, each in zip(names, scores, strict=True)}
    return found


def draws_at(bound, case):
    """Each parameter, from the quantities that show its elements."""
    model, values, draws = bound.model, in_our_names(case["values"]), {}
    for parameter in (each for each in model.parameters if not each.hidden):
        shape, name = bound.shape(parameter.dims), parameter.name
        if name.startswith(_CURVES):
            draws[name] = np.zeros((*shape, 3))
        elif parameter.structure == "corr_matrix":
            draws[name] = np.eye(shape[0])[..., None].repeat(3, axis=-1)
            for shown in model.reported:
                if cell := re.fullmatch(re.escape(name) + r"`?\[(\d), (\d)\]", cell_of(model, shown)):
                    i, j = int(cell[1]) - 1, int(cell[2]) - 1
                    draws[name][i, j] = draws[name][j, i] = values[shown]
        elif model.is_made(name, "joint"):
            parts = re.findall(r"`[^`]+`|[\w.]+", parameter.span.text.partition(")")[0])[1:]
            draws[name] = np.stack([[values[x] for x in element_names(bound, part.strip("`"))] for part in parts], 1)
        else:
            draws[name] = np.array([values[alias(x, values)] for x in element_names(bound, name)]).reshape(*shape, 3)
    return draws


def cell_of(model, name):
    return model.nodes[name].expr.span.text.lstrip("`") if hasattr(model.nodes[name], "expr") else ""


def alias(name, values):
    candidates = [
        name,
        re.sub(r"theta\[(\d)\]", r"theta\1", name),
        re.sub(r"(\w+)_impute", r"Ymi_\1", name),
        re.sub(r"ordered_Intercept\[(\d)\]", r"Intercept_mu\1", name),
    ]
    return next((each for each in candidates if each in values), name)


def with_curves(bound, draws, curve):
    """The weights that give brms's curve on our basis, whose columns may differ in sign."""
    names = [name for name in draws if name.startswith(_CURVES)]
    basis, _ = loadings(bound, draws, "mu", names)
    weights = np.linalg.lstsq(basis, curve, rcond=None)[0]
    np.testing.assert_allclose(basis @ weights, curve, atol=1e-6 * np.abs(curve).max())
    ends = np.cumsum([draws[name][..., 0].size for name in names])
    return draws | {x: part.reshape(draws[x].shape) for x, part in zip(names, np.split(weights, ends), strict=False)}


@pytest.mark.parametrize("case", answers("brms.jsonl"), ids=lambda case: case["call"])
def test_a_call_means_what_it_means_in_brms(case):
    bound = called(f"brm({case['call']})").problem().bound
    draws = draws_at(bound, case)
    if "curve" in case:
        draws = with_curves(bound, draws, np.array(case["curve"]))
    gaps = log_density(summed_out(bound).bound if bound.model.hidden else bound, draws) - case["log_density"]
    # mgcv finds its eigenvectors by iteration, and brms's nugget is not ours.
    assert np.ptp(gaps) < (1e-3 if "curve" in case else 1e-5), gaps
