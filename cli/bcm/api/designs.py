"""Planning a study."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from bcm.analysis.result import Result
from bcm.api.conversions import (
    SpecLike,
    executor_in,
    framed,
    framing_in,
    interval_in,
    listed,
    require_used,
    taken,
    unfitted,
)
from bcm.api.fitted import Fitted
from bcm.choices import DEFAULT_STUDIES, DEFAULT_THRESHOLD
from bcm.errors import InputError
from bcm.output.plots.framing import Framing
from bcm.workflow.in_memory import AtHand, Unfitted
from bcm.workflow.tasks import designing

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


def simulate(model: SpecLike | Fitted, data: Any = None, **options: Any) -> "pd.DataFrame":
    """A table from the model, with `true={"b": 0.5}` and `rows=` or `levels={"Subject": 20}`.

    The other parameters come from the prior of a spec, or from a fit. All are in the frame's `attrs["true"]`.
    """
    seed, plan = options.pop("seed", None), _plan(options)
    data_table, truth = designing.simulate(_model(model, data, options), plan, seed).values()
    frame = framed(data_table)
    frame.attrs["true"] = dict(zip(*(cells.tolist() for cells in truth.columns.values()), strict=True))
    return frame


def power(
    model: SpecLike | Fitted,
    data: Any = None,
    *,
    test: str,
    threshold: float = DEFAULT_THRESHOLD,
    runs: int = DEFAULT_STUDIES,
    **options: Any,
) -> "pd.DataFrame":
    """For each size, the share of simulated studies in which `test` is more probable than `threshold`.

    It takes what `simulate` does, with lists of sizes, and `workers` or `scheduler`, and `keep`.
    """
    plan, interval, executor = _plan(options), interval_in(options), executor_in(options)
    return framed(designing.power(_model(model, data, options), plan, test, threshold, runs, interval, executor))


def plot_power(table: "pd.DataFrame", **options: Any) -> "Figure":
    """The curve of a table that `power` gave. Like every picture it takes `title`, `xlab`, `width` and so on."""
    from bcm.output.plots.power import power_picture

    framing = framing_in(options)
    require_used(options, Framing)
    columns = {str(name): cells.to_numpy() for name, cells in table.items()}
    # A table that was read back from a file has no notes, and its sizes are then its counts.
    counts = [name for name, cells in columns.items() if cells.dtype.kind == "i" and name != "runs"]
    sizes, labels = tuple(table.attrs.get("inputs", counts)), table.attrs.get("labels", {})
    key = {name: str(columns[name][0]) for name in ("test", "threshold")}
    return power_picture(Result(table.attrs.get("title", ""), columns, key=key, inputs=sizes, labels=labels), framing)


def _plan(options: dict[str, Any]) -> designing.Plan:
    options["columns"] = listed(options.get("columns", ()))
    return designing.Plan(**taken(options, designing.Plan), columns=options.pop("columns"))


def _model(model: SpecLike | Fitted, data: Any, options: dict[str, Any]) -> Unfitted | AtHand:
    if not isinstance(model, Fitted):
        constants: Mapping[str, Any] | None = options.pop("set", None)
        return unfitted(model, data, constants, options)
    if data is not None:
        raise InputError("a fit brings its own data")
    require_used(options, designing.Plan)
    return model._model
