"""Reading the calls of `lm`, `glm`, lme4, glmmTMB and ordinal, as the brms model of the same likelihood."""

from bcm.formulas.brms_calls import note_unused, sides
from bcm.formulas.families import KINDS, Family, Mixture, family_called, read_family
from bcm.formulas.parsing import called, is_call, matched, needed, operands, unquoted, word
from bcm.formulas.request import Outcome, Request
from bcm.language.source import SpecError
from bcm.language.syntax import Call, Expression, Name, Number

_ARGUMENTS = {
    "lm": ["formula", "data", "subset", "weights"],
    "glm": ["formula", "family", "data", "weights", "subset"],
    "glm.nb": ["formula", "data", "weights", "subset"],
    "lmer": ["formula", "data", "REML"],
    "glmer": ["formula", "data", "family"],
    "glmer.nb": ["formula", "data"],
    "glmmTMB": ["formula", "data", "family", "ziformula", "dispformula"],
    "clm": ["formula"],
    "clmm": ["formula", "data", "weights"],
}
_FAMILIES = {"glm.nb": "negbinomial", "glmer.nb": "negbinomial", "clm": "cumulative", "clmm": "cumulative"}
_BESIDE_THE_MODEL = ("REML", "control", "nAGQ", "start", "verbose", "Hess", "model", "x", "y")
_DISPERSIONS = ("sigma", "shape", "phi")


def read_classical(call: Call) -> Request:
    fitter = call.function.name
    shared = ["data", "subset", "weights", "offset", "na.action", *_BESIDE_THE_MODEL]
    given = matched(call, _ARGUMENTS[fitter], shared + ["link", "threshold"] * (fitter in _FAMILIES))
    if word(given.get("na.action"), "na.omit") not in ("na.omit", "na.exclude"):
        raise SpecError("this na.action is not supported", given["na.action"].span, "incomplete rows are dropped.")
    formula = unquoted(needed(given, "formula", call))
    outcome = Outcome(*sides(formula), {})
    if offset := given.get("offset"):
        outcome.right = called("+", outcome.right, called("offset", offset))
    family = _family(call, given)
    if "{trials}" in family.kind.density:
        family = _read_trials(outcome, family, given)
    if weights := given.get("weights"):
        _read_weights(outcome, family, weights, fitter)
    outcome.mixture = Mixture([_with_formulas(outcome, family, given)], False)
    request = Request(" ".join(formula.span.text.split()), [outcome], fitter)
    request.data, request.subset = given.get("data"), given.get("subset")
    note_unused(request, [name for name in given if name in _BESIDE_THE_MODEL])
    return request


def _family(call: Call, given: dict[str, Expression]) -> Family:
    if family := given.get("family"):
        return read_family(Name("Gamma", family.span) if word(family) == "Gamma" else family)
    name = Name(_FAMILIES.get(call.function.name, "gaussian"), call.function.span)
    own = tuple(passed for passed in call.arguments if word(passed.keyword) in ("link", "threshold"))
    return read_family(Call(name, own, name.span))


def _read_trials(outcome: Outcome, family: Family, given: dict[str, Expression]) -> Family:
    """R's binomial outcome is successes beside failures, a share with `weights` for its trials, or yes or no."""
    response = outcome.response
    if is_call(response, "cbind") and len(operands(response)) == 2:
        outcome.response, failures = operands(response)
        is_rest = is_call(failures, "-") and operands(failures)[1].span.text == outcome.response.span.text
        trials = operands(failures)[0] if is_rest else called("+", outcome.response, failures)
    elif "weights" in given:
        trials = given.pop("weights")
        is_quotient = is_call(response, "/") and operands(response)[1].span.text == trials.span.text
        # Rounding undoes a share's last digits, and leaves a count that is not whole to be refused.
        product = called("round", called("*", trials, response), Number(2.0, response.span))
        outcome.response = operands(response)[0] if is_quotient else product
    else:
        return family_called("bernoulli", family.span, family.links["mu"])
    outcome.additions["trials"] = called("trials", trials)
    return family


def _read_weights(outcome: Outcome, family: Family, weights: Expression, fitter: str) -> None:
    """glmmTMB multiplies the log likelihood by them, whatever the family."""
    if family.name == "gaussian" and fitter != "glmmTMB":
        outcome.precision = weights
    elif family.kind.is_count or family.is_ordinal or fitter == "glmmTMB":
        outcome.additions["weights"] = called("weights", weights)
    else:
        hint = "to count a row several times, write a bare formula: y | weights(w) ~ x."
        raise SpecError(f"weights are not supported with the family '{family.name}'", weights.span, hint)


def _with_formulas(outcome: Outcome, family: Family, given: dict[str, Expression]) -> Family:
    """Those of glmmTMB, for zeros and for dispersion."""
    for argument, unset in (("ziformula", "0"), ("dispformula", "1")):
        if (formula := given.get(argument)) is None:
            continue
        if not is_call(formula, "~") or len(operands(formula)) > 1:
            raise SpecError("this must be a formula with one side", formula.span, "write one such as ~ x.")
        if (right := operands(formula)[0]).span.text == unset:
            continue
        if argument == "ziformula" and (inflated := f"zero_inflated_{family.name}") in KINDS:
            family = family_called(inflated, family.span, family.links["mu"])
        wanted = ("zi",) if argument == "ziformula" else _DISPERSIONS
        if (name := next((name for name in wanted if name in family.links), None)) is None:
            raise SpecError(f"{argument} is not supported with the family '{family.name}'", formula.span)
        outcome.formulas[name] = Name(name, formula.span), _no_offsets(outcome.right) if word(right) == "." else right
    return family


def _no_offsets(right: Expression) -> Expression:
    """What a dot stands for in glmmTMB's formula for zeros."""
    if not (isinstance(right, Call) and is_call(right, "+", "-")):
        return Number(1.0, right.span) if is_call(right, "offset") else right
    first, second = operands(right)
    if is_call(right, "+") and is_call(second, "offset"):
        return _no_offsets(first)
    return called(right.function.name, _no_offsets(first), second)
