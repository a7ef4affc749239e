"""A table of results, with what must be said wherever it goes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from bcm.inference.fit import Fit
from bcm.model.arguments import Array

if TYPE_CHECKING:
    import pandas as pd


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

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def all_columns(self) -> dict[str, Array]:
        warning = {"warning": "not to be trusted: " + "; ".join(self.doubts)} if self.doubts else {}
        constant = {name: np.broadcast_to(text, len(self)) for name, text in (self.key | warning).items()}
        return self.columns | constant

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.all_columns())


def result_of(
    fit: Fit, columns: dict[str, Array], caption: str, key: dict[str, str], inputs: Iterable[str] = ()
) -> Result:
    if fit.is_prior:
        caption, key = f"From the prior. {caption}", key | {"draws_from": "prior"}
    return Result(fit.problem.model.title, columns, caption, key, fit.cautions, fit.doubts, tuple(inputs))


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
    return Result("", columns, " ".join(dict.fromkeys(part.caption for part in parts)), key, cautions, doubts)
