"""The model in mathematical notation. Each piece is built once, in LaTeX and MathML side by side."""

import html
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from bcm.language.expressions import PRECEDENCE
from bcm.model.binding.levels import number_text
from bcm.model.functions.elementwise import INVERSE_LINKS
from bcm.model.functions.summaries import SUBSET
from bcm.model.graph.expressions import (
    ROWS,
    Apply,
    Column,
    Computed,
    Dims,
    Expr,
    Gather,
    Literal,
    Previous,
    Ref,
    RowNumber,
    Stack,
)
from bcm.model.graph.lags import Lag, Own, Recursion
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Data, Deterministic, Factor, Parameter
from bcm.model.graph.restating import case_lines
from bcm.model.graph.systems import Solution, solutions_in
from bcm.output.report.statements import joint_members, stated_bounds

_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau phi chi psi omega"
_CAPITALS = "Gamma Delta Theta Lambda Xi Pi Sigma Psi Omega"
_LETTERS = {
    name: unicodedata.lookup(f"GREEK {case} LETTER {name.upper().replace('LAMBDA', 'LAMDA')}")
    for case, names in (("SMALL", _GREEK), ("CAPITAL", _CAPITALS))
    for name in names.split()
}
_SIGNS = {
    "-": ("-", "\N{MINUS SIGN}"),
    "*": (r"\cdot ", "\N{DOT OPERATOR}"),
    "%*%": (r"\cdot ", "\N{DOT OPERATOR}"),
    "==": ("=", "="),
    "!=": (r"\ne ", "≠"),
    "<": ("< ", "<"),
    "<=": (r"\le ", "≤"),
    ">=": (r"\ge ", "≥"),
    "&": (r"\land ", "∧"),
    "|": (r"\lor ", "\N{LOGICAL OR}"),
    "!": (r"\lnot ", "¬"),
    "%in%": (r"\in ", "∈"),
    "%%": (r"\bmod ", "mod"),
    "%/%": (r"\div ", "÷"),
    "~": (r"\sim ", "\N{TILDE OPERATOR}"),
}
_TEX_LETTERS = {
    **{special: "\\" + special for special in "#$%&_{} "},
    **{"\\": r"\backslash ", "|": r"\vert ", "^": r"\wedge ", "~": r"\sim ", "`": "'"},
}
LINKS = {inverse: link for link, inverse in INVERSE_LINKS.items()}
_TIGHTEST = max(PRECEDENCE.values())
_LETTERS_TO_A_LINE = 52
"""Chosen by eye, to fit the page's column."""


class Math(NamedTuple):
    tex: str
    mathml: str
    """One element."""


class Equation(NamedTuple):
    left: Math
    relation: Math
    right: Math


def _row(*parts: Math) -> Math:
    return Math(" ".join(part.tex.strip() for part in parts), f"<mrow>{''.join(part.mathml for part in parts)}</mrow>")


def _sign(symbol: str, form: str = "") -> Math:
    tex, character = _SIGNS.get(symbol, (symbol, symbol))
    attribute = f' form="{form}"' if form else ""
    return Math(tex, f"<mo{attribute}>{html.escape(character)}</mo>")


def _word(text: str) -> Math:
    """Upright. Punctuation is in braces, so that no reader of Markdown takes it for a link or a tag."""
    text = "".join(c if c.isprintable() else " " for c in text)
    tex = re.sub(r"[\W_]", lambda found: f"{{{_TEX_LETTERS.get(found[0], found[0])}}}", text).replace(r"{\_}", r"\_")
    return Math(rf"\mathrm{{{tex}}}", f'<mi mathvariant="normal">{html.escape(text)}</mi>')


def _spaced(words: str) -> Math:
    return Math(rf"\quad\text{{{words}}}\;", f'<mrow><mspace width="1em"/><mtext>{words}&#160;</mtext></mrow>')


def _number(value: float) -> Math:
    size = Math(r"\infty", "<mi>∞</mi>") if abs(value) == float("inf") else None
    text = number_text(abs(value))
    size = size or (Math(text, f"<mn>{text}</mn>") if text[-1].isdigit() and "e" not in text else _word(text))
    return _row(_sign("-"), size) if value < 0 else size


def _joined(parts: Iterable[Math]) -> Math:
    return _row(*[piece for part in parts for piece in (_sign(","), part)][1:])


def _fenced(inside: Math, fences: str = "()") -> Math:
    is_tall = "<mfrac>" in inside.mathml
    left, right = (f'<mo stretchy="{str(is_tall).lower()}">{fence}</mo>' for fence in fences)
    opening, closing = (r"\left", r"\right") if is_tall else ("", "")
    return Math(f"{opening}{fences[0]}{inside.tex}{closing}{fences[1]}", f"<mrow>{left}{inside.mathml}{right}</mrow>")


def _call(name: str, arguments: Iterable[Math]) -> Math:
    return _row(_word(name), _fenced(_joined(arguments)))


def _fraction(top: Math, bottom: Math) -> Math:
    return Math(rf"\frac{{{top.tex}}}{{{bottom.tex}}}", f"<mfrac>{top.mathml}{bottom.mathml}</mfrac>")


def _below(base: Math, indices: list[Math]) -> Math:
    if not indices:
        return base
    index = _joined(indices)
    return Math(f"{base.tex}_{{{index.tex}}}", f"<msub>{base.mathml}{index.mathml}</msub>")


def _symbol(name: str, indices: Iterable[Math] = ()) -> Math:
    """`beta_w` and `beta1` are a Greek letter with a subscript."""
    found = re.fullmatch(r"([A-Za-z]+)(?:_(.+)|(\d+)|\[(.+)\])?", name)
    if found and found[1] in _LETTERS:
        letter, suffix = Math("\\" + found[1], f"<mi>{_LETTERS[found[1]]}</mi>"), found[2] or found[3] or found[4]
        return _below(letter, [_word(suffix), *indices] if suffix else list(indices))
    is_letter = len(name) == 1 and name.isalpha()
    return _below(Math(name, f"<mi>{name}</mi>") if is_letter else _word(name), list(indices))


_ROW = Math("i", "<mi>i</mi>")
_NOTHING = Math("", "<mrow></mrow>")


def _row_index(dims: Dims, by_row: bool) -> list[Math]:
    return [_ROW] if by_row and dims[:1] == (ROWS,) and ROWS not in dims[1:] else []


def _expression(expr: Expr, by_row: bool, above: int = 0) -> Math:
    """In parentheses unless it binds more tightly than `above`. `by_row` writes one row, and not the whole column."""
    match expr:
        case Literal(value=str(text)):
            return _word(f"“{text}”")
        case Literal():
            value = float(expr.value)
            return _fenced(_number(value)) if value < 0 and above >= PRECEDENCE["+"] else _number(value)
        case Ref() | Column() | Computed():
            return _symbol(expr.shown if isinstance(expr, Ref) else expr.name, _row_index(expr.dims, by_row))
        case RowNumber():
            return _ROW
        case Own():
            return _symbol(expr.shown, _row_index(expr.dims, by_row))
        case Recursion():
            return _expression(expr.operands[expr.position], by_row, above)
        case Lag(operands=(value, source, *first)):
            parts = [_expression(each, by_row) for each in (value, source.operands[1])]
            parts += [_row(_word("first"), _sign("="), _expression(each, by_row)) for each in first]
            return _row(_word("lag"), _fenced(_joined(parts)))
        case Gather(operands=(base, *codes)):
            by_axis = {axis: _index(code) for axis, code in zip(expr.axes, codes, strict=True)}
            indices = [by_axis.get(axis, _sign("*")) for axis in range(len(base.dims))]
            if isinstance(base, Ref):
                return _symbol(base.shown, indices)
            return _below(_fenced(_expression(base, False)), indices)
        case Stack():
            return _fenced(_joined(_expression(part, by_row) for part in expr.operands), "[]")
        case Apply():
            return _application(expr, by_row, above)
    return _expression(expr.operands[0], by_row, above)


def _index(code: Expr) -> Math:
    """`group[i]`, as a subscript of a subscript would be too small."""
    while code.operands and not isinstance(code, Apply | Gather | Stack):
        code = code.operands[0]
    if isinstance(code, Ref) and code.dims == (ROWS,):
        return _row(_symbol(code.shown), _fenced(_ROW, "[]"))
    return _expression(code, True)


def _application(expr: Apply, by_row: bool, above: int) -> Math:
    function, operands = expr.function, expr.operands
    name, by_row = function.name, by_row and not function.reduces and ROWS in expr.dims

    def part(at: int, above: int = 0) -> Math:
        return _expression(operands[at], by_row, above)

    if function.name == SUBSET.name:
        return _row(part(0, _TIGHTEST), _fenced(part(1), "[]"))
    if name == "sqrt":
        return Math(rf"\sqrt{{{part(0).tex}}}", f"<msqrt>{part(0).mathml}</msqrt>")
    if name not in PRECEDENCE:
        return _call(name, map(part, range(len(operands))))
    rank = PRECEDENCE[name]
    if name == "/":
        whole = _fraction(part(0), part(1))
        return _fenced(whole) if above >= _TIGHTEST else whole
    if name == "^":
        base, power = part(0, rank), part(1)
        whole = Math(f"{{{base.tex}}}^{{{power.tex}}}", f"<msup>{base.mathml}{power.mathml}</msup>")
    elif len(operands) == 1:
        whole, rank = _row(_sign("!" if name == "!" else "-"), part(0, rank)), min(rank, PRECEDENCE["+"])
    else:
        whole = _row(part(0, rank - 1), _sign(name), part(1, rank))
    return whole if rank > above else _fenced(whole)


def _defined(name: str, dims: Dims, by_row: bool = True) -> Math:
    levels = [_symbol(dim.name) for dim in dims if dim.kind == "levels"]
    return _symbol(name, _row_index(dims, by_row) + levels)


def _terms(expr: Expr) -> list[Math]:
    """Those of a sum, each after the first with its sign."""
    if isinstance(expr, Apply) and expr.function.name in ("+", "-"):
        left, right = expr.operands
        return [*_terms(left), _row(_sign(expr.function.name, "infix"), _expression(right, True, PRECEDENCE["+"]))]
    return [_expression(expr, True)]


def _definition(node: Data | Deterministic) -> list[Equation]:
    """A link goes on the left, and a long sum over several lines."""
    left, expr = _defined(node.shown, node.dims), node.expr
    if isinstance(expr, Apply) and expr.function.name in LINKS and not expr.is_data and ROWS in expr.dims:
        left, expr = _call(LINKS[expr.function.name], [left]), expr.operands[0]
    rows: list[list[Math]] = [[]]
    for term in _terms(expr):
        if len(re.sub("<[^>]*>", "", _row(*rows[-1], term).mathml)) > _LETTERS_TO_A_LINE and rows[-1]:
            rows.append([_NOTHING])
        rows[-1].append(term)
    first, *others = (_row(*terms) for terms in rows)
    return [Equation(left, _sign("="), first), *(Equation(_NOTHING, _NOTHING, more) for more in others)]


def _statement(model: Model, factor: Factor) -> Equation:
    by_row, node = ROWS in factor.dims, model.nodes.get(factor.name)
    arguments = (expr for expr in factor.arguments if not isinstance(expr, Previous))
    parts = [_call(factor.distribution.title, (_expression(expr, by_row) for expr in arguments))]
    lower, upper = stated_bounds(model, factor)
    if lower or upper:
        ends = (_expression(end, by_row) if end else _number(x) for end, x in ((lower, -1e999), (upper, 1e999)))
        parts += [_spaced("within"), _fenced(_joined(ends))]
    for words, condition in (("if", factor.where), ("at least, if", factor.at_least), ("at most, if", factor.at_most)):
        parts += [_spaced(words), _expression(condition, by_row)] if condition else []
    for words, expr in (("and at most", factor.up_to), ("with weight", factor.weight)):
        parts += [_spaced(words), _expression(expr, by_row)] if expr else []
    if isinstance(node, Parameter) and node.is_ordered:
        parts.append(_spaced("in increasing order"))
    left = _expression(factor.value, by_row) if factor.observed else _defined(factor.shown, factor.value.dims, by_row)
    if members := joint_members(model, factor):
        left = _fenced(_joined(_defined(member.name, member.dims) for member in members), "[]")
    return Equation(left, _sign("~"), _row(*parts))


def _system(solution: Solution) -> list[Equation]:
    time, start, initial, _ = solution.parts(solution.operands)
    by, at, lines = _row(_word("d"), _expression(time, False)), _fenced(_expression(start, True)), []
    for state, rate, value in zip(map(_symbol, solution.states), solution.rates_as_written(), initial, strict=True):
        lines.append(Equation(_fraction(_row(_word("d"), state), by), _sign("="), _expression(rate, True)))
        lines.append(Equation(_row(state, at), _sign("="), _expression(value, True)))
    return lines


def model_lines(model: Model) -> list[Equation]:
    """The likelihoods, linear models and priors, in the spec's order."""
    placed = [(factor.span.start, [_statement(model, line) for line in case_lines(factor)]) for factor in model.factors]
    placed += [(solution.span.start, _system(solution)) for solution in solutions_in(model)]
    states = {state for solution in solutions_in(model) for state in solution.states}
    for node in model.nodes.values():
        if isinstance(node, Deterministic) and _is_written(model, node) and node.name not in states:
            placed.append((node.span.start, _definition(node)))
    return [line for _, lines in sorted(placed, key=lambda pair: pair[0]) for line in lines]


def data_lines(model: Model) -> list[Equation]:
    """The constants and the derived columns."""
    nodes = [node for node in model.nodes.values() if isinstance(node, Data) and not isinstance(node.expr, Column)]
    return [line for node in sorted(nodes, key=lambda node: node.span.start) for line in _definition(node)]


def _is_written(model: Model, node: Deterministic) -> bool:
    """By the user, and not made by bcm to gather or split what a `~` line names."""
    is_on_a_line = any(f.span.start <= node.span.start < f.span.end for f in model.factors)
    return not node.origin and not is_on_a_line
