"""Parsing expressions by precedence climbing, with R's precedence."""

import sys

from bcm.language.source import Source, Span, SpecError
from bcm.language.syntax import Call, Expression, Index, Name, Number, Passed, Text
from bcm.language.tokens import Token, tokenize

MAX_DEPTH = 250
"""About what the embedded engine can take in one statement."""
# Every later phase walks the tree by recursion, a dozen frames to a level at most.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 50 * MAX_DEPTH))

PRECEDENCE = {
    "|": 1,
    "&": 2,
    "!": 3,
    **dict.fromkeys(["<", ">", "<=", ">=", "==", "!="], 4),
    **dict.fromkeys("+-", 5),
    **dict.fromkeys("*/", 6),
    **dict.fromkeys(["%*%", "%in%", "%%", "%/%"], 7),
    ":": 8,
    "negate": 9,
    "^": 10,
}
_DENSITY_SUFFIXES = ("_lpdf", "_lpmf", "_lcdf", "_lccdf")
_HINTS = {
    "$": "write the column's name alone: the spec has one table, named by data(...) or --data.",
    "<-": "for 'less than a negative number', put a space before the minus: x < -1.",
    "=": "to compare, write ==.",
    "{": "a spec has no braces: write one statement to a line.",
    ">": "if this was copied from R's console, remove the prompts.",
    "->": "the name goes on the left: mu <- a + b * x",
    "%": "the operators with a percent sign are %*%, %in%, %% and %/%.",
}


class ExpressionParser:
    def __init__(self, source: Source, part: Span | None = None) -> None:
        self.tokens, self.comments = tokenize(part or Span(source, 0, len(source.text)))
        self.position = 0
        self.depth = 0
        self.in_data_list = False
        """There `d$x` is the column `x`."""

    def peek(self, ahead: int = 0) -> Token:
        return self.tokens[min(self.position + ahead, len(self.tokens) - 1)]

    def advance(self) -> Token:
        self.position += 1
        return self.peek(-1)

    def at(self, *symbols: str, ahead: int = 0) -> bool:
        token = self.peek(ahead)
        return token.kind == "symbol" and token.value in symbols

    def accept(self, *symbols: str) -> Token | None:
        return self.advance() if self.at(*symbols) else None

    def unexpected(self, wanted: str, hint: str = "") -> SpecError:
        token = self.peek()
        if token.kind == "end":
            return SpecError(f"expected {wanted}, but the spec ends here", token.span, hint)
        if token.kind == "symbol":
            hint = _HINTS.get(token.value, hint)
        elif not (token.starts_line or hint):
            hint = "is an operator such as * missing, or a comma? A name with spaces goes in `backticks`."
        return SpecError(f"expected {wanted}, but found {token.span.text!r}", token.span, hint)

    def close(self, opening: Token) -> Span:
        closing = ")" if opening.value == "(" else "]"
        if token := self.accept(closing):
            return token.span
        if self.peek().starts_line or self.at("~"):
            raise SpecError(f"this '{opening.value}' is never closed", opening.span, f"add a '{closing}'.")
        raise self.unexpected(f"'{closing}'", f"an earlier '{opening.value}' is still open." * self.at(")", "]"))

    def expression(self, above: int = 0) -> Expression:
        """An expression whose operators all bind more tightly than `above`."""
        outer_depth = self.depth
        self._descend()
        start = self.peek().span
        left = self._operand()
        # No statement starts with an operator, so one at the start of a line continues the last.
        while (precedence := self._binary_precedence()) > above:
            self._descend()
            operator = self.advance()
            right = self.expression(precedence - (operator.value == "^"))
            left = _operation(operator.value, operator.span, [left, right], self.since(start))
        self.depth = outer_depth
        return left

    def since(self, start: Span) -> Span:
        return start.through(self.peek(-1).span)

    def arguments(self, opening: Token) -> tuple[Passed, ...]:
        """The rest of a call's arguments, through its closing parenthesis."""
        passed = []
        while not self.at(")"):
            keyword = None
            if self.peek().kind == "name" and self.at("=", ahead=1):
                keyword = self.name()
                self.advance()
            passed.append(Passed(keyword, self.expression()))
            if not self.accept(","):
                break
        self.close(opening)
        return tuple(passed)

    def indices(self) -> tuple[Expression | None, ...]:
        opening = self.advance()
        if self.at("["):  # v[[1]] is v[1]
            self._descend()
            indices = self.indices()
        else:
            indices = ()
            while not indices or self.accept(","):
                indices += (None if self.at(",", "]") else self.expression(),)
        self.close(opening)
        return indices

    def name(self) -> Name:
        token = self.advance()
        return Name(token.value, token.span)

    def _descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise SpecError(
                f"an expression may have at most {MAX_DEPTH} terms or levels of nesting",
                self.peek().span,
                "give parts of it names of their own, or use cbind(...) %*% b.",
            )

    def _binary_precedence(self) -> int:
        token = self.peek()
        return PRECEDENCE.get(token.value, 0) if token.kind == "symbol" and token.value != "!" else 0

    def _operand(self) -> Expression:
        start = self.peek().span
        if sign := self.accept("-", "+", "!"):
            operator = "!" if sign.value == "!" else "negate"
            operand = self.expression(PRECEDENCE[operator])
            return operand if sign.value == "+" else _operation(operator, start, [operand], self.since(start))
        operand = self._primary()
        if self.in_data_list and self.at("$") and self.peek(1).kind == "name":
            self.advance()
            operand = Name(self.name().name, self.since(start))
        while self.at("[") and not self.peek().starts_line:
            self._descend()
            operand = Index(operand, self.indices(), self.since(start))
        return operand

    def _primary(self) -> Expression:
        token = self.peek()
        if token.kind == "number":
            return Number(float(self.advance().value), token.span)
        if token.kind == "text":
            return Text(self.advance().value, token.span)
        if token.kind == "name":
            name = self.name()
            return self._call(name) if self.at("(") and not self.peek().starts_line else name
        if opening := self.accept("("):
            inner = self.expression()
            self.close(opening)
            return inner
        raise self.unexpected("a name, a number or '('", "is a term missing, or an operator left over?")

    def _call(self, function: Name) -> Call:
        opening = self.advance()
        variate: tuple[Passed, ...] = ()
        if function.name.endswith(_DENSITY_SUFFIXES):  # Stan's normal_lpdf(y | mu, sigma)
            variate = (Passed(None, self.expression(PRECEDENCE["|"])),)
            self.accept("|", ",")
        outer = self.in_data_list
        self.in_data_list |= function.name == "list"
        arguments = self.arguments(opening)
        self.in_data_list = outer
        return Call(function, variate + arguments, self.since(function.span))


def _operation(operator: str, place: Span, operands: list[Expression], span: Span) -> Call:
    return Call(Name(operator, place), tuple(Passed(None, operand) for operand in operands), span)


def parse_quoted(text: Text) -> Expression:
    source, start, end = text.span
    return parse_expression(source, Span(source, start + 1, end - 1))


def parse_expression(source: Source, part: Span | None = None) -> Expression:
    parser = ExpressionParser(source, part)
    expression = parser.expression()
    if parser.peek().kind != "end":
        raise parser.unexpected("the end of the expression")
    return expression
