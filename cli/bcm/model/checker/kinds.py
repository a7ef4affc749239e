"""Keeping text and numbers apart."""

from collections.abc import Sequence
from dataclasses import replace

from bcm.language.source import SpecError
from bcm.model.arguments import Argument, Kind
from bcm.model.checker.indexing import Indexer
from bcm.model.graph import Column, Expr, Literal
from bcm.model.levels import number_in
from bcm.tables.table import why_text


class KindChecker(Indexer):
    def check_kinds(
        self, arguments: Sequence[Argument], operands: Sequence[Expr], owner: str
    ) -> tuple[list[Expr], Kind]:
        """The operands, and the one kind of those that may be of any."""
        pairs = list(zip(arguments, operands, strict=True))
        for argument, operand in pairs:
            if argument.takes == "number":
                self.require_number(operand)
            if argument.takes == "text" and operand.kind != "text":
                raise SpecError(f"'{argument.name}' of {owner} is text", operand.span, "put it in quotes.")
            if argument.setting and (operand.dims or not operand.is_data):
                raise SpecError(f"'{argument.name}' of {owner} must be one constant", operand.span)
        alike = self.of_one_kind([operand for argument, operand in pairs if argument.takes == "any"])
        converted = iter(alike)
        return [next(converted) if a.takes == "any" else operand for a, operand in pairs], common_kind(alike)

    def require_number(self, expr: Expr) -> Expr:
        if expr.kind == "text":
            raise SpecError(f"{expr.span.text} is text, and a number is needed here", expr.span, self._text_hint(expr))
        return expr

    def of_one_kind(self, operands: Sequence[Expr]) -> list[Expr]:
        """Text and numbers do not mix, but NA goes with either and "1" may stand for 1."""
        texts = [operand for operand in operands if operand.kind == "text"]
        if len(texts) in (0, len(operands)):
            return list(operands)
        for as_text in (True, False):
            converted = [self.converted(operand, as_text) for operand in operands]
            if all(converted):
                return list(filter(None, converted))
        if not isinstance(self.definition(texts[0]), Literal):
            self.require_number(texts[0])
        number = next(operand for operand in operands if operand.kind != "text")
        message = f"{texts[0].span.text} is text, but {number.span.text} holds numbers"
        raise SpecError(message, texts[0].span, "both must be text, or both numbers.")

    def converted(self, expr: Expr, as_text: bool) -> Expr | None:
        """The expression as text or as a number, if it is that or a literal that can stand for it."""
        if (expr.kind == "text") == as_text:
            return expr
        literal = self.definition(expr)
        if not isinstance(literal, Literal):
            return None
        if as_text:
            is_missing = literal.value != literal.value
            return replace(literal, value="", kind="text") if is_missing else None
        number = number_in(str(literal.value))
        return None if number is None else replace(literal, value=number, kind="number")

    def stray_word(self, expr: Expr) -> tuple[int, str] | None:
        """The position and text of the cell that keeps a column of mostly numbers from being numbers."""
        source = self.definition(expr)
        return why_text(self.table[source.name]) if isinstance(source, Column) and expr.kind == "text" else None

    def _text_hint(self, expr: Expr) -> str:
        name = expr.span.text
        if isinstance(self.definition(expr), Literal):
            return "a name or a number has no quotes."
        if (stray := self.stray_word(expr)) is None:
            return f'use it as an index, a[{name}], or compare it: {name} == "...".'
        row, cell = stray[0] + 1, stray[1]
        if number_in(cell) is None:
            return f"row {row} holds {cell!r}. If that marks a missing cell, say so with --na."
        return f"{cell!r} in row {row} looks like a label. If it is a number, write as.numeric({name})."


def common_kind(operands: Sequence[Expr]) -> Kind:
    kinds = {operand.kind for operand in operands}
    return kinds.pop() if len(kinds) == 1 else "number"
