"""Parsing a causal diagram: in a spec's `dag(...)`, in dagitty's notation, or as a call of ggdag's `dagify`.

statements = { chain [ "[" marks "]" ] | name "=" names } ;   (parted by commas, semicolons or nothing)
chain      = names { ( "->" | "<-" | "<->" | "~" ) names } ;
names      = name | "{" { chain } "}" | "c" "(" { chain } ")" ;
"""

import re
from contextlib import suppress

from bcm.errors import did_you_mean
from bcm.language.expressions import MAX_DEPTH, ExpressionParser
from bcm.language.source import Source, Span, SpecError
from bcm.language.syntax import Arrow, Drawing, Name

_ROLES = {
    **dict.fromkeys(["unobserved", "latent", "u", "l"], "unobserved"),
    **dict.fromkeys(["exposure", "source", "e"], "exposure"),
    **dict.fromkeys(["outcome", "target", "o"], "outcome"),
    **dict.fromkeys(["adjusted", "a"], "adjusted"),
    **dict.fromkeys(["selected", "s"], "selected"),
}
_OF_APPEARANCE = ("bb", "coords", "labels")
_FORWARD, _BACKWARD, _BOTH = ("->", "\u2192"), ("<-", "~"), ("<->", "~~", "\u2194")
_COMMENT = re.compile(r"""("[^"\n]*")|#[^\n]*""")


def parse_diagram(source: Source) -> Drawing | None:
    """None if the text is a spec. What R wraps around a diagram is passed over."""
    text = _COMMENT.sub(lambda found: found[1] or " " * len(found[0]), source.text)
    drawing = Drawing({}, [], {}, {})
    if opening := re.search(r"\b(dag|pdag|mag|pag|graph|digraph)\s*\{", text):
        if opening[1] not in ("dag", "digraph"):
            hint = "give each line an arrowhead, and begin with dag {."
            raise SpecError(f"a {opening[1]} leaves directions open", Span(source, *opening.span(1)), hint)
        part = Span(source, opening.end() - 1, max(text.rfind("}") + 1, opening.end()))
        _Reader(parser := ExpressionParser(source, part), drawing).enclosed("}")
    elif opening := re.search(r"\bdagify\s*\(", text):
        read_call(ExpressionParser(source, Span(source, opening.start(), len(text))), drawing)
        return drawing
    elif re.search(r"~|\bdag\s*\(", text):
        return None
    else:
        _Reader(parser := ExpressionParser(source), drawing).statements()
    if parser.peek().kind != "end":
        raise parser.unexpected("the end of the diagram")
    return drawing


def read_call(parser: ExpressionParser, drawing: Drawing) -> None:
    """Add the `dag(...)` at which the parser stands."""
    parser.advance()
    _Reader(parser, drawing).enclosed(")")


class _Reader:
    def __init__(self, parser: ExpressionParser, drawing: Drawing) -> None:
        self.parser, self.drawing, self.depth = parser, drawing, 0

    def enclosed(self, closing: str) -> list[Name]:
        opening = self.parser.advance()
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise SpecError(f"a diagram may have at most {MAX_DEPTH} levels of brackets", opening.span)
        names = self.statements()
        if not self.parser.accept(closing):
            raise SpecError(f"this '{opening.value}' is never closed", opening.span, f"add a '{closing}'.")
        self.depth -= 1
        return names

    def statements(self) -> list[Name]:
        """Gives all the names that they mention."""
        parser, names = self.parser, []
        while parser.peek().kind != "end" and not parser.at("}", ")"):
            if parser.accept(",", ";"):
                continue
            if parser.at("=", ahead=1):
                self._setting()
            else:
                names += self._chain()
        return names

    def _setting(self) -> None:
        keyword = self.parser.name()
        self.parser.advance()
        if keyword.name in _OF_APPEARANCE:
            self.parser.expression()
        elif keyword.name in _ROLES:
            self.drawing.roles.setdefault(_ROLES[keyword.name], []).extend(self._names(declares=False))
        else:
            hint = did_you_mean(keyword.name, ["unobserved", "exposure", "outcome"], "settings")
            raise SpecError(f"a diagram has no setting '{keyword.name}'", keyword.span, hint)

    def _chain(self) -> list[Name]:
        left = self._names()
        names = list(left)
        while arrow := self._arrow():
            right = self._names()
            while arrow in ("~", "~~") and self.parser.accept("+"):
                right += self._names()
            for first in left:
                ends = [(second, first) if arrow in _BACKWARD else (first, second) for second in right]
                span = first.span.through(right[-1].span) if right else first.span
                self.drawing.arrows.extend(Arrow(a.name, b.name, arrow in _BOTH, span) for a, b in ends)
            left, names = right, names + right
        if self.parser.at("["):
            self._marks(names if names == left else [])
        return names

    def _arrow(self) -> str:
        parser = self.parser
        if parser.at("-", "@", "<", ">"):
            raise SpecError(
                "this is not an arrow", parser.peek().span, "write ->, <- or, for a hidden cause of both, <->."
            )
        if not (token := parser.accept(*_FORWARD, *_BACKWARD, *_BOTH)):
            return ""
        second = parser.accept({"<-": ">", "~": "~"}.get(token.value, ""))
        return token.value + (second.value if second else "")

    def _names(self, declares: bool = True) -> list[Name]:
        parser = self.parser
        if parser.peek().value == "c" and parser.at("(", ahead=1):
            parser.advance()
        if parser.at("{", "("):
            reader = self if declares else _Reader(parser, Drawing({}, [], {}, {}))
            return reader.enclosed("}" if parser.at("{") else ")")
        if parser.peek().kind not in ("name", "text", "number") or not parser.peek().value.strip():
            raise parser.unexpected("a variable's name", "write arrows between names: X -> M -> Y.")
        name = parser.name()
        while parser.peek().kind == "name" and parser.peek().span.start == name.span.end and name.name[0].isdigit():
            span = name.span.through(parser.advance().span)  # dagitty's names may begin with a digit
            name = Name(span.text, span)
        if declares:
            self.drawing.variables.setdefault(name.name, name.span)
        return [name]

    def _marks(self, names: list[Name]) -> None:
        """Those with a value say how it looks. An arrow's, for which `names` is empty, are all of that kind."""
        parser = self.parser
        opening = parser.advance()
        while parser.peek().kind == "name":
            mark = parser.name()
            if parser.accept("="):
                value = parser.expression()[0]
                if mark.name == "pos" and isinstance(value, str):
                    with suppress(ValueError):
                        x, y = map(float, value.split(","))
                        self.drawing.positions.update({each.name: (x, y) for each in names})
            elif mark.name not in _ROLES:
                hint = did_you_mean(mark.name, ["unobserved", "latent", "exposure", "outcome"], "marks")
                raise SpecError(f"a diagram has no mark '{mark.name}'", mark.span, hint)
            elif not names:
                hint = f"mark the variable by itself: U [{mark.name}]."
                raise SpecError(f"an arrow cannot be '{mark.name}'", mark.span, hint)
            else:
                self.drawing.roles.setdefault(_ROLES[mark.name], []).extend(names)
            parser.accept(",", ";")
        parser.close(opening)
