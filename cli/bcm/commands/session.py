"""What every command does around its own work: find the fit, and hand over the table."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import click

from bcm.analysis.grid import Where
from bcm.analysis.result import Result
from bcm.errors import InputError
from bcm.inference.fit import Fit
from bcm.output.tables import FORMATS
from bcm.workflow.folders import product, table_paths, write_result
from bcm.workflow.inputs import Options, Place
from bcm.workflow.prior_rows import prior_at
from bcm.workflow.workspace import Saved, Workspace

UNTRUSTED = 3


def say(message: str) -> None:
    click.echo(message, err=True)


class Subject(NamedTuple):
    """A fit or a prior, and the folder that its tables go to."""

    fit: Fit
    folder: Path

    def file(self, stem: str, suffix: str) -> Path:
        return product(self.folder, f"{stem}{'-prior' * self.fit.is_prior}{suffix}")


class Session:
    def __init__(self, root: Path, name: str | None, options: Options) -> None:
        self.workspace = Workspace(root, say)
        self.name, self.options = name, options
        self.read: list[Place] = []
        """The specs and data in use, which no output may replace."""

    def open(self, model: str) -> Saved:
        return self.noting(self.workspace.open(model, self.options, self.name))

    def open_all(self, models: Sequence[str]) -> list[Saved]:
        """Two of one name are told apart by what was typed."""
        self.require_one_if_named(models)
        fits = {model: self.open(model) for model in models}
        names = [saved.name for saved in fits.values()]
        return [saved._replace(name=model) if names.count(saved.name) > 1 else saved for model, saved in fits.items()]

    def subject(self, model: str, prior: bool, where: Where | None = None) -> Subject:
        if not prior:
            saved = self.open(model)
            return Subject(saved.fit, saved.folder)
        inputs = self.workspace.inputs(model, self.options)
        self.read += [inputs.place, *inputs.places]
        return Subject(prior_at(inputs, where or Where(), say), self.workspace.folder_for(model, self.name))

    def noting(self, saved: Saved) -> Saved:
        self.read += [saved.origin.spec, *saved.origin.data]
        return saved

    def require_one_if_named(self, models: Sequence[str]) -> None:
        if self.name and len(models) != 1:
            raise InputError("--name names one fit, so it goes with one MODEL")

    def require_not_input(self, paths: Iterable[Path]) -> None:
        newdata = click.get_current_context().params.get("newdata")
        for path in paths:
            if any(Place("file", str(path)).is_same(place) for place in [*self.read, Place("file", newdata or "")]):
                raise InputError(
                    f"{path} is an input of this command, so it is not overwritten", "choose a file with -o."
                )


@dataclass(frozen=True)
class Delivery:
    format: str
    output: Path | None

    def __call__(self, result: Result, session: Session | None, home: Subject | Path | None, stem: str = "") -> None:
        """Write the table's files, in a fit's folder or in the given one, print it, and exit with 3 if need be."""
        self.write(result, session, home, stem)
        self.print(result)
        warn(result)

    def write(self, result: Result, session: Session | None, home: Subject | Path | None, stem: str = "") -> None:
        suffixes = (".csv", ".md")
        if self.output:
            paths = table_paths(self.output)
        elif isinstance(home, Subject):
            paths = [home.file(stem, suffix) for suffix in suffixes]
        else:
            paths = [home / f"{stem}{suffix}" for suffix in suffixes] if home else []
        if session:
            session.require_not_input(paths)
        write_result(result, paths)

    def print(self, result: Result) -> None:
        sys.stdout.writelines(FORMATS[self.format](result))
        sys.stdout.flush()


def warn(outcome: Result | Fit, worse_status: int = 0) -> None:
    for caution in outcome.cautions:
        say(f"warning: {caution}")
    for doubt in outcome.doubts:
        say(f"not to be trusted: {doubt}")
    if outcome.doubts:
        raise click.exceptions.Exit(worse_status or UNTRUSTED)
