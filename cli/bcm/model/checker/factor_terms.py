"""Calls that turn factors into the terms of a regression."""

from functools import reduce

from bcm.language.source import SpecError
from bcm.language.syntax import Call
from bcm.model.arguments import Argument, match_arguments
from bcm.model.checker.applying import Applier
from bcm.model.checker.categories import only_argument
from bcm.model.checker.forms import SpecialForm
from bcm.model.functions import FUNCTIONS
from bcm.model.functions.groups import INTERACTION
from bcm.model.functions.r_bases import CONTRASTS
from bcm.model.graph.expressions import Expr
from bcm.model.graph.model import Extent


def _interaction(checker: Applier, call: Call) -> Expr:
    if keyword := next((keyword for keyword, _ in call.arguments if keyword), None):
        raise SpecError(f"interaction has no argument '{keyword.name}'", keyword.span, "it takes columns alone.")
    if len(parts := checker.all_passed(call)) < 2:
        raise SpecError("interaction needs two columns or more", call.span, "write interaction(school, class).")
    labels = [checker.as_text(checker.as_index(part)) for part in parts]
    return reduce(lambda first, second: checker.apply(INTERACTION, [first, second], call.span), labels)


def _level_count(checker: Applier, factor: Expr) -> Expr:
    return checker.apply(FUNCTIONS["length"], [checker.sorted_levels(factor)], factor.span)


def _contrasts(checker: Applier, call: Call) -> Expr:
    factor = checker.require_order(only_argument(checker, call))
    if len(factor.dims) != 1:
        raise SpecError("poly_contrasts takes a column", factor.span)
    return checker.apply(CONTRASTS, [checker.factor_codes(factor, call.span), _level_count(checker, factor)], call.span)


def _monotonic(checker: Applier, call: Call) -> Expr:
    factor, shares = map(checker.check, match_arguments(call, (Argument("x"), Argument("shares"))))
    if not checker.factor_levels(checker.require_order(factor)):
        hint = f"list every step, used or not: ordered({factor.span.text}, levels = 0:5)."
        raise SpecError("mo takes a factor whose levels are in order", factor.span, hint)
    if len(shares.dims) != 1:
        raise SpecError("this must be a simplex", shares.span, "give it a prior such as ddirichlet(1).")
    steps = checker.expand("levels - 1", {"levels": _level_count(checker, factor)}, call.span)
    checker.shapes.measure(shares.dims[0], Extent("length", steps))
    totals = checker.expand("steps * cumsum(append_row(0, shares))", {"steps": steps, "shares": shares}, call.span)
    return checker.gather(totals, {0: factor}, call.span)


TERM_FORMS = {
    "interaction": SpecialForm("...", INTERACTION.meaning, _interaction),
    "poly_contrasts": SpecialForm("x", CONTRASTS.meaning, _contrasts),
    "mo": SpecialForm(
        "x, shares", "from 0 at x's first level to the number of steps at its last, by those shares", _monotonic
    ),
}
