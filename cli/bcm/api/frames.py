"""Results as pandas frames, which keep what must be said of them. Importing this imports pandas."""

from typing import Any

import numpy as np
import pandas as pd

from bcm.analysis.result import Result
from bcm.output.tables import as_html


class ResultFrame(pd.DataFrame):
    """A notebook shows it with its caption and doubts. What is computed from it is a plain frame."""

    def _repr_html_(self) -> str:
        return as_html(result_in(self))


def frame_of(result: Result) -> pd.DataFrame:
    frame = ResultFrame(result.to_frame())
    frame.attrs = {"title": result.title, "caption": result.caption, "key": result.key, "labels": result.labels}
    frame.attrs |= {name: list(getattr(result, name)) for name in ("cautions", "doubts", "inputs")}
    return frame


def result_in(frame: pd.DataFrame) -> Result:
    """As it now stands, with the notes that pandas carries along in `attrs`."""
    notes: dict[Any, Any] = frame.attrs
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index()
    key, doubts = notes.get("key", {}), tuple(notes.get("doubts", ()))
    own = ((name, cells) for name, cells in frame.items() if name not in key and not (name == "warning" and doubts))
    columns = {str(name): _cells(cells) for name, cells in own}
    said = notes.get("title", ""), columns, notes.get("caption", ""), key, tuple(notes.get("cautions", ())), doubts
    return Result(*said, inputs=tuple(notes.get("inputs", ())), may_be_blank=tuple(columns))


def _cells(column: "pd.Series[Any]") -> "np.ndarray[Any, Any]":
    values = column.to_numpy()
    return values if values.dtype.kind in "biuf" else column.astype(object).where(column.notna(), "").to_numpy(str)
