"""A table of results, with what must be said wherever it goes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from bcm.errors import counted
from bcm.inference.posterior import Posterior
from bcm.numerics.arrays import Array

if TYPE_CHECKING:
    import pandas as pd

_LABELS = ("quantity", "parameter", "model")
_SPREAD = ("sd", "lower", "upper")


@dataclass(frozen=True)
class Result:
    title: str
    columns: dict[str, Array]
    caption: str = ""
    """How to read it."""
    key: dict[str, str] = field(default_factory=dict)
    """The same for programs: columns that hold one value throughout."""
    cautions: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    """The columns that are the user's values and not estimates."""
    readable: dict[str, list[str]] = field(default_factory=dict)
    """Cells of number columns as people should read them, where rounding will not do."""
    may_be_blank: tuple[str, ...] = ()
    """The columns in which NaN means that no such figure exists, and not that one could not be computed."""
    labels: dict[str, str] = field(default_factory=dict)
    """What a picture calls a column or a quantity, where its name will not do."""
    own_doubt: str = ""
    """The one of `doubts` that the table's figures raise, which a changed copy works out afresh."""

    def __post_init__(self) -> None:
        found = self._doubt_of_figures()
        doubts = [doubt for doubt in self.doubts if doubt not in (self.own_doubt, found)]
        object.__setattr__(self, "doubts", (*doubts, found) if found else tuple(doubts))
        object.__setattr__(self, "own_doubt", found)

    def _doubt_of_figures(self) -> str:
        """Every table is made here, so none that holds a figure that is not finite can pass as sound."""
        blanks = set(self.may_be_blank)
        unsound = {
            name: cells
            for name, values in self.columns.items()
            if values.dtype.kind == "f" and name not in self.inputs
            if (cells := np.isinf(values) if name in blanks else ~np.isfinite(values)).any()
        }
        if not (name := next(iter(unsound), None)):
            return ""
        at, count = int(unsound[name].argmax()), sum(int(cells.sum()) for cells in unsound.values())
        label = next((f" of {self.columns[each][at]}" for each in _LABELS if each in self.columns), "")
        fault = "is infinite" if np.isinf(self.columns[name][at]) else "could not be computed"
        others = f", and the table has {counted(count - 1, 'more such figure')}" * (count > 1)
        return f"'{name}'{label} {fault} in row {at + 1} of the table{others}"

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def all_columns(self) -> dict[str, Array]:
        warning = {"warning": "not to be trusted: " + "; ".join(self.doubts)} if self.doubts else {}
        constant = {name: np.broadcast_to(text, len(self)) for name, text in (self.key | warning).items()}
        return self.columns | constant

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame({name: np.asarray(values) for name, values in self.all_columns().items()})


def result_of(
    fit: Posterior,
    columns: dict[str, Array],
    caption: str,
    key: dict[str, str],
    inputs: Iterable[str] = (),
    may_be_blank: Iterable[str] = (),
) -> Result:
    if fit.is_prior:
        caption, key = f"From the prior. {caption}", key | {"draws_from": "prior"}
    title, blanks = fit.title, (*may_be_blank, *(_SPREAD if fit.draw_count == 1 else ()))
    return Result(title, columns, caption, key, fit.cautions, fit.doubts, tuple(inputs), may_be_blank=blanks)


def stacked(results: Mapping[str, Result]) -> Result:
    """Several models' tables as one, with a last column that names the model."""
    parts = list(results.values())
    names = dict.fromkeys(name for part in parts for name in part.columns)
    columns = {name: np.concatenate([p.columns.get(name, np.full(len(p), np.nan)) for p in parts]) for name in names}
    columns["model"] = np.repeat(list(results), [len(part) for part in parts])
    cautions, doubts = (
        tuple(f"{name}: {text}" for name, part in results.items() for text in getattr(part, kind))
        for kind in ("cautions", "doubts")
    )
    key = {name: value for part in parts for name, value in part.key.items() if value != "none"}
    caption = " ".join(dict.fromkeys(part.caption for part in parts))
    return Result("", columns, caption, key, cautions, doubts, may_be_blank=tuple(names))
