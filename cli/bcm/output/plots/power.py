"""`power`: its curve along the size that varies most."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bcm.analysis.result import Result
from bcm.output.plots import marks
from bcm.output.plots.figures import add_legend, finish, flowing
from bcm.output.plots.framing import Framing
from bcm.output.plots.style import MUTED, looks, styled

_CUSTOMARY = 0.8


@styled()
def power_picture(table: Result, framing: Framing | None = None) -> Figure:
    columns = table.columns
    levels = [name for name in table.inputs if name != "rows" and np.ptp(columns[name])]
    cells = {tuple(columns[name][at] for name in levels) for at in range(len(table))}
    varied = levels + ["rows"] * (len(cells) < len(table) or not levels)
    along = max(varied, key=lambda name: len(np.unique(columns[name])))
    others = [name for name in varied if name != along]
    labels = np.array(
        [", ".join(f"{columns[x][at]} {table.labels.get(x, x)}" for x in others) for at in range(len(table))]
    )
    figure, (axes,) = flowing(1)
    entries, names = [], list(dict.fromkeys(labels.tolist()))
    for name, look in zip(names, looks(len(names), ordered=True), strict=True):
        rows = np.flatnonzero(labels == name)
        x, power, error = (
            columns[each][rows[np.argsort(columns[along][rows])]] for each in (along, "power", "power_se")
        )
        axes.vlines(x, np.fmax(power - 2 * error, 0), np.fmin(power + 2 * error, 1), color=look.color, linewidth=1.2)
        entries.append((axes.plot(x, power, color=look.color, marker=look.marker, markersize=4, gid="power")[0], name))
    axes.axhline(_CUSTOMARY, color=MUTED, linewidth=0.8, linestyle="--")
    axes.set(ylim=(-0.02, 1.02), ylabel="power")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    marks.label_axis(axes.xaxis, table.labels.get(along, along))
    if others:
        add_legend(axes, entries)
    test = f"P({table.key['test']}) > {table.key['threshold']}"
    caption = f"The share of simulated studies in which {test}. Bars are two standard errors; the dashed line is 0.8."
    return finish(figure, table.title, caption, table.doubts, framing=framing)
