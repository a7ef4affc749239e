"""The spec while it is being written: its names, its lines, and the place in the call that each line comes from."""

import math
import re
import textwrap
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bcm.formulas.frame import Frame, Variable
from bcm.formulas.notation import FACTOR, code, joined, label, plain
from bcm.formulas.parsing import called, is_call, operands
from bcm.formulas.priors import Prior, Priors, Slot
from bcm.formulas.request import Request
from bcm.language.source import Span, SpecError
from bcm.language.syntax import Expression, Name, names_in
from bcm.model.checker.names import folded
from bcm.model.graph.notation import as_written

_WIDTH = 116
_MOST_IN_A_ROW = 100
"""Well within the spec language's limit on the terms of one sum."""
_FIRST_SHOWN = ("Intercept", "b", "bcs", "bs", "bsp", "ar", "ma", "sd", "cor", "sds", "sdgp", "lscale")
_UNBROKEN = re.compile(r""" "(\\.|[^"\\])*" | `[^`]*` | [(\[][^()\[\]"`]{0,60}[)\]] | (?<![,+-])[ ] """, re.VERBOSE)
"""Where a line is not broken: in quotes, in short brackets, and anywhere but after a comma or a sign."""


class Part(NamedTuple):
    """Which linear model a parameter belongs to. Each is blank where brms leaves it out of a name."""

    dpar: str = ""
    resp: str = ""
    nlpar: str = ""

    def named(self, kind: str, coef: str = "") -> str:
        return joined(kind, *self, coef)

    def slot(self, kind: str, coef: str = "", group: str = "") -> Slot:
        return Slot(kind, coef, group, self.resp, self.dpar, self.nlpar)


class Line(NamedTuple):
    text: str
    span: Span
    comment: str = ""


class Draft:
    def __init__(self, request: Request, frame: Frame, used: Iterable[str]) -> None:
        """`used` are the columns that the model reads."""
        self.request, self.frame, self.priors = request, frame, Priors(request.priors, frame.is_column)
        self.data: list[Line] = []
        self.likelihoods: list[Line] = []
        self.models: list[Line] = []
        self.intercepts: list[Line] = []
        self.effects: list[Line] = []
        self.notes: list[str] = []
        self.places: dict[str, Span] = {}
        """Where the user wrote the expressions that the spec repeats."""
        self._parameters: dict[tuple[str, str], tuple[list[str], Span]] = {}
        self._required: dict[str, Span] = {}
        self._shown: list[tuple[int, str]] = []
        self._taken: set[str] = set()
        self._defined: dict[str, str] = {}
        self._used = set(map(folded, [*used, *frame.derived, *frame.read]))

    def name(self, wanted: str) -> str:
        """A column that is called `shape` must not be taken for the parameter."""
        while wanted in self._taken or self.frame.has(wanted):
            wanted += "." if wanted.endswith("_par") else "_par"
        self._taken.add(wanted)
        return as_written(wanted)

    def written(self, node: Expression, above: int = 0) -> str:
        self.frame.require_names(names_in(node))
        self.places[code(spoken := self.frame.spoken(node))] = node.span
        return code(spoken, above)

    def operand(self, node: Expression, what: str) -> str:
        """Of a column of numbers."""
        self.frame.numbers(node, what)
        return self.written(node, FACTOR)

    def define(self, wanted: str, value: str, span: Span) -> str:
        """Derived data, under one name however often it is asked for."""
        if value not in self._defined:
            self._defined[value] = self.name(wanted)
            self.data.append(Line(f"{self._defined[value]} <- {value}", span))
        return self._defined[value]

    def require(self, condition: str, span: Span) -> None:
        """What the lines take for granted, so that they cannot be fitted to data of which it is no longer true."""
        self._required.setdefault(condition, span)

    def tests(self, category: Variable) -> list[str]:
        """The condition for each level. A level that came later would fail them all, and pass for the baseline."""
        if not category.is_logical:
            cells = [*category.cells, *["NA"] * bool(np.isnan(category.values).any())]
            self.require(f"{category.tested} %in% {listed(cells)}", category.node.span)
        return category.tests

    def column(self, node: Expression, wanted: str = "") -> str:
        """A name for it, which is its own if it is one."""
        text = self.written(node)
        return text if isinstance(plain(node), Name) else self.define(wanted or label(node), text, node.span)

    def index(self, columns: list[Expression]) -> str:
        """A name for the group that these make together."""
        bare = [operands(x)[0] if is_call(x, "factor", "as.factor") and len(operands(x)) == 1 else x for x in columns]
        return self.column(bare[0] if len(bare) == 1 else called("interaction", *bare), "_".join(map(label, bare)))

    def parameter(self, wanted: str, prior: Prior, span: Span, kind: str | None, declared: str = "") -> str:
        """`kind` is its class in brms, by which the precis is ordered. With none, it is not shown."""
        name, span = self.name(wanted), prior.span or span
        if not prior.family:
            hint = "a nonlinear parameter's scale is not known: give one, as in --prior 'normal(0, 1), nlpar = a'."
            raise SpecError(f"'{wanted}' needs a prior", span, hint)
        if prior.family == "constant":
            if declared:
                raise SpecError("constant() is not supported for a vector", span)
            self.data.append(Line(f"{name} <- {prior.arguments[0]}", span))
            return name
        self._parameters.setdefault((declared and declared + name, str(prior)), ([], span))[0].append(declared + name)
        if kind is not None:
            self.show(wanted, name, kind)
        return name

    def show(self, wanted: str, value: str, kind: str) -> None:
        """Under brms's name, unless a column in use has that."""
        rank = _FIRST_SHOWN.index(kind) if kind in _FIRST_SHOWN else len(_FIRST_SHOWN) + (kind == "r")
        is_free = as_written(wanted) != value and folded(wanted) not in self._used and wanted not in self._taken
        self._shown.append((rank, f"{as_written(wanted)} = {value}" if is_free else value))

    def correlations(self, matrix: str, prior: Prior, span: Span, prefix: str, names: list[str]) -> str:
        """A correlation matrix, whose cells are shown by the names of its rows and columns."""
        matrix = self.parameter(matrix, prior, span, None, f"corr_matrix[{len(names)}]:")
        for j, second in enumerate(names):
            for i, first in enumerate(names[:j]):
                self.show(f"{prefix}__{first}__{second}", f"{matrix}[{i + 1}, {j + 1}]", prefix.partition("_")[0])
        return matrix

    def scale(self, wanted: str, slot: Slot, default: str, span: Span) -> str:
        """A parameter that is positive."""
        return self.parameter(wanted, self.priors.choose(slot, default, 0, math.inf), span, slot.kind)

    def lines(self, whole: Span) -> list[Line]:
        """Each one line of text."""
        priors = [
            Line(f"{names[0] if len(names) == 1 else listed(names)} ~ {prior}", span)
            for (_, prior), (names, span) in self._parameters.items()
        ]
        shown = [text for _, text in sorted(self._shown, key=lambda pair: pair[0])]
        model = self.likelihoods + self.models + self.intercepts
        showing = [Line(f"show({', '.join(shown)})", whole)] if shown else []
        lines = self.data + [Line(f"stopifnot({condition})", span) for condition, span in self._required.items()]
        for paragraph in filter(None, [model, self.effects, priors, showing]):
            lines += [Line("", whole), *paragraph]
        return [Line(text, line.span) for line in lines for text in _wrapped(line) or [""]]


def listed(parts: Iterable[str]) -> str:
    return f"c({', '.join(parts)})"


def added(terms: list[str], sign: str = "+") -> str:
    if len(terms) > _MOST_IN_A_ROW:
        first, *rest = terms
        parts = (f"({added(rest[at : at + _MOST_IN_A_ROW])})" for at in range(0, len(rest), _MOST_IN_A_ROW))
        terms = [first, *parts] if len(rest) > _MOST_IN_A_ROW else [first, f"({' + '.join(rest)})"]
    return f" {sign} ".join(terms) or "0"


def _wrapped(line: Line) -> list[str]:
    """Broken after commas and signs."""
    held = _UNBROKEN.sub(lambda found: found[0].replace(" ", "\0"), line.text)
    lines = textwrap.wrap(held, _WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    lines = [each.replace("\0", " ") for each in lines]
    if not line.comment:
        return lines
    beside = f"{lines[0]}  # {line.comment}"
    return [beside] if len(lines) == 1 and len(beside) <= _WIDTH else [f"# {line.comment}", *lines]
