"""`contrast` on named draws that have no graph. Those that the expression names become a spec's parameters."""

import re

import numpy as np

from bcm.analysis.prediction.asked import CONTRAST, is_ratio
from bcm.analysis.result import Result, result_of
from bcm.analysis.summaries.intervals import Interval
from bcm.analysis.summaries.precis import chosen_elements
from bcm.errors import did_you_mean
from bcm.inference.posterior import Posterior
from bcm.language import syntax
from bcm.language.expressions import parse_expression
from bcm.language.parser import parse
from bcm.language.source import Source, SpecError
from bcm.model.checker.roles import BUILT_IN
from bcm.model.evaluation.elements import element_names
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.problem import prepare
from bcm.tables.table import NO_TABLE

_DEEP_ELEMENT = re.compile(r"\w+\[\s*\d+(\s*,\s*\d+){2,}\s*\]")
"""A spec has two dimensions at most, so an element of more is a name of its own."""


def contrast_of_draws(fit: Posterior, expression: str, interval: Interval, per_draw: bool) -> Result:
    value = parse_expression(Source("contrast", _DEEP_ELEMENT.sub(lambda e: f"`{e[0].replace(' ', '')}`", expression)))
    draws = {}
    for name, span in syntax.names_in(value):
        if "[" in name:
            draws[name] = chosen_elements(fit, [name])[1][0]
        elif name in fit.draws:
            draws[name] = fit.draws[name]
            if draws[name].ndim > 3:
                raise SpecError(f"'{name}' has more than two dimensions", span, "name one element at a time.")
        elif name not in BUILT_IN:
            raise SpecError(f"the fit has no '{name}'", span, did_you_mean(name, fit.quantities, "quantities"))
    if not draws:
        raise SpecError("this holds no parameter", value.span)
    kinds = ("", "vector[{}]:", "matrix[{}, {}]:")
    lines = [f"{kinds[x.ndim - 1].format(*x.shape)}`{name}` ~ dnorm(0, 1)" for name, x in draws.items()]
    spec, asked = parse(Source("the draws", "\n".join(lines))), syntax.Name(CONTRAST, value.span)
    line = syntax.Assignment(asked, value, value.span, block=asked, is_asked=True)
    bound = prepare(spec._replace(statements=(*spec.statements, line)), NO_TABLE, {}, prior_only=True).bound
    result, label = bound.model.ref(CONTRAST), expression.strip()
    is_compound = isinstance(value, syntax.Call) and not value.function.name[0].isalpha()
    names = np.array(element_names(bound, f"({label})" if is_compound and result.dims else label, result.dims))
    values = Evaluator(bound, draws)(result).reshape(len(names), -1)
    if per_draw:
        numbers = np.tile(np.arange(1, fit.draw_count + 1), len(names))
        columns = {"quantity": np.repeat(names, fit.draw_count), "draw": numbers, "value": values.ravel()}
        return result_of(fit, columns, "One draw in each row.", {})
    columns = {"quantity": names, **dict(zip(interval.columns, interval.figures(values).T, strict=True))}
    if not is_ratio(bound.model, result):
        columns["p_positive"] = np.mean(values > 0, axis=1)
    if fit.draw_count == 1:
        return result_of(fit, columns, "From a single point, so with no spread.", {"interval": "none"})
    return result_of(fit, columns, interval.caption, {"interval": str(interval)})
