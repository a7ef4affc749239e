"""`bf`: prior and posterior, with the two heights or the two areas whose ratio is the Bayes factor."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from bcm.output.plots import marks
from bcm.output.plots.figures import add_legend, flowing
from bcm.output.plots.style import BLUE, INK, MUTED, ORANGE

if TYPE_CHECKING:
    from bcm.analysis.bayes_factor.curves import Curves


def draw_bayes_factor(curves: "Curves") -> tuple[Figure, str]:
    figure, (axes,) = flowing(1)
    both = np.concatenate([curves.prior, curves.posterior, [curves.prior_at_null, curves.posterior_at_null]])
    top, entries = 1.1 * both[np.isfinite(both)].max(), []
    for name, heights, at_null, color, dashes in (
        ("posterior", curves.posterior, curves.posterior_at_null, BLUE, "-"),
        ("prior", curves.prior, curves.prior_at_null, ORANGE, "--"),
    ):
        (line,) = axes.plot(curves.x, heights, dashes, color=color, gid=name)
        if curves.region:
            ends = np.clip(curves.region, curves.x[0], curves.x[-1])
            inside = np.linspace(ends[0], ends[1], 400)
            axes.fill_between(inside, np.interp(inside, curves.x, heights), color=color, alpha=0.2, linewidth=0)
        else:
            point = curves.null, min(at_null, top)
            axes.plot(*point, "o", color=color, mec=INK, markersize=7, clip_on=False, zorder=4, gid=f"{name} at null")
        entries.append((line, name if curves.region else f"{name}: {at_null:.3g}"))
    for edge in filter(np.isfinite, curves.region or [curves.null]):
        axes.axvline(edge, color=MUTED, linewidth=0.8, linestyle=":")
    axes.set(ylim=(0, top), ylabel="density")
    axes.set_title(curves.label, weight="bold")
    marks.label_axis(axes.xaxis, curves.name)
    add_legend(axes, entries, "" if curves.region else f"density at {curves.null:g}")
    ratio = "shaded areas" if curves.region else "two points' heights"
    return figure, curves.note or f"The Bayes factor is the ratio of the {ratio}."
