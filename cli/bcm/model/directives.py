"""The lines of a spec that are not the model: where its data is, and how it is fitted."""

import dataclasses
from typing import Any, NamedTuple

from bcm.choices import METHODS
from bcm.errors import closest, did_you_mean, listing
from bcm.language.parser import FITTERS
from bcm.language.source import Span, SpecError
from bcm.language.syntax import Call, Expression, Index, Name, Number, Sampling, Spec, Text, listed
from bcm.tables.table import ReadOptions

CONDITIONS = ("filter", "stopifnot")
_DIRECTIVES = ("data", *CONDITIONS, "method", "show")
_ONLY_THE_MODEL = "a spec holds the model, with data(...), filter(...) and method(...). Remove other R code."
_READ_OPTIONS = [field.name for field in dataclasses.fields(ReadOptions)]


class DataName(NamedTuple):
    name: str
    is_registered: bool
    span: Span


@dataclasses.dataclass
class Directives:
    data: DataName | None = None
    matrices: dict[str, DataName] = dataclasses.field(default_factory=dict)
    reading: dict[str, Any] = dataclasses.field(default_factory=dict)
    """Fields of ReadOptions."""
    method: str | None = None
    notes: list[str] = dataclasses.field(default_factory=list)


def read_directives(spec: Spec) -> Directives:
    found = Directives()
    for call in spec.directives:
        name = call.function.name
        if name not in _DIRECTIVES:
            likely = closest(name, _DIRECTIVES)
            hint = f"did you mean '{likely}'?" if likely else _ONLY_THE_MODEL
            raise SpecError(f"there is no directive '{name}'", call.function.span, hint)
        if not call.arguments:
            raise SpecError(f"{name}(...) is empty", call.span, "remove it, or fill it in.")
        if name == "data":
            _read_data(call, found)
        elif name == "method":
            _read_method(call, found)
        elif name in CONDITIONS and (keyword := next((keyword for keyword, _ in call.arguments if keyword), None)):
            raise SpecError(f"{name} takes conditions", keyword.span, f"to compare, write {keyword.name} == ...")
    if spec.wrapper:
        _read_wrapper(spec, spec.wrapper, found)
    return found


def _read_data(call: Call, found: Directives) -> None:
    for keyword, value in call.arguments:
        if keyword and keyword.name == "na":
            found.reading["na"] = tuple(map(_setting, listed(value)))
        elif keyword and keyword.name in _READ_OPTIONS:
            found.reading[keyword.name] = _setting(value)
        elif not isinstance(value, Name | Text):
            raise SpecError(
                "this is not a data set's name", value.span, 'a file\'s name goes in quotes: data("my.csv").'
            )
        elif keyword:
            found.matrices[keyword.name] = DataName(value[0], isinstance(value, Name), value.span)
        elif found.data:
            raise SpecError("a spec has one table", value.span, 'a matrix is added by name: data(Dmat = "file").')
        else:
            found.data = DataName(value[0], isinstance(value, Name), value.span)


def _is_call(value: Expression, function: str) -> bool:
    return isinstance(value, Call) and value.function.name == function


def _setting(value: Expression) -> str:
    if isinstance(value, Text):
        return value.value
    if isinstance(value, Number | Name) or _is_call(value, "negate"):
        return value.span.text
    raise SpecError("this must be text, in quotes", value.span)


def _read_method(call: Call, found: Directives) -> None:
    (keyword, value), *others = call.arguments
    if others or keyword or found.method:
        raise SpecError(
            "a spec names one method, and nothing else", call.span, "other settings are options of bcm fit."
        )
    found.method = _setting(value)
    if found.method not in METHODS:
        hint = did_you_mean(found.method, METHODS, "methods")
        raise SpecError(f"there is no method '{found.method}'", value.span, hint)


def _read_wrapper(spec: Spec, wrapper: Call, found: Directives) -> None:
    fitter = wrapper.function.name
    found.method = found.method or FITTERS[fitter]
    unread = []
    for keyword, value in wrapper.arguments:
        name = keyword.name if keyword else "data"
        if name == "data" and isinstance(value, Index):
            raise SpecError("rows are not chosen here", value.span, "add a line such as filter(age >= 18).")
        if keyword and name == "types":
            raise SpecError("'types' is not read", keyword.span, "declare them in the list: vector[3]:b ~ ...")
        if name != "constraints" and not (name == "data" and (found.data or _is_call(value, "list"))):
            unread.append(f"'{name}'")
    if unread:
        found.notes.append(f"{listing(unread)} of {fitter}(...) not read: data and settings come from bcm's options")
    families = [line.distribution for line in spec.statements if isinstance(line, Sampling)]
    if FITTERS[fitter] == "laplace" and any(_is_call(family, "dgampois") for family in families):
        found.notes.append(f"dgampois has variance mu + mu^2 / phi, as in ulam and unlike {fitter}")
    if fitter == "ulam" and any(_is_call(family, "gamma") for family in families):
        found.notes.append(
            "gamma(a, b) has shape a and rate b, as in Stan. ulam takes a as the mean and b as the scale: "
            "for that, write dgamma2(a, b)"
        )
