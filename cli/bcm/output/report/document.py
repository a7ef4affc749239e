"""A report as blocks, and as the files that it becomes."""

import base64
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import quote

import numpy as np

from bcm.analysis.result import Result
from bcm.output.plots.style import DPI
from bcm.output.report.mathematics import Equation
from bcm.output.tables import as_markdown, markdown_text, rounded
from bcm.resources import template

_MOST_ROWS = 250
"""Of a table. Chosen: some five pages."""


@dataclass(frozen=True)
class Block:
    kind: Literal["text", "caution", "doubt", "absent", "code", "list", "math", "table", "picture"]
    text: str = ""
    """For a picture, its caption."""
    name: str = ""
    """A picture's part of a file name, or the language of code."""
    items: Sequence[str] = ()
    lines: Sequence[Equation] = ()
    table: Result | None = None
    png: bytes = b""


class Section(NamedTuple):
    title: str
    blocks: list[Block]
    depth: int = 2


class Report(NamedTuple):
    title: str
    lead: list[Block]
    sections: list[Section]
    verdict: Result
    """A table without rows, for the doubts and cautions of all its fits."""

    def html(self) -> str:
        def table(result: Result) -> tuple[list[str], list[tuple[str, ...]], list[bool]]:
            return rounded(result, np.arange(len(result)))

        def image(png: bytes) -> dict[str, object]:
            pixels = int.from_bytes(png[16:20], "big")
            return {"src": "data:image/png;base64," + base64.b64encode(png).decode(), "width": 100 * pixels // DPI}

        return template("reports/report.html.jinja").render(report=self, table=table, image=image)

    def markdown(self, stem: str = "report") -> str:
        """Its pictures are files beside it, whose names begin with `stem`."""
        return template("reports/report.md.jinja").render(
            report=self,
            text=_paragraph,
            table=lambda result: as_markdown(result, heading=False).strip(),
            link=lambda block: quote(_file_name(stem, block)),
            fence=lambda code: "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))]),
        )

    def files(self, paths: Sequence[Path]) -> dict[Path, bytes]:
        """The content of each .html or .md file, and of the pictures that the latter needs."""
        found = {}
        for path in paths:
            if path.suffix.lower() == ".html":
                found[path] = self.html().encode()
            else:
                found |= {path.with_name(_file_name(path.stem, block)): block.png for block in self._pictures()}
                found[path] = self.markdown(path.stem).encode()
        return found

    def _pictures(self) -> Iterator[Block]:
        return (block for section in self.sections for block in section.blocks if block.kind == "picture")


def table_block(result: Result) -> Block:
    """Doubts and cautions are said once, by the page."""
    caption = result.caption + f" These are the first {_MOST_ROWS} of {len(result):,} rows." * (
        len(result) > _MOST_ROWS
    )
    columns = {name: values[:_MOST_ROWS] for name, values in result.columns.items()}
    return Block("table", table=replace(result, columns=columns, caption=caption, cautions=(), doubts=()))


def _paragraph(text: str) -> str:
    """Nor may it start a list."""
    return re.sub(r"^(\d*)([-.)])(?=\s)", r"\1\\\2", markdown_text(text.strip()))


def _file_name(stem: str, picture: Block) -> str:
    return f"{stem}-{picture.name}.png"
