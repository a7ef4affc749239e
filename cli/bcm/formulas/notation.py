"""Writing R's expressions in a spec, and the names that R and brms make of them."""

import re
from collections.abc import Mapping

import numpy as np

from bcm.language.expressions import PRECEDENCE
from bcm.language.syntax import Call, Expression, Index, Name, Number, Text
from bcm.model.binding.levels import number_text
from bcm.model.graph.notation import as_written

FACTOR = PRECEDENCE["*"]
"""An expression that is written above this can be multiplied."""
_RENAMED = str.maketrans(
    {**dict.fromkeys(" ()[],\"'?"), "+": "P", "-": "M", "*": "MU", "/": "D", "^": "E", "=": "EQ", "$": "USD"}
)


def code(node: Expression, above: int = 0, names: Mapping[str, str] | None = None) -> str:
    """In parentheses unless it binds more tightly than `above`. `names` replace those that were written."""
    match node:
        case Number():
            return _as_r_prints(node.value)
        case Text():
            return quoted(node.value)
        case Name():
            return (names or {}).get(node.name) or as_written(node.name)
        case Index():
            indices = ", ".join(code(index, 0, names) if index else "" for index in node.indices)
            return f"{code(node.base, max(PRECEDENCE.values()), names)}[{indices}]"
    name, values = node.function.name, [passed.value for passed in node.arguments]
    if name not in PRECEDENCE:
        passed = (f"{as_written(key.name)} = " if key else "" for key, _ in node.arguments)
        return f"{name}({', '.join(key + code(value, 0, names) for key, value in zip(passed, values, strict=True))})"
    precedence = PRECEDENCE[name]
    if len(values) == 1:
        text = ("!" if name == "!" else "-") + code(values[0], precedence, names)
    else:
        left_binds = name != "^" and precedence != PRECEDENCE["=="]
        left, right = code(values[0], precedence - left_binds, names), code(values[1], precedence, names)
        text = f"{left}{name}{right}" if name in "^:" else f"{left} {name} {right}"
    return text if precedence > above else f"({text})"


def _as_r_prints(number: float) -> str:
    """With an exponent where that is shorter, since a coefficient's name may hold it."""
    forms = np.format_float_positional(number, trim="-"), np.format_float_scientific(number, trim="-")
    return min(forms, key=len) if np.isfinite(number) else number_text(number)


def plain(node: Expression) -> Expression:
    """Without `I()`, which means nothing outside a formula, and with TRUE for the T of a switch."""
    if not isinstance(node, Call):
        return node
    if node.function.name == "I" and len(node.arguments) == 1:
        return plain(node.arguments[0].value)
    arguments = []
    for passed in node.arguments:
        value = plain(passed.value)
        if passed.keyword and isinstance(value, Name) and value.name in ("T", "F"):
            value = value._replace(name="TRUE" if value.name == "T" else "FALSE")
        arguments.append(passed._replace(value=value))
    return node._replace(arguments=tuple(arguments))


def quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + "".join(c if c.isprintable() or ord(c) > 0xFFFF else f"\\u{ord(c):04x}" for c in escaped) + '"'


def renamed(label: str) -> str:
    """As brms names a column of a design: `I(hp / 100)` is `IhpD100`."""
    return "".join(c for c in label.translate(_RENAMED) if c.isprintable() and c != "`")


def label(node: Expression) -> str:
    return renamed(code(node))


def stan_name(text: str) -> str:
    """As brms names an outcome or a category: its letters and digits."""
    return re.sub(r"[\W_]", "", text)


def joined(*parts: str) -> str:
    return "_".join(filter(None, parts))


def rounded(value: float, unit: float | None = None) -> str:
    """To two significant digits, of the unit if there is one."""
    digits = 1 - int(f"{unit or value:e}".partition("e")[2])
    return f"{round(value, digits) + 0.0:.12g}"
