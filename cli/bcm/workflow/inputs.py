"""Reading a spec and the data that it names, and noticing when they have changed."""

import hashlib
import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from bcm.errors import InputError, closest
from bcm.formulas.recognising import is_formula, may_hold_call
from bcm.inference.programs.fitted import needs_a_spec
from bcm.language.parser import parse
from bcm.language.source import Source, SpecError
from bcm.language.stan_outline import includes, is_stan
from bcm.language.syntax import Spec
from bcm.model.directives import DataName, Directives, read_directives
from bcm.model.problem import Problem, prepare
from bcm.tables.formats import decode
from bcm.tables.reading import read_matrix, read_table, table_from
from bcm.tables.registry import datasets, locate
from bcm.tables.saved import for_a_new_fit
from bcm.tables.table import CONVENTIONS, NO_TABLE, ReadOptions, Table
from bcm.workflow.catalogue import catalogue
from bcm.workflow.provenance import Options, Place

if TYPE_CHECKING:
    from bcm.formulas.translation import Formula, Translation

_MOST_SPEC_BYTES = 1_000_000
"""A chosen limit, far above any spec, so that a data file named by mistake is not read whole."""


def read_file(path: Path, limit: int = -1) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(limit)
    except (OSError, ValueError) as error:
        beside = (
            [each.name for each in path.parent.iterdir()]
            if isinstance(error, FileNotFoundError) and path.parent.is_dir()
            else []
        )
        likely = closest(path.name, beside)
        hint = f"did you mean '{path.with_name(likely)}'?" if likely else ""
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}", hint) from None


def spec_place(name: str) -> Place | None:
    """A file, a model of the catalogue, a file without its suffix, or else the text of a formula or a call."""
    if name in catalogue() and not is_file(name):
        return Place("catalogue", name)
    typed = Place("formula", name) if is_formula(name) or may_hold_call(name) else None
    return next((Place("file", path) for path in (name, f"{name}.bcm") if is_file(path)), typed)


def is_file(path: str) -> bool:
    """A pipe counts as one."""
    try:
        return Path(path).exists() and not Path(path).is_dir()
    except OSError:  # a name that is too long
        return False


def read_spec(place: Place) -> Source:
    if not (path := place.path):
        return spec_source("formula", place.name)
    content = read_file(path, _MOST_SPEC_BYTES)
    try:
        text = decode(content, str(path), None) if content else ""
    except InputError:
        raise InputError(f"{path} is not a text file, so it cannot be a spec") from None
    source = spec_source(path.name if place.kind == "catalogue" else str(path), text)
    return source._replace(text=_with_includes(source.text, [path])) if path.suffix == ".stan" else source


def _with_includes(text: str, within: list[Path]) -> str:
    """A Stan program, whole. A file is looked for beside the one that names it, and then beside the program."""
    for start, end, name in reversed(list(includes(text))):
        path = beside if (beside := within[-1].parent / name).is_file() else within[0].parent / name
        if path.resolve() in map(Path.resolve, within):
            raise InputError(f"{path} includes itself")
        inner = spec_source("", read_file(path, _MOST_SPEC_BYTES).decode("utf-8-sig", errors="replace")).text
        text = f"{text[:start]}{_with_includes(inner, [*within, path])}\n{text[end:]}"
        if len(text) > _MOST_SPEC_BYTES:
            raise InputError(f"with what it includes, {within[0]} is over {_MOST_SPEC_BYTES:,} characters")
    return text


def spec_source(name: str, text: str) -> Source:
    return Source(name, text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))


def data_place(data: Any) -> Place:
    if isinstance(data, Place):
        return data
    if not isinstance(data, str | Path):
        return Place("memory", "the data")
    if data == "-":
        return Place("memory", "standard input")
    is_registered = isinstance(data, str) and not Path(data).is_file() and data in datasets()
    return Place("registry" if is_registered else "file", str(data))


def load_table(data: Any, reading: Mapping[str, Any]) -> Table:
    """Any table that a user names: for `--newdata`, `describe` and the like."""
    content = _Content(data)
    return replace(content.table(reading), reread=lambda conventions: content.table({**reading, **conventions}))


@cache
def _all_of(stream: TextIO | None) -> bytes:
    """Several models may want what can be read only once."""
    return stream.buffer.read() if stream else b""


class _Content:
    def __init__(self, data: Any) -> None:
        self.data, self.place = data, data_place(data)

    @cached_property
    def bytes(self) -> bytes:
        kind, name = self.place
        return _all_of(sys.stdin) if kind == "memory" else read_file(locate(name) if kind == "registry" else Path(name))

    def digest(self) -> str | None:
        if self.place.kind == "registry" and self.place.name in datasets():
            return datasets()[self.place.name].sha256
        return hashlib.sha256(self.bytes).hexdigest() if isinstance(self.data, str | Path | Place) else None

    def table(self, reading: Mapping[str, Any]) -> Table:
        if isinstance(self.data, Table):
            return for_a_new_fit(self.data)
        if not isinstance(self.data, str | Path | Place):
            return table_from(self.data)
        table = read_table(self.bytes, self.place.name, ReadOptions(**Options(reading=reading).reading))
        return replace(table, conventions={name: reading[name] for name in CONVENTIONS if name in reading})


def _formula_in(place: Place, source: Source, options: Options) -> "Formula | None":
    is_bare = place.kind == "formula" and is_formula(source.text)
    if options.formula and not is_bare:
        raise InputError(f"--{next(iter(options.formula))} goes with a bare formula", "a spec or a call has its own.")
    if not (is_bare or may_hold_call(source.text)):
        return None
    from bcm.formulas.translation import bare_formula, pasted_call

    if is_bare:
        return bare_formula(source, options.formula.get("family"), options.formula.get("prior", ()))
    return pasted_call(source, has_data=options.data is not None)


class Inputs:
    """A spec with its data. Files are read once, and parsed only if a fit is needed."""

    def __init__(self, place: Place, source: Source, options: Options, saved_spec: Spec | None = None) -> None:
        """`saved_spec` was made from the same formula when the whole table was at hand."""
        self.place, self.source, self.options, self._saved_spec = place, source, options, saved_spec
        self.is_program = source.name.endswith(".stan") or is_stan(source.text)
        """Whether it is the user's own Stan, and no spec."""
        written = source._replace(text="") if self.is_program else source
        self.formula = _formula_in(place, written, options)
        self._written = self.formula.header if self.formula else parse(written)
        self.name = place.stem if place.kind == "formula" else Path(source.name).stem
        self.directives: Directives = read_directives(self._written)
        named = self.directives.data
        main = options.data if options.data is not None else named and self._beside_spec(named)
        self.main = None if main is None else _Content(main)
        matrices = {} if self.uses_saved_copy else self.directives.matrices
        self.matrices = {key: _Content(self._beside_spec(name)) for key, name in matrices.items()}
        if options.reading and self.main is None:
            raise InputError(f"--{next(iter(options.reading))} says how to read data, and there is none")

    @property
    def spec(self) -> Spec:
        if self.is_program:
            raise needs_a_spec(self.source)
        return self._translation.spec if self._translation else self._saved_spec or self._written

    @property
    def notes(self) -> list[str]:
        return self.directives.notes + (self._translation.notes if self._translation else [])

    def problem(self, prior_only: bool = False) -> Problem:
        """A mistake is shown in what the user wrote."""
        self.digests  # noqa: B018  # reads the files, pointing at data(...) if that fails
        translation = self._translation
        try:
            return prepare(self.spec, self.table, self.options.constants, prior_only=prior_only)
        except SpecError as error:
            raise (translation.blamed(error) if translation else error) from None

    @cached_property
    def _translation(self) -> "Translation | None":
        if not self.formula or self._saved_spec:
            return None
        return self.formula.translated(self.table, self.options.constants)

    @property
    def uses_saved_copy(self) -> bool:
        """Of the data, matrices included, that a fit kept."""
        return isinstance(self.options.data, Table)

    @property
    def places(self) -> list[Place]:
        return [content.place for content in filter(None, [self.main, *self.matrices.values()])]

    @cached_property
    def digests(self) -> list[str | None]:
        try:
            main = [self.main.digest()] if self.main else []
        except InputError as error:
            named = self.directives.data if self.options.data is None else None
            raise (SpecError(error.message, named.span, error.hint) if named else error) from None
        return [*main, *(content.digest() for content in self.matrices.values())]

    @cached_property
    def table(self) -> Table:
        reading = {**self.directives.reading, **self.options.reading}
        table = self.main.table(reading) if self.main else NO_TABLE
        added = {key: read_matrix(content.bytes, content.place.name) for key, content in self.matrices.items()}
        if not added:
            return table
        labels = {
            key: (rows, columns) for key, (_, rows, columns) in added.items() if rows is not None or columns is not None
        }
        return replace(
            table,
            names=tuple(dict.fromkeys([*table.names, *added])),
            load=lambda name: added[name][0] if name in added else table[name],
            labels={**table.labels, **labels},
        )

    def _beside_spec(self, named: DataName) -> Place:
        if named.is_registered:
            if named.name not in datasets():
                likely = closest(named.name, datasets())
                hint = f"did you mean '{likely}'?" if likely else 'a file goes in quotes: data("my.csv").'
                raise SpecError(f"there is no example data set '{named.name}'", named.span, hint)
            return Place("registry", named.name)
        folder = self.place.path.parent if self.place.path else Path()
        return Place("file", str(folder / named.name))
