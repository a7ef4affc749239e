"""Bayes factors as a table, for one set of constants or along a range of one."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from bcm.analysis.bayes_factor.hypotheses import BayesFactor, weigh
from bcm.analysis.prediction.scenario import Values
from bcm.analysis.prediction.values import parse_values
from bcm.analysis.result import Result
from bcm.errors import InputError
from bcm.inference.evidence import Refit
from bcm.inference.methods import run_method
from bcm.inference.posterior import Fit
from bcm.model.binding.levels import labels_of, number_in
from bcm.model.checker.roles import assign_roles
from bcm.model.problem import prepare
from bcm.progress import progress_bar

MOST_VALUES = 1000
"""A chosen budget: each takes a fit."""
_LARGEST_FLOAT = 1e308


def bayes_factor(
    fits: list[tuple[str, Fit]],
    null: Sequence[str] = (),
    restrict: Sequence[str] = (),
    vary: Mapping[str, Values] | None = None,
    refit: Refit = run_method,
) -> Result:
    """`fits` holds one or two fits with their names. `vary` gives a row for each value of one constant."""
    if not vary:
        factor = weigh(fits, null, restrict, refit)
        return replace(_table([factor], verdict(factor)), doubts=factor.doubts)
    (name, given), *others = vary.items()
    values = parse_values(name, given)
    if others or len(values) > MOST_VALUES:
        raise InputError(f"--vary takes one constant, and up to {MOST_VALUES:,} values of it")
    texts, factors = labels_of(values), []
    with progress_bar(f"Varying {name}") as progress:
        for text in texts:
            factors.append(weigh(_with_constant(fits, name, text), null, restrict, refit))
            progress(len(factors) / len(texts))
    numbers = [number_in(text) for text in texts]
    table = _table(factors, "bf10 is how many times more probable the data are under H1 than under H0.")
    column = name + "_value" * (name in table.all_columns())
    return replace(
        table,
        columns={column: np.array(texts if None in numbers else numbers)} | table.columns,
        doubts=tuple(f"at {name}={text}, {d}" for text, each in zip(texts, factors, strict=True) for d in each.doubts),
        inputs=(column,),
    )


def _with_constant(fits: list[tuple[str, Fit]], name: str, text: str) -> list[tuple[str, Fit]]:
    """Fits without draws. Of two models, one may lack the constant, as a null lacks the width of an effect."""
    having = [fit for _, fit in fits if name in assign_roles(fit.problem.spec, {}).assigned] or [fits[0][1]]

    def changed(fit: Fit) -> Fit:
        constants = {**fit.problem.constants, name: text}
        return Fit(prepare(fit.problem.spec, fit.bound.table, constants), fit.settings, {})

    return [(label, changed(fit) if any(fit is each for each in having) else fit) for label, fit in fits]


def _table(factors: list[BayesFactor], reading: str) -> Result:
    logs, errors = np.array([each.log for each in factors]), np.array([each.error for each in factors])
    with np.errstate(over="ignore"):
        bf10, bf01 = np.minimum(np.exp([logs, -logs]), _LARGEST_FLOAT)
    columns = {"bf10": bf10, "bf01": bf01, "log_bf10": logs, "log_error": errors}
    columns["method"] = np.array([each.method for each in factors])
    columns["log_evidence1"] = np.array([each.one.evidence.log for each in factors])
    columns["log_evidence0"] = np.array([each.zero.evidence.log for each in factors])
    readable = {name: [f"{x:.3f}" for x in columns[name]] for name in columns if name.startswith("log_")}
    readable["log_error"] = [f"{error:.2g}" for error in errors]
    readable |= {"bf10": [*map(ratio_text, logs)], "bf01": [*map(ratio_text, -logs)]}
    key = {"h1": factors[0].one.words, "h0": factors[0].zero.words}
    caption = f"H1: {key['h1']}. H0: {key['h0']}. {reading} log_error is the Monte Carlo standard error of log_bf10."
    if max(bf10.max(), bf01.max()) == _LARGEST_FLOAT:
        caption += f" As a number in a file or a frame, a ratio stops at {_LARGEST_FLOAT:g}; log_bf10 does not."
    return Result("Bayes factor", columns, caption, key, readable=readable)


def verdict(factor: BayesFactor) -> str:
    better, worse = ("H1", "H0") if factor.log >= 0 else ("H0", "H1")
    return f"The data are {ratio_text(abs(factor.log))} times as probable under {better} as under {worse}."


def ratio_text(log: float) -> str:
    """exp(log) to three digits, also where no float can hold it."""
    if not math.isfinite(log) or -9 < log < 13:
        return f"{math.exp(log):#.3g}".removesuffix(".") if log < math.log(999.5) else f"{math.exp(log):.0f}"
    exponent, rest = divmod(log / math.log(10), 1)
    digits, _, carried = f"{10**rest:.2e}".partition("e")
    return f"{digits}e{int(exponent) + int(carried):+03d}"
