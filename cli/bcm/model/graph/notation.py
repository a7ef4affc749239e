"""Writing a typed expression back in the spec's notation."""

import re

from bcm.language.expressions import PRECEDENCE
from bcm.model.binding.levels import number_text
from bcm.model.functions.series import EARLIER
from bcm.model.functions.summaries import SUBSET
from bcm.model.graph.expressions import Apply, Column, Computed, Expr, Gather, Literal, Previous, Ref, RowNumber, Stack
from bcm.model.graph.lags import Lag, Own, Recursion


def as_written(name: str) -> str:
    return name if re.fullmatch(r"(?!\.?\d)[\w.]+", name) else f"`{name}`"


def written(expr: Expr, above: int = 0) -> str:
    """In parentheses unless it binds more tightly than `above`."""
    match expr:
        case Literal(value=str(text)):
            return f'"{text}"'
        case Literal(value=float(number)):
            return f"({number_text(number)})" if number < 0 and above > 6 else number_text(number)
        case Ref(shown=name) | Own(shown=name) | Column(name=name) | Computed(name=name):
            return as_written(name)
        case RowNumber():
            return "row_number()"
        case Previous():
            return "previous"
        case Lag(operands=(value, source, *first)):
            steps = [text] if (text := written(source.operands[1])) != "1" else []
            return f"lag({', '.join([written(value), *steps, *(f'first = {written(each)}' for each in first)])})"
        case Recursion():
            return written(expr.operands[expr.position], above)
        case Gather(operands=(base, *codes)):
            by_axis = dict(zip(expr.axes, codes, strict=True))
            indices = [written(by_axis[axis]) if axis in by_axis else "" for axis in range(len(base.dims))]
            return f"{written(base, max(PRECEDENCE.values()))}[{', '.join(indices)}]"
        case Stack():
            return f"{'c' if len(expr.dims) == 1 else 'cbind'}({', '.join(map(written, expr.operands))})"
        case Apply():
            return _call(expr, above)
    return written(expr.operands[0], above)


def _call(expr: Apply, above: int) -> str:
    name, operands = expr.function.name, expr.operands
    if name == EARLIER.name:
        return f"the cell {written(operands[1])} before, or 0"
    if name == SUBSET.name:
        return f"{written(operands[0], max(PRECEDENCE.values()))}[{written(operands[1])}]"
    if name not in PRECEDENCE:
        return f"{name}({', '.join([written(operand) for operand in operands])})"
    precedence = PRECEDENCE[name]
    if len(operands) == 1:
        text = ("!" if name == "!" else "-") + written(operands[0], precedence)
    elif name in "^:":
        text = written(operands[0], precedence) + name + written(operands[1], precedence - 1)
    else:
        text = f"{written(operands[0], precedence - 1)} {name} {written(operands[1], precedence)}"
    return text if precedence > above else f"({text})"
