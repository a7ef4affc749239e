"""Keeping text and numbers apart."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bcm.errors import did_you_mean
from bcm.language.source import SpecError
from bcm.model.arguments import Argument, Kind
from bcm.model.binding.cell_labels import cells_from, spelling_of
from bcm.model.binding.levels import labels_of, number_in, number_text
from bcm.model.checker.indexing import Indexer
from bcm.model.functions.categories import AS_FACTOR, AS_TEXT, FACTOR, is_numeral
from bcm.model.graph.expressions import ROWS, Apply, Codes, Column, Expr, Literal, Stack
from bcm.model.graph.model import reach
from bcm.numerics.arrays import Array
from bcm.tables.saved import SavedTable
from bcm.tables.table import unit_advice, why_text

ORDERS = ("<", "<=", ">", ">=")
_TELLING_APART = {"factor", "unique", "sides"}
"""The functions that take cells as labels. A comparison does so only with text."""


class KindChecker(Indexer):
    def check_kinds(
        self, arguments: Sequence[Argument], operands: Sequence[Expr], owner: str
    ) -> tuple[list[Expr], Kind]:
        """The operands, and the one kind of those that may be of any."""
        if owner in ORDERS:
            operands = self._by_rank(operands)
        pairs = list(zip(arguments, operands, strict=True))
        for argument, operand in pairs:
            if argument.takes == "number":
                self.require_number(self._refuse_factor(operand))
            if argument.takes == "text" and operand.kind != "text":
                raise SpecError(f"'{argument.name}' of {owner} is text", operand.span, "put it in quotes.")
            if argument.setting and (operand.dims or not operand.is_data):
                raise SpecError(f"'{argument.name}' of {owner} must be one constant", operand.span)
        cells = [operand for argument, operand in pairs if argument.takes == "any"]
        if owner in _TELLING_APART:
            for operand in cells:
                self.note_label(operand)
        alike = self.of_one_kind(cells) if owner == "ifelse" else self._matched(cells)
        converted = iter(alike)
        return [next(converted) if a.takes == "any" else operand for a, operand in pairs], common_kind(alike)

    def require_number(self, expr: Expr) -> Expr:
        if expr.kind == "text":
            raise SpecError(f"{expr.span.text} is text, and a number is needed here", expr.span, self._text_hint(expr))
        return expr

    def of_one_kind(self, operands: Sequence[Expr]) -> list[Expr]:
        """For values that are put together, where R would take a factor's codes."""
        return self._matched([self._refuse_factor(operand) for operand in operands])

    def converted(self, expr: Expr, as_text: bool) -> Expr | None:
        """The expression as text or as a number, if it is that or a literal that can stand for it."""
        if (expr.kind == "text") == as_text:
            return expr
        literal = self.definition(expr)
        if isinstance(literal, Stack) and len(literal.dims) == 1:
            return _converted_list(literal, [self.converted(part, as_text) for part in literal.operands])
        if not isinstance(literal, Literal):
            return None
        if as_text:
            is_missing = literal.value != literal.value
            return replace(literal, value="", kind="text") if is_missing else None
        number = number_in(str(literal.value))
        return None if number is None else replace(literal, value=number, kind="number")

    def as_text(self, value: Expr) -> Expr:
        """The label of each cell."""
        spelling = spelling_of(self.table, cells_from(self.nodes, value))

        def labels(values: Array) -> Array:
            distinct, inverse = np.unique(values, return_inverse=True)
            return np.take(labels_of(distinct, spelling), inverse)

        function = AS_TEXT if value.kind == "text" else AS_TEXT._replace(compute=labels, plain=True)
        return Apply(value.span, value.dims, function, operands=(value,), kind="text")

    def stray_word(self, expr: Expr) -> tuple[int, str] | None:
        """The position and text of the cell that keeps a column of mostly numbers from being numbers."""
        source = self.definition(expr)
        is_text = isinstance(source, Column) and self.table[source.name].dtype.kind == "U"
        return why_text(self.table[source.name]) if is_text else None  # type: ignore[attr-defined]

    def _by_rank(self, operands: Sequence[Expr]) -> Sequence[Expr]:
        """In `grade >= "fair"`, both sides stand for their places among the factor's levels."""
        if (factor := next(filter(self.factor_levels, operands), None)) is None:
            return operands
        among = self.factor_codes(self.require_order(factor, keeps_unused=False), factor.span).among
        return [Codes(each.span, each.dims, among, operands=(self.as_index(each),)) for each in operands]

    def _matched(self, operands: Sequence[Expr]) -> list[Expr]:
        """Text and numbers do not mix, but NA goes with either, and a constant may be written as either."""
        texts = [operand for operand in operands if operand.kind == "text"]
        if len(texts) in (0, len(operands)):
            return list(operands)
        number = next(operand for operand in operands if operand.kind != "text")
        self.note_label(number)
        if labelled := self._by_value_labels(number, operands):
            return labelled
        for as_text in (True, False):
            converted = [self.converted(operand, as_text) for operand in operands]
            if all(converted):
                return list(filter(None, converted))
        if self.factor_levels(texts[0]) and all(ROWS not in e.dims and e.is_data for e in operands if e not in texts):
            return [operand if operand in texts else self.as_text(operand) for operand in operands]  # cyl == 4
        if not isinstance(self.definition(texts[0]), Literal):
            self.require_number(texts[0])
        message = f"{texts[0].span.text} is text, but {number.span.text} holds numbers"
        raise SpecError(message, texts[0].span, "both must be text, or both numbers.")

    def _by_value_labels(self, number: Expr, operands: Sequence[Expr]) -> list[Expr] | None:
        """`sex == "female"`, where the file holds codes with labels."""
        source = cells_from(self.nodes, number) if number.is_data else number
        levels = self.table.traits(source.name).levels if isinstance(source, Column) else None
        if not levels or self.factor_levels(number) or sum(operand.kind != "text" for operand in operands) > 1:
            return None
        for each in reach(self.nodes, [operand for operand in operands if operand is not number], lambda _: False):
            if isinstance(each, Literal) and each.value not in levels and not isinstance(self.table, SavedTable):
                hint = did_you_mean(str(each.value), levels, "labels") + " A code is written without quotes."
                raise SpecError(f"{number.span.text} has no label '{each.value}'", each.span, hint)
        return [self.as_text(operand) if operand is number else operand for operand in operands]

    def _refuse_factor(self, expr: Expr) -> Expr:
        source = self.definition(expr)
        is_made = isinstance(source, Apply) and (source.function is FACTOR or source.function is AS_FACTOR)
        if is_made or (expr.kind == "text" and self.factor_levels(expr)):
            name = expr.span.text
            labels = f"as.character({name})" if expr.kind == "text" else f"as.numeric(as.character({name}))"
            hint = f"use it as an index, a[{name}]; or take its codes, as.integer({name}), or its labels, {labels}."
            raise SpecError(f"{name} is a factor, which cannot be computed with", expr.span, hint)
        return expr

    def _text_hint(self, expr: Expr) -> str:
        name, source = expr.span.text, self.definition(expr)
        if isinstance(source, Literal):
            return "a name or a number has no quotes."
        if isinstance(source, Column):
            if (source.name, "label") in self.shapes.uses:
                return f"as an index it spells one number in two ways. For the numbers, write as.numeric({name})."
            if advice := unit_advice(self.table[source.name]):
                return advice
        numbers = f"as.numeric(as.character({name}))" if self.factor_levels(expr) else f"as.numeric({name})"
        if (stray := self.stray_word(expr)) is None:
            if isinstance(source, Column) and all(map(is_numeral, filter(None, np.unique(self.table[source.name])))):
                return f"the file holds it as text. For the numbers that it spells, write {numbers}."
            return f'use it as an index, a[{name}], or compare it: {name} == "...".'
        row, cell = stray[0] + 1, stray[1]
        if number_in(cell) is None:
            return f"row {row} holds {cell!r}. If that marks a missing cell, say so with --na."
        return f"{cell!r} in row {row} looks like a label. If it is a number, write {numbers}."


def _converted_list(stack: Stack, parts: Sequence[Expr | None]) -> Expr | None:
    """To R, 2 is "2" and is not "2.0"."""
    for old, new in zip(stack.operands, parts, strict=True):
        text = str(old.value) if isinstance(old, Literal) and old.kind == "text" else ""
        if new is None or (is_numeral(text) and text != number_text(float(text))):
            return None
    operands = tuple(filter(None, parts))
    return replace(stack, operands=operands, kind=common_kind(operands))


def common_kind(operands: Sequence[Expr]) -> Kind:
    kinds = {operand.kind for operand in operands}
    return kinds.pop() if len(kinds) == 1 else "number"
