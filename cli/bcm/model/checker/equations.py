"""Reading a state's two lines, `deriv(u, t) <-` and `initial(u) <-`, as one definition of it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bcm.language.source import SpecError
from bcm.language.syntax import Assignment, Call, Expression, Name, Number, Passed, Sampling
from bcm.model.arguments import Argument, match_arguments

_JOINED = "deriv` and `initial"
"""No name in a spec can hold a backtick."""
_ARGUMENTS = {
    "deriv": (Argument("state"), Argument("time")),
    "initial": (Argument("state"), Argument("at", default=0), Argument("by", default=0)),
}


class Equation(NamedTuple):
    rate: Expression
    time: Expression
    initial: Expression
    at: Expression
    by: Expression | None = None


def equation_in(value: Expression) -> Equation | None:
    """That of a definition, if it is a state's."""
    is_state = isinstance(value, Call) and value.function.name == _JOINED
    return Equation(*(passed.value for passed in value.arguments)) if is_state else None  # type: ignore[union-attr]


def with_equations_joined(statements: Sequence[Assignment | Sampling]) -> Iterator[Assignment | Sampling]:
    lines: dict[str, dict[str, tuple[Assignment, list[Expression]]]] = {}
    for line in statements:
        kind = line.target.function.name if isinstance(line.target, Call) else ""
        if not (isinstance(line, Assignment) and isinstance(line.target, Call) and kind in _ARGUMENTS):
            yield line
            continue
        state, *others = match_arguments(line.target, _ARGUMENTS[kind])
        if not isinstance(state, Name):
            hint = "give each state a name and lines of its own. For one system in each group, index a parameter."
            raise SpecError(f"{kind} takes the name of a state", state.span, hint)
        if earlier := lines.setdefault(state.name, {}).get(kind):
            hint = f"line {earlier[0].span.line} is one too. Remove one of them."
            raise SpecError(f"'{state.name}' has two {kind} lines", line.target.span, hint)
        if line.block or line.declaration:
            raise SpecError(f"nothing goes before {kind}(...)", line.span, "remove it.")
        lines[state.name][kind] = line, [state, *others]
    for name, own in lines.items():
        if len(own) == 1:
            ((line, _),) = own.values()
            lacking, form = ("initial value", "initial({}, at = 0)") if "deriv" in own else ("rate", "deriv({}, t)")
            raise SpecError(f"'{name}' has no {lacking}", line.target.span, f"add a line: {form.format(name)} <- ...")
        (line, (state, time)), (first, (_, at, by)) = own["deriv"], own["initial"]
        parts = [line.value, time, first.value, at, *([] if isinstance(by, Number) else [by])]
        joined = Call(Name(_JOINED, line.target.span), tuple(Passed(None, part) for part in parts), line.span)
        yield Assignment(state, joined, line.span)
