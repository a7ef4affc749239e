"""Predictions of several models as one: each draw is taken from one of them, by weight."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bcm.analysis.prediction.grid import Grid, node_named
from bcm.analysis.prediction.predict import Prediction
from bcm.analysis.prediction.quantities import Quantity
from bcm.analysis.prediction.scenario import Scenario, Values
from bcm.analysis.result import Result
from bcm.errors import InputError, listing
from bcm.inference.posterior import Fit, generator
from bcm.model.graph.nodes import Column
from bcm.numerics.arrays import Array
from bcm.numerics.weights import resampled

Predict = Callable[[Fit, Scenario], Prediction]


def aligned(fits: Mapping[str, Fit], predict: Predict, where: Scenario) -> dict[str, Prediction]:
    """Each model's prediction of the quantities that all have, at the same rows."""
    parts = {name: _at_own_predictors(name, predict, fit, where) for name, fit in fits.items()}
    _keep_common_quantities(parts)
    first, *others = parts.values()
    for name in where.at:
        if not any(name in part.where.at for part in parts.values()):
            node_named(first.fit.bound, first.predictors, name)  # refuses it
    if first.at_fitted_rows or where.newdata is not None:
        if any(part.grid.size != first.grid.size for part in others):
            raise InputError("these models were fitted to different rows", "choose rows with --at or --newdata.")
        return parts
    for pair in itertools.permutations(parts, 2):
        _require_same_meanings(*pair, parts)
    _cross_grids(list(parts.values()))
    return parts


class Mixture(Prediction):
    def __init__(self, parts: Mapping[str, Prediction], comparison: Result) -> None:
        """The weights are those of the comparison."""
        by_name = dict(zip(comparison.columns["model"].tolist(), comparison.columns["weight"].tolist(), strict=True))
        weights = np.array([by_name[name] for name in parts])
        if not np.isfinite(weights).all():
            raise InputError("these models could not be scored, so they have no weights", "see 'bcm compare'.")
        self.parts = list(parts.values())
        first = self.parts[0]
        vars(self).update(vars(first))
        count = min(part.fit.draw_count for part in self.parts)
        evenly = resampled(weights, count, 0.5)
        self.source = generator(first.fit.settings.seed, "mixture").permutation(evenly)
        """The model that each draw comes from."""
        self.fit = replace(
            first.fit,
            problem=first.fit.problem._replace(
                bound=first.fit.bound.with_model(
                    replace(first.fit.problem.model, title="Average of " + listing(list(parts)))
                )
            ),
            draws={name: values[..., :count] for name, values in first.fit.draws.items()},
            cautions=(
                *(f"{name}: {text}" for name, part in parts.items() for text in part.fit.cautions),
                *comparison.cautions,
            ),
            doubts=comparison.doubts,
        )
        shares = ", ".join(f"{name} {weight:.2f}" for name, weight in zip(parts, weights, strict=True))
        how = f"{comparison.key['weighting']} weights from {comparison.key['criterion'].removesuffix(' deviance')}"
        held = list(dict.fromkeys(part.fit.bound.model.shown(name) for part in self.parts for name in part.grid.held))
        self.caption = f"A mixture of draws, by {how}: {shares}. "
        self.caption += f"Held at the mean: {listing(held, most=20)}. " * bool(held)
        self.caption += "Averaged over the fitted rows. " * self.where.average

    @property
    def inputs(self) -> dict[str, Array]:
        """One that has different values in two models, as a name that each spec defines may, is not shown."""
        found = [part.inputs for part in self.parts]
        merged = {name: values for inputs in found for name, values in inputs.items()}
        return {
            name: values
            for name, values in merged.items()
            if all(_are_equal(values, inputs[name]) for inputs in found if name in inputs)
        }

    def extrapolated(self) -> Array | None:
        marks = [beyond for at in np.unique(self.source) if (beyond := self.parts[at].extrapolated()) is not None]
        return np.any(marks, axis=0) if marks else None

    def blocks(self, quantity: Quantity) -> Iterator[Array]:
        position, used = self.quantities.index(quantity), np.unique(self.source)
        streams = [self.parts[at].blocks(self.parts[at].quantities[position]) for at in used]
        for blocks in _in_step(streams):
            mixed = np.empty((*blocks[0].shape[:-1], len(self.source)))
            for at, block in zip(used, blocks, strict=True):
                own = np.flatnonzero(self.source == at)
                mixed[..., own] = block[..., own * block.shape[-1] // len(self.source)]
            yield mixed


class _NoValues(dict[str, Values]):
    """An `at` that asks for a grid, and not for the fitted rows, although it sets nothing."""

    def __bool__(self) -> bool:
        return True


def _at_own_predictors(name: str, predict: Predict, fit: Fit, where: Scenario) -> Prediction:
    """A model is given only those of the values that it has a use for."""
    try:
        return predict(fit, where)
    except InputError as error:
        if unused := next((key for key in where.at if error.message.startswith(f"'{key}' is not a predictor")), None):
            at = {key: values for key, values in where.at.items() if key != unused}
            return _at_own_predictors(name, predict, fit, replace(where, at=at or _NoValues()))
        raise InputError(f"{name}: {error.message}", error.hint) from None


def _keep_common_quantities(parts: Mapping[str, Prediction]) -> None:
    offered = {model: {tuple(part.names(each)): each for each in part.quantities} for model, part in parts.items()}
    common = [names for names in next(iter(offered.values())) if all(names in each for each in offered.values())]
    if not common:
        has = "; ".join(
            f"{model} has {listing([each.name for each in part.quantities])}" for model, part in parts.items()
        )
        raise InputError(f"these models predict nothing under one name: {has}", "name it alike in every spec.")
    for model, part in parts.items():
        part.quantities = [offered[model][names] for names in common]


def _require_same_meanings(one: str, other: str, parts: Mapping[str, Prediction]) -> None:
    """What is set in one model must not be set to something else, under any name, in the other."""
    ours, theirs = parts[one], parts[other]
    for name, rival in itertools.product(ours.grid.given, theirs.grid.given):
        shared = _columns_behind(ours, name) & _columns_behind(theirs, rival)
        shown, rival_shown = ours.fit.bound.model.shown(name), theirs.fit.bound.model.shown(rival)
        is_same_name = shown == rival_shown
        if not (shared or is_same_name):
            continue
        a, b = (
            part.fit.bound.value(part.fit.problem.model.ref(node)) for part, node in ((ours, name), (theirs, rival))
        )
        both_held = name in ours.grid.held and rival in theirs.grid.held
        if not (_have_one_mean(a, b) if both_held else is_same_name and _are_equal(a, b)):
            source = listing(sorted(shared)) or "the column"
            message = f"'{shown}' in {one} and '{rival_shown}' in {other} would not be set alike"
            raise InputError(message, f"give --at for {source} itself, or use --newdata.")
    for name in ours.grid.given if ours.where.average else ():
        left = (_columns_behind(theirs, rival) for rival in theirs.predictors.used)
        if name not in theirs.grid.given and (shared := _columns_behind(ours, name) & set().union(*left)):
            raise InputError(
                f"{other} uses {listing(sorted(shared))}, but not as '{ours.fit.bound.model.shown(name)}'",
                "give --at for that itself.",
            )


def _columns_behind(part: Prediction, name: str) -> set[str]:
    model = part.fit.problem.model
    return {expr.name for expr in model.reach([model.ref(name)], stop=lambda e: not e.dims) if isinstance(expr, Column)}


def _are_equal(a: Array, b: Array) -> bool:
    if a.shape != b.shape or "U" in (a.dtype.kind, b.dtype.kind):
        return np.array_equal(a, b)
    return np.allclose(a, b, rtol=1e-12, atol=0, equal_nan=True)


def _have_one_mean(a: Array, b: Array) -> bool:
    """A predictor and its z-score are at their means together. It and its logarithm are not."""
    if _are_equal(a, b) or a.shape != b.shape or "U" in (a.dtype.kind, b.dtype.kind):
        return _are_equal(a, b)
    present = ~np.isnan(a + b)
    with np.errstate(all="ignore"):
        return bool(abs(np.corrcoef(a[present], b[present])[0, 1]) > 1 - 1e-12)


def _cross_grids(parts: Sequence[Prediction]) -> None:
    """Each grid is a crossing of its own predictors' values. All become the crossing of everyone's."""
    axes: dict[str, Array] = {}
    for part in parts:
        for name, values in part.grid.given.items():
            if name not in part.grid.held:
                axes.setdefault(part.fit.bound.model.shown(name), np.array(list(dict.fromkeys(values.tolist()))))
    sizes = [len(values) for values in axes.values()] or [1]
    count = int(np.prod(sizes))
    columns = {
        name: values[at]
        for (name, values), at in zip(axes.items(), np.unravel_index(np.arange(count), sizes), strict=False)
    }
    for part in parts:
        held = part.grid.held
        given = {
            name: values[np.zeros(count, int)] if name in held else columns[part.fit.bound.model.shown(name)]
            for name, values in part.grid.given.items()
        }
        part.grid = Grid(given, count, held)


def _in_step(streams: list[Iterator[Array]]) -> Iterator[list[Array]]:
    """Blocks of the same rows from each stream, although the streams cut the rows differently."""
    waiting = [np.empty(0)] * len(streams)
    while True:
        waiting = [block if len(block) else next(stream, block) for block, stream in zip(waiting, streams, strict=True)]
        if not (rows := min(map(len, waiting))):
            return
        yield [block[:rows] for block in waiting]
        waiting = [block[rows:] for block in waiting]
