"""Draws that come from no spec can be summarised, exported and drawn."""

import numpy as np
import pytest

from bcm.analysis.summaries.intervals import Interval
from bcm.analysis.summaries.precis import covariances, draws_table, precis
from bcm.errors import InputError
from bcm.inference.posterior import Posterior
from bcm.inference.settings import Settings
from bcm.output.netcdf import to_arviz
from bcm.output.plots.draws import draw_pairs, draw_trace
from bcm.output.plots.forest import draw_forest
from bcm.output.plots.kinds import plot
from bcm.output.plots.request import Request

RNG = np.random.default_rng(0)
MU, L = RNG.normal(3, 2, 200), RNG.normal(size=(2, 3, 200))
NAMES = ["mu", "L[1,1]", "L[1,2]", "L[1,3]", "L[2,1]", "L[2,2]", "L[2,3]"]
POSTERIOR = Posterior(
    Settings(chains=2, draws=100), {"mu": MU, "L": L}, convergence={"mu": (180, 150, 1.2)}, doubts=("R-hat is 1.2",)
)


def test_the_precis():
    table = precis(POSTERIOR, Interval(0.5)).to_frame().set_index("parameter")
    assert list(table.index) == NAMES
    expected = [L[1, 0].mean(), L[1, 0].std(ddof=1), *np.quantile(L[1, 0], [0.25, 0.75])]
    assert table.loc["L[2,1]", ["mean", "sd", "lower", "upper"]].tolist() == pytest.approx(expected)
    assert table.loc["mu", "rhat"] == 1.2
    assert set(table["warning"]) == {"not to be trusted: R-hat is 1.2"}


def test_chosen_elements_and_their_covariances():
    table = covariances(POSTERIOR, ["L[1,3]", "mu"]).to_frame()
    np.testing.assert_allclose(table[["L[1,3]", "mu"]], np.cov(L[0, 2], MU))
    with pytest.raises(InputError, match="no element"):
        covariances(POSTERIOR, ["L[3,1]"])


def test_exports_keep_the_chains():
    table = draws_table(POSTERIOR).to_frame()
    np.testing.assert_array_equal(table.loc[table[".chain"] == 2, "L[2,3]"], L[1, 2, 100:])
    np.testing.assert_array_equal(to_arviz(POSTERIOR)["posterior"]["L"].values[1, :, 1, 2], L[1, 2, 100:])


def test_the_plots_of_draws():
    trace, _ = draw_trace(POSTERIOR, ["mu"])
    chains = [line.get_ydata() for line in trace.axes[0].lines if line.get_gid() == "chain"]
    np.testing.assert_array_equal(chains, MU.reshape(2, 100))
    pairs, _ = draw_pairs(POSTERIOR, ["mu", "L[1,2]"], Interval())
    np.testing.assert_array_equal(pairs.axes[2].lines[0].get_xydata().T, [MU, L[0, 1]])
    forest = draw_forest({"model": precis(POSTERIOR, Interval())})
    assert [label.get_text() for axes in forest.axes for label in axes.get_yticklabels()] == NAMES


@pytest.mark.parametrize("kind", ["precis", "trace", "pairs"])
def test_a_whole_picture_carries_the_doubts(kind):
    drawn = plot({"draws": POSTERIOR}, Request(kind, pars=["mu", "L[1,2]"]))
    assert (drawn.kind, drawn.verdict.doubts) == (kind, ("R-hat is 1.2",))
