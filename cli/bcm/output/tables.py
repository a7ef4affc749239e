"""A Result as CSV, JSON, Markdown, LaTeX, HTML or a terminal table."""

import json
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from bcm.analysis.result import Result
from bcm.language.source import display_width
from bcm.numerics.arrays import Array
from bcm.output.csv_text import csv_chunks
from bcm.resources import template

MOST_READABLE_ROWS = 10_000
"""A longer table is whole only as CSV or JSON. This and the next two are chosen budgets."""
_TERMINAL_ROWS = 250
_LONG_VECTOR = 30
_NOTEBOOK_ROWS, _NOTEBOOK_COLUMNS = 60, 20  # as pandas shows
_FIXED_DECIMALS = {
    **dict.fromkeys(["ess_bulk", "ess_tail"], 0),
    **dict.fromkeys(["weight", "max_k", "pareto_k"], 2),
    **dict.fromkeys(["rhat", "p_positive"], 3),
}
_ESTIMATES = ("mean", "sd", "lower", "upper")
_LATEX = str.maketrans(
    {mark: "\\" + mark for mark in "&%$#_{}"}
    | {
        mark: f"\\text{name}{{}}"
        for mark, name in zip(
            "\\~^<>|`", ["backslash", "asciitilde", "asciicircum", "less", "greater", "bar", "asciigrave"], strict=True
        )
    }
    | {'"': r"\texttt{\char34}"}
)


def as_json(result: Result) -> str:
    """One object for each row."""
    columns = {name: values.tolist() for name, values in result.all_columns().items()}
    rows = zip(*columns.values(), strict=True)
    records = (
        dict(zip(columns, [None if c != c or c in (math.inf, -math.inf) else c for c in row], strict=True))
        for row in rows
    )
    return "[\n" + ",\n".join(json.dumps(record, ensure_ascii=False) for record in records) + "\n]\n"


def as_markdown(result: Result, heading: bool = True) -> str:
    shown = min(len(result), MOST_READABLE_ROWS)
    header, rows, is_number = rounded(result, np.arange(shown))
    return template("reports/table.md.jinja").render(
        result=result,
        heading=heading,
        header=header,
        rows=rows,
        is_number=is_number,
        left_out=len(result) - shown,
        text=markdown_text,
    )


def as_latex(result: Result) -> str:
    """A table to paste into a paper. It needs the package booktabs."""
    shown = min(len(result), MOST_READABLE_ROWS)
    header, rows, is_number = rounded(result, np.arange(shown))
    notes = [result.title.rstrip(".") + "." * bool(result.title), result.caption]
    notes += [f"{len(result) - shown:,} more rows are left out."] * (shown < len(result))
    notes += warnings_of(result)
    return template("reports/table.tex.jinja").render(
        caption=latex_text(" ".join(filter(None, notes))),
        alignment="".join("r" if right else "l" for right in is_number),
        header=map(latex_text, header),
        rows=[
            [_latex_number(cell) if number else latex_text(cell) for cell, number in zip(row, is_number, strict=True)]
            for row in rows
        ],
    )


def as_html(result: Result, lead: str = "") -> str:
    """For a notebook, with long runs of rows folded."""
    shown = replace(result, columns=dict(list(result.columns.items())[:_NOTEBOOK_COLUMNS]))
    chosen = _unfolded_rows(result, _NOTEBOOK_ROWS)
    header, rows, is_number = rounded(shown, chosen)
    return template("reports/table.html.jinja").render(
        result=result,
        lead=lead,
        warnings=warnings_of(result),
        header=header,
        rows=zip(rows, np.diff(chosen, prepend=-1) - 1, strict=True),
        is_number=is_number,
        hidden=len(result.columns) - len(header),
    )


def warnings_of(result: Result) -> list[str]:
    return [f"Not to be trusted: {x}." for x in result.doubts] + [f"Caution: {x}." for x in result.cautions]


def as_terminal(result: Result) -> str:
    chosen = _unfolded_rows(result)
    header, rows, is_number = rounded(result, chosen)
    lines = [[one_line(cell) for cell in line] for line in (header, *rows)]
    widths = [max(map(display_width, column)) for column in zip(*lines, strict=True)]

    def aligned(line: list[str]) -> str:
        padding = [" " * (width - display_width(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = (pad + cell if right else cell + pad for cell, pad, right in zip(line, padding, is_number, strict=True))
        return "  ".join(cells).rstrip()

    text = [aligned(lines[0])]
    for line, skipped in zip(lines[1:], np.diff(chosen, prepend=-1) - 1, strict=True):
        text += [f"... {skipped:,} more, in the CSV"] * bool(skipped) + [aligned(line)]
    return "\n".join([*text, "", one_line(result.caption), ""])


FORMATS: dict[str, Callable[[Result], Iterator[str] | list[str]]] = {
    "table": lambda result: [as_terminal(result)],
    "csv": csv_chunks,
    "md": lambda result: [as_markdown(result)],
    "latex": lambda result: [as_latex(result)],
    "json": lambda result: [as_json(result)],
}


def markdown_text(text: str) -> str:
    """Escaped so that it cannot become a link, emphasis, HTML, mathematics or a table's edge."""
    return re.sub(r"[\\`*|<>$~&]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[:]|^[#+=]", r"\\\g<0>", one_line(text))


def latex_text(text: str) -> str:
    """Escaped so that it cannot become a command, a ligature, or an argument of the line break before it."""
    return re.sub(r"^(?=[\[*(])|(?<=([-,']))(?=\1)", "{}", one_line(text).strip().translate(_LATEX))


def _latex_number(cell: str) -> str:
    if power := re.fullmatch(r"(-?[\d.]+)e([-+]\d+)", cell):
        return rf"${power[1]} \times 10^{{{int(power[2])}}}$"
    return "$" + cell.replace("inf", r"\infty") + "$" if re.fullmatch(r"-[\d.]+|-?inf", cell) else latex_text(cell)


def rounded(result: Result, chosen: Array) -> tuple[list[str], list[tuple[str, ...]], list[bool]]:
    """The header, the chosen rows rounded for reading, and which columns hold numbers."""
    columns = {name: values[chosen] for name, values in result.columns.items()}
    places = _places_by_row(columns) if set(_ESTIMATES) <= columns.keys() - set(result.inputs) else None
    cells = []
    for name, values in columns.items():
        if name in result.readable:
            cells.append([result.readable[name][row] for row in chosen])
        elif values.dtype.kind != "f":
            cells.append(list(map(str, values.tolist())))
        elif name in result.inputs:
            cells.append(
                ["" if value != value else f"{value:.{15 if value % 1 == 0 else 6}g}" for value in values.tolist()]
            )
        elif places is not None and name in (*_ESTIMATES, "median"):
            cells.append(list(map(_fixed, values.tolist(), places)))
        else:
            cells.append(_column(values, _FIXED_DECIMALS.get(name)))
    return (
        list(columns),
        list(zip(*cells, strict=True)),
        [values.dtype.kind in "fiu" for values in columns.values()],
    )


def _places_by_row(columns: dict[str, Array]) -> list[int]:
    """Enough decimals for two digits of each sd. Rows share theirs where that costs little."""
    scale = np.where(columns["sd"] > 1e-14 * np.abs(columns["mean"]), columns["sd"], np.abs(columns["mean"]) / 100)
    with np.errstate(all="ignore"):
        needed = np.nan_to_num(1 - np.floor(np.log10(scale)), nan=0, posinf=0, neginf=0).clip(0, 300)
    shared = max(needed[needed <= 4].max(initial=0), 2 if needed.max(initial=0) > 0 else 0)
    return np.maximum(needed, shared).astype(int).tolist()


def _column(values: Array, decimals: int | None) -> list[str]:
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    if decimals is None and sizes.size and sizes.max() >= 1 and sizes.min() >= 0.01:
        decimals = 1 if sizes.min() >= 1 else 2
    if decimals is None:
        return [
            "" if value != value else f"{value:.3g}" if abs(value) < 1000 else _fixed(value, 0)
            for value in values.tolist()
        ]
    return [_fixed(value, decimals) for value in values.tolist()]


def _fixed(value: float, decimals: int) -> str:
    if value != value:
        return ""
    if abs(value) >= 1e12 or (decimals > 7 and 0 < abs(value) < 1e-3):
        digits = decimals + math.floor(math.log10(abs(value))) if math.isfinite(value) and decimals > 7 else 2
        return f"{value:.{min(max(digits, 1), 15)}e}"
    return f"{value:z.{min(decimals, 17)}f}"


def _unfolded_rows(result: Result, most: int = _TERMINAL_ROWS) -> Array:
    """The ends of each long vector of parameters, or else of a long table."""
    rows = np.arange(len(result))
    if "parameter" in result.columns and "parameter" not in result.inputs:
        vectors = np.array([str(name).partition("[")[0] for name in result.columns["parameter"].tolist()])
        runs, longest = np.split(rows, np.flatnonzero(vectors[1:] != vectors[:-1]) + 1), _LONG_VECTOR
    else:
        runs, longest = [rows], most
    ends = longest // 6
    return np.concatenate([run if len(run) <= longest else np.r_[run[:ends], run[-ends:]] for run in runs])


def one_line(text: str) -> str:
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)
