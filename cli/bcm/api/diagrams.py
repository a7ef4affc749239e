"""Causal diagrams."""

from typing import TYPE_CHECKING, Any

from bcm.api.conversions import SpecLike, framed, framing_in, interval_in, reading_in, require_used, taken
from bcm.tables.table import ReadOptions
from bcm.workflow.tasks import diagrams

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


def dag(source: SpecLike, data: Any = None, **options: Any) -> "pd.DataFrame":
    """The minimal adjustment sets for the effect of `exposure` on `outcome`, which is total unless `direct`.

    `source` is a spec with a `dag(...)` line, or a diagram in dagitty's notation. With `instruments` or
    `independencies` it lists those instead, and tests the latter on `data`, or with `test` on the spec's.
    """
    return framed(_answer(source, data, options).table)


def plot_dag(source: SpecLike, **options: Any) -> "Figure":
    """The diagram. With `exposure` and `outcome` it shows the causal paths, and what to adjust for."""
    framing = framing_in(options)
    return _answer(source, None, options).picture(framing)


def _answer(source: SpecLike, data: Any, options: dict[str, Any]) -> diagrams.Answer:
    question = diagrams.DiagramQuestion(**taken(options, diagrams.DiagramQuestion))
    interval, reading = interval_in(options), reading_in(options)
    require_used(options, diagrams.DiagramQuestion, ReadOptions)
    return diagrams.dag(source, question, data, reading, interval)
