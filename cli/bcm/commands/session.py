"""What every command does around its own work: find the fit, and hand over the table."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import click

from bcm.analysis.prediction.scenario import Scenario
from bcm.analysis.result import Result
from bcm.errors import InputError, Tone
from bcm.files import NotWritten
from bcm.inference.posterior import Fit
from bcm.output.tables import FORMATS
from bcm.workflow.inputs import Inputs, Options, data_place
from bcm.workflow.prior_rows import prior_at
from bcm.workflow.store.layout import Stamp
from bcm.workflow.store.outputs import publish, table_paths, write_chosen
from bcm.workflow.store.staging import Content, table_content, table_files
from bcm.workflow.store.workspace import Saved, Workspace

UNTRUSTED = 3


def say(text: str, tone: Tone = "note", /) -> None:
    click.echo({"status": "", "doubt": "not to be trusted: "}.get(tone, f"{tone}: ") + text, err=True)


class Subject(NamedTuple):
    """A fit or a prior, and the folder that its tables go to."""

    fit: Fit
    folder: Path

    def stem(self, stem: str) -> str:
        return stem + "-prior" * self.fit.is_prior


class Session:
    def __init__(self, root: Path, name: str | None, options: Options) -> None:
        named = [options.data, click.get_current_context().params.get("newdata")]
        self.workspace = Workspace(root, say, [data_place(each) for each in named if each])
        self.name, self.options = name, options
        self._fits: dict[Path, Stamp | None] = {}
        self.basis: Any = None
        """Set by a sweep."""

    def open(self, model: str) -> Saved:
        return self.noting(self.workspace.open(model, self.options, self.name))

    def open_all(self, models: Sequence[str]) -> list[Saved]:
        """Two of one name are told apart by what was typed."""
        self.require_one_if_named(models)
        self.workspace.expect(models, self.options)
        fits = {model: self.open(model) for model in models}
        names = [saved.name for saved in fits.values()]
        return [saved._replace(name=model) if names.count(saved.name) > 1 else saved for model, saved in fits.items()]

    def subject(self, model: str, prior: bool, where: Scenario | None = None) -> Subject:
        if not prior:
            saved = self.open(model)
            return Subject(saved.fit, saved.folder)
        inputs = self.workspace.inputs(model, self.options)
        folder = self.workspace.folder_for(model, self.name)
        self.noting_spec(inputs, folder)
        return Subject(prior_at(inputs, where or Scenario(), say), folder)

    def noting(self, saved: Saved) -> Saved:
        self.workspace.read.extend([saved.origin.spec, *saved.origin.data])
        self._fits[saved.folder] = saved.stamp
        return saved

    def noting_spec(self, inputs: Inputs, folder: Path) -> None:
        """A model that is used without its fit."""
        self.workspace.read.extend([inputs.place, *inputs.places])
        self._fits[folder] = None

    def require_one_if_named(self, models: Sequence[str]) -> None:
        if self.name and len(models) != 1:
            raise InputError("--name names one fit, so it goes with one MODEL")

    def write(self, files: Mapping[str, Content], home: Subject | None = None) -> dict[str, Path]:
        """Under bcm's own names, in a fit's folder or else beside the fits. Returns where each went."""
        fits = {home.folder: self._fits[home.folder]} if home else self._fits
        try:
            return publish(home.folder if home else self.workspace.root, files, fits, self.workspace.guard, self.basis)
        except NotWritten as refusal:
            raise NotWritten(refusal.message, "-o chooses a file.") from None

    def write_one(self, content: Content, chosen: Path | None, name: str, home: Subject | None = None) -> Path:
        if not chosen:
            return self.write({name: content}, home)[name]
        write_chosen({chosen: content}, self.workspace.guard)
        return chosen


@contextmanager
def if_writable(chosen: Path | None) -> Iterator[None]:
    """For a file beside a result that is printed anyway, unless the user has chosen it."""
    try:
        yield
    except NotWritten as refusal:
        if chosen:
            raise
        say(f"{refusal.reason}, so no file is written")


@dataclass(frozen=True)
class Delivery:
    format: str
    output: Path | None

    def __call__(self, result: Result, session: Session, home: Subject | None = None, stem: str = "") -> None:
        """Write the table's files, print it, and exit with 3 if need be."""
        self.write(result, session, home, stem)
        self.print(result)
        warn(result)

    def write(self, result: Result, session: Session, home: Subject | None = None, stem: str = "") -> None:
        """Without a stem, only to -o."""
        if self.output:
            files = {path: table_content(result, path.suffix) for path in table_paths(self.output)}
            write_chosen(files, session.workspace.guard)
        elif stem:
            with if_writable(None):
                session.write(table_files(result, home.stem(stem) if home else stem), home)

    def print(self, result: Result) -> None:
        sys.stdout.writelines(FORMATS[self.format](result))
        sys.stdout.flush()


def warn(outcome: Result | Fit, worse_status: int = 0) -> None:
    for caution in outcome.cautions:
        say(caution, "warning")
    for doubt in outcome.doubts:
        say(doubt, "doubt")
    if outcome.doubts:
        raise click.exceptions.Exit(worse_status or UNTRUSTED)
