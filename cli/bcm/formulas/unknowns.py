"""Predictors that are themselves estimated: monotonic ones, `mo()`; noisy ones, `me()`; and imputed ones, `mi()`."""

from typing import NamedTuple

import numpy as np

from bcm.formulas.defaults import Defaults, ScaledDefaults
from bcm.formulas.design import Column
from bcm.formulas.draft import Draft, Line, Part, listed
from bcm.formulas.frame import Variable
from bcm.formulas.notation import FACTOR, code, label, plain
from bcm.formulas.parsing import is_call, matched, needed, word
from bcm.formulas.priors import Slot
from bcm.formulas.terms import UNKNOWNS
from bcm.language.source import Span, SpecError
from bcm.language.syntax import Call, Expression

_ARGUMENTS = {"mo": ["x"], "mi": ["x"], "me": ["x", "sdx", "gr"]}


class _TrueValue(NamedTuple):
    coef: str
    name: str
    mean: str
    sd: str
    span: Span


class Unknowns:
    """Of all the linear models, since a noisy predictor has one true value wherever it is used."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self._calls: dict[str, Call] = {}
        self._measured: dict[str, str] = {}
        self._by_index: dict[str, list[_TrueValue]] = {}
        self._correlation = ""

    def variable(self, node: Expression) -> Variable:
        """For the design, one of these stands for its column of data."""
        if not (isinstance(node, Call) and is_call(node, *UNKNOWNS)):
            return self.draft.frame.variable(node)
        inner = self.draft.frame.variable(needed(self._given(node), "x", node))
        if inner.values.ndim > 1:
            message = f"{node.function.name}() takes one column, and this is a matrix"
            raise SpecError(message, inner.node.span, "give each column a term of its own.")
        stand_in = Variable(node, label(node), np.nan_to_num(inner.values, nan=float(np.nanmean(inner.values))))
        self._calls[stand_in.code] = node
        return stand_in

    def estimated(self, column: Column, part: Part, defaults: Defaults) -> Column:
        """With the estimates in place of the calls."""
        factors, steps = [], 0
        for factor in column.factors:
            if (call := self._calls.get(factor)) is None:
                factors.append(factor)
            elif is_call(call, "mo"):
                factors.append(self._monotonic(call, part, f"{column.name}{(steps := steps + 1)}"))
            else:
                factors.append(self._true_value(call, defaults) if is_call(call, "me") else self._imputed(call))
        return column._replace(factors=tuple(factors))

    def write(self) -> None:
        draft = self.draft
        for index, each in self._by_index.items():
            if len(each) == 1 or not draft.request.has_correlated_errors:
                draft.effects += [Line(f"{x.name}[{index}] ~ dnorm({x.mean}, {x.sd})", x.span) for x in each]
                continue
            coefs, names, means, sds, spans = map(list, zip(*each, strict=True))
            prior = draft.priors.choose(Slot("corme"), self._correlation)
            rho = draft.correlations("Rho_me", prior, spans[0], "corme", coefs)
            text = f"{listed(names)}[{index}] ~ multi_normal({listed(means)}, {rho}, {listed(sds)})"
            draft.effects.append(Line(text, spans[0]))

    def _given(self, call: Call) -> dict[str, Expression]:
        return matched(call, _ARGUMENTS[call.function.name])

    def _monotonic(self, call: Call, part: Part, coef: str) -> str:
        """The coefficient is that of an average step, as in brms."""
        draft, node = self.draft, self._given(call)["x"]
        variable = draft.frame.variable(node)
        if variable.is_ordered:
            count, factor = len(variable.levels) - 1, draft.written(variable.as_factor)
        elif not variable.is_category and not (variable.values % 1).any():
            least, most = int(variable.values.min()), int(variable.values.max())
            count, factor = most - least, f"ordered({code(variable.node)}, levels = {least}:{most})"
        else:
            hint = (
                f'declare its order on a line above: {label(node)} <- ordered({code(node)}, levels = c("low", "high"))'
            )
            raise SpecError("mo() takes an ordered factor or whole numbers", node.span, hint)
        if not count:
            raise SpecError("this is the same in every row", node.span)
        prior = draft.priors.choose(part.slot("simo", coef), "ddirichlet(1)")
        shares = draft.parameter(part.named("simo", coef), prior, call.span, "simo", f"simplex[{count}]:")
        return f"mo({factor}, {shares})"

    def _imputed(self, call: Call) -> str:
        node = self._given(call)["x"]
        for outcome in self.draft.request.outcomes:
            if code(outcome.response) == code(node) and "mi" in outcome.additions:
                return self.draft.column(node, outcome.name)
        hint = f"give it a formula of its own: bf(y ~ {call.span.text}) + bf({node.span.text} | mi() ~ 1)."
        raise SpecError(f"nothing says how to impute {node.span.text}", call.span, hint)

    def _true_value(self, call: Call, defaults: Defaults) -> str:
        draft, given, span = self.draft, self._given(call), call.span
        if (key := code(plain(given["x"]))) in self._measured:
            return self._measured[key]
        values, coef = draft.frame.numbers(given["x"], "a measurement"), "me" + label(given["x"])
        own = ScaledDefaults(float(values.mean()), float(values.std()) or 1)
        prior = draft.priors.choose(Slot("meanme", coef), defaults.otherwise_flat(own.intercept(0)))
        mean = draft.parameter(f"meanme_{coef}", prior, span, "meanme")
        sd = draft.scale(f"sdme_{coef}", Slot("sdme", coef), defaults.otherwise_flat(own.deviation()), span)
        index = draft.column(given["gr"]) if word(given.get("gr")) else "i"
        name, by_level = draft.name(f"Xme_{coef}"), f"[{index}]" * (index != "i")
        error = draft.written(needed(given, "sdx", call), FACTOR)
        line = f"{draft.column(given['x'])}{by_level} ~ dnorm({name}{by_level}, {error})"
        draft.effects.append(Line(line, span, "measured with error"))
        self._by_index.setdefault(index, []).append(_TrueValue(coef, name, mean, sd, span))
        self._measured[key], self._correlation = name + by_level, defaults.correlation
        return self._measured[key]
