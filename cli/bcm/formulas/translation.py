"""From a call and its table to a spec, and from a mistake in that spec back to the call."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import NamedTuple

from bcm.errors import InputError
from bcm.formulas.brms_calls import read_bare, read_brm
from bcm.formulas.classical_calls import read_classical
from bcm.formulas.design import TOO_MANY
from bcm.formulas.draft import Draft, Line
from bcm.formulas.frame import Frame
from bcm.formulas.likelihoods import write_model
from bcm.formulas.notation import code, plain
from bcm.formulas.parsing import called, find_call, is_call
from bcm.formulas.request import Request
from bcm.formulas.variables import names_needed, names_read
from bcm.language.parser import parse
from bcm.language.source import Source, Span, SpecError
from bcm.language.syntax import Assignment, Call, Name, Spec
from bcm.tables.registry import datasets
from bcm.tables.table import Table

_ONLY_DATA = "beside a call stand data(...), filter(...) and derived columns. For more, write its spec: bcm new --from."


class Formula(NamedTuple):
    """A call or a bare formula that has been read, and has yet to meet its data."""

    request: Request
    header: Spec
    """The other lines of its file, and the directives that the call's own arguments stand for."""
    added: tuple[Call, ...] = ()

    def translated(self, table: Table, constants: Mapping[str, str]) -> "Translation":
        return _translate(self, table, constants)


def bare_formula(source: Source, family: str | None, priors: Sequence[str]) -> Formula:
    return Formula(read_bare(source, family, priors), parse(Source(source.name, "")))


def pasted_call(source: Source, has_data: bool) -> Formula | None:
    """`has_data` says that a table was named elsewhere."""
    if (pasted := find_call(source)) is None:
        return None
    request = read_brm(pasted.call) if is_call(pasted.call, "brm") else read_classical(pasted.call)
    header = parse(pasted.rest)
    for line in header.statements:
        if not isinstance(line, Assignment) or line.block:
            raise SpecError("this line is part of a model, and so is the call", line.span, _ONLY_DATA)
    added = [called("filter", plain(request.subset))] if request.subset else []
    if request.data and not isinstance(request.data, Name):
        hint = 'name the table on a line above, data("my.csv"), and choose its rows by filter(age >= 18).'
        raise SpecError("the data must be a plain name here", request.data.span, hint)
    names_table = any(is_call(x, "data") and not all(key for key, _ in x.arguments) for x in header.directives)
    if isinstance(request.data, Name) and request.data.name in datasets() and not (has_data or names_table):
        added.insert(0, called("data", request.data))
    return Formula(request, header._replace(directives=(*header.directives, *added)), tuple(added))


class Translation(NamedTuple):
    spec: Spec
    notes: list[str]
    origins: list[Span]
    """For each line of the spec, the part of the user's text that it comes from."""
    places: Mapping[str, Span]

    def blamed(self, error: SpecError) -> SpecError:
        if error.span.source != self.spec.source:
            return error
        place = self.places.get(error.span.text) or self.origins[error.span.line - 1]
        return SpecError(error.message, place, error.hint)


def _translate(formula: Formula, table: Table, constants: Mapping[str, str]) -> Translation:
    request, header, _ = formula
    if table.row_count is None:
        hint = 'name a table with --data, or on a line above a call: data("my.csv").'
        raise InputError("a formula needs a table" + ", whose columns are of one length" * bool(table.names), hint)
    frame, whole = Frame(header, table, constants), request.outcomes[0].response.span
    opening = [*_copied(header), *(Line(code(call), call.span) for call in formula.added)]
    if not header.title:
        whose = ", as in brms" * request.has_brms_priors
        opening.insert(0, Line(f"# {request.title}{whose}", whole))
    draft = Draft(request, frame, [name.name for name in names_read(request, table)])
    if dropping := frame.drop_incomplete(name for name in names_needed(request, table) if frame.has(name.name)):
        draft.data.append(Line(dropping[0], whole, dropping[1]))
        draft.notes.append(dropping[1])
    write_model(draft)
    lines = opening + draft.lines(whole)
    source = Source(f"the spec of {PurePath(header.source.name).name}", "".join(line.text + "\n" for line in lines))
    return Translation(
        _parsed(source, whole), list(dict.fromkeys(request.notes + draft.notes)), [x.span for x in lines], draft.places
    )


def _parsed(source: Source, whole: Span) -> Spec:
    try:
        return parse(source)
    except SpecError as error:
        raise SpecError(f"the spec of this model would be too large: {error.message}", whole, TOO_MANY) from None


def _copied(header: Spec) -> Iterator[Line]:
    for found in re.finditer(r"^.*[^\s;]", header.source.text, re.MULTILINE):
        yield Line(found[0], Span(header.source, *found.span()))
