"""How a command hands over its result: messages on standard error, a table on standard output, and files."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bcm.errors import Tone

if TYPE_CHECKING:
    from bcm.analysis.result import Result
    from bcm.workflow.project import Project

UNTRUSTED = 3


def say(text: str, tone: Tone = "note", /) -> None:
    click.echo({"status": "", "doubt": "not to be trusted: "}.get(tone, f"{tone}: ") + text, err=True)


def warn(result: "Result", worse_status: int = 0) -> None:
    for caution in result.cautions:
        say(caution, "warning")
    for doubt in result.doubts:
        say(doubt, "doubt")
    if result.doubts:
        raise click.exceptions.Exit(worse_status or UNTRUSTED)


@dataclass(frozen=True)
class Delivery:
    format: str
    output: Path | None

    def __call__(self, project: "Project", tables: "dict[str, Result]", beside_fits: bool = False) -> None:
        """Write each table's files under its stem, print it, and exit with 3 if need be."""
        for stem, result in tables.items():
            project.write_table(result, self.output, stem, None if beside_fits else project.home)
            self.print(result)
        warn(max(tables.values(), key=lambda result: (len(result.doubts), len(result.cautions))))

    def print(self, result: "Result") -> None:
        from bcm.output.tables import FORMATS

        sys.stdout.writelines(FORMATS[self.format](result))
        sys.stdout.flush()
