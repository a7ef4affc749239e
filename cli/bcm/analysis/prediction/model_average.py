"""Predictions of several models as one: each draw is taken from one of them, by weight."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from bcm.analysis.prediction.prediction import Prediction
from bcm.analysis.prediction.quantities import Quantity
from bcm.analysis.prediction.scenario import Scenario
from bcm.analysis.prediction.values import UnknownPredictor, node_named
from bcm.analysis.result import Result
from bcm.errors import InputError, listing
from bcm.inference.posterior import Fit, generator
from bcm.model.graph.expressions import Column
from bcm.numerics.arrays import Array
from bcm.numerics.weights import resampled

Predict = Callable[[Fit, Scenario], Prediction]


def aligned(fits: Mapping[str, Fit], predict: Predict, scenario: Scenario) -> dict[str, Prediction]:
    """Each model's prediction of the quantities that all have, at the same rows."""
    parts = _with_common_quantities(
        {name: _at_own_predictors(name, predict, fit, scenario) for name, fit in fits.items()}
    )
    first, *others = parts.values()
    for name in scenario.at:
        if not any(name in part.scenario.at for part in parts.values()):
            node_named(first.fit.bound, first.predictors, name)  # refuses it
    if scenario.at_fitted_rows or (scenario.newdata is not None and not scenario.average):
        if any(part.size != first.size for part in others):
            raise InputError("these models were fitted to different rows", "choose rows with --at or --newdata.")
        return parts
    for pair in itertools.permutations(parts, 2):
        _require_same_meanings(*pair, parts)
    return _on_one_grid(parts)


def model_average(parts: Mapping[str, Prediction], comparison: Result) -> "ModelAverage":
    """The weights are those of the comparison."""
    by_name = dict(zip(comparison.columns["model"].tolist(), comparison.columns["weight"].tolist(), strict=True))
    weights = np.array([by_name[name] for name in parts])
    if not np.isfinite(weights).all():
        raise InputError("these models could not be scored, so they have no weights", "see 'bcm compare'.")
    first, count = next(iter(parts.values())), min(part.fit.draw_count for part in parts.values())
    model = replace(first.fit.bound.model, title="Average of " + listing(list(parts)))
    fit = replace(
        first.fit,
        problem=first.fit.problem._replace(bound=first.fit.bound.with_model(model)),
        draws={name: values[..., :count] for name, values in first.fit.draws.items()},
        cautions=(
            *(f"{name}: {text}" for name, part in parts.items() for text in part.fit.cautions),
            *comparison.cautions,
        ),
        doubts=comparison.doubts,
    )
    shares = ", ".join(f"{name} {weight:.2f}" for name, weight in zip(parts, weights, strict=True))
    how = f"A mixture of draws, by {comparison.key['weighting']} weights from {comparison.key['criterion']}: {shares}."
    notes = (how, *dict.fromkeys(note for part in parts.values() for note in part.notes))
    own = replace(first, variant=first.variant._replace(fit=fit), remarks=notes)
    return ModelAverage(
        **{each.name: getattr(own, each.name) for each in fields(own)},
        parts=list(parts.values()),
        source=generator(fit.settings.seed, "mixture").permutation(resampled(weights, count, 0.5)),
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelAverage(Prediction):
    """Its rows and quantities are those of the first part."""

    parts: Sequence[Prediction]
    source: Array
    """The part that each draw comes from."""

    @property
    def notes(self) -> list[str]:
        return list(self.remarks)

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


def _at_own_predictors(name: str, predict: Predict, fit: Fit, scenario: Scenario) -> Prediction:
    """A model is given only those of the values that it has a use for."""
    try:
        return predict(fit, scenario)
    except InputError as error:
        if not (isinstance(error, UnknownPredictor) and error.name in scenario.at):
            raise error.about(name) from None
        at = {key: values for key, values in scenario.at.items() if key != error.name}
        return _at_own_predictors(name, predict, fit, replace(scenario, at=at, grid=True))


def _with_common_quantities(parts: Mapping[str, Prediction]) -> dict[str, Prediction]:
    offered = {model: {tuple(part.names(each)): each for each in part.quantities} for model, part in parts.items()}
    common = [names for names in next(iter(offered.values())) if all(names in each for each in offered.values())]
    if not common:
        has = "; ".join(
            f"{model} has {listing([each.name for each in part.quantities])}" for model, part in parts.items()
        )
        raise InputError(f"these models predict nothing under one name: {has}", "name it alike in every spec.")
    return {
        model: replace(part, quantities=[offered[model][names] for names in common]) for model, part in parts.items()
    }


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
    for name in ours.grid.given if ours.scenario.average else ():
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


def _on_one_grid(parts: Mapping[str, Prediction]) -> dict[str, Prediction]:
    """The rows of the grids that agree in all that they share. What one model holds, another may vary."""
    columns: dict[str, Array] = {}
    count = 1
    for part in parts.values():
        grid, shown = part.grid, part.fit.bound.model.shown
        own = {shown(name): cells for name, cells in grid.given.items() if name not in grid.held}
        distinct = {tuple(str(cells[at]) for cells in own.values()): at for at in range(grid.size)}
        own = {name: cells[list(distinct.values())] for name, cells in own.items()}
        shared = [name for name in own if name in columns]
        ours, theirs = _matches(
            [columns[name] for name in shared], count, [own[name] for name in shared], len(distinct)
        )
        columns = {name: cells[theirs] for name, cells in own.items()} | {name: x[ours] for name, x in columns.items()}
        count = len(ours)
    found = {}
    for model, part in parts.items():
        shown = part.fit.bound.model.shown
        held = [name for name in part.grid.held if shown(name) not in columns]
        given = {
            name: np.repeat(x[:1], count, axis=0) if name in held else columns[shown(name)]
            for name, x in part.grid.given.items()
        }
        found[model] = replace(part, grid=part.grid._replace(given=given, size=count, held=held))
    return found


def _matches(left: Sequence[Array], count: int, right: Sequence[Array], size: int) -> tuple[Array, Array]:
    """The pairs of rows that agree in these columns."""
    rows: dict[tuple[str, ...], list[int]] = {}
    for at in range(size):
        rows.setdefault(tuple(str(cells[at]) for cells in right), []).append(at)
    pairs = [(at, other) for at in range(count) for other in rows.get(tuple(str(cells[at]) for cells in left), ())]
    ours, theirs = np.array(pairs, np.intp).reshape(-1, 2).T
    return ours, theirs


def _in_step(streams: list[Iterator[Array]]) -> Iterator[list[Array]]:
    """Blocks of the same rows from each stream, although the streams cut the rows differently."""
    waiting = [np.empty(0)] * len(streams)
    while True:
        waiting = [block if len(block) else next(stream, block) for block, stream in zip(waiting, streams, strict=True)]
        if not (rows := min(map(len, waiting))):
            return
        yield [block[:rows] for block in waiting]
        waiting = [block[rows:] for block in waiting]
