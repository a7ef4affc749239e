"""The models that a command names, among the saved fits of a folder, and the files that it makes of them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bcm.analysis.result import Result
from bcm.errors import BcmError, InputError, Say
from bcm.files import NotWritten
from bcm.inference.settings import Settings
from bcm.workflow.fitting import NamedFit, origin_of, settings_for
from bcm.workflow.inputs import Inputs, Options, data_place
from bcm.workflow.several import fit_each
from bcm.workflow.store.folders import open_folder, sweep_basis
from bcm.workflow.store.guarding import Guard
from bcm.workflow.store.layout import Stamp, holds_fit
from bcm.workflow.store.outputs import publish, table_paths, write_chosen
from bcm.workflow.store.staging import Content, table_content, table_files
from bcm.workflow.store.workspace import Saved, Workspace, current_inputs


@dataclass
class Project:
    """Nothing is read or fitted until a task asks. It remembers what was, since its files last only as long."""

    root: Path
    say: Say
    models: Sequence[str] = ()
    name: str | None = None
    options: Options = field(default_factory=Options)
    is_prior: bool = False
    newdata: str | None = None

    def __post_init__(self) -> None:
        self.names = list(dict.fromkeys(self.models))
        if self.name and len(self.names) != 1:
            raise InputError("--name names one fit, so it goes with one MODEL")
        self.workspace = Workspace(self.root, self.say, [data_place(x) for x in (self.options.data, self.newdata) if x])
        self._used: dict[Path, Stamp | None] = {}
        self._basis: Any = None

    @property
    def guard(self) -> Guard:
        return self.workspace.guard

    @property
    def home(self) -> Path | None:
        """The folder of the one model. What covers several goes beside their folders."""
        return next(iter(self._used)) if len(self.names) == 1 else None

    def fits(self) -> list[NamedFit]:
        """Two of one name are told apart by what was typed."""
        self.workspace.expect(self.names, self.options)
        fits = {model: self.open(model) for model in self.names}
        names = [each.name for each in fits.values()]
        return [each._replace(name=model) if names.count(each.name) > 1 else each for model, each in fits.items()]

    def open(self, model: str) -> NamedFit:
        return self._using(self.workspace.open(model, self.options, self.name))

    def fit_each(self) -> Iterator[NamedFit | BcmError]:
        folders = [self.workspace.folder_for(model, self.name) for model in self.names]
        if shared := next((folder for folder in folders if folders.count(folder) > 1), None):
            raise InputError(f"two of these would be saved as {shared}", "fit them one at a time, with --name.")
        for saved in fit_each(self.workspace, self.names, self.options, self.name):
            yield saved if isinstance(saved, BcmError) else self._using(saved)

    def inputs(self, model: str | None = None) -> Inputs:
        """Of a model that is used without its fit."""
        model = model or self.names[0]
        return self._reading(self.workspace.inputs(model, self.options), self.workspace.folder_for(model, self.name))

    def swept(self, values: Mapping[str, Sequence[str]]) -> tuple[Inputs, Settings]:
        """With the data and settings of the spec's saved fit, if it has one."""
        options, folder = replace(self.options, constants={}), self.workspace.folder_for(self.names[0], self.name)
        inputs, inherited = self.workspace.inputs(self.names[0], options), None
        if holds_fit(folder) and (earlier := open_folder(folder)).origin.spec.is_same(inputs.place):
            inputs, inherited = current_inputs(earlier, options), earlier.origin.options.settings
        settings = settings_for(self._reading(inputs, folder), inherited)
        self.say(f"{folder.name}: sweeping with {' '.join(settings.as_options())}", "status")
        self._basis = sweep_basis(inputs.spec.source.text, origin_of(inputs, settings), settings, values)
        return inputs, settings

    def write(self, files: Mapping[str, Content], home: Path | None) -> dict[str, Path]:
        """Under bcm's own names, in a fit's folder or else beside the fits. Returns where each went."""
        fits = {home: self._used[home]} if home else self._used
        try:
            return publish(home or self.root, files, fits, self.guard, self._basis)
        except NotWritten as refusal:
            raise NotWritten(refusal.message, "-o chooses a file.") from None

    def write_file(self, content: Content | Result, chosen: Path | None, stem: str, suffix: str) -> Path:
        content = table_content(content, suffix) if isinstance(content, Result) else content
        if chosen:
            write_chosen({chosen: content}, self.guard)
        name = stem + "-prior" * self.is_prior + suffix
        return chosen or self.write({name: content}, self.home)[name]

    def write_table(self, result: Result, chosen: Path | None, stem: str, home: Path | None) -> None:
        """Without a stem, only to the chosen file."""
        if chosen:
            write_chosen({path: table_content(result, path.suffix) for path in table_paths(chosen)}, self.guard)
        elif stem:
            with self.if_writable(None):
                self.write(table_files(result, stem + "-prior" * self.is_prior), home)

    @contextmanager
    def if_writable(self, chosen: Path | None) -> Iterator[None]:
        """For a file beside a result that is printed anyway, unless the user has chosen it."""
        try:
            yield
        except NotWritten as refusal:
            if chosen:
                raise
            self.say(f"{refusal.reason}, so no file is written")

    def _using(self, saved: Saved) -> NamedFit:
        self.workspace.read.extend([saved.origin.spec, *saved.origin.data])
        self._used[saved.folder] = saved.stamp
        return NamedFit(saved.name, saved.fit, saved.origin, saved.folder)

    def _reading(self, inputs: Inputs, folder: Path) -> Inputs:
        self.workspace.read.extend([inputs.place, *inputs.places])
        self._used[folder] = None
        return inputs
