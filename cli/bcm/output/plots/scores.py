"""`compare` and `pareto`: how well models predict, and the rows that make that hard to say."""

import numpy as np
from matplotlib.figure import Figure

from bcm.analysis.result import Result
from bcm.model.binding.levels import labels_of
from bcm.numerics.arrays import Array
from bcm.output.plots import marks
from bcm.output.plots.figures import flowing, new_figure
from bcm.output.plots.style import ALARM, BLUE, INK, MUTED, ORANGE, wrapped


def draw_comparison(table: Result) -> tuple[Figure, str]:
    names, score, se, delta_se, penalty, weight = (
        table.columns[name] for name in ("model", "score", "se", "delta_se", "penalty", "weight")
    )
    y = np.arange(len(names))
    figure, (axes, weights) = new_figure([4.6, 1.1], [0.2 + 0.48 * len(y)])
    axes.axvline(score[0], color=MUTED, linewidth=0.8, linestyle="--")
    axes.hlines(y, score - se, score + se, color=BLUE, gid="se")
    axes.plot(score, y, "o", color=BLUE, markersize=7, gid="score")
    axes.plot(score - 2 * penalty, y, "o", color=INK, markerfacecolor="white", markersize=5, gid="in sample")
    axes.hlines(y[1:] - 0.28, (score - delta_se)[1:], (score + delta_se)[1:], color=ORANGE, gid="delta_se")
    axes.plot(score[1:], y[1:] - 0.28, "^", color=ORANGE)
    axes.set_yticks(y, [wrapped(name) for name in names.tolist()])
    axes.set_xlabel(f"{table.key['criterion']} (lower is better)")
    weights.barh(y, weight, 0.4, color=BLUE, alpha=0.3)
    for place, share in enumerate(weight):
        weights.text(0.04, place, f"{share:.2f}", va="center")
    weights.set(xlim=(0, 1), xticks=[0, 1], yticks=[], xlabel="weight")
    for each in (axes, weights):
        each.set_ylim(len(y) - 0.5, -0.5)
    return figure, (
        "Blue: the score out of sample, give or take one standard error. Rings: in sample."
        + " Orange: the standard error of the difference from the best." * (len(y) > 1)
    )


def draw_pareto(table: Result, labels: Array | None, k_limit: float) -> tuple[Figure, str]:
    """From the pointwise table. `labels` has a cell for each row of the source table."""
    models = list(dict.fromkeys(table.columns["model"].tolist()))
    figure, grid = flowing(len(models))
    every_k, every_penalty = table.columns["pareto_k"], table.columns["waic_penalty"]
    edge = 1.1 * max(1, every_k[np.isfinite(every_k)].max(initial=0))
    shown_k = np.where(np.isposinf(every_k), edge, every_k)
    for axes, model in zip(grid, models, strict=True):
        own = (table.columns["model"] == model) & np.isfinite(shown_k) & np.isfinite(every_penalty)
        k, penalty, rows = shown_k[own], every_penalty[own], table.columns["row"][own]
        marks.dots(axes, k[k <= k_limit], penalty[k <= k_limit], BLUE, len(k))
        marks.dots(axes, k[k > k_limit], penalty[k > k_limit], ALARM)
        axes.axvline(k_limit, color=ALARM, linewidth=0.9, linestyle="--")
        axes.set(xlabel="Pareto k", ylabel="WAIC penalty", title=wrapped(model) if len(models) > 1 else "")
        axes.set_xlim(np.nanmin(shown_k, initial=0) - 0.05, np.nanmax(shown_k, initial=k_limit) + 0.12)
        axes.set_ylim(np.array([-0.04, 1.12]) * (every_penalty[np.isfinite(every_penalty)].max(initial=0) or 1))
        worst = np.unique(np.r_[np.argsort(-k)[: marks.MOST_LABELS - 1], np.argsort(-penalty)[:2]])
        worst = worst[np.argsort(-k[worst])]
        texts = [f"row {row}" for row in rows[worst]] if labels is None else labels_of(labels[rows[worst] - 1])
        marks.label_points(axes, k[worst], penalty[worst], texts)
    caption = (
        f"One point for each row. Beyond k = {k_limit:.2g}, a row sways the fit so much that its score is unreliable."
    )
    return figure, caption + f" An infinite k is drawn at {edge:.2g}." * bool(np.isposinf(every_k).any())
