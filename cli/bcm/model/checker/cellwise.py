"""The further arguments that R gives to functions which work cell by cell."""

from functools import partial, reduce

from bcm.language.source import SpecError
from bcm.language.syntax import Call
from bcm.model.arguments import Argument, match_arguments
from bcm.model.checker.applying import Applier
from bcm.model.checker.forms import SpecialForm
from bcm.model.functions import FUNCTIONS
from bcm.model.functions.elementwise import SPREAD
from bcm.model.graph.expressions import Expr, Literal

_OWN_BASES: dict[float | str, str] = {2: "log2", 10: "log10"}
"""These are exact at the powers of their base, which a ratio of logarithms is not."""


def _logarithm(checker: Applier, call: Call) -> Expr | None:
    if len(call.arguments) < 2:
        return None
    x, base = map(checker.check, match_arguments(call, (Argument("x"), Argument("base"))))
    if isinstance(constant := checker.definition(base), Literal) and constant.value in _OWN_BASES:
        return checker.apply(FUNCTIONS[_OWN_BASES[constant.value]], [x], call.span)
    return checker.expand("log(x) / log(base)", {"x": x, "base": base}, call.span)


def _parallel(checker: Applier, call: Call) -> Expr | None:
    function = FUNCTIONS[call.function.name]
    rest, skips_missing = checker.take_switch(call, "na.rm", default=False)
    if not rest.arguments:
        raise SpecError(f"{function.name} needs the values to compare", call.span, f"write {function.name}(x, y).")

    def of_two(x: Expr, y: Expr) -> Expr:
        for gappy, other in ((x, y), (y, x)) if skips_missing else ():
            if gappy.is_data:
                filled = checker.expand("ifelse(is.na(x), y, x)", {"x": gappy, "y": other}, call.span)
                x, y = (filled, y) if gappy is x else (x, filled)
        return checker.apply(function, [x, y], call.span)

    return reduce(of_two, map(checker.require_number, checker.all_like(rest, function.arguments)))


def _located(names: tuple[str, str, str], checker: Applier, call: Call) -> Expr | None:
    """A symmetric family's CDF or quantile function, from the standard one."""
    if len(call.arguments) == 1 and not call.arguments[0].keyword:
        return None
    rest, is_lower = checker.take_switch(call, "lower.tail", default=True)
    arguments = (Argument(names[0]), Argument(names[1], default=0), Argument(names[2], default=1))
    x, centre, spread = map(checker.check, match_arguments(rest, arguments))
    standard, sign = FUNCTIONS[call.function.name].name, "" if is_lower else "-"
    text = f"{standard}({sign}(x - centre) / spread)" if names[0] == "q" else f"centre + {sign}{standard}(x) * spread"
    if not (isinstance(spread, Literal) and isinstance(spread.value, float) and spread.value > 0):
        spread = checker.apply(SPREAD, [spread], spread.span)
    return checker.expand(text, {"x": x, "centre": centre, "spread": spread}, call.span)


def _family(first: str, centre: str, spread: str, meaning: str) -> SpecialForm:
    arguments = f"{first}, {centre} = 0, {spread} = 1, lower.tail = TRUE"
    return SpecialForm(arguments, meaning, partial(_located, (first, centre, spread)))


CELLWISE_FORMS = {
    "log": SpecialForm("x, base", "logarithm to that base", _logarithm),
    "pmax": SpecialForm("..., na.rm = FALSE", "the largest, cell by cell", _parallel),
    "pmin": SpecialForm("..., na.rm = FALSE", "the smallest, cell by cell", _parallel),
    "pnorm": _family("q", "mean", "sd", "normal CDF"),
    "qnorm": _family("p", "mean", "sd", "normal quantile"),
    "plogis": _family("q", "location", "scale", "logistic CDF"),
    "qlogis": _family("p", "location", "scale", "logistic quantile"),
}
