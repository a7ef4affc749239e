"""The right side of a formula as a list of terms, by the rules of R's `terms`."""

from collections.abc import Iterable
from typing import NamedTuple

from bcm.formulas.notation import code
from bcm.formulas.parsing import is_call, operands, whole_number
from bcm.language.source import SpecError
from bcm.language.syntax import Call, Expression, Name, Number, Text

MAX_TERMS = 800
"""About as many coefficients as a spec has room for."""

SMOOTHS = ("s", "t2")
UNKNOWNS = ("mo", "me", "mi")
SERIES = ("ar", "ma", "arma")
SPECIALS = (*SMOOTHS, *UNKNOWNS, *SERIES, "gp", "cs")
"""The terms of brms that are no columns of a design."""

Term = tuple[str, ...]
"""The variables that it multiplies, each as it is written."""
_Set = frozenset[str]


class Terms(NamedTuple):
    terms: list[Term]
    """Those of one variable first, then those of two, and so on."""
    has_intercept: bool
    variables: dict[str, Expression]

    def only(self, terms: Iterable[Term]) -> "Terms":
        return self._replace(terms=list(terms))

    def reread(self) -> "Terms":
        """As if the formula listed just these terms. brms writes it out so, which can turn `a:b` into `b:a`."""
        order = list(dict.fromkeys(name for term in self.terms for name in term))
        return self.only(tuple(sorted(term, key=order.index)) for term in self.terms)


def expand(side: Expression, others: Iterable[str] = ()) -> Terms:
    """`others` are the columns that a dot stands for."""
    reader = _Reader(list(others))
    found = sorted(reader.read(side), key=len)
    order = {name: place for place, name in enumerate(reader.variables)}
    return Terms([tuple(sorted(term, key=order.__getitem__)) for term in found], reader.has_intercept, reader.variables)


def crossed(group: Expression) -> list[Expression]:
    """The columns of `g`, or of `a:b`."""
    found = expand(group)
    if len(found.terms) != 1:
        raise SpecError("this must be one group", group.span, "write a column, or a:b for the pairs of two.")
    return [found.variables[name] for name in found.terms[0]]


class _Reader:
    def __init__(self, others: list[str]) -> None:
        self.others = others
        self.has_intercept = True
        self.variables: dict[str, Expression] = {}

    def read(self, node: Expression, adds: bool = True) -> list[_Set]:
        if isinstance(node, Number) and node.value in (0, 1):
            self.has_intercept = adds == bool(node.value)
            return []
        if isinstance(node, Number | Text):
            hint = "arithmetic goes inside I(), as in I(2 * x), and a name with spaces between `backticks`."
            raise SpecError(f"{node.span.text} is not a term of a formula", node.span, hint)
        if isinstance(node, Name) and node.name == ".":
            return [term for name in self.others for term in self._variable(Name(name, node.span))]
        if is_call(node, "offset") and not adds:
            hint = "R would add it all the same. Remove it, or put the sign inside: + offset(-x)."
            raise SpecError("an offset cannot be subtracted", node.span, hint)
        if is_call(node, "negate"):
            self.read(operands(node)[0], not adds)
            return []
        if isinstance(node, Call) and is_call(node, "+", "-", "*", ":", "/", "%in%", "^"):
            return self._combined(node, adds)
        return self._variable(node)

    def _variable(self, node: Expression) -> list[_Set]:
        key = code(node) + "|" * (isinstance(node, Call) and node.function.span.text == "||")
        self.variables.setdefault(key, node)
        return [frozenset([key])]

    def _combined(self, node: Call, adds: bool) -> list[_Set]:
        operator, (first, second) = node.function.name, operands(node)
        left = self.read(first, adds)
        if operator == "^":
            power = left
            for _ in range(min(whole_number(second, 1, least=1), len(left)) - 1):
                power = _distinct((a | b for a in left for b in power), node)
            return power
        right = self.read(second, adds != (operator == "-"))
        products = _distinct((a | b for a in left for b in right), node) if operator in "*:" else []
        match operator:
            case "-":
                return [term for term in left if term not in right]
            case ":":
                return products
            case "/":
                return _distinct([*left, *(term.union(*left) for term in right)], node)
            case "%in%":
                return _distinct((term.union(*right) for term in left), node)
        return _distinct([*left, *right, *products], node)


def _distinct(terms: Iterable[_Set], node: Call) -> list[_Set]:
    if len(found := list(dict.fromkeys(terms))) > MAX_TERMS:
        raise SpecError(f"this has more than {MAX_TERMS} terms", node.span, "leave out the highest interactions.")
    return found
