"""The ranks of a calibration: how far each quantity's ECDF strays from the uniform's."""

import numpy as np
from matplotlib.figure import Figure

from bcm.analysis.checks.calibration import PASSES, Calibration
from bcm.analysis.checks.ranks import FALSE_ALARMS, SHARES, Uniformity, cumulative_counts
from bcm.output.plots.figures import finish, flowing
from bcm.output.plots.style import ALARM, BLUE, FAINT, styled, wrapped

MOST_PANELS = 24
"""Chosen: as many as can be read on a page."""


@styled()
def calibration_plot(calibration: Calibration) -> Figure:
    table, ranks = calibration
    count, runs = ranks.shape
    shown = np.sort(np.argsort(table.columns["p_value"], kind="stable")[:MOST_PANELS])
    x = np.r_[0, SHARES, 1]

    def from_uniform(counts: np.ndarray) -> np.ndarray:
        return np.r_[0, counts / runs - SHARES, 0]

    lower, upper = map(from_uniform, Uniformity(runs).band(calibration.level))
    figure, panels = flowing(len(shown))
    for axes, row in zip(panels, shown, strict=True):
        name, verdict = (str(table.columns[column][row]) for column in ("parameter", "verdict"))
        axes.fill_between(x, lower, upper, color=FAINT, linewidth=0)
        axes.plot(x, from_uniform(cumulative_counts(ranks[row])), color=BLUE if verdict == PASSES else ALARM)
        axes.set(xlim=(0, 1), xticks=[0, 0.5, 1])
        axes.locator_params(axis="y", nbins=4)
        axes.grid(False)
        axes.set_title(f"{wrapped(name, 26)}: {verdict}")
    caption = (
        f"The share of {runs:,} runs in which the truth's rank is at most x, minus x. If inference is right, all the "
        f"lines stay within their bands {1 - FALSE_ALARMS:.0%} of the time. A hump means estimates that are too high, "
        "a dip too low, and a hump then a dip intervals that are too narrow."
    )
    caption += f" These are the {len(shown)} of {count:,} that stray furthest." * (count > len(shown))
    return finish(figure, table.title, caption, table.doubts)
