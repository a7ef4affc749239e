"""Residuals that depend on earlier ones: `ar()`, `ma()` and `arma()`."""

import numpy as np

from bcm.formulas.defaults import Defaults
from bcm.formulas.draft import Draft, Line, Part, added
from bcm.formulas.parsing import matched, switch, whole_number, word
from bcm.formulas.terms import crossed
from bcm.language.source import SpecError
from bcm.language.syntax import Call

_ORDERS = {"ar": ["p"], "ma": ["q"], "arma": ["p", "q"]}
_MOST_LAGS = 50
"""A chosen limit, which a weekly season fits within."""


def with_memory(call: Call, trend: str, y: str, draft: Draft, part: Part, defaults: Defaults) -> str:
    """The mean given the past. As in brms, the residuals before a series begins are 0."""
    orders = _ORDERS[call.function.name]
    given = matched(call, ["time", "gr", *orders, "cov"])
    if switch(given.get("cov"), False):
        hint = "remove it: the model then differs only in how each series begins."
        raise SpecError("cov = TRUE is not supported", given["cov"].span, hint)
    series = crossed(given["gr"]) if word(given.get("gr"), "NA") != "NA" else []
    where = f", by = {draft.index(series)}" if series else ""
    if word(given.get("time"), "NA") != "NA":
        where += f", order = {draft.written(given['time'])}"
        codes = [draft.frame.category(each).values for each in (*series, given["time"])]
        if np.unique(codes, axis=1).shape[1] < draft.frame.row_count:
            hint = "if there are several series, name them: gr = g, or for two columns gr = g:h."
            raise SpecError("this repeats a time in a series", given["time"].span, hint)
    error, terms = draft.name(part.named("err")), {"ar": list[str](), "ma": list[str]()}
    for order, kind in (("p", "ar"), ("q", "ma")):
        if (count := whole_number(given.get(order), order in orders)) > _MOST_LAGS:
            raise SpecError(f"{order} may be at most {_MOST_LAGS}", given[order].span)
        if count:
            prior = draft.priors.choose(part.slot(kind), defaults.otherwise_flat("dnorm(0, 1)"))
            name = draft.parameter(part.named(kind), prior, call.span, kind, f"vector[{int(count)}]:")
            terms[kind] = [f"{name}[{k}] * lag({error}, {k}, first = 0{where})" for k in range(1, count + 1)]
    if not (terms["ar"] or terms["ma"]):
        raise SpecError("this has no lags", call.span, "remove it.")
    draft.effects.append(Line(f"{error} <- {added([y, trend, *terms['ma']], '-')}", call.span))
    return added([trend, *terms["ar"], *terms["ma"]])
