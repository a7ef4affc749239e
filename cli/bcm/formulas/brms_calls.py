"""Reading `brm(...)`, and a bare formula, which has the same notation."""

from collections.abc import Mapping, Sequence
from typing import Any

from bcm.errors import did_you_mean, listing
from bcm.formulas.families import Mixture, family_called, read_families
from bcm.formulas.parsing import (
    is_call,
    joined_by,
    matched,
    needed,
    operands,
    parse_arguments,
    parse_formula,
    switch,
    unnamed_and_named,
    unquoted,
    whole_number,
    word,
)
from bcm.formulas.priors import PRIOR_CALLS
from bcm.formulas.request import Outcome, Request
from bcm.language.source import Source, Span, SpecError
from bcm.language.syntax import Call, Expression, Name, Number

_ADDITIONS = ("trials", "se", "weights", "cens", "trunc", "mi", "rate")
_HONOURED = ("data2", "seed", "chains", "iter", "warmup", "thin", "sample_prior", "algorithm")
_BESIDE_THE_MODEL = (
    *("cores", "threads", "control", "init", "inits", "backend", "future", "opencl", "normalize", "stan_model_args"),
    *("file", "file_refit", "file_compress", "save_pars", "save_all_pars", "save_model", "silent", "refresh"),
)


def read_bare(source: Source, family: str | None, priors: Sequence[str]) -> Request:
    """The family and the priors are the text of options."""
    formula = parse_formula(Span(source, 0, len(source.text)))
    named = None if family is None else parse_formula(Span(Source("--family", family), 0, len(family)))
    request = read_model(formula, named)
    request.is_family_assumed = family is None and is_call(formula, "~")
    for text in priors:
        call = parse_arguments("prior", Source("--prior", text))
        is_whole = len(call.arguments) == 1 and is_call(operands(call)[0], *PRIOR_CALLS, "c", "+")
        request.priors.append(operands(call)[0] if is_whole else call)
    return request


def read_brm(call: Call) -> Request:
    given = matched(call, ["formula", "data", "family", "prior"], _HONOURED + _BESIDE_THE_MODEL)
    request = read_model(needed(given, "formula", call), given.get("family"))
    request.fitter, request.data = "brm", given.get("data")
    request.priors = [given["prior"]] if "prior" in given else []
    if word(given.get("sample_prior")) == "only":
        hint = "remove it, and give --prior to precis, link, sim or plot."
        raise SpecError('sample_prior = "only" is not supported', given["sample_prior"].span, hint)
    if word(given.get("algorithm"), "sampling") != "sampling":
        hint = "remove it. For a fast approximation, give --method laplace."
        raise SpecError(f"the algorithm '{word(given['algorithm'])}' is not supported", given["algorithm"].span, hint)
    if matrices := given.get("data2"):
        request.matrices = {key.name: x for key, x in (matrices.arguments if isinstance(matrices, Call) else ()) if key}
    request.settings = _settings(given)
    if "iter" in given or "warmup" in given:
        request.notes.append(
            f"each chain keeps {request.settings['draws']:,} draws, after a warm-up of bcm's own length"
        )
    note_unused(request, [name for name in given if name in (*_BESIDE_THE_MODEL, "sample_prior", "thin")])
    return request


def note_unused(request: Request, arguments: Sequence[str]) -> None:
    if arguments:
        names = listing([f"'{name}'" for name in arguments], most=len(arguments))
        request.notes.append(f"{names} of {request.fitter}() not used: bcm's own options say how a model is fitted")


def _settings(given: Mapping[str, Expression]) -> dict[str, Any]:
    named = [name for name in ("seed", "chains") if word(given.get(name), "NA") != "NA"]
    settings = {name: whole_number(given[name], 0, least=name == "chains") for name in named}
    if "iter" in given or "warmup" in given:
        total = whole_number(given.get("iter"), 2000, least=2)
        settings["draws"] = total - whole_number(given.get("warmup"), total // 2)
        if settings["draws"] < 1:
            raise SpecError("this leaves no draws", given["warmup"].span, "iter counts the warm-up too.")
    return settings


def read_model(node: Expression, family: Expression | None) -> Request:
    request = Request(" ".join(node.span.text.split()), [])
    request.outcomes = _joined(request, unquoted(node), [])
    if not request.outcomes:
        raise SpecError("this is not a formula", node.span, "write one such as y ~ x.")
    count = len(request.outcomes)
    families = operands(family) if family and is_call(family, "list") else [family] * count
    if family and len(families) != count:
        raise SpecError(f"this needs a family for each of the {count} outcomes", family.span)
    for outcome, own in zip(request.outcomes, families, strict=True):
        default = Mixture([family_called("gaussian", outcome.response.span)], False)
        outcome.mixture = outcome.mixture or (read_families(own) if own else default)
        if "mu" in outcome.formulas:
            _move_mean(outcome)
        if [each.name for each in request.outcomes].count(outcome.name) > 1:
            raise SpecError(f"two outcomes would be called '{outcome.name}'", outcome.response.span)
    return request


def _move_mean(outcome: Outcome) -> None:
    """`bf(y ~ 1, mu ~ x)` is `y ~ x`."""
    name, right = outcome.formulas.pop("mu")
    if word(outcome.right) != "1":
        raise SpecError("the mean has two formulas", name.span, f"write {outcome.response.span.text} ~ 1 beside this.")
    outcome.right = right


def _joined(request: Request, part: Expression, before: list[Outcome]) -> list[Outcome]:
    """The outcomes of `before + part`. As in brms, a family that is added goes to all those before it."""
    if is_call(part, "+"):
        left, right = operands(part)
        return before + _joined(request, right, _joined(request, left, []))
    if is_call(part, "~"):
        return before + _outcomes(part)
    if isinstance(part, Call) and is_call(part, "bf", "brmsformula") and part.arguments:
        first = next((x for x in part.arguments if word(x.keyword) == "formula"), part.arguments[0])
        for outcome in (own := _joined(request, unquoted(first.value), [])):
            _add_formulas(outcome, part._replace(arguments=tuple(x for x in part.arguments if x is not first)))
        return before + own
    if isinstance(part, Call) and is_call(part, "mvbf", "mvbrmsformula"):
        formulas, given = unnamed_and_named(part, ["rescor"])
        request.has_residual_correlation = switch(given["rescor"], True) if given else None
        return before + [outcome for each in formulas for outcome in _joined(request, each, [])]
    _modify(request, part, before)
    return before


def _modify(request: Request, part: Expression, outcomes: list[Outcome]) -> None:
    if not outcomes:
        raise SpecError("this is not a formula", part.span, "write one such as y ~ x.")
    if is_call(part, "set_rescor"):
        request.has_residual_correlation = switch(matched(part, ["rescor"]).get("rescor"), True)
    elif is_call(part, "set_mecor"):
        request.has_correlated_errors = switch(matched(part, ["mecor"]).get("mecor"), True)
    elif isinstance(part, Call) and is_call(part, "lf", "nlf"):
        if len(outcomes) > 1:
            raise SpecError("which outcome this is for is not known", part.span, "put it inside that one's bf().")
        _add_formulas(outcomes[0], part)
    else:
        for outcome in outcomes:
            outcome.mixture = read_families(part)


def _outcomes(formula: Expression) -> list[Outcome]:
    left, right = sides(formula)
    response, *after_bar = operands(left) if is_call(left, "|") else [left]
    additions = {}
    for each in joined_by(after_bar[0], "+") if after_bar else ():
        name = each.function.name.removeprefix("resp_") if isinstance(each, Call) else word(each)
        if not isinstance(each, Call) or name not in _ADDITIONS:
            hint = did_you_mean(name, [f"{known}()" for known in _ADDITIONS], "terms that may follow an outcome")
            raise SpecError(f"'{name}' is not supported after an outcome", each.span, hint)
        if name in additions:
            raise SpecError(f"{name}() is given twice", each.span, "remove one of them.")
        additions[name] = each
    responses = operands(response) if is_call(response, "mvbind") else [response]
    return [Outcome(each, right, dict(additions)) for each in responses]


def sides(formula: Expression) -> tuple[Expression, Expression]:
    if not is_call(formula, "~") or len(operands(formula)) < 2:
        raise SpecError("this is not a formula with two sides", formula.span, "write one such as y ~ x.")
    left, right = operands(formula)
    return left, right


def _add_formulas(outcome: Outcome, call: Call) -> None:
    for keyword, value in call.arguments:
        if is_call(value, "~") and word(keyword) != "autocor":
            _add_formula(outcome, value, is_call(call, "nlf"))
        elif isinstance(value, Call) and is_call(value, "lf", "nlf"):
            _add_formulas(outcome, value)
        elif word(keyword) == "nl" and is_call(call, "bf", "brmsformula"):
            outcome.nonlinear |= {"mu"} if switch(value, False) else set()
        elif word(keyword) == "center" and is_call(call, "bf", "brmsformula"):
            outcome.is_centred = switch(value, True)
        elif word(keyword) == "family":
            outcome.mixture = read_families(value)
        elif keyword and (isinstance(value, Number) or is_call(value, "negate", "/")):
            outcome.formulas[keyword.name] = keyword, value
            outcome.fixed.add(keyword.name)
        else:
            what = f"the argument '{keyword.name}'" if keyword else "this argument"
            raise SpecError(f"{what} of {call.function.name}() is not supported", (keyword or value).span)


def _add_formula(outcome: Outcome, formula: Expression, is_nonlinear: bool) -> None:
    left, right = sides(formula)
    for name in joined_by(left, "+"):
        if not isinstance(name, Name):
            raise SpecError("this must be the name of a parameter", name.span, "another outcome has its own bf().")
        if name.name in outcome.formulas:
            raise SpecError(f"'{name.name}' has two formulas", name.span, "remove one of them.")
        outcome.formulas[name.name] = name, right
        outcome.nonlinear |= {name.name} if is_nonlinear else set()
