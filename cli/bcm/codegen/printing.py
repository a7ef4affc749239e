"""A tree as text. The templates lay out its blocks and statements, and parentheses are decided here alone."""

import math
from collections.abc import Sequence
from functools import cache

from bcm.codegen.tree import Blocks, Invocation, RowVector, StanExpr, Subscript, functions_called
from bcm.resources import shipped, template

_ANY, _COMPARISON, _SUM, _PRODUCT, _SIGN, _TRANSPOSE, _ATOM = range(7)
_INFIX = {_COMPARISON: "< <= > >= == !=", _SUM: "+ -", _PRODUCT: "* / .* ./"}
_OPERATORS: dict[str, tuple[str, int, list[int]]] = {
    **{sign: (f"{{}} {sign} {{}}", level, [level, level + 1]) for level in _INFIX for sign in _INFIX[level].split()},
    "minus": ("-{}", _SIGN, [_TRANSPOSE]),
    "'": ("{}'", _TRANSPOSE, [_ATOM]),
    "?:": ("{} ? {} : {}", _ANY, [_COMPARISON] * 3),
    "range": ("{}:{}", _ANY, [_SUM] * 2),
    "all": (":", _ANY, []),
}
"""How each is written, how tightly it binds, and how tightly its operands must."""
_DENSITIES = ("lpdf", "lpmf", "lupdf", "lupmf")
_NOT_FINITE = {"inf": "positive_infinity()", "-inf": "negative_infinity()", "nan": "not_a_number()"}


def program_text(title: str, blocks: Blocks) -> str:
    """With those of the hand-written functions that it calls."""
    called = {name.rpartition("_")[0] if name.endswith(_DENSITIES) else name for name in functions_called(blocks)}
    included = [text for name, text in library().items() if name in called]
    return template("stan/program.stan.jinja").render(
        title=title, included=included, blocks=blocks, code=_code, listed=_listed
    )


@cache
def library() -> dict[str, str]:
    """The hand-written functions. A file is named after the one that it defines."""
    files = sorted((shipped("stan") / "functions").glob("*.stan"))
    return {path.stem: path.read_text(encoding="utf-8").strip() for path in files}


def _code(expr: StanExpr, least: int = _ANY) -> str:
    level = _ATOM
    match expr:
        case Invocation("plus", [operand]):
            return _code(operand, least)
        case Invocation(operator, operands) if operator in _OPERATORS:
            form, level, limits = _OPERATORS[operator]
            text = form.format(*map(_code, operands, limits))
        case Invocation(name, [variate, *given]) if given and name.endswith((*_DENSITIES, "lcdf", "lccdf")):
            text = f"{name}({_code(variate)} | {_listed(given)})"
        case Invocation(name, arguments):
            text = f"{name}({_listed(arguments)})"
        case Subscript(base, indices):
            text = f"{_code(base, _ATOM)}[{_listed(indices)}]"
        case RowVector(elements):
            text = f"[{_listed(elements)}]"
        case str():
            text = expr
        case _:
            is_int = abs(expr) < 2**31 and expr == math.floor(expr)
            text = str(int(expr)) if is_int else _NOT_FINITE.get(repr(expr), repr(expr))
            level = _SIGN if -math.inf < expr < 0 else _ATOM
    return text if level >= least else f"({text})"


def _listed(exprs: Sequence[StanExpr]) -> str:
    return ", ".join(map(_code, exprs))
