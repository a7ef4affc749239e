"""A row's score is its density given the other rows, or along a chain the earlier ones, by listing every value."""

import numpy as np
import pytest

from bcm.analysis.scoring.scores import log_likelihoods, observations
from bcm.model.graph.building import computed
from bcm.model.hidden.recovery import steps_of_chain
from hidden_models import DATA, MODELS, fit_at_points, log_total, one_draw

SCORED = {
    **dict.fromkeys(["normal", "regressions", "weights by row", "0 or 1", "contaminated", "two in a row"], "y"),
    **dict.fromkeys(["by person", "nested", "hinge"], "y"),
    **dict.fromkeys(["occupancy", "detection", "classes", "boxes"], "seen"),
    **dict.fromkeys(["abundance", "change point", "zeros by hand"], "count"),
    "families": "signed",
    "raters": "other",
    "classes of items": "Y",
}


def density_of(bound, point, cells):
    """Of the priors and of the cells that are marked for each outcome."""
    factors = [
        line._replace(where=computed(line, "kept", line.dims, cells[line.name].reshape(bound.shape(line.dims)) * 1.0))
        if line.name in cells
        else line
        for line in bound.model.factors
    ]
    return log_total(bound, point, factors)


@pytest.mark.parametrize("name", SCORED)
def test_a_cell_is_scored_given_all_the_others(name):
    fit, outcome = fit_at_points(MODELS[name]), SCORED[name]
    terms = np.vstack(list(log_likelihoods(fit, observations(fit, outcome))))
    point, cells = one_draw(fit, 1), np.arange(len(terms))
    rest = [density_of(fit.bound, point, {outcome: cells != cell}) for cell in cells]
    np.testing.assert_allclose(terms[:, 1], density_of(fit.bound, point, {}) - np.array(rest), atol=1e-8)


@pytest.mark.parametrize("name", ["chain", "chains", "one way", "chain with outliers"])
def test_a_chain_is_scored_one_step_ahead(name):
    fit = fit_at_points(MODELS[name])
    terms = np.vstack(list(log_likelihoods(fit, observations(fit, "y"))))
    point, time = one_draw(fit, 1), (DATA.day if name == "chains" else DATA.t).to_numpy()
    for row in range(len(DATA)):
        before, through = time < time[row], (time < time[row]) | (np.arange(len(DATA)) == row)
        with_row, without = (density_of(fit.bound, point, {"y": own, "count": through}) for own in (through, before))
        assert terms[row, 1] == pytest.approx(with_row - without, abs=1e-8)


def test_the_steps_of_a_chain_add_up_to_its_likelihood():
    fit = fit_at_points(MODELS["chains"])
    lines = [line for line in fit.bound.model.factors if line.observed or line.name == "z"]
    steps = steps_of_chain(fit.bound, fit.draws, "z")
    assert steps[:, 1].sum() == pytest.approx(log_total(fit.bound, one_draw(fit, 1), lines))


def test_a_weight_counts_a_row_several_times():
    weighted = fit_at_points(MODELS["normal"] + " & weights(rating)")
    plain = fit_at_points(MODELS["normal"])
    first, second = (np.vstack(list(log_likelihoods(fit, observations(fit)))) for fit in (weighted, plain))
    np.testing.assert_allclose(first, second * DATA.rating.to_numpy()[:, None])
