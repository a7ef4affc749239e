"""Parsing R's formulas, and finding the call among the other lines of a file."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from bcm.errors import closest
from bcm.formulas.recognising import FITTERS
from bcm.language.expressions import ExpressionParser
from bcm.language.source import Source, Span, SpecError
from bcm.language.syntax import Call, Expression, Name, Number, Passed, Text

_PARTS = ("bf", "brmsformula", "mvbf", "prior", "set_prior", "prior_string", "mixture")
"""What scripts often give a name before the call."""
_SWITCHES = {"TRUE": True, "T": True, "FALSE": False, "F": False}


class _FormulaParser(ExpressionParser):
    """Adds `~`, which binds least tightly of all."""

    def expression(self, above: int = 0) -> Expression:
        start = self.peek().span
        sides = [] if self.at("~") and not above else [super().expression(above)]
        if above or not (tilde := self.accept("~")):
            return sides[0]
        sides.append(super().expression())
        return Call(Name("~", tilde.span), tuple(Passed(None, side) for side in sides), self.since(start))

    def at_call(self, functions: Collection[str], ahead: int = 0) -> bool:
        token = self.peek(ahead)
        return token.kind == "name" and token.value in functions and self.at("(", ahead=ahead + 1)

    def r_statements(self) -> Iterator[tuple[str, Expression, Span]]:
        """Those that are no part of the spec language, each with the name that it is given."""
        depth = 0
        while (first := self.peek()).kind != "end":
            if not depth and (first.starts_line or self.at(";", ahead=-1)):
                named = 2 if self.at("<-", "=", ahead=1) else 0
                is_part = self.at_call(_PARTS, named + 2 * self.at_call(["c"], named)) or self.at("~", ahead=3)
                if self.at_call([*FITTERS, "library"], named) or (named and is_part):
                    self.position += named
                    yield first.value if named else "", self.expression(), self.since(first.span)
                    continue
            depth += self.at("(", "[") - self.at(")", "]")
            self.advance()


class Pasted(NamedTuple):
    call: Call
    rest: Source
    """The file with blanks where the call and its parts were, so that places in it stay as they were."""


def find_call(source: Source) -> Pasted | None:
    text, calls, parts = source.text, [], dict[str, Expression]()
    for name, value, span in _FormulaParser(source).r_statements():
        start = len(re.sub(r"\b\w+::\Z", "", text[: span.start]))  # a package's name is no token
        text = text[:start] + re.sub(".", " ", text[start : span.end]) + text[span.end :]
        if isinstance(value, Call) and value.function.name in FITTERS:
            calls.append(value._replace(arguments=tuple(_with_parts(each, parts) for each in value.arguments)))
        elif name:
            parts[name] = _with_parts(Passed(None, value), parts).value
    if len(calls) > 1:
        raise SpecError("a file holds one model", calls[1].function.span, "put this call in a file of its own.")
    return Pasted(calls[0], Source(source.name, text)) if calls else None


def _with_parts(passed: Passed, parts: dict[str, Expression]) -> Passed:
    value = passed.value
    if isinstance(value, Call) and is_call(value, "+", "c", "bf", "mvbf"):
        value = value._replace(arguments=tuple(_with_parts(each, parts) for each in value.arguments))
    return passed._replace(value=parts.get(value.name, value) if isinstance(value, Name) else value)


def parse_formula(whole: Span) -> Expression:
    parser = _FormulaParser(whole.source, whole)
    expression = parser.expression()
    if parser.peek().kind != "end":
        raise parser.unexpected("the end of the formula")
    return expression


def parse_arguments(function: str, source: Source) -> Call:
    """A call, of which the text is what stands between the parentheses."""
    parser = _FormulaParser(Source(source.name, source.text + ")"))
    whole = Span(source, 0, len(source.text))
    arguments = parser.arguments(parser.peek()._replace(value="("))
    if parser.peek().kind != "end":
        raise SpecError("this has a ')' too many", whole)
    return Call(Name(function, whole), arguments, whole)


def unquoted(node: Expression) -> Expression:
    """R takes a formula or a prior in quotes too."""
    if not isinstance(node, Text):
        return node
    return parse_formula(Span(node.span.source, node.span.start + 1, node.span.end - 1))


def is_call(node: Expression | None, *functions: str) -> bool:
    return isinstance(node, Call) and node.function.name in functions


def called(function: str, *arguments: Expression, **named: Expression | float) -> Call:
    """A call that stands where its last argument does."""
    span = arguments[-1].span
    by_name = (
        Passed(Name(key, span), x if isinstance(x, tuple) else Number(float(x), span)) for key, x in named.items()
    )
    return Call(Name(function, span), (*(Passed(None, each) for each in arguments), *by_name), span)


def operands(node: Expression) -> list[Expression]:
    return [passed.value for passed in node.arguments] if isinstance(node, Call) else []


def joined_by(node: Expression, *functions: str) -> list[Expression]:
    """The parts of `a + b + c`, or of `c(a, c(b))`."""
    if not is_call(node, *functions):
        return [node]
    return [part for operand in operands(node) for part in joined_by(operand, *functions)]


def within(node: Expression) -> Iterator[Expression]:
    yield node
    for operand in operands(node):
        yield from within(operand)


def matched(node: Expression, in_order: Sequence[str], by_name: Collection[str] = ()) -> dict[str, Expression]:
    """A call's arguments, matched as in R. NULL is none, and one that is not listed is refused."""
    assert isinstance(node, Call)
    function, given = node.function.name, dict[str, Expression]()
    known = [*in_order, *by_name]
    for keyword, value in sorted(node.arguments, key=lambda passed: passed.keyword is None):
        name = keyword.name if keyword else next((name for name in in_order if name not in given), None)
        if name not in known:
            likely = name and closest(name, known)
            hint = f"did you mean '{likely}'?" if likely else f"it takes {', '.join(known) or 'none'}."
            what = f"the argument '{name}'" if name else "this argument"
            raise SpecError(f"{what} of {function}() is not supported", (keyword or value).span, hint)
        if name in given:
            raise SpecError(f"'{name}' is given twice", (keyword or value).span, "remove one of them.")
        given[name] = value
    return {name: value for name, value in given.items() if not (isinstance(value, Name) and value.name == "NULL")}


def unnamed_and_named(call: Call, by_name: Collection[str]) -> tuple[list[Expression], dict[str, Expression]]:
    """Of a function that takes any number of things first."""
    named = call._replace(arguments=tuple(passed for passed in call.arguments if passed.keyword))
    return [value for keyword, value in call.arguments if not keyword], matched(named, [], by_name)


def needed(given: dict[str, Expression], name: str, call: Expression) -> Expression:
    if name not in given:
        raise SpecError(f"this needs its argument '{name}'", call.span)
    return given[name]


def word(node: Expression | None, default: str = "") -> str:
    """Of an argument that R takes with or without quotes."""
    if node is None:
        return default
    return node[0] if isinstance(node, Name | Text) else node.span.text


def switch(node: Expression | None, default: bool) -> bool:
    if node is not None and not (isinstance(node, Name) and node.name in _SWITCHES):
        raise SpecError("this must be TRUE or FALSE", node.span)
    return default if node is None else _SWITCHES[node.name]


def whole_number(node: Expression | None, default: int, least: int = 0) -> int:
    if node is not None and not (isinstance(node, Number) and node.value.is_integer() and node.value >= least):
        raise SpecError(f"this must be a whole number, {least} or more, written out", node.span)
    return default if node is None else int(node.value)
