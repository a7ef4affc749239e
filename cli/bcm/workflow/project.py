"""The models that a command names, among the saved fits of a folder, and the files that it makes of them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from bcm.analysis.result import Result
from bcm.errors import BcmError, InputError
from bcm.files import NotWritten
from bcm.inference.settings import Settings
from bcm.workflow.fitting import origin_of, settings_for
from bcm.workflow.inputs import Inputs, data_place
from bcm.workflow.provenance import NamedFit, Options, Place
from bcm.workflow.store.fit_files import holds_fit, stamp
from bcm.workflow.store.folders import open_folder, sweep_basis
from bcm.workflow.store.outputs import publish, table_paths, write_chosen
from bcm.workflow.store.staging import Content, table_content, table_files
from bcm.workflow.store.workspace import Workspace, current_inputs


@dataclass(kw_only=True)
class Project(Workspace):
    """Nothing is read or fitted until a task asks. Its files last only as long as the fits that were used."""

    models: Sequence[str] = ()
    is_prior: bool = False
    basis: Any = None
    """What a sweep was made from."""

    def __post_init__(self) -> None:
        self.names = list(dict.fromkeys(self.models))
        if self.name and len(self.names) != 1:
            raise InputError("--name names one fit, so it goes with one MODEL")

    @property
    def home(self) -> Path | None:
        """The folder of the one model. What covers several goes beside their folders."""
        return next(iter(self.used)) if len(self.names) == 1 else None

    def protect(self, *tables: str | None) -> None:
        self.read.extend(data_place(each) for each in tables if each)

    def fits(self) -> list[NamedFit]:
        """Two of one name are told apart by what was typed."""
        self.expect(self.names)
        fits = {model: self.open(model) for model in self.names}
        names = [each.name for each in fits.values()]
        return [each._replace(name=model) if names.count(each.name) > 1 else each for model, each in fits.items()]

    def fit_each(self) -> Iterator[NamedFit | BcmError]:
        """In order, with the error in the place of each that failed."""
        folders = [self.folder_for(model) for model in self.names]
        if shared := next((folder for folder in folders if folders.count(folder) > 1), None):
            raise InputError(f"two of these would be saved as {shared}", "fit them one at a time, with --name.")
        self.expect(self.names)
        if len(self.names) > 1 and self.options.data != "-":
            from bcm.workflow.parallel.executor import Executor

            given = {"root": str(self.root), "options": asdict(self.options), "read": self.read}
            for folder, said in zip(folders, Executor().run(_fit, given, self.names, "Fitting", chains=4), strict=True):
                for message in () if isinstance(said, BcmError) else said:
                    self.say(*message)
                yield said if isinstance(said, BcmError) else self.using(folder, stamp(folder), open_folder(folder))
            return
        for model in self.names:
            try:
                yield self.fit(model)
            except BcmError as error:
                yield error

    def inputs(self) -> Inputs:
        return self.inputs_of(self.names[0])

    def swept(self, values: Mapping[str, Sequence[str]]) -> tuple[Inputs, Settings]:
        """With the data and settings of the spec's saved fit, if it has one."""
        self.options = replace(self.options, constants={})
        inputs, inherited, folder = self.inputs(), None, self.folder_for(self.names[0])
        if holds_fit(folder) and (earlier := open_folder(folder)).origin.spec.is_same(inputs.place):
            inputs, inherited = current_inputs(earlier, self.options), earlier.origin.options.settings
            self.read.extend(inputs.places)
        settings = settings_for(inputs, inherited)
        self.say(f"{folder.name}: sweeping with {' '.join(settings.as_options())}", "status")
        self.basis = sweep_basis(inputs.spec.source.text, origin_of(inputs, settings), settings, values)
        return inputs, settings

    def write(self, files: Mapping[str, Content], home: Path | None) -> dict[str, Path]:
        """Under bcm's own names, in a fit's folder or else beside the fits. Returns where each went."""
        fits = {home: self.used[home]} if home else self.used
        try:
            return publish(home or self.root, files, fits, self.guard, self.basis)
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


def _fit(given: dict[str, Any], model: str) -> list[Any]:
    """Each worker saves its own fit, so only its messages come back."""
    said: list[Any] = []
    options, read = Options(**given["options"]), [Place(*each) for each in given["read"]]
    Workspace(Path(given["root"]), lambda *message: said.append(message), options, read=read).fit(model)
    return said
