"""Parsing a spec: directives and statements, bare or in a list pasted from R.

spec        = { item | list } ;                  (items end at a line break, a comma or a semicolon)
list        = [ name "<-" ] ( alist [ "|>" fitter "(" arguments ")" ] | fitter "(" alist arguments ")" ) ;
alist       = [ name "=" ] "alist" "(" { item } ")" ;
item        = call | "dag" "(" diagram ")" | [ block ">" ] [ declaration ] ( assignment | sampling ) ;
declaration = name [ "[" lengths "]" ] ":" ;
assignment  = expression ( "<-" | "<<-" | "=" ) expression ;
sampling    = expression [ "|" expression ] "~" expression { [ "&" ] expression } ;
"""

from bcm.language.diagrams import read_call
from bcm.language.expressions import PRECEDENCE, ExpressionParser, parse_quoted
from bcm.language.source import Source, SpecError
from bcm.language.syntax import Assignment, Call, Declaration, Drawing, Expression, Sampling, Spec, Text

FITTERS = {"quap": "laplace", "map": "laplace", "ulam": "sample", "map2stan": "sample"}
"""rethinking's fitting functions, and the method that each stands for."""
_BLOCKS = ("gq", "transpars", "save", "transdata")


def parse(source: Source) -> Spec:
    return _SpecParser(source).spec(source)


class _SpecParser(ExpressionParser):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.directives: list[Call] = []
        self.statements: list[Assignment | Sampling] = []
        self.wrapper: Call | None = None
        self.has_list = False
        self.diagram: Drawing | None = None

    def spec(self, source: Source) -> Spec:
        self._items(inside_list=False)
        if self.peek().kind != "end":
            raise SpecError("this ')' closes nothing", self.peek().span, "remove it.")
        title = next(filter(None, self.comments), "")
        return Spec(source, title, tuple(self.directives), tuple(self.statements), self.wrapper, self.diagram)

    def _items(self, inside_list: bool) -> None:
        while self.peek().kind != "end" and not self.at(")"):
            if self.accept(",", ";"):
                continue
            if self._at_call("dag"):
                self.diagram = self.diagram or Drawing({}, [], {}, {})
                read_call(self, self.diagram)
            elif inside_list or not self._pasted_list():
                self._item()
            if not (self.peek().starts_line or self.at(",", ";", ")")):
                raise self.unexpected("the end of the statement")

    def _at_call(self, *functions: str, ahead: int = 0) -> bool:
        token = self.peek(ahead)
        return token.kind == "name" and token.value in functions and self.at("(", ahead=ahead + 1)

    def _pasted_list(self) -> bool:
        named = 2 if self.at("<-", "=", ahead=1) else 0
        if not self._at_call("alist", *FITTERS, ahead=named):
            return False
        self.position += named
        if self._at_call("alist"):
            self._alist()
            if not self.accept("|>"):
                return True
            if not self._at_call(*FITTERS):
                raise self.unexpected("quap(...) or ulam(...)")
        fitter = self.name()
        opening = self.advance()
        if self._at_call("alist", ahead=2) and self.at("=", ahead=1):
            self.position += 2
        if self._at_call("alist"):
            self._alist()
            self.accept(",")
        self.in_data_list = True
        self.wrapper = Call(fitter, self.arguments(opening), fitter.span)
        self.in_data_list = False
        return True

    def _alist(self) -> None:
        keyword = self.advance()
        if self.has_list:
            raise SpecError("a spec holds one model", keyword.span, "put this list in a file of its own.")
        self.has_list = True
        opening = self.advance()
        self._items(inside_list=True)
        self.close(opening)

    def _item(self) -> None:
        start = self.peek().span
        if self._at_call("for", "while", "if"):
            hint = "a line holds for all rows at once: mu <- a + b * x. To choose between values, use ifelse."
            raise SpecError(f"a spec has no '{start.text}'", start, hint)
        block = None
        if self.peek().value in _BLOCKS and self.at(">", ahead=1):
            block = self.name()
            self.advance()
        declaration = self._declaration()
        target = self.expression(PRECEDENCE["|"])
        if self.accept("<-", "="):
            value = self.expression()
            self.statements.append(Assignment(target, value, self.since(start), declaration, block))
            return
        condition = self.expression() if self.accept("|") else None
        if self.accept("~"):
            if block:
                raise SpecError(f"'{block.name}>' goes before a line with '<-'", block.span, "remove it.")
            distribution, *modifiers = self._distribution()
            span = self.since(start)
            self.statements.append(Sampling(target, distribution, (*modifiers,), span, declaration, condition))
        elif isinstance(target, Call) and target.function.name not in PRECEDENCE and condition is None:
            self.directives.append(target)
        elif self.peek().starts_line:
            raise SpecError("this line has neither '~' nor '<-'", self.since(start), _STATEMENT_HINT)
        else:
            raise self.unexpected("'~' or '<-'", _STATEMENT_HINT)

    def _declaration(self) -> Declaration | None:
        if self.peek().kind != "name" or not self.at("[", ":", ahead=1):
            return None
        start, depth = self.position, self.depth
        type_name = self.name()
        lengths = self.indices() if self.at("[") else ()
        self.depth = depth
        if self.accept(":"):
            return Declaration(type_name, tuple(length for length in lengths if length))
        self.position = start
        return None

    def _distribution(self) -> list[Expression]:
        parts = [_with_quoted_calls_read(self.expression(PRECEDENCE["&"]))]
        while self.accept("&") or (self.peek().value == "T" and not self.peek().starts_line):
            parts.append(self.expression(PRECEDENCE["&"]))
        return parts


def _with_quoted_calls_read(distribution: Expression) -> Expression:
    """ulam hands an argument in quotes to Stan as it is: `multi_normal('rep_vector(0, N)', K)`."""
    if not isinstance(distribution, Call):
        return distribution
    arguments = (
        passed._replace(value=parse_quoted(passed.value))
        if isinstance(passed.value, Text) and "(" in passed.value.value
        else passed
        for passed in distribution.arguments
    )
    return distribution._replace(arguments=tuple(arguments))


_STATEMENT_HINT = "a line is either 'y ~ dnorm(mu, sigma)' or 'mu <- a + b * x'."
