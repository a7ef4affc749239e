"""What MODEL means on the command line, and when a saved fit may stand for it."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bcm.errors import InputError, Say, closest
from bcm.files import NotWritten
from bcm.inference.settings import Settings
from bcm.version import __version__
from bcm.workflow.catalogue import catalogue
from bcm.workflow.fitting import make_fit, origin_of, settings_for, to_be_fitted, versions_for
from bcm.workflow.inputs import Inputs, is_file, read_spec, spec_place
from bcm.workflow.provenance import Made, NamedFit, Options, Place, Provenance
from bcm.workflow.store.fit_files import Stamp, holds_fit, stamp
from bcm.workflow.store.folders import basics, claim, finish_saving, holding, open_folder, save
from bcm.workflow.store.guarding import Guard
from bcm.workflow.store.migration import read_again
from bcm.workflow.store.outputs import publish
from bcm.workflow.store.saved_fit import DamagedFit

_UNSAVED: Stamp = (0, 0)


class _Found(NamedTuple):
    folder: Path
    spec: Place | None
    """None when MODEL names the saved fit itself."""


class _Overtaken(Exception):
    """Another process replaced the fit after it was looked at."""


class _Seen(NamedTuple):
    folder: Path
    stamp: Stamp | None

    @contextmanager
    def held(self) -> Iterator[None]:
        with holding(self.folder):
            if stamp(self.folder) != self.stamp:
                raise _Overtaken
            yield


@dataclass
class Workspace:
    root: Path
    say: Say
    options: Options = field(default_factory=Options)
    name: str | None = None
    """The fit's folder, if not the spec's name."""
    read: list[Place] = field(default_factory=list)
    """The specs and data in use, which nothing may remove or replace."""
    used: dict[Path, Stamp | None] = field(default_factory=dict)
    """The folder of each model in use, with the stamp of its fit if that was opened."""

    @property
    def guard(self) -> Guard:
        return Guard(self.say, self.read, self.root)

    def expect(self, models: Sequence[str]) -> None:
        """Note the files that several specs will read, since one may be a table of a fit that is replaced first."""
        for model in models if len(models) > 1 else ():
            with suppress(InputError):  # which is raised again in its turn
                if (found := self._find(model, spec_first=True)).spec:
                    self.read.extend([found.spec, *self._inputs(found).places])

    def saved_names(self) -> list[str]:
        return sorted(path.name for path in self.root.iterdir() if holds_fit(path)) if self.root.is_dir() else []

    def folder_for(self, model: str) -> Path:
        return self._folder(self._find(model, spec_first=True))

    def fit(self, model: str) -> NamedFit:
        """The spec's defaults and the options. A saved fit is reused only if all of it would be the same."""
        return _settled(partial(self._fit, model))

    def open(self, model: str) -> NamedFit:
        """The saved fit, refitted first if its spec or data has changed or the options differ from its own."""
        return _settled(partial(self._open, model))

    def inputs_of(self, model: str) -> Inputs:
        """The spec and data that MODEL stands for, without any fit."""
        found = self._find(model, spec_first=True)
        inputs = self._inputs(found) if found.spec else current_inputs(open_folder(found.folder), self.options)
        self.read.extend([inputs.place, *inputs.places])
        self.used[self._folder(found)] = None
        return inputs

    def using(self, folder: Path, seen: Stamp | None, made: Made) -> NamedFit:
        self.read.extend([made.origin.spec, *made.origin.data])
        self.used[folder] = seen
        return NamedFit(folder.name, *made, folder)

    def save(self, folder: Path, made: Made) -> None:
        """A fit that was made elsewhere takes the place of the folder's own, as a refit would."""
        with holding(folder):
            self._earlier(folder, made.origin.spec, "Another folder")
            save(folder, made, self.guard)

    def _look_at(self, found: _Found) -> _Seen:
        finish_saving(folder := self._folder(found), self.guard)
        return _Seen(folder, stamp(folder))

    def _fit(self, model: str) -> NamedFit:
        found = self._find(model, spec_first=True)
        seen = self._look_at(found)
        folder, inputs = seen.folder, self._inputs(found)
        settings = settings_for(inputs)
        earlier = self._earlier(folder, inputs.place)
        if not earlier or _change(earlier, inputs, settings) or earlier.origin.versions != versions_for(settings):
            return self._fit_anew(seen, inputs, settings, None if found.spec else open_folder(found.folder))
        made = _with_origin(earlier._replace(origin=origin_of(inputs, settings)), inputs, earlier)
        self.read.extend([inputs.place, *inputs.places])
        with suppress(NotWritten), seen.held():
            if _is_same_origin(made.origin, earlier.origin):
                publish(folder, basics(made), {folder: seen.stamp}, self.guard)
            else:
                save(folder, made, self.guard)
                seen = _Seen(folder, stamp(folder))
        self.say(f"{folder.name}: up to date; {made.fit.roles()}", "status")
        return self.using(*seen, made)

    def _open(self, model: str) -> NamedFit:
        found = self._find(model, spec_first=self.name is not None)
        seen = self._look_at(found)
        folder, options = seen.folder, self.options
        earlier = self._earlier(folder, found.spec) if found.spec else open_folder(found.folder)
        if earlier is None:
            inputs = self._inputs(found)
            return self._fit_anew(seen, inputs, settings_for(inputs), None, must_save=False)
        inputs = current_inputs(earlier, options)
        inherited = {**earlier.origin.options.settings, "engine": earlier.fit.settings.engine}
        settings = settings_for(inputs, inherited)
        kept = {key: getattr(settings, key) for key in (*inherited, *options.settings)}
        inputs.options = replace(inputs.options, settings={key: x for key, x in kept.items() if x is not None})
        reason = _change(earlier, inputs, settings)
        if not (reason or inputs.is_program) and earlier.origin.versions["bcm"] != __version__:
            earlier, reason = read_again(earlier, inputs)
        if reason or (folder != found.folder and not found.spec):
            self.say(f"{folder.name}: refitting, since {reason or 'it has a new name'}", "status")
            return self._fit_anew(seen, inputs, settings, earlier, must_save=False)
        self.say(f"{folder.name}: using the saved fit ({shlex.join(option_words(earlier))})", "status")
        return self.using(*seen, earlier)

    def _inputs(self, found: _Found) -> Inputs:
        if found.spec:
            return Inputs(found.spec, read_spec(found.spec), self.options)
        earlier = open_folder(found.folder)
        as_saved = replace(earlier.origin.options, constants={}, settings={})
        return current_inputs(earlier._replace(origin=earlier.origin._replace(options=as_saved)), self.options)

    def _earlier(self, folder: Path, spec: Place, remedy: str = "--name") -> Made | None:
        """The fit in the folder, if it was made from this spec."""
        if not holds_fit(folder):
            return None
        try:
            earlier = open_folder(folder)
        except DamagedFit as damage:
            self.say(f"{damage.message}, so it is made again")
            return None
        if earlier.origin.spec.is_same(spec):
            return earlier
        self.say(f"{folder} holds a fit of {earlier.origin.spec.name}, which this one replaces. {remedy} keeps both")
        return None

    def _fit_anew(
        self, seen: _Seen, inputs: Inputs, settings: Settings, earlier: Made | None, must_save: bool = True
    ) -> NamedFit:
        problem, folder = to_be_fitted(inputs, self.say), seen.folder

        def fitted() -> Made:
            self.say(f"{folder.name}: {problem.roles()}; by {settings.method}", "status")
            return _with_origin(make_fit(inputs, problem, settings, self.say), inputs, earlier)

        try:
            claim(folder)
        except NotWritten as refusal:
            if must_save:
                raise NotWritten(refusal.message, "--out chooses another folder.") from None
            self.say(f"{refusal.message}, so this fit is not saved")
            return self.using(folder, _UNSAVED, fitted())
        with seen.held():
            save(folder, made := fitted(), self.guard)
            return self.using(folder, stamp(folder), made)

    def _folder(self, found: _Found) -> Path:
        if (name := self.name) is not None and (Path(name).name != name or name in ("", "..") or "\0" in name):
            raise InputError(f"--name must be a plain name, not '{name}'", "--out chooses the folder that it goes in.")
        return found.folder if name is None else self.root / name

    def _find(self, model: str, spec_first: bool) -> _Found:
        path, spec = Path(model), spec_place(model)
        specs = [_Found(self.root / spec.stem, spec)] if spec else []
        spec_first = spec_first or is_file(model)
        fits = [_Found(folder, None) for folder in (path, self.root / model) if model and holds_fit(folder)]
        if found := specs + fits if spec_first else fits + specs:
            return found[0] if found[0].folder.name else _Found(found[0].folder.resolve(), None)
        likely = closest(model, [*catalogue(), *self.saved_names(), *map(str, Path().glob("*.bcm"))])
        hint = f"did you mean '{likely}'?" if likely else "'bcm list' shows the catalogue and the saved fits."
        raise InputError(f"'{model}' is not a spec file, a saved fit or a model of the catalogue", hint)


def current_inputs(earlier: Made, options: Options) -> Inputs:
    """What a fit was made from, as it is now. The saved copies stand in for what cannot be read again."""
    fit, origin = earlier
    old = origin.options
    saved = fit.source._replace(text=_as_written(earlier))
    source = read_spec(origin.spec) if origin.spec.is_readable else saved
    reading = options.reading if options.data is not None else {**old.reading, **options.reading}
    data = old.data if options.data is None else options.data
    merged = Options(
        data, {**old.constants, **options.constants}, reading, options.settings, {**old.formula, **options.formula}
    )
    inputs = Inputs(origin.spec, source, merged)
    is_gone = any(not place.is_readable and any(map(place.is_same, origin.data)) for place in inputs.places)
    if options.data is None and (is_gone or origin.spec.kind == "memory") and not options.reading:
        is_as_made = (source.text, merged.formula, merged.constants) == (origin.call, old.formula, old.constants)
        spec = fit.problem.spec if is_as_made else None
        inputs = Inputs(origin.spec, source, replace(merged, data=fit.saved_table), spec)
    return inputs


def _as_written(made: Made) -> str:
    return made.origin.call or made.fit.source.text


def option_words(made: Made) -> list[str]:
    """The options of `bcm fit` that give this fit."""
    options = made.origin.options
    words = made.fit.settings.as_options() + (["--data", options.data.name] if options.data else [])
    for name, value in {**options.formula, **options.reading}.items():
        words += [
            word for each in (value if isinstance(value, tuple | list) else [value]) for word in (f"--{name}", each)
        ]
    return words + [word for name, value in options.constants.items() for word in ("--set", f"{name}={value}")]


def _change(earlier: Made, inputs: Inputs, settings: Settings) -> str | None:
    fit, origin = earlier
    if inputs.source.text != _as_written(earlier) or inputs.options.formula != origin.options.formula:
        return "the spec has changed"
    if not inputs.uses_saved_copy and (None in inputs.digests or inputs.digests != origin.digests):
        return "the data has changed"
    new, old = inputs.options, origin.options
    if (settings, new.constants, new.reading) != (fit.settings, old.constants, old.reading):
        return "the settings differ"
    return None


def _with_origin(made: Made, inputs: Inputs, earlier: Made | None) -> Made:
    """A fit that fell back on the saved copy of the data still comes from the file that is out of reach."""
    if not (earlier and inputs.uses_saved_copy):
        return made
    old = earlier.origin
    options = replace(made.origin.options, data=old.options.data)
    return made._replace(origin=made.origin._replace(options=options, data=old.data, digests=old.digests))


def _is_same_origin(new: Provenance, old: Provenance) -> bool:
    """But for the spelling of paths, and for options that only say what the defaults are anyway."""
    same_places = len(new.data) == len(old.data) and all(map(Place.is_same, new.data, old.data))
    return same_places and (new.options.data is None) == (old.options.data is None)


def _settled(attempt: Callable[[], NamedFit]) -> NamedFit:
    """Another bcm may have just made the very fit that is wanted, so each race ends in looking again."""
    while True:
        with suppress(_Overtaken):
            return attempt()
