"""The patterns of a table's missing cells."""

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bcm.analysis.summaries.describe import Missingness
from bcm.output.plots.figures import finish, new_figure
from bcm.output.plots.style import BLUE, FAINT, ORANGE, styled, wrapped

_MOST_COLUMNS, _MOST_PATTERNS = 30, 20
"""Chosen: as many as can be labelled on a page."""


@styled()
def missing_picture(found: Missingness) -> Figure:
    """A grid of columns by patterns, with the rows of each pattern above and the gaps of each column beside."""
    title = f"Missing cells of {found.table.source}"
    if not found.names:
        figure, (empty,) = new_figure([4.0], [0.1])
        empty.set_axis_off()
        return finish(figure, title, found.headline)
    incomplete = np.flatnonzero(found.patterns.any(axis=1))
    shown, names = incomplete[:_MOST_PATTERNS], found.names[:_MOST_COLUMNS]
    across, down = np.arange(len(shown)), np.arange(len(names))
    step = max(0.45, 0.09 * len(f"{found.counts[shown].max():,}"))
    figure, (above, corner, grid, beside) = new_figure([max(step * len(shown), 1.5), 1.6], [1.1, 0.32 * len(names)])
    corner.set_axis_off()

    cells = found.patterns[shown, : len(names)].T
    colours = ListedColormap([FAINT, ORANGE])
    grid.pcolormesh(cells, cmap=colours, vmin=0, vmax=1, edgecolors="white", linewidth=2)
    grid.set(xticks=[], xlabel="pattern", ylim=(len(names), 0))
    grid.set_yticks(down + 0.5, [wrapped(name) for name in names])

    for axes, bars in (
        (above, above.bar(across + 0.5, found.counts[shown], color=BLUE)),
        (beside, beside.barh(down + 0.5, found.by_column[: len(names)], color=BLUE)),
    ):
        axes.bar_label(bars, fmt="{:,.0f}", padding=2, fontsize=8)
        axes.margins(0.25)
    above.set(xticks=[], xlim=(0, len(shown)), ylabel="rows")
    beside.set(yticks=[], ylim=(len(names), 0), xlabel="missing cells")
    for axis in (above.yaxis, beside.xaxis):
        axis.set_major_locator(MaxNLocator(2, integer=True))
    grid.grid(False)

    caption = f"Orange is missing. {found.headline}"
    for part, whole, what in ((shown, incomplete, "commonest patterns"), (names, found.names, "emptiest columns")):
        caption += f" Shown are the {len(part)} {what} of {len(whole):,}." * (len(part) < len(whole))
    return finish(figure, title, caption, gap=0.06)
