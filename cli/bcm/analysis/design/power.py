"""What each run of a simulated study found, and the table of that over the runs."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bcm.analysis.design.layouts import Size
from bcm.analysis.prediction.asked import CONTRAST
from bcm.analysis.result import Result
from bcm.analysis.summaries.intervals import Interval
from bcm.errors import counted
from bcm.language.source import SpecError
from bcm.model.checker.formula import formula
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.graph.expressions import ROWS, Expr, is_call
from bcm.model.graph.model import Model
from bcm.model.graph.notation import written
from bcm.model.queries.terms import ORDERINGS


class Finding(NamedTuple):
    rows: float
    probability: float
    error: float
    covers: float
    width: float


def estimand(model: Model) -> Expr:
    """What the test is about: `b` in `b > 0`, `a - b` in `a > b`, and that of the first where there are several."""
    test = whole = model.definition(model.ref(CONTRAST))
    while is_call(test, "&", "|", "!"):
        test = model.definition(next(each for each in test.operands if not each.is_data))
    equalities = (each for each in model.varying([whole]) if is_call(each, "==", "!="))
    if not is_call(test, *ORDERINGS) or any(equalities):
        raise SpecError("a test is an inequality", whole.span, "write one such as 'b > 0', or 'abs(b) > 0.1'.")
    if whole.dims:
        raise SpecError(f"this is a test for each {whole.dims[0]}", whole.span, "test one element, or their mean(...).")
    sides = [each for each in test.operands if not each.is_data]
    return formula("a - b", a=sides[0], b=sides[1]) if sides[1:] else sides[0]


def finding(evaluate: Evaluator, truth: Evaluator, interval: Interval) -> Finding:
    bound, model = evaluate.bound, evaluate.bound.model
    mean, _, lower, upper = interval.summarise(evaluate(estimand(model))[None])[0]
    [true] = truth(estimand(truth.bound.model))
    probability = evaluate(model.ref(CONTRAST)).mean()
    return Finding(*map(float, (bound.size(ROWS), probability, mean - true, lower <= true <= upper, upper - lower)))


def power_table(
    model: Model, sizes: Sequence[Size], findings: Sequence[Sequence[Finding]], threshold: float, interval: Interval
) -> Result:
    rows = []
    for runs in findings:
        count, probability, error, covers, width = np.transpose(runs)
        power = np.mean(probability > threshold)
        # A share of 0 or 1 is as uncertain as if one run had differed.
        spread = math.sqrt(max(power * (1 - power), 1 / len(runs)) / len(runs))
        rows.append([round(count.mean()), power, spread, error.mean(), covers.mean(), width.mean()])
    columns = dict(zip(("rows", "power", "power_se", "bias", "coverage", "width"), np.transpose(rows), strict=True))
    columns["rows"] = columns["rows"].astype(int)
    groups = {f"{name}_levels": name for name in sizes[0].levels}
    levels = {column: np.array([size.levels[name] for size in sizes]) for column, name in groups.items()}
    labels = {column: f"levels of {name}" for column, name in groups.items()}
    columns |= levels | {"runs": np.array(list(map(len, findings)))}
    test, target = written(model.definition(model.ref(CONTRAST))), written(estimand(model))
    caption = (
        f"power is the share of {counted(max(map(len, findings)), 'simulated data set')} in which "
        f"P({test}) > {threshold:g}, with its standard error. bias is the mean error of the estimate of {target}, "
        f"and coverage and width are those of its {interval} interval."
    )
    readable = {name: [f"{x:.3f}" for x in columns[name]] for name in ("power", "power_se", "coverage")}
    key = {"test": test, "threshold": f"{threshold:g}", "interval": str(interval)}
    return Result(model.title, columns, caption, key, inputs=("rows", *levels), readable=readable, labels=labels)
