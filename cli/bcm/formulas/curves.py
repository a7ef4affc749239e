"""Terms that learn their own shape: the smooths `s()` and `t2()`, and `gp()`."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from bcm.formulas.defaults import Defaults
from bcm.formulas.design import Column
from bcm.formulas.draft import Draft, Line, Part, added
from bcm.formulas.notation import code, label, plain, renamed
from bcm.formulas.parsing import called, switch, unnamed_and_named, word
from bcm.language.expressions import parse_expression
from bcm.language.source import Source, SpecError
from bcm.language.syntax import Call, Expression, Name
from bcm.numerics.arrays import Array

_KERNELS = {
    "exp_quad": ("GPL2", "1 / (2 * {0}^2)"),
    "exponential": ("GPL1", "1 / {0}"),
    "matern32": ("matern32", "{0}"),
    "matern52": ("matern52", "{0}"),
}
"""The spec's name for each, and its last argument in terms of the length scale."""
_NUGGET = "1e-9"
_TAIL = 0.01
"""What brms's prior on a length scale leaves below the least distance, and above the greatest."""

Slopes = Callable[[list[Column]], list[str]]
"""Gives each column a coefficient, and returns their names."""


def _arguments(call: Call, by_name: list[str]) -> tuple[list[Expression], dict[str, Expression]]:
    """The covariates, and the rest."""
    covariates, given = unnamed_and_named(call, by_name)
    if not covariates:
        raise SpecError("this needs a column", call.span, f"write {call.function.name}(x).")
    return list(map(plain, covariates)), given


class _Copy(NamedTuple):
    """The curve of one level of `by`, or the only one."""

    suffix: str = ""
    factor: str = ""
    values: Array = np.ones(())
    """Of that factor."""


def _copies(by: Expression | None, draft: Draft) -> list[_Copy]:
    if by is None:
        return [_Copy()]
    if not (each := draft.frame.variable(by)).is_category:
        return [_Copy(each.label, each.code, each.values)]
    pairs = enumerate(zip(each.levels, draft.tests(each), strict=True))
    return [_Copy(each.label + renamed(level), f"({test})", each.values == j) for j, (level, test) in pairs]


def smooths(calls: list[Call], draft: Draft, part: Part, defaults: Defaults, slopes: Slopes) -> Iterator[str]:
    seen: list[tuple[set[str], str]] = []
    for call in calls:
        covariates, given = _arguments(call, ["k", "bs", "by"])
        if word(given.get("bs")) in ("re", "fs", "sz"):
            hint = "write (1 | g) for a group's effects, and s(x, by = g) for a curve for each level."
            raise SpecError(f"the basis '{word(given['bs'])}' is not supported", given["bs"].span, hint)
        names, by = set(map(code, covariates)), word(given.get("by"))
        if any(names & earlier and by == its_by for earlier, its_by in seen):  # mgcv would drop columns of one
            raise SpecError("smooths that share a column are not supported", call.span, "t2() holds each margin.")
        seen.append((names, by))
        yield from _smooth(call, draft, part, defaults, slopes)


def _smooth(call: Call, draft: Draft, part: Part, defaults: Defaults, slopes: Slopes) -> Iterator[str]:
    covariates, given = _arguments(call, ["k", "bs", "by"])
    function, by = call.function.name, given.pop("by", None)
    stem = function + "".join(map(label, covariates))
    copies, scaling = _copies(by, draft), {}
    if by:  # as in mgcv, the first level of an ordered factor has none
        copies = copies[draft.frame.variable(by).is_ordered :]
        given |= {} if draft.frame.variable(by).is_category else {"centred": Name("FALSE", by.span)}
        scaling = {"scaled_by": parse_expression(Source(by.span.source.name, copies[0].factor))} if copies else {}

    def basis(number: int) -> Call:
        return called(f"{function}_basis", *covariates, **given, **({} if number else scaling), part=number)

    penalties = range(1, 2 ** len(covariates) if function == "t2" else 2)
    is_cyclic = word(given.get("bs")) == "cc" and "centred" not in given
    straight = [] if is_cyclic else list(np.atleast_2d(draft.frame.variable(basis(0)).values.T))
    for suffix, factor, by_row in copies:
        matrix = draft.column(basis(0), part.named("Xs", stem)) if straight else ""
        columns = [
            Column(f"{stem}{':' * bool(suffix)}{suffix}_{j}", (f"{matrix}[, {j}]",), values * by_row, call.span)
            for j, values in enumerate(straight, start=1)
        ]
        terms = [column.times(slope) for column, slope in zip(columns, slopes(columns), strict=True)]
        for j in penalties:
            slot, name = part.slot("sds", label(call)), f"{stem}{suffix}_{j}"
            sd = draft.scale(part.named("sds", name), slot, defaults.wiggle(), call.span)
            weights = draft.name(part.named("s", name))
            draft.effects.append(Line(f"{weights} ~ dnorm(0, {sd})", call.span, f"how {call.span.text} bends"))
            terms.append(f"{draft.column(basis(j), part.named('Zs', f'{stem}_{j}'))} %*% {weights}")
        yield f"{factor} * ({added(terms)})" if factor else added(terms)


def gaussian_process(call: Call, draft: Draft, part: Part, defaults: Defaults) -> Iterator[str]:
    covariates, given = _arguments(call, ["k", "c", "cov", "scale", "gr", "iso", "by"])
    if (kernel := word(given.get("cov"), "exp_quad")) not in _KERNELS:
        raise SpecError(f"the kernel '{kernel}' is not supported", given["cov"].span, f"use {', '.join(_KERNELS)}.")
    if len(covariates) > 1 and not switch(given.get("iso"), True):
        raise SpecError("iso = FALSE is not supported", given["iso"].span, "scale the columns alike, and remove it.")
    points, span = np.array([draft.frame.numbers(x, "a place") for x in covariates]).T, call.span
    for covariate, spread in zip(covariates, np.ptp(points, axis=0), strict=True):
        if not spread:
            raise SpecError("this is the same in every row", covariate.span, "remove it.")
    for suffix, factor, by in _copies(given.get("by"), draft):
        least, greatest = _distances(points[by] if by.dtype == bool else points, call)
        unit = greatest if switch(given.get("scale"), True) else 1
        stem = "gp" + "".join(map(label, covariates)) + suffix
        sd = draft.scale(part.named("sdgp", stem), part.slot("sdgp", stem), defaults.deviation(), span)
        default = _length_prior(max(least, _TAIL * greatest) / unit, greatest / unit)
        length = draft.scale(part.named("lscale", stem), part.slot("lscale", stem), default, span)
        places = ", ".join(draft.operand(x, "a place") + f" / {unit:.15g}" * (unit != 1) for x in covariates)
        name, last = _KERNELS[kernel]
        term = values = draft.name(part.named("f", stem))
        sizes = f"{sd}^2, {last.format(length)}"
        if word(given.get("k"), "NA") == "NA":
            line = f"{values}[i] ~ multi_normal(0, cov_{name}(distance({places}), {sizes}, {_NUGGET}))"
        else:
            settings = f"k = {code(given['k'])}, c = {code(given['c']) if 'c' in given else 1.25}"
            basis = draft.define(f"B_{stem}", f"hsgp_basis({places}, {settings})", span)
            line, term = f"{values} ~ dnorm(0, basis_sd_{name}({basis}, {sizes}))", f"{basis} %*% {values}"
        draft.effects.append(Line(line, span))
        yield f"{factor} * ({term})" if factor else term


def _distances(points: Array, call: Call) -> tuple[float, float]:
    """The least and the greatest between two that differ."""
    from scipy.spatial import KDTree, distance

    if len(points := np.unique(points, axis=0)) < 2:
        raise SpecError("a level of this has only one place", call.span, "filter it out.")
    ends = points[[0, -1]] if points.shape[1] == 1 else points
    greatest = max(distance.cdist(block, ends).max() for block in np.array_split(ends, len(ends) // 100 + 1))
    return float(KDTree(points).query(points, k=2)[0][:, 1].min()), float(greatest)


def _length_prior(least: float, greatest: float) -> str:
    """The inverse gamma with those quantiles. Their ratio depends on the shape alone."""
    from scipy.optimize import brentq
    from scipy.special import gammaincinv

    def excess(shape: float) -> float:
        return float(np.log(gammaincinv(shape, 1 - _TAIL) / gammaincinv(shape, _TAIL) * least / greatest))

    if least == greatest:
        return "dnorm(0, 0.5)"
    shape = brentq(excess, 0.1, 1e30, maxiter=1000)
    return f"dinvgamma({round(shape, 6):.15g}, {least * gammaincinv(shape, 1 - _TAIL):.7g})"
